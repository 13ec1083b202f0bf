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
BLOCK = 1 << 17
FAINTEST = 1e-300  # processors are slow with the subnormal numbers further down


@dataclass(frozen=True)
class Surface(Representation):
    """(2, H, W) float32, OFF and ON: exp(-age / tau_us) of a pixel's latest event in the frame.

    Age counts back from the frame's last microsecond. A pixel without events is 0.
    """

    tau_us: float = DEFAULT_TAU_US

    kind, dtype, tally_dtype, timed = "surface", np.float32, np.float32, True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau_us", real("tau_us", self.tau_us, 1e-3))

    def add(self, tally: NDArray, pieces: Iterable[Columns], start_us: int, end_us: int) -> None:
        for piece in pieces:
            stamp(tally, piece, end_us - 1, self.tau_us)

    def merge(self, tally: NDArray, other: NDArray) -> None:
        np.maximum(tally, other, out=tally)

    @staticmethod
    def planes(frames: NDArray) -> NDArray:
        return np.ceil(frames * SHADES).astype(np.int32)


def stamp(surface: NDArray, events: Columns, now_us: int, tau: float, later: float = 0.0) -> None:
    """Raise a (P, H, W) surface to each event's exp(-age / tau), `later` us after `now_us`.

    The cost follows the events and not the sensor. A maximum does not depend on their order.
    """
    size = min(events.size, BLOCK)
    places, weights = np.empty(size, np.uint32), np.empty(size, surface.dtype)
    for start in range(0, events.size, BLOCK):
        block = events if events.size <= BLOCK else events.take(slice(start, start + BLOCK))
        if block.size < size:
            places, weights = places[: block.size], weights[: block.size]
        _exponents(*block, surface.shape, now_us, later, 1 / tau, places, weights)
        np.exp(weights, weights)  # numpy's vectorises, and numba's does not
        _raise(surface, places, weights)


@kernel
def fade(surface: NDArray, factor: float, out: NDArray) -> None:
    before, after = surface.reshape(-1), out.reshape(-1)
    for i in range(before.size):
        after[i] = before[i] * factor if before[i] > FAINTEST else 0


@kernel
def _exponents(
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
    shape: tuple[int, int, int],
    now: int,
    later: float,
    rate: float,
    places: NDArray,
    out: NDArray,
) -> None:
    plane, width = np.uint32(shape[1] * shape[2]), np.uint32(shape[2])
    for i in range(t.size):
        places[i] = p[i] * plane + y[i] * width + x[i]
    for i in range(t.size):
        out[i] = (t[i] - now - later) * rate


@kernel
def _raise(surface: NDArray, places: NDArray, weights: NDArray) -> None:
    cells = surface.reshape(-1)
    for i in range(places.size):
        cells[places[i]] = max(cells[places[i]], weights[i])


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
