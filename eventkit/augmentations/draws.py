"""Random changes to columns of any type.

An event's draw is a hash of the seed and its number in the stream, so no result depends on how
the stream is cut into chunks or shared among threads.
"""

from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from eventkit.checks import whole
from eventkit.kernel import kernel
from eventkit.rows import rowwise

Seed = int | np.random.Generator

MOST_SEED = 2**61
TABLE_BITS = 12
REACH = 4.0  # in standard deviations; no draw lies further out


def seed_of(seed: Seed) -> int:
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(MOST_SEED))
    return whole("seed", seed, 0, MOST_SEED)


def uniform(seed: int, size: int) -> NDArray[np.float64]:
    """Draws from 0 to below 1."""
    out = np.empty(size)
    rowwise(_uniform, out, seed)
    return out


def survivors(size: int, share: float, seed: int, position: int) -> NDArray[np.bool_]:
    """Which of the events from `position` on stay, when each goes with a chance of `share`."""
    keep = np.empty(size, np.bool_)
    rowwise(_survive, keep, share, seed, position)
    return keep


def all_but(size: int, dropped: int, seed: int) -> NDArray[np.bool_]:
    """A mask with exactly `dropped` places unset, every choice of them equally likely."""
    keep = survivors(size, dropped / max(size, 1), seed, 0)
    _make_exact(keep, size - int(np.count_nonzero(keep)) - dropped, seed)
    return keep


def jitter_times(t: NDArray, out: NDArray, std: float, seed: int, position: int) -> None:
    """Add normal noise, rounded to the nearest whole number."""
    rowwise(_jitter_times, t, out, std, _quantiles(), seed, position)


def jitter_places(
    points: tuple[NDArray, NDArray],
    out: tuple[NDArray, NDArray],
    scales: tuple[float, float, float],
    seed: int,
    position: int,
) -> None:
    """With normal u and v and scales (a, b, c), add a u to x and b u + c v to y, rounded."""
    rowwise(_jitter_places, *points, *out, scales, _quantiles(), seed, position)


@cache
def _quantiles() -> NDArray[np.float32]:
    """The normal distribution's inverse, as (value, rise to the next) for equal steps."""
    steps = 1 << TABLE_BITS
    knots = np.array([-REACH, *map(NormalDist().inv_cdf, np.arange(1, steps) / steps), REACH])
    return np.column_stack([knots[:-1], np.diff(knots)]).astype(np.float32)


@kernel
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def _bits(seed: int, number: int) -> np.uint64:
    return _mix(_mix(np.uint64(seed + 1)) + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15))


@kernel
def _fraction(seed: int, number: int) -> float:
    return float(np.int64(_bits(seed, number) >> np.uint64(11))) * 2.0**-53


@kernel
def _normal(bits: np.uint64, quantiles: NDArray) -> float:
    """From the low 32 bits."""
    step = np.uint32(bits) >> np.uint32(32 - TABLE_BITS)
    within = np.float32(np.uint32(bits) & np.uint32((1 << 32 - TABLE_BITS) - 1))
    return quantiles[step, 0] + quantiles[step, 1] * within * np.float32(2.0 ** (TABLE_BITS - 32))


@kernel
def _uniform(out: NDArray, seed: int, first: int) -> None:
    for i in range(out.size):
        out[i] = _fraction(seed, first + i)


@kernel
def _survive(keep: NDArray, share: float, seed: int, position: int, first: int) -> None:
    for i in range(keep.size):
        keep[i] = _fraction(seed, position + first + i) >= share


@kernel
def _make_exact(keep: NDArray, too_many_dropped: int, seed: int) -> None:
    """Flip places at random until the count is right. It is off by about its square root."""
    wanted, left, number = too_many_dropped > 0, abs(too_many_dropped), keep.size
    while left:
        place = int(_fraction(seed, number) * keep.size)
        left -= keep[place] != wanted
        keep[place] = wanted
        number += 1


@kernel
def _jitter_times(
    t: NDArray, out: NDArray, std: float, quantiles: NDArray, seed: int, position: int, first: int
) -> None:
    for i in range(t.size):
        draw = _normal(_bits(seed, position + first + i), quantiles)
        out[i] = t[i] + np.int64(np.rint(std * draw))


@kernel
def _jitter_places(
    x: NDArray,
    y: NDArray,
    to_x: NDArray,
    to_y: NDArray,
    scales: tuple[float, float, float],
    quantiles: NDArray,
    seed: int,
    position: int,
    first: int,
) -> None:
    a, b, c = scales
    for i in range(x.size):
        bits = _bits(seed, position + first + i)
        u, v = _normal(bits, quantiles), _normal(bits >> np.uint64(32), quantiles)
        to_x[i] = x[i] + np.int64(np.rint(a * u))
        to_y[i] = y[i] + np.int64(np.rint(b * u + c * v))
