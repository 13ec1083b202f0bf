"""What a representation provides. Events are added to a tally, which is finished into a frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.limits import MAX_FRAME_BYTES
from eventkit.slicing import Cuts

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Representation(ABC):
    """Tallies are whole sums or maxima, so no result depends on how threads share the events."""

    kind: ClassVar[str]
    dtype: ClassVar[type] = np.int32
    tally_dtype: ClassVar[type] = np.int32
    ground: ClassVar[int] = 0  # the value of a frame without events
    timed: ClassVar[bool] = False  # whether it needs the frame's start and end

    @property
    def channels(self) -> int:
        return 2

    @property
    def tally_channels(self) -> int:
        return self.channels

    @property
    def in_place(self) -> bool:
        """Whether a blank frame can serve as its own tally."""
        return self.dtype is self.tally_dtype

    @abstractmethod
    def add(self, tally: NDArray, pieces: Iterable[Columns], start_us: int, end_us: int) -> None:
        """Add consecutive tidy events of the tally's sensor, all within the frame's times."""

    @abstractmethod
    def merge(self, tally: NDArray, other: NDArray) -> None: ...

    def finish(self, tally: NDArray, start_us: int, end_us: int) -> NDArray:
        return tally

    @staticmethod
    def planes(frames: NDArray) -> NDArray:
        """Frames as what can be drawn: whole numbers for OFF and ON (T, 2, H, W), or colour."""
        return frames

    def settings(self) -> dict[str, Any]:
        return {"representation": self.kind, **asdict(self)}

    def tally_bytes(self, size: Size) -> int:
        n_bytes = self.tally_channels * size[0] * size[1] * np.dtype(self.tally_dtype).itemsize
        if n_bytes > MAX_FRAME_BYTES:
            raise EventkitError(
                f"one frame would take {n_bytes / 2**30:,.1f} GB, past the limit of "
                f"{MAX_FRAME_BYTES >> 30} GB. Choose fewer bins, or crop or downsample."
            )
        return n_bytes

    def tally(self, size: Size) -> NDArray:
        self.tally_bytes(size)
        return np.zeros((self.tally_channels, size[1], size[0]), self.tally_dtype)

    def blank_stack(self, length: int, size: Size) -> NDArray:
        self.tally_bytes(size)
        return blank((length, self.channels, size[1], size[0]), self.dtype, self.ground)

    def frame(self, events: Columns, size: Size, start_us: int, end_us: int) -> NDArray:
        frame = self.blank_stack(1, size)[0]
        self.draw(frame, events, start_us, end_us)
        return frame

    def draw(self, blank_frame: NDArray, events: Columns, start_us: int, end_us: int) -> None:
        """Make a frame of `blank_stack` into that of these events, all at once."""
        size = blank_frame.shape[2], blank_frame.shape[1]
        tally = blank_frame if self.in_place else self.tally(size)
        self.add(tally, (events,), start_us, end_us)
        if (frame := self.finish(tally, start_us, end_us)) is not blank_frame:
            blank_frame[:] = frame

    def stack(self, events: Columns, size: Size, times: Cuts) -> NDArray:
        """The frames of a small sample, on this thread."""
        frames = self.blank_stack(times.starts.size, size)
        self.fill(frames, events, times)
        return frames

    def fill(self, frames: NDArray, events: Columns, times: Cuts) -> None:
        """Make a blank stack into the frames at these times."""
        rows = np.array((*times, *map(events.t.searchsorted, times))).T.tolist()
        for k, (start_us, end_us, first, stop) in enumerate(rows):
            if first < stop:
                self.draw(frames[k], events.take(slice(first, stop)), start_us, end_us)


def blank(shape: tuple[int, ...], dtype: type, ground: int = 0) -> NDArray:
    try:
        return np.full(shape, ground, dtype) if ground else np.zeros(shape, dtype)
    except MemoryError:
        raise EventkitError(
            f"frames of shape {shape} do not fit in memory. Choose fewer, or write them to a "
            "file with ek.write_frames or `eventkit frame`."
        ) from None


def duration(start_us: int, end_us: int) -> int:
    """From a frame's first microsecond to its last, and never zero."""
    return max(end_us - 1 - start_us, 1)
