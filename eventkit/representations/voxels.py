"""Voxel grids: each event's sign, shared between the two time bins nearest to it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventkit.checks import whole
from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.options import DEFAULT_VOXEL_BINS
from eventkit.representations.base import Representation, duration
from eventkit.representations.counts import MOST_BINS

BITS = 24  # of an event's weight. In floats, a busy pixel's sum would round later events away.
ONE = 1 << BITS
BLOCK = 512
SPARSE = 12  # cells for each event, from which on a tally of the whole grid costs more
MOST_LISTED = 1 << 22  # events whose cells a float32 can number


@dataclass(frozen=True)
class Voxels(Representation):
    """E2VID's grid, (bins, H, W) float32. Its sum over bins is ON minus OFF at every pixel.

    The first bin is centred on the frame's first microsecond and the last on its last.
    """

    bins: int = DEFAULT_VOXEL_BINS

    kind, dtype, tally_dtype, timed = "voxels", np.float32, np.int64, True

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", whole("bins", self.bins, 1, MOST_BINS))

    @property
    def channels(self) -> int:
        return self.bins

    def add(self, tally: NDArray, pieces: Iterable[Columns], start_us: int, end_us: int) -> None:
        rate = (self.bins - 1) / duration(start_us, end_us) * ONE
        for piece in pieces:
            _share_out(*piece, tally, start_us, rate)

    def draw(self, blank_frame: NDArray, events: Columns, start_us: int, end_us: int) -> None:
        fill_grid(blank_frame, events, start_us, (self.bins - 1) / duration(start_us, end_us))

    def merge(self, tally: NDArray, other: NDArray) -> None:
        tally += other

    def finish(self, tally: NDArray, start_us: int, end_us: int) -> NDArray:
        grid = np.empty(tally.shape, np.float32)
        _scale(tally, grid)
        return grid

    @staticmethod
    def planes(frames: NDArray) -> NDArray:
        net = np.rint(frames.sum(1)).astype(np.int32)
        return np.stack([-net, net], 1).clip(0)


def fill_grid(grid: NDArray, events: Columns, start_us: int, bins_per_us: float) -> None:
    """All events into a blank grid of floats. What would fall past the last bin goes into it."""
    if events.size <= min(grid.size // SPARSE, MOST_LISTED):
        _share_sparsely(*events, grid, start_us, bins_per_us * ONE)
    else:
        tally = np.zeros(grid.shape, np.int64)
        _share_out(*events, tally, start_us, bins_per_us * ONE)
        _scale(tally, grid)


@kernel
def _shares(
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
    shape: tuple[int, ...],
    start: int,
    rate: float,
    places: NDArray,
    earlier: NDArray,
    later: NDArray,
) -> None:
    """Each event's cell, and its weights there and in the next bin. This loop vectorises."""
    bins, height, width = shape
    for i in range(x.size):
        position = min(max(int((t[i] - start) * rate + 0.5), 0), (bins - 1) * ONE)
        low = min(position >> BITS, max(bins - 2, 0))
        share, sign = position - (low << BITS), 2 * np.int64(p[i]) - 1
        places[i] = low * (height * width) + np.int64(y[i]) * width + x[i]
        earlier[i], later[i] = sign * (ONE - share), sign * share


@kernel
def _share_out(
    x: NDArray, y: NDArray, t: NDArray, p: NDArray, tally: NDArray, start: int, rate: float
) -> None:
    cells, to_next = tally.reshape(-1), np.uint32(tally[0].size if len(tally) > 1 else 0)
    places = np.empty(BLOCK, np.uint32)
    earlier, later = np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32)
    for first in range(0, x.size, BLOCK):
        r = slice(first, first + BLOCK)
        _shares(x[r], y[r], t[r], p[r], tally.shape, start, rate, places, earlier, later)
        for i in range(min(BLOCK, x.size - first)):
            cells[places[i]] += earlier[i]
            cells[places[i] + to_next] += later[i]


@kernel
def _share_sparsely(
    x: NDArray, y: NDArray, t: NDArray, p: NDArray, grid: NDArray, start: int, rate: float
) -> None:
    """The same sums, kept in a list. Until the end, each cell holds its place in that list."""
    cells, to_next = grid.reshape(-1), np.uint32(grid[0].size if len(grid) > 1 else 0)
    places, weights = np.empty(2 * x.size, np.uint32), np.empty(2 * x.size, np.int32)
    _shares(x, y, t, p, grid.shape, start, rate, places, weights, weights[x.size :])
    for i in range(x.size):
        places[x.size + i] = places[i] + to_next
    for i in range(places.size):
        cells[places[i]] = i
    sums = np.zeros(places.size, np.int64)
    entries = np.empty(places.size, np.uint32)
    for i in range(places.size):
        entries[i] = cells[places[i]]
        sums[entries[i]] += weights[i]
    for i in range(places.size):
        cells[places[i]] = sums[entries[i]] * (1 / ONE)


@kernel
def _scale(tally: NDArray, grid: NDArray) -> None:
    sums, cells = tally.reshape(-1), grid.reshape(-1)
    for i in range(sums.size):
        cells[i] = sums[i] * (1 / ONE)
