"""The frame file: a sample at the root of an HDF5 file, written a frame at a time."""

import json
import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from eventkit.aliases import PathLike, Progress
from eventkit.errors import EventkitError, warn
from eventkit.events import Events
from eventkit.framing import Framing, Shape, Sink, frame_into
from eventkit.hdf5_reading import open_unlocked
from eventkit.hdf5_writing import create_hdf5, deflate, shuffled
from eventkit.output import whole_file, write_quickly
from eventkit.recording import Recording
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS, representation_of
from eventkit.slicing import Slicing
from eventkit.store.sample import check_version, open_hdf5, write_attributes
from eventkit.store.small_objects import create_stack, hdf5_in_memory, write_plain
from eventkit.threads import thread_count, thread_map

QUEUED_BYTES = 32 * 2**20
TINY_BYTES = 2**15  # such a frame is packed sooner than it is trimmed or handed on
MOST_CELLS_IN_MEMORY = 2**24


class FrameWriter(Sink):
    """Streams frames into a group's `frames`, from any thread and in any order.

    A frame that is never put takes no space and reads as blank. Putting one past the end grows
    the stack.
    """

    def __init__(
        self, group: h5py.Group, shape: Shape, representation: Representation = COUNTS
    ) -> None:
        self._frame_shape, self._dtype = shape[1:], np.dtype(representation.dtype)
        self._length = shape[0]
        self._frame_bytes = math.prod(shape[1:]) * self._dtype.itemsize
        self._dataset = create_stack(group.id, "frames", shape, self._dtype, representation.ground)
        self._queue: list[tuple[int, NDArray[np.uint8]]] = []
        self._growing = threading.Lock()

    def put(self, index: int, frame: NDArray) -> None:
        """Store a (C, H, W) frame, which the caller is then free to reuse."""
        frame = np.ascontiguousarray(frame, self._dtype).reshape(self._frame_shape)
        is_tiny = frame.nbytes < TINY_BYTES
        planes = shuffled(frame, trim=not is_tiny)
        if is_tiny or thread_count() == 1:
            self._write((index, planes))
            return
        self._queue.append((index, planes))
        if len(self._queue) * frame.nbytes >= QUEUED_BYTES:
            self.flush()

    def flush(self) -> None:
        queue, self._queue = self._queue, []
        thread_map(self._write, queue)

    def _write(self, item: tuple[int, NDArray[np.uint8]]) -> None:
        index, planes = item
        deflated = deflate(planes, zeros=self._frame_bytes - planes.size)
        with self._growing:
            if index >= self._length:
                self._length = index + 1
                self._dataset.set_extent((self._length, *self._frame_shape))
        self._dataset.write_direct_chunk((index, 0, 0, 0), deflated)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.flush()


def is_frame_file(path: Path) -> bool:
    """Whether this is HDF5 with frames and their edges at the root."""
    try:
        with open_unlocked(path) as file:
            return "frames" in file and "edges_us" in file
    except OSError:
        return False


def is_intact(path: Path) -> bool:
    """Whether this is a frame file, and reads in full if it is so small that it may lack a sync."""
    with suppress(OSError, KeyError, RuntimeError), open_unlocked(path) as file:
        frames, edges = file["frames"], file["edges_us"]
        if frames.size <= MOST_CELLS_IN_MEMORY:
            frames[()]  # each chunk has a checksum
        return bool(edges[0] < edges[-1])
    return False


def describe_frame_file(path: Path) -> dict[str, Any]:
    """A summary that JSON can hold. The frames stay on disk."""
    with open_hdf5(path, "Make it again from its source.") as file:
        check_version(file.attrs["format_version"], path)
        n_frames, _, height, width = file["frames"].shape
        return {
            "format": "frames",
            "format_version": int(file.attrs["format_version"]),
            "width": width,
            "height": height,
            "n_frames": n_frames,
            "kind": file.attrs["kind"],
            "start_us": int(file["edges_us"][0]),
            "end_us": int(file["edges_us"][n_frames]),
            "source": file.attrs["source"],
            "settings": json.loads(file.attrs["settings"]),
        }


def frame_settings(
    source: Events | Recording, slicing: Slicing, representation: Representation
) -> dict[str, Any]:
    settings = slicing.settings() | representation.settings()
    if isinstance(source, Recording):
        settings |= {key: v for key, v in asdict(source.options).items() if v is not None}
        settings |= {"steps": source.steps} if source.steps else {}
    return settings


def frame_to_file(
    source: Events | Recording,
    path: Path,
    slicing: Slicing,
    *,
    representation: Representation = COUNTS,
    overwrite: bool = False,
    progress: Progress | None = None,
    is_one_of_many: bool = False,
) -> Framing:
    """As `write_frames`, but the notes are left to the caller.

    If it `is_one_of_many`, a small file is not synced to the disk.
    """
    settings, name = json.dumps(frame_settings(source, slicing, representation)), ""
    if isinstance(source, Recording):
        if path.exists() and path.samefile(source.path):
            raise EventkitError(f"{path} is the input itself. Choose another name for the output.")
        name = os.fsencode(source.path).decode(errors="replace")

    @contextmanager
    def open_sink(framing: Framing) -> Iterator[FrameWriter]:
        with ExitStack() as stack:
            if is_one_of_many and math.prod(framing.shape) <= MOST_CELLS_IN_MEMORY:
                new = hdf5_in_memory(lambda image: write_quickly(path, image, overwrite=overwrite))
            else:
                new = create_hdf5(stack.enter_context(whole_file(path, overwrite=overwrite)))
            file = stack.enter_context(new)
            with FrameWriter(file, framing.shape, representation) as writer:
                yield writer
            write_attributes(file, kind=representation.kind, source=name, settings=settings)
            write_plain(file.id, "edges_us", framing.edges_us)
            if slicing.overlap:
                write_plain(file.id, "ends_us", framing.ends_us)

    return frame_into(source, slicing, open_sink, progress, representation)


def write_frames(
    source: Events | Recording,
    path: PathLike,
    *,
    representation: str | Representation = COUNTS,
    overwrite: bool = False,
    **slicing: Any,
) -> None:
    """As `to_frames`, but streamed into an HDF5 file, so the stack may be larger than memory."""
    framing = frame_to_file(
        source,
        Path(path),
        Slicing(**slicing),
        representation=representation_of(representation),
        overwrite=overwrite,
    )
    warn(framing.fresh_notes())
