"""Filters against a sensor's noise: background activity, bursts and hot pixels.

Their tables count time from the first event and start at zero, so no result depends on the clock.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from eventkit.checks import real, whole
from eventkit.deriving import Source, check_source, chunks_of, derive
from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.kernel import kernel
from eventkit.options import DEFAULT_HOT_RATIO, DEFAULT_NEIGHBOURS
from eventkit.recording import Recording
from eventkit.rows import rowwise, selected

Mask = NDArray[np.bool_]

BLOCK = 512


def denoise(source: Source, window_us: int, *, neighbours: int = DEFAULT_NEIGHBOURS) -> Source:
    """Keep an event if one of its 4 or 8 neighbours fired less than `window_us` before it.

    Any earlier event vouches for it, kept or not, of either polarity. Its own pixel does not.

    >>> clean = ek.denoise(events, window_us=10_000)
    """
    if neighbours not in (4, 8):
        raise EventkitError(f"neighbours must be 4 or 8, not {neighbours!r}.")
    window_us = whole("window_us", window_us, 1)
    return derive(source, "denoise", _denoised, window_us=window_us, neighbours=int(neighbours))


def refractory(source: Source, period_us: int) -> Source:
    """Drop an event that comes less than `period_us` after its pixel's last kept one."""
    return derive(source, "refractory", _rested, period_us=whole("period_us", period_us, 1))


def find_hot_pixels(source: Events | Recording, *, ratio: float = DEFAULT_HOT_RATIO) -> Mask:
    """An (H, W) mask of the pixels that fire over `ratio` times as often as their surroundings.

    The measure is the second busiest neighbour, or the median active pixel if that is busier. So
    an edge or a lamp, which spreads over several pixels, is not hot, and two hot neighbours are.
    """
    check_source(source)
    ratio = real("ratio", ratio, 1)
    counts = count_pixels(chunks_of(source), source.width, source.height)
    active = np.flatnonzero(counts != 0)
    hot, totals = np.zeros(counts.shape, np.bool_), counts.take(active)
    # The lower median of all but the busiest, so that a lone hot pixel is not its own measure.
    usual = np.partition(totals, k := (totals.size - 2) // 2)[k] if totals.size > 1 else 1
    _mark_lone(counts, active, ratio * usual, ratio, hot)
    return hot


def drop_hot_pixels(source: Source, *, ratio: float = DEFAULT_HOT_RATIO) -> Source:
    """Drop every event of the pixels that `find_hot_pixels` finds, which costs one more pass."""
    return derive(source, "hot pixels", _Cooled(), ratio=real("ratio", ratio, 1))


class _Clocks:
    """A time for each pixel. They take 32 bits for as long as those do, which suits the cache."""

    def __init__(self, shape: tuple[int, int], origin_us: int, wait_us: int, switch: bool):
        self._times: NDArray = np.zeros(shape, np.int32)
        self._origin_us, self._wait_us, self._switch = origin_us, wait_us, switch

    def _judge(self, judge: Callable[..., None], chunk: Columns) -> Mask:
        if chunk.size and int(chunk.t[-1]) - self._origin_us + self._wait_us >= 2**31:
            self._times = self._times.astype(np.int64, copy=False)
        keep = np.empty(chunk.size, np.bool_)
        judge(*chunk[:3], self._times, self._origin_us, self._wait_us, self._switch, keep)
        return keep


class Support(_Clocks):
    """Which events have a neighbour that vouches for them. Feed it a tidy stream's chunks."""

    def __init__(self, width: int, height: int, origin_us: int, window_us: int, corners: bool):
        super().__init__((height + 2, width + 2), origin_us, window_us, corners)

    def __call__(self, chunk: Columns) -> Mask:
        return self._judge(_support, chunk)


class Rest(_Clocks):
    """Which events find their pixel rested. With `restart`, a dropped event prolongs the wait."""

    def __init__(self, width: int, height: int, origin_us: int, period_us: int, restart: bool):
        super().__init__((height, width), origin_us, period_us, restart)

    def __call__(self, chunk: Columns) -> Mask:
        return self._judge(_rest, chunk)


def count_pixels(chunks: Iterable[Columns], width: int, height: int) -> NDArray[np.integer]:
    """(H, W): each pixel's events, of either polarity."""
    counts: NDArray = np.zeros((height, width), np.int32)
    total = 0
    for x, y, _, _ in chunks:
        if (total := total + x.size) >= 2**31:
            counts = counts.astype(np.int64, copy=False)
        _count(x, y, counts)
    return counts


def on_pixels(chunk: Columns, pixels: Mask) -> Mask:
    """Which events lie where an (H, W) mask of their sensor is set."""
    keep = np.empty(chunk.size, np.bool_)
    rowwise(_look_up, chunk.x, chunk.y, pixels, keep)
    return keep


def _denoised(source: Events | Recording, window_us: int, neighbours: int) -> Iterator[Columns]:
    support = None
    for chunk in chunks_of(source):
        support = support or Support(
            source.width, source.height, int(chunk.t[0]), window_us, neighbours == 8
        )
        yield selected(chunk, support(chunk))


def _rested(source: Events | Recording, period_us: int) -> Iterator[Columns]:
    rest = None
    for chunk in chunks_of(source):
        rest = rest or Rest(source.width, source.height, int(chunk.t[0]), period_us, False)
        yield selected(chunk, rest(chunk))


class _Cooled:
    """A step that finds the hot pixels once, however often its recording is read."""

    hot: Mask | None = None

    def __call__(self, source: Events | Recording, ratio: float) -> Iterator[Columns]:
        if self.hot is None:
            self.hot = find_hot_pixels(source, ratio=ratio)
        sound = ~self.hot if np.count_nonzero(self.hot) else None
        for chunk in chunks_of(source):
            yield chunk if sound is None else selected(chunk, on_pixels(chunk, sound))


@kernel
def _places(x: NDArray, y: NDArray, start: int, width: int, places: NDArray) -> NDArray:
    """Where a block's events lie in a flat table. By itself, this loop vectorises."""
    x, y = x[start : start + BLOCK], y[start : start + BLOCK]
    for i in range(x.size):
        places[i] = y[i] * np.uint32(width) + x[i]
    return places[: x.size]


@kernel
def _support(
    x: NDArray,
    y: NDArray,
    t: NDArray,
    until: NDArray,
    origin: int,
    window: int,
    corners: bool,
    keep: NDArray,
) -> None:
    # Telling the neighbours is 1.6 times as fast as asking them, since no store is waited for.
    cells, row, one = until.reshape(-1), np.uint64(until.shape[1]), np.uint64(1)
    buffer = np.empty(BLOCK, np.uint32)
    for start in range(0, x.size, BLOCK):
        places, ts, keeps = _places(x, y, start, until.shape[1], buffer), t[start:], keep[start:]
        for i in range(places.size):
            above = places[i] + one  # the table has a border
            own, below, now = above + row, above + row + row, ts[i] - origin
            keeps[i], end = now < cells[own], now + window
            cells[above] = cells[own - one] = cells[own + one] = cells[below] = end
            if corners:
                cells[above - one] = cells[above + one] = end
                cells[below - one] = cells[below + one] = end


@kernel
def _rest(
    x: NDArray,
    y: NDArray,
    t: NDArray,
    ready: NDArray,
    origin: int,
    period: int,
    restart: bool,
    keep: NDArray,
) -> None:
    cells, buffer = ready.reshape(-1), np.empty(BLOCK, np.uint32)
    for start in range(0, x.size, BLOCK):
        places, ts, keeps = _places(x, y, start, ready.shape[1], buffer), t[start:], keep[start:]
        for i in range(places.size):
            now, wait = ts[i] - origin, cells[places[i]]
            # Arithmetic in place of a branch, which would be mispredicted.
            cells[places[i]] = wait + (now + period - wait) * ((now >= wait) | restart)
            keeps[i] = now >= wait


@kernel
def _count(x: NDArray, y: NDArray, counts: NDArray) -> None:
    cells, buffer = counts.reshape(-1), np.empty(BLOCK, np.uint32)
    for start in range(0, x.size, BLOCK):
        for place in _places(x, y, start, counts.shape[1], buffer):
            cells[place] += 1


@kernel
def _mark_lone(counts: NDArray, cells: NDArray, least: float, ratio: float, hot: NDArray) -> None:
    """Mark the cells above `least` that have at most one neighbour within `ratio` of them."""
    height, width = counts.shape
    totals = counts.reshape(-1)
    for cell in cells:
        if totals[cell] > least:
            y, x = divmod(cell, width)
            rivals = 0
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for u in range(max(x - 1, 0), min(x + 2, width)):
                    rivals += (v != y or u != x) and ratio * counts[v, u] >= totals[cell]
            hot[y, x] = rivals < 2


@kernel
def _look_up(x: NDArray, y: NDArray, pixels: NDArray, keep: NDArray, _: int) -> None:
    for i in range(x.size):
        keep[i] = pixels[y[i], x[i]]
