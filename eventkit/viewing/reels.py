"""Reel: a stack of frames that stays on disk, or of which only a few frames were kept."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from eventkit.aliases import Progress
from eventkit.errors import EventkitError, about, warn
from eventkit.framing import Framing, Sink, frame_into
from eventkit.pictures import Picture, decode_picture, spread
from eventkit.recording import Recording
from eventkit.representations.base import Size
from eventkit.representations.choice import planes
from eventkit.representations.rendered import holds_counts
from eventkit.slicing import Slicing
from eventkit.store.frame_file import frame_to_file
from eventkit.store.sample import MAX_PICTURES, check_version, open_hdf5
from eventkit.viewing.shading import shrink

_WAY_OUT = "Make it again with `eventkit frame`."


class Shot(NamedTuple):
    """One frame, no larger than it will be drawn."""

    number: int
    frame: NDArray
    n_events: int | None  # None where the frame does not tell

    @classmethod
    def of(cls, number: int, frame: NDArray, box: Size, kind: str = "counts") -> Self:
        frame = planes(frame[None], kind)[0]
        is_counted = kind == "counts" and len(frame) == 2
        return cls(number, shrink(frame, *box), int(frame.sum()) if is_counted else None)


@dataclass(frozen=True)
class Reel:
    size: Size
    starts_us: NDArray[np.int64]
    ends_us: NDArray[np.int64]
    origin_us: int  # captions count from here
    shots: Callable[[Iterable[int], Size], Iterator[Shot]]
    pictures: Sequence[Picture] = ()

    def __len__(self) -> int:
        return len(self.starts_us)


def reel_of_file(path: Path) -> Reel:
    """A frame file, whose frames are read one at a time."""

    def shots(numbers: Iterable[int], box: Size) -> Iterator[Shot]:
        with open_hdf5(path, _WAY_OUT) as file:
            frames = file["frames"]
            yield from (Shot.of(number, frames[number], box, kind) for number in numbers)

    with open_hdf5(path, _WAY_OUT) as file:
        check_version(file.attrs.get("format_version", 0), path)
        frames, edges_us = file["frames"], np.asarray(file["edges_us"])
        ends_us = np.asarray(file.get("ends_us", np.ravel(edges_us)[1:]))
        kind = file.attrs.get("kind", "counts")
        with about(path):
            _check_stack(frames, edges_us, ends_us, kind)
        rows = file["rgb"][:MAX_PICTURES] if "rgb" in file else []
        pictures = [decode_picture(row, f"a picture in {path}") for row in rows]
        size = frames.shape[3], frames.shape[2]
    return Reel(size, edges_us[:-1], ends_us, int(edges_us[0]), shots, pictures)


def _check_stack(frames: h5py.HLObject, edges_us: NDArray, ends_us: NDArray, kind: str) -> None:
    if not (isinstance(frames, h5py.Dataset) and frames.size):
        raise EventkitError(f"the file holds no frames. {_WAY_OUT}")
    holds_counts(planes(frames[:1], kind))
    if (edges_us.shape, ends_us.shape) != ((len(frames) + 1,), (len(frames),)):
        raise EventkitError(f"{edges_us.size} edges do not fit {len(frames)} frames. {_WAY_OUT}")
    if edges_us.dtype.kind not in "iu":
        raise EventkitError(f"edges_us holds {edges_us.dtype}, not whole microseconds. {_WAY_OUT}")


def reel_of_recording(
    recording: Recording, slicing: Slicing, scratch: Path, progress: Progress | None = None
) -> Reel:
    """All frames of a recording, by way of the file `scratch`: threads make them in any order."""
    framing = frame_to_file(recording, scratch, slicing, progress=progress)
    warn(framing.fresh_notes())
    return replace(reel_of_file(scratch), origin_us=_first_us(recording))


def selection_of_recording(
    recording: Recording,
    slicing: Slicing,
    limit: int,
    tile: Callable[[Size, int], Size],
    progress: Progress | None = None,
) -> Reel:
    """A reel that holds only the frames `spread(len(reel), limit)`.

    Each is shrunk at once into `tile(sensor size, number of frames kept)`.
    """
    picker = _Picker(limit, tile)
    framing = frame_into(recording, slicing, picker.open, progress)
    warn(framing.fresh_notes())
    size = recording.width, recording.height
    return Reel(size, framing.edges_us[:-1], framing.ends_us, _first_us(recording), picker.shots)


def _first_us(recording: Recording) -> int:
    """The time that --start and --end count from."""
    ends = recording.ends()
    assert ends is not None  # framing refuses a recording without events
    return ends.first_us


class _Picker(Sink):
    """A sink for framing that keeps an even selection and lets the other frames go."""

    def __init__(self, limit: int, tile: Callable[[Size, int], Size]) -> None:
        self._limit, self._tile = limit, tile

    def open(self, framing: Framing) -> AbstractContextManager[Self]:
        numbers = spread(framing.shape[0], self._limit)
        self._box = self._tile((framing.shape[3], framing.shape[2]), len(numbers))
        nothing = Shot.of(0, np.zeros(framing.shape[1:], np.int32), self._box)
        self._kept = {number: nothing._replace(number=number) for number in numbers}
        return nullcontext(self)

    def put(self, index: int, frame: NDArray[np.int32]) -> None:
        if index in self._kept:
            self._kept[index] = Shot.of(index, frame, self._box)

    def shots(self, numbers: Iterable[int], box: Size) -> Iterator[Shot]:
        return (self._kept[number] for number in numbers)
