"""Reading recordings and framing them, in millions of events a second.

Peers are told the sensor's size, keep their own array layouts and write HDF5 uncompressed, which
is their fastest. Their AEDAT 2 coordinates count as right whether mirrored or not.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import eventkit as ek
from benchmarks import inputs
from benchmarks.harness import compare

Size = tuple[int, int]


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    for name, path in inputs.recordings(folder, 300_000 if quick else 30_000_000).items():
        _reading(name, path)
        _file_to_frames(name, path, folder)
    for source in (inputs.SPINNER, inputs.DRIVING):
        events = inputs.repeated_events(source, 100_000 if quick else 10_000_000)
        _memory_to_frames(events, 5, goal=2)
        _memory_to_frames(events, 10 if quick else 300, goal=5)


def _evutils_read(path: Path, size: Size) -> Any:
    from evutils.io import EventReader

    with EventReader(path, width=size[0], height=size[1]) as reader:
        return reader.read_all()


def _eventcv_read(path: Path, size: Size) -> Any:
    import eventcv

    return eventcv.load(str(path), sensor_size=size)


def _faery_read(path: Path, size: Size) -> Any:
    import faery

    return faery.events_stream_from_file(path, dimensions_fallback=size).to_array()


def _expelliarmus_read(path: Path, size: Size) -> Any:
    from expelliarmus import Wizard

    return Wizard(encoding=ek.open(path).format).read(path)


def columns_of(events: Any) -> list[np.ndarray]:
    """x, y, t and p from any peer's container."""
    if isinstance(events, np.ndarray):
        return [
            events[name] for name in ("x", "y", "t", "on" if "on" in events.dtype.names else "p")
        ]
    return (
        list(events.numpy().T) if hasattr(events, "numpy") else [getattr(events, c) for c in "xytp"]
    )


def same_events(ours: ek.Events, theirs: Any, mirrored: bool = False) -> bool:
    x, y, t, p = columns_of(theirs)
    return (
        np.array_equal(t, ours.t)
        and np.array_equal(p, ours.p)
        and all(
            np.array_equal(a, b) or (mirrored and np.array_equal(a, side - 1 - b))
            for a, b, side in ((x, ours.x, ours.width), (y, ours.y, ours.height))
        )
    )


def _reading(name: str, path: Path) -> None:
    recording = ek.open(path)
    readers = {"evutils": _evutils_read, "eventcv": _eventcv_read}
    if recording.format != "aedat2":
        readers["faery"] = _faery_read
    if recording.format in ("evt2", "evt3", "dat"):
        readers["expelliarmus"] = _expelliarmus_read
    size = recording.width, recording.height
    compare(
        f"read {name}",
        lambda: ek.read(path),
        {peer: partial(read, path, size) for peer, read in readers.items()},
        agree=partial(same_events, mirrored=recording.format == "aedat2"),
        amount=recording.n_events / 1e6,
        unit="M events/s",
        goal=2,
    )


def _evutils_frames(events: Any, edges: np.ndarray, size: Size) -> list[np.ndarray]:
    from evutils.dense import histogram

    rows = np.searchsorted(events.t, edges)
    counts = (histogram(events[a:b], *size, dtype=np.int32) for a, b in pairwise(rows))
    return [frame.transpose(2, 0, 1)[::-2] for frame in counts]  # views: OFF is blue, ON is red


def _eventcv_frames(events: Any, edges: np.ndarray, size: Size) -> list[np.ndarray]:
    windows = (events.time_window(a, b) for a, b in pairwise(edges.tolist()))
    return [window.flatten(normalize=False).numpy()[::-1] for window in windows]


def _tonic_frames(events: Any, edges: np.ndarray, size: Size) -> list[np.ndarray]:
    from tonic.transforms import ToFrame

    to_frame = ToFrame((*size, 2), n_event_bins=1)  # its own slicing drops the last events
    return [to_frame(events[a:b])[0] for a, b in pairwise(np.searchsorted(events["t"], edges))]


def _same_frames(ours: Any, theirs: Any, mirrored: bool = False) -> bool:
    flips = [(), (1,), (2,), (1, 2)] if mirrored else [()]
    return len(ours) == len(theirs) and all(
        any(np.array_equal(a, np.flip(b, axes)) for axes in flips)
        for a, b in zip(ours, theirs, strict=True)
    )


def _file_to_frames(name: str, path: Path, folder: Path) -> None:
    recording = ek.open(path)
    size, edges = (recording.width, recording.height), ek.to_frames(recording, frames=5).edges_us

    def ours() -> Path:
        ek.write_frames(ek.open(path), folder / "ours.h5", frames=5, overwrite=True)
        return folder / "ours.h5"

    def peer(read: Callable, to_frames: Callable) -> Path:
        with h5py.File(folder / "peer.h5", "w") as file:
            file["frames"] = to_frames(read(path, size), edges, size)
        return folder / "peer.h5"

    def agree(a: Path, b: Path) -> bool:
        with h5py.File(a) as first, h5py.File(b) as second:
            return _same_frames(first["frames"], second["frames"], recording.format == "aedat2")

    compare(
        f"{name} to 5 frames in HDF5",
        ours,
        {
            "evutils": partial(peer, _evutils_read, _evutils_frames),
            "eventcv": partial(peer, _eventcv_read, _eventcv_frames),
        },
        agree=agree,
        amount=recording.n_events / 1e6,
        unit="M events/s",
        goal=3,
    )


def in_peer_form(events: ek.Events) -> dict[str, Any]:
    """The events as each installed peer holds them in memory."""
    structured = np.empty(len(events), [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")])
    for name in "xytp":
        structured[name] = getattr(events, name)
    forms: dict[str, Any] = {"tonic": structured, "evutils": None, "eventcv": None}
    try:
        import eventcv
        from evutils.types import EventArray
    except ImportError:
        return forms
    size = events.width, events.height
    forms["evutils"] = EventArray(*(getattr(events, name).copy() for name in "txyp"))
    forms["eventcv"] = eventcv.from_numpy(
        np.column_stack(events.columns), sensor_size=size, time_unit="us"
    )
    return forms


def _memory_to_frames(events: ek.Events, frames: int, goal: float) -> None:
    size, edges = (events.width, events.height), ek.to_frames(events, frames=frames).edges_us
    peers = {"evutils": _evutils_frames, "eventcv": _eventcv_frames, "tonic": _tonic_frames}
    if frames > 5:
        del peers["eventcv"]  # it scans all events for each window, and takes minutes
    forms = in_peer_form(events)
    compare(
        f"events in memory to {frames} frames of {size[0]}x{size[1]}",
        lambda: ek.to_frames(events, frames=frames).frames,
        {name: partial(peer, forms[name], edges, size) for name, peer in peers.items()},
        agree=_same_frames,
        amount=len(events) / 1e6,
        unit="M events/s",
        goal=goal,
    )
