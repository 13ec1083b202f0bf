"""Counts of the OFF and ON events at each pixel, and the representations made from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from eventkit.checks import whole
from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.options import DEFAULT_HISTOGRAM_BINS
from eventkit.representations.base import Representation, duration
from eventkit.slicing import Cuts, shares

MOST = np.iinfo(np.int32).max
MOST_BINS = 10_000
BLOCK, AHEAD = 128, 1024  # events
# A larger frame is counted in bytes, which stay in the CPU's cache: up to three times as fast.
CACHED_CELLS, CELLS_AN_EVENT_PAYS_FOR = 1 << 18, 8


@dataclass(frozen=True)
class Counts(Representation):
    """(2, H, W) int32: channel 0 counts OFF events and channel 1 ON."""

    kind = "counts"

    def add(self, tally: NDArray, pieces: Iterable[Columns], start_us: int, end_us: int) -> None:
        add_counts(tally, pieces)

    def merge(self, tally: NDArray, other: NDArray) -> None:
        tally += other
        _check_range(tally)

    def fill(self, frames: NDArray, events: Columns, times: Cuts) -> None:
        if self.kind == "counts" and events.size <= MOST:
            count_rows(frames, events, *map(events.t.searchsorted, times))
        else:
            super().fill(frames, events, times)


@dataclass(frozen=True)
class Histogram(Counts):
    """RVT's stacked histogram, (2 * bins, H, W) int32: the OFF bins in time order, then the ON.

    Counts are capped at `cutoff` if one is given. RVT uses 10.
    """

    bins: int = DEFAULT_HISTOGRAM_BINS
    cutoff: int | None = None

    kind, timed = "histogram", True

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", whole("bins", self.bins, 1, MOST_BINS))
        if self.cutoff is not None:
            object.__setattr__(self, "cutoff", whole("cutoff", self.cutoff, 1, MOST))

    @property
    def channels(self) -> int:
        return 2 * self.bins

    def add(self, tally: NDArray, pieces: Iterable[Columns], start_us: int, end_us: int) -> None:
        edges = start_us + shares(duration(start_us, end_us), self.bins)
        edges[-1] += 1  # the last bin takes the last microsecond too
        plane = tally[0].size
        for x, y, t, p in _within_range(tally, pieces):
            rows = t.searchsorted(edges)
            _count_runs(x, y, p, rows[:-1], rows[1:], tally, plane, self.bins * plane)

    def finish(self, tally: NDArray, start_us: int, end_us: int) -> NDArray:
        return tally if self.cutoff is None else np.minimum(tally, self.cutoff, out=tally)

    @staticmethod
    def planes(frames: NDArray) -> NDArray:
        return frames.reshape(len(frames), 2, -1, *frames.shape[2:]).sum(2, dtype=np.int32)


def add_counts(frame: NDArray[np.int32], pieces: Iterable[Columns]) -> None:
    """Count tidy events into a blank (2, H, W) frame of their sensor."""
    _, height, width = frame.shape
    cells, low, seen = frame.reshape(-1), np.empty(0, np.uint8), 0
    for piece in _within_range(frame, pieces):
        seen += piece.size
        if not low.size and CACHED_CELLS < cells.size <= CELLS_AN_EVENT_PAYS_FOR * seen:
            low = np.zeros(cells.size, np.uint8)
        _count(piece.x, piece.y, piece.p, cells, low, height * width, width)
    if low.size:
        _carry_over(low, cells)
        if seen > MOST:
            _check_range(frame)


def count_rows(frames: NDArray[np.int32], events: Columns, firsts: NDArray, stops: NDArray) -> None:
    """Count the rows `firsts[k]:stops[k]` of at most `MOST` events into frame k of a stack."""
    _, channels, height, width = frames.shape
    plane = height * width
    between = plane if channels == 2 else 0  # one channel takes both polarities
    _count_runs(events.x, events.y, events.p, firsts, stops, frames, channels * plane, between)


def _within_range(tally: NDArray[np.int32], pieces: Iterable[Columns]) -> Iterator[Columns]:
    """The events, with a look at the tally whenever enough have gone into it to wrap a count."""
    total = unchecked = 0
    for piece in pieces:
        for start in range(0, piece.size, MOST):
            part = piece if piece.size <= MOST else piece.take(slice(start, start + MOST))
            if unchecked + part.size > MOST:
                _check_range(tally)
                unchecked = 0
            yield part
            unchecked += part.size
        total += piece.size
    if total > MOST:
        _check_range(tally)


def _check_range(frame: NDArray[np.int32]) -> None:
    """A count that has passed the range by less than its size shows as negative."""
    if frame.min() < 0:
        raise EventkitError(
            f"one pixel has more than {MOST:,} events in one frame. Choose shorter frames."
        )


def _hint(_: object, array: Any, index: Any) -> tuple[Any, Any]:
    """Ask for an element to be brought into the cache. One past the array's end does no harm."""

    def build(context: Any, builder: Any, _: object, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, values[1:]), cgutils.voidptr_t)
        arguments = [address, *map(cgutils.int32_t, (0, 3, 1))]  # to read, to keep, as data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments
        )

    return types.void(array, index), build


_prefetch: Any = intrinsic(_hint)


@kernel
def _count(
    x: NDArray, y: NDArray, p: NDArray, cells: NDArray, low: NDArray, off_to_on: int, width: int
) -> None:
    """Unless `low` is empty it takes each count's lowest byte, for `_carry_over` to add later."""
    # Working out a block's places first, in a loop that vectorises, is 1.8 times as fast.
    places = np.empty(BLOCK, np.uint32)
    for start in range(0, x.size, BLOCK):
        # Or memory would idle during the counting: up to twice as fast on long arrays.
        for row in range(start + AHEAD, start + AHEAD + BLOCK, 32):
            _prefetch(x, row)
            _prefetch(y, row)
            _prefetch(p, row)
        xs, ys, ps = x[start : start + BLOCK], y[start : start + BLOCK], p[start : start + BLOCK]
        for i in range(xs.size):
            places[i] = ps[i] * np.uint32(off_to_on) + ys[i] * np.uint32(width) + xs[i]
        if low.size:
            for i in range(xs.size):
                place = places[i]
                low[place] = byte = np.uint8(low[place] + 1)
                if byte == 0:
                    cells[place] += 256
        else:
            for i in range(xs.size):
                cells[places[i]] += 1


@kernel
def _carry_over(low: NDArray, cells: NDArray) -> None:
    for i in range(low.size):
        cells[i] += low[i]


@kernel
def _count_runs(
    x: NDArray,
    y: NDArray,
    p: NDArray,
    firsts: NDArray,
    stops: NDArray,
    out: NDArray,
    run_to_run: int,
    off_to_on: int,
) -> None:
    cells, reach = out.reshape(-1), off_to_on + out.shape[-2] * out.shape[-1]
    for k in range(firsts.size):
        rows, own = slice(firsts[k], stops[k]), cells[k * run_to_run :]
        is_crowded = CACHED_CELLS < reach <= CELLS_AN_EVENT_PAYS_FOR * (stops[k] - firsts[k])
        low = np.zeros(reach if is_crowded else 0, np.uint8)
        _count(x[rows], y[rows], p[rows], own, low, off_to_on, out.shape[-1])
        _carry_over(low, own)
