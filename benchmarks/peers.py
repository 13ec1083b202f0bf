"""Reading and framing without eventkit. Run as a script, it stands in for `eventkit frame`.

Peers are told the sensor's size and the frames' edges, and keep their own array layouts. They
write HDF5 uncompressed, which is their fastest, unless the file would pass a gigabyte.
"""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

Size = tuple[int, int]


def evutils_read(path: Path, size: Size) -> Any:
    from evutils.io import EventReader

    with EventReader(path, width=size[0], height=size[1]) as reader:
        return reader.read_all()


def eventcv_read(path: Path, size: Size) -> Any:
    import eventcv

    return eventcv.load(str(path), sensor_size=size)


def faery_read(path: Path, size: Size) -> Any:
    import faery

    return faery.events_stream_from_file(path, dimensions_fallback=size).to_array()


def expelliarmus_read(path: Path, size: Size, encoding: str) -> Any:
    from expelliarmus import Wizard

    return Wizard(encoding=encoding).read(path)


def evutils_frames(events: Any, edges: np.ndarray, size: Size) -> Iterator[np.ndarray]:
    from evutils.dense import histogram

    rows = np.searchsorted(events.t, edges)
    counts = (histogram(events[a:b], *size, dtype=np.int32) for a, b in pairwise(rows))
    return (frame.transpose(2, 0, 1)[::-2] for frame in counts)  # views: OFF is blue, ON is red


def eventcv_frames(events: Any, edges: np.ndarray, size: Size) -> Iterator[np.ndarray]:
    windows = (events.time_window(a, b) for a, b in pairwise(edges.tolist()))
    return (window.flatten(normalize=False).numpy()[::-1] for window in windows)


def tonic_frames(events: Any, edges: np.ndarray, size: Size) -> Iterator[np.ndarray]:
    from tonic.transforms import ToFrame

    to_frame = ToFrame((*size, 2), n_event_bins=1)  # its own slicing drops the last events
    return (to_frame(events[a:b])[0] for a, b in pairwise(np.searchsorted(events["t"], edges)))


READ = {"evutils": evutils_read, "eventcv": eventcv_read}
FRAME = {"evutils": evutils_frames, "eventcv": eventcv_frames, "tonic": tonic_frames}


def file_to_file(peer: str, path: Path, size: Size, edges: np.ndarray, output: Path) -> Path:
    import h5py

    shape = len(edges) - 1, 2, *size[::-1]
    packing = {"compression": "lzf", "chunks": (1, *shape[1:])} if np.prod(shape) > 2**28 else {}
    with h5py.File(output, "w") as file:
        stack = file.create_dataset("frames", shape, np.int32, **packing)
        for k, frame in enumerate(FRAME[peer](READ[peer](path, size), edges, size)):
            stack[k] = frame
    return output


def numpy_digit(path: Path) -> np.ndarray:
    """An N-MNIST file as five frames."""
    x, y, high, middle, low = np.fromfile(path, np.uint8).reshape(-1, 5).T.astype(np.int32)
    t = (high & 0x7F) << 16 | middle << 8 | low
    frame = (t - t[0]) * 5 // (t[-1] + 1 - t[0])
    cells = ((frame * 2 + (high >> 7)) * 34 + y) * 34 + x
    return np.bincount(cells, minlength=5 * 2 * 34 * 34).astype(np.int32).reshape(5, 2, 34, 34)


def tonic_digit(path: Path) -> np.ndarray:
    from tonic.io import read_mnist_file

    events = read_mnist_file(str(path), np.dtype([(name, int) for name in "xytp"]))
    first, last = events["t"][[0, -1]]
    edges = first - (-np.arange(6) * (last + 1 - first) // 5)
    return np.stack(list(tonic_frames(events, edges, (34, 34))))


def digits_to_files(folder: Path, output: Path) -> None:
    """On a process for each core."""
    import multiprocessing

    import h5py  # noqa: F401 (once, before the fork)

    with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
        pool.map(partial(_digit_to_file, folder, output), list(folder.rglob("*.bin")))


def _digit_to_file(folder: Path, output: Path, path: Path) -> None:
    import h5py

    target = output / path.relative_to(folder).with_suffix(".h5")
    target.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(target, "w") as file:
        file["frames"] = numpy_digit(path)


if __name__ == "__main__":
    peer, source, target, *settings = sys.argv[1:]
    if peer == "numpy":
        digits_to_files(Path(source), Path(target))
    else:
        size, edges = map(json.loads, settings)
        file_to_file(peer, Path(source), tuple(size), np.array(edges), Path(target))
