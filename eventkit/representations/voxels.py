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
        for piece in pieces:
            add_weights(tally, piece, start_us, (self.bins - 1) / duration(start_us, end_us))

    def merge(self, tally: NDArray, other: NDArray) -> None:
        tally += other

    def finish(self, tally: NDArray, start_us: int, end_us: int) -> NDArray:
        return weights_as(np.float32, tally)

    @staticmethod
    def planes(frames: NDArray) -> NDArray:
        net = np.rint(frames.sum(1)).astype(np.int32)
        return np.stack([-net, net], 1).clip(0)


def add_weights(
    tally: NDArray[np.int64], events: Columns, start_us: int, bins_per_us: float
) -> None:
    """What would fall past the last bin goes into it."""
    _share_out(*events, tally, start_us, bins_per_us * ONE)


def weights_as(dtype: type, tally: NDArray[np.int64]) -> NDArray:
    grid: NDArray = np.empty(tally.shape, dtype)
    _scale(tally.reshape(-1), grid.reshape(-1))
    return grid


@kernel
def _share_out(
    x: NDArray, y: NDArray, t: NDArray, p: NDArray, tally: NDArray, start: int, rate: float
) -> None:
    bins, height, width = tally.shape
    cells, plane = tally.reshape(-1), height * width
    to_next, last_pair = np.uint32(plane if bins > 1 else 0), max(bins - 2, 0)
    places = np.empty(BLOCK, np.uint32)
    earlier, later = np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32)
    for first in range(0, x.size, BLOCK):
        rows = slice(first, first + BLOCK)
        xs, ys, ts, ps = x[rows], y[rows], t[rows], p[rows]
        for i in range(xs.size):  # this loop vectorises
            position = min(max(int((ts[i] - start) * rate + 0.5), 0), (bins - 1) * ONE)
            low = min(position >> BITS, last_pair)
            share, sign = position - (low << BITS), 2 * np.int64(ps[i]) - 1
            places[i] = low * plane + np.int64(ys[i]) * width + xs[i]
            earlier[i], later[i] = sign * (ONE - share), sign * share
        for i in range(xs.size):
            cells[places[i]] += earlier[i]
            cells[places[i] + to_next] += later[i]


@kernel
def _scale(tally: NDArray, out: NDArray) -> None:
    for i in range(tally.size):
        out[i] = tally[i] * (1 / ONE)
