"""Arrays in files, read a block of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray

from eventkit.formats.table_sources import Source, damaged


class Fetch(Protocol):
    def __call__(self, start: int, stop: int, room: NDArray | None = None, /) -> NDArray:
        """The rows from start to stop, valid until the next call, and maybe in a vector's `room`.

        They never go back unless the array `seeks`.
        """


class Array(ABC):
    """One or two dimensions, of which `axis` counts the events. It keeps no open handle."""

    seeks = True  # any row is cheap to reach
    splits = True  # threads may each read a part

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype

    @abstractmethod
    def open(self, axis: int) -> AbstractContextManager[Fetch]:
        """What is fetched has that axis first."""


class Loaded(Array):
    def __init__(self, values: NDArray) -> None:
        super().__init__(values.shape, values.dtype)
        self.values = values

    def open(self, axis: int) -> AbstractContextManager[Fetch]:
        rows = self.values.T if axis else self.values
        return nullcontext(lambda start, stop, _=None: rows[start:stop])


class Flat(Array):
    """Values one after another from `offset`, row by row or, with `fortran`, column by column."""

    def __init__(
        self, source: Source, offset: int, shape: tuple[int, ...], dtype: np.dtype, fortran: bool
    ) -> None:
        super().__init__(shape, dtype)
        self.source, self.offset, self.fortran = source, offset, fortran
        self.seeks, self.splits = source.packing is None, source.splits

    @contextmanager
    def open(self, axis: int) -> Iterator[Fetch]:
        length, across = self.shape[axis], self.shape[:axis] + self.shape[axis + 1 :]
        width = across[0] if across else 1
        by_rows = not across or axis == self.fortran
        lanes, lane_width = (1, width) if by_rows else (width, 1)
        row_bytes = lane_width * self.dtype.itemsize
        buffer = np.empty((lanes, 0), np.uint8)

        def fetch(start: int, stop: int, room: NDArray | None = None) -> NDArray:
            nonlocal buffer
            size = (stop - start) * row_bytes
            if room is not None and width == 1 and room.dtype == self.dtype:
                target = room.view(np.uint8)[None]
            else:
                buffer = buffer if size <= buffer.shape[1] else np.empty((lanes, size), np.uint8)
                target = buffer[:, :size]
            for lane, stream in enumerate(streams):
                stream.seek(self.offset + (lane * length + start) * row_bytes)
                read_exactly(stream, target[lane])
            if stop == length:
                streams[-1].read(16)  # reaches the checksum, if the data ends here
            values = target.view(self.dtype)
            return values.reshape(-1, *across) if by_rows else values.T

        with ExitStack() as stack:
            streams = [stack.enter_context(self.source.open()) for _ in range(lanes)]
            yield fetch


def read_exactly(stream: BinaryIO, out: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if stream.readinto(out) != out.size:  # type: ignore[attr-defined]
        raise damaged("an array")
    return out
