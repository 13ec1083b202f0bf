"""Time surfaces: how lately each pixel fired."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventkit.checks import real
from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.options import DEFAULT_TAU_US
from eventkit.representations.base import Representation

SHADES = 255


@dataclass(frozen=True)
class Surface(Representation):
    """(2, H, W) float32, OFF and ON: exp(-age / tau_us) of a pixel's latest event in the frame.

    Age counts back from the frame's last microsecond. A pixel without events is 0.
    """

    tau_us: float = DEFAULT_TAU_US

    kind, dtype, tally_dtype, timed = "surface", np.float32, np.int64, True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau_us", real("tau_us", self.tau_us, 1e-3))

    def add(self, tally: NDArray, pieces: Iterable[Columns], start_us: int, end_us: int) -> None:
        for piece in pieces:
            stamp(*piece, tally, start_us)

    def merge(self, tally: NDArray, other: NDArray) -> None:
        np.maximum(tally, other, out=tally)

    def finish(self, tally: NDArray, start_us: int, end_us: int) -> NDArray:
        surface = np.empty(tally.shape, np.float32)
        fade(tally, end_us - 1 - start_us, self.tau_us, surface)
        return surface

    @staticmethod
    def planes(frames: NDArray) -> NDArray:
        return np.ceil(frames * SHADES).astype(np.int32)


@kernel
def stamp(x: NDArray, y: NDArray, t: NDArray, p: NDArray, latest: NDArray, origin: int) -> None:
    """Note each pixel's latest time, counted from 1 at `origin`, so that 0 means never."""
    for i in range(x.size):
        latest[p[i], y[i], x[i]] = t[i] - origin + 1


def fade(latest: NDArray[np.int64], now: float, tau: float, out: NDArray) -> None:
    """The surface at the time `now` since the stamps' origin."""
    _exponents(latest.reshape(-1), now + 1.0, 1 / tau, out.reshape(-1))
    np.exp(out, out=out)  # numpy's vectorises, and numba's does not
    np.multiply(out, latest > 0, out=out)


@kernel
def _exponents(latest: NDArray, now: float, rate: float, out: NDArray) -> None:
    for i in range(latest.size):
        out[i] = (latest[i] - now) * rate if latest[i] else 0


@kernel
def average_surfaces(
    events: Columns,
    width: int,
    height: int,
    cell: int,
    window: float,
    tau: float,
    linear: bool,
    out: NDArray,
) -> None:
    """HATS (Sironi et al., 2018): each cell's mean local surface, into blank (cells, 2, S, S)."""
    x, y, t, p = events.x.astype(np.int64), events.y.astype(np.int64), events.t, events.p
    across, radius = -(-width // cell), out.shape[2] // 2
    newest, before = np.full((2, height, width), -1), np.empty(x.size, np.int64)  # chains of rows
    counts = np.zeros(out.shape[:2])
    for i in range(x.size):
        column, row = int(x[i]), int(y[i])
        left, top = column // cell * cell, row // cell * cell
        number = row // cell * across + column // cell
        surface = out[number, p[i]]
        for v in range(max(row - radius, top), min(row + radius + 1, top + cell, height)):
            for u in range(
                max(column - radius, left), min(column + radius + 1, left + cell, width)
            ):
                j = newest[p[i], v, u]
                while j >= 0 and t[i] - t[j] <= window:
                    age = (t[i] - t[j]) / tau
                    weight = max(1 - age / 3, 0.0) if linear else np.exp(-age)
                    surface[v - row + radius, u - column + radius] += weight
                    j = before[j]
        surface[radius, radius] += 1
        counts[number, p[i]] += 1
        before[i], newest[p[i], row, column] = newest[p[i], row, column], i
    for number in range(len(out)):
        for polarity in range(2):
            out[number, polarity] /= max(counts[number, polarity], 1)
