"""`eventkit.transforms` beside tonic's, on tonic's structured arrays, and both in a DataLoader."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import eventkit as ek
from benchmarks import inputs, limits
from benchmarks.harness import compare, repeated
from eventkit import transforms

LOOPS_IN_PYTHON = ("Denoise", "RefractoryPeriod", "Decimation")
MOST_FOR_LOOPS = 500_000  # tonic takes three seconds for a million
WHY_ROWS = "tonic's is a few numpy calls, and reading and copying the 13-byte rows is the work"
WHY_COLUMNS = "the rows are first checked and unpacked into columns, which tonic does without"


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    if not find_spec("tonic"):
        print("skipped: tonic is not installed")
        return
    import tonic.transforms

    for events, calls in inputs.small_and_large(quick):
        # tonic's voxel grid is right only with signed polarities.
        whole = transforms.to_array(
            events, np.dtype([("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "i1")])
        )
        for goal, name, *arguments in _cases(events):
            ours, theirs = (
                getattr(module, name)(*arguments) for module in (transforms, tonic.transforms)
            )
            is_slow = name in LOOPS_IN_PYTHON
            times = max(calls // 10, 1) if is_slow else calls
            array = whole[:MOST_FOR_LOOPS] if is_slow else whole
            compare(
                f"{name}, {len(array):,} events",
                repeated(partial(ours, array), times),
                {"tonic": repeated(partial(theirs, array.copy()), times)},
                agree=partial(_alike, exact=goal == 10),
                amount=times * len(array) / 1e6,
                unit="M events/s",
                goal=goal,
                rounds=3 if calls == 1 else 7,
                limit=limits.memory(array.nbytes, ours(array).nbytes) if calls == 1 else None,
                why=WHY_COLUMNS if name.startswith("To") else WHY_ROWS,
            )
    _loaders(folder, 64 if quick else 1000)


def _cases(events: ek.Events) -> list[tuple]:
    sensor, (first, last) = (events.width, events.height, 2), events.t[[0, -1]].tolist()
    return [
        (10, "ToFrame", sensor, None, None, 5),
        (10, "ToVoxelGrid", sensor, 5),
        (10, "ToTimesurface", sensor, (last - first) // 5, 30_000),
        (10, "Denoise", 10_000),
        (10, "RefractoryPeriod", 1000),
        (10, "Decimation", 3),
        (10, "DropPixel", [(3, 4), (10, 12)]),
        (10, "CenterCrop", sensor, events.height // 2),
        (10, "CropTime", first, (first + last) // 2),
        (10, "Downsample", 1, 0.5),
        (2, "RandomFlipLR", sensor, 1),
        (2, "RandomFlipPolarity", 1),
        (2, "RandomTimeReversal", 1),
        (2, "SpatialJitter", sensor, 1, 1, 0, True),
        (2, "TimeJitter", 100),
        (2, "TimeSkew", 1.0001),
        (2, "DropEvent", 0.2),
        (2, "DropEventByTime", 0.05),
        (2, "DropEventByArea", sensor, 0.05),
        (2, "UniformNoise", sensor, len(events) // 10),
    ]


def _alike(ours: np.ndarray, theirs: np.ndarray, exact: bool) -> bool:
    """The tests compare the values. Here it is enough that both did as much work."""
    return ours.shape[1:] == theirs.shape[1:] and np.isclose(
        len(ours), len(theirs), 0.02 if exact else 0.2
    )


class _Samples:
    sensor_size = (34, 34, 2)

    def __init__(self, length: int, transform: Any = None) -> None:
        self.events = transforms.to_array(inputs.small_and_large(True)[0][0])
        self.length, self.transform = length, transform or (lambda events: events)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.transform(self.events), index % 10


def _loaders(folder: Path, length: int) -> None:
    import tonic
    from torch.utils.data import DataLoader

    def epoch(dataset: Any) -> int:
        return sum(int(frames.sum()) for frames, _ in DataLoader(dataset, 64, shuffle=True))

    ours, theirs = (
        _Samples(
            length, t.Compose([t.Denoise(10_000), t.ToFrame(_Samples.sensor_size, n_time_bins=5)])
        )
        for t in (transforms, tonic.transforms)
    )
    settings: dict[str, Any] = {
        "agree": lambda a, b: np.isclose(a, b, 0.02),
        "amount": length,
        "unit": "samples/s",
    }
    compare(
        "an epoch of Denoise and ToFrame",
        partial(epoch, ours),
        {"tonic": partial(epoch, theirs)},
        goal=10,
        rounds=1,
        **settings,
    )
    filters = ek.Filters(denoise_us=10_000, neighbours=4)
    store = ek.import_dataset({"train": _Samples(length)}, folder / "cached", filters=filters).store
    caches = {
        f"DiskCachedDataset, compress={compress}": tonic.DiskCachedDataset(
            ours, str(folder / str(compress)), compress=compress
        )
        for compress in (True, False)
    }
    peers = {name: partial(epoch, cache) for name, cache in caches.items()}
    compare(
        "an epoch from a store",
        partial(epoch, store.dataset()),
        peers,
        goal=3,
        rounds=3,
        **settings,
    )
