"""Filters against a sensor's noise: background activity, bursts and hot pixels.

Their tables count time from the first event and start at zero, so no result depends on the clock.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from eventkit.checks import real, whole
from eventkit.deriving import Source, check_source, chunks_of, derive
from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.kernel import kernel
from eventkit.options import DEFAULT_HOT_RATIO, DEFAULT_NEIGHBOURS
from eventkit.recording import Recording
from eventkit.representations.counts import add_counts
from eventkit.rows import rowwise, selected

Mask = NDArray[np.bool_]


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
    counts = np.zeros((2, source.height, source.width), np.int32)
    add_counts(counts, chunks_of(source))
    totals = np.add(*counts, dtype=np.int64)
    active = totals[totals > 0]
    # The lower median of all but the busiest, so that a lone hot pixel is not its own measure.
    usual = np.partition(active, k := (active.size - 2) // 2)[k] if active.size > 1 else 1
    hot = totals > ratio * usual
    if hot.any():
        around = sliding_window_view(np.pad(totals, 1), (3, 3))[hot].reshape(-1, 9)
        around[:, 4] = 0
        hot[hot] = totals[hot] > ratio * np.sort(around)[:, -2]
    return hot


def drop_hot_pixels(source: Source, *, ratio: float = DEFAULT_HOT_RATIO) -> Source:
    """Drop every event of the pixels that `find_hot_pixels` finds, which costs one more pass."""
    return derive(source, "hot pixels", _Cooled(), ratio=real("ratio", ratio, 1))


class Support:
    """Which events have a neighbour that vouches for them. Feed it a stream's chunks in order."""

    def __init__(self, width: int, height: int, origin_us: int, window_us: int, corners: bool):
        self._until = np.zeros((height + 2, width + 2), np.int64)
        self._settings = origin_us, window_us, corners

    def __call__(self, chunk: Columns) -> Mask:
        keep = np.empty(chunk.size, np.bool_)
        _support(chunk.x, chunk.y, chunk.t, self._until, *self._settings, keep)
        return keep


class Rest:
    """Which events find their pixel rested. With `restart`, a dropped event prolongs the wait."""

    def __init__(self, width: int, height: int, origin_us: int, period_us: int, restart: bool):
        self._ready = np.zeros((height, width), np.int64)
        self._settings = origin_us, period_us, restart

    def __call__(self, chunk: Columns) -> Mask:
        keep = np.empty(chunk.size, np.bool_)
        _rest(chunk.x, chunk.y, chunk.t, self._ready, *self._settings, keep)
        return keep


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

    sound: Mask | None = None

    def __call__(self, source: Events | Recording, ratio: float) -> Iterator[Columns]:
        if self.sound is None:
            self.sound = ~find_hot_pixels(source, ratio=ratio)
        all_sound = self.sound.all()
        for chunk in chunks_of(source):
            yield chunk if all_sound else selected(chunk, on_pixels(chunk, self.sound))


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
    cells, row, one = until.reshape(-1), np.uint64(until.shape[1]), np.uint64(1)
    for i in range(x.size):
        above = np.uint64(y[i]) * row + np.uint64(x[i]) + one  # the table has a border
        own = above + row
        below = own + row
        best = max(cells[above], cells[own - one], cells[own + one], cells[below])
        if corners:
            best = max(best, cells[above - one], cells[above + one])
            best = max(best, cells[below - one], cells[below + one])
        keep[i] = t[i] - origin < best
        cells[own] = t[i] - origin + window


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
    for i in range(x.size):
        now, wait = t[i] - origin, ready[y[i], x[i]]
        keep[i] = now >= wait
        # Arithmetic in place of a branch, which would be mispredicted.
        ready[y[i], x[i]] = wait + (now + period - wait) * ((now >= wait) | restart)


@kernel
def _look_up(x: NDArray, y: NDArray, pixels: NDArray, keep: NDArray, _: int) -> None:
    for i in range(x.size):
        keep[i] = pixels[y[i], x[i]]
