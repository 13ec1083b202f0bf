"""The frame file: a sample at the root of an HDF5 file, written a frame at a time."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError, warn
from eventkit.events import Events
from eventkit.framing import Framing, Progress, Shape, Sink, frame_into
from eventkit.hdf5_reading import open_unlocked
from eventkit.hdf5_writing import FILTERS, create_hdf5, deflate, shuffled
from eventkit.output import whole_file
from eventkit.recording import Recording
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS, representation_of
from eventkit.slicing import Slicing
from eventkit.store.sample import check_version, open_hdf5, write_attributes
from eventkit.threads import thread_count, thread_map

QUEUED_BYTES = 32 * 2**20


class FrameWriter(Sink):
    """Streams frames into a group's `frames`, from any thread and in any order.

    A frame that is never put takes no space and reads as blank. Putting one past the end grows
    the stack.
    """

    def __init__(
        self, group: h5py.Group, shape: Shape, representation: Representation = COUNTS
    ) -> None:
        self._frame_shape, self._dtype = shape[1:], representation.dtype
        self._length = shape[0]
        self._dataset = group.create_dataset(
            "frames",
            shape,
            self._dtype,
            fillvalue=representation.ground,
            maxshape=(None, *shape[1:]),
            chunks=(1, *shape[1:]),
            **FILTERS,
        )
        self._queue: list[tuple[int, NDArray[np.uint8]]] = []
        self._growing = threading.Lock()

    def put(self, index: int, frame: NDArray) -> None:
        """Store a (C, H, W) frame, which the caller is then free to reuse."""
        planes = shuffled(np.ascontiguousarray(frame, self._dtype).reshape(self._frame_shape))
        if thread_count() == 1:
            self._write((index, planes))
            return
        self._queue.append((index, planes))
        if len(self._queue) * planes.nbytes >= QUEUED_BYTES:
            self.flush()

    def flush(self) -> None:
        queue, self._queue = self._queue, []
        thread_map(self._write, queue)

    def _write(self, item: tuple[int, NDArray[np.uint8]]) -> None:
        index, planes = item
        deflated = deflate(planes)
        with self._growing:
            if index >= self._length:
                self._length = index + 1
                self._dataset.resize(self._length, axis=0)
        self._dataset.id.write_direct_chunk((index, 0, 0, 0), deflated)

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
) -> Framing:
    """As `write_frames`, but the notes are left to the caller."""
    settings, name = json.dumps(frame_settings(source, slicing, representation)), ""
    if isinstance(source, Recording):
        if path.exists() and path.samefile(source.path):
            raise EventkitError(f"{path} is the input itself. Choose another name for the output.")
        name = os.fsencode(source.path).decode(errors="replace")

    @contextmanager
    def open_sink(framing: Framing) -> Iterator[FrameWriter]:
        with whole_file(path, overwrite=overwrite) as partial, create_hdf5(partial) as file:
            with FrameWriter(file, framing.shape, representation) as writer:
                yield writer
            write_attributes(file, kind=representation.kind, source=name, settings=settings)
            file["edges_us"] = framing.edges_us
            if slicing.overlap:
                file["ends_us"] = framing.ends_us

    return frame_into(source, slicing, open_sink, progress, representation)


def write_frames(
    source: Events | Recording,
    path: str | os.PathLike[str],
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
