"""Where events were: as marks, and as the flat colour pictures that the model takes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.representations.base import Representation

# The palette of EventPAR's published frames, as RGB.
GROUND = (255, 255, 255)
ON = (220, 30, 30)
OFF = (30, 30, 200)

BLOCK = 512


@dataclass(frozen=True)
class Binary(Representation):
    """(2, H, W) uint8: 1 where a pixel had an OFF event, and where it had an ON event."""

    kind, dtype, tally_dtype = "binary", np.uint8, np.uint8

    def add(self, tally: NDArray, pieces: Iterable[Columns], start_us: int, end_us: int) -> None:
        for x, y, _, p in pieces:
            _mark(x, y, p, tally)

    def merge(self, tally: NDArray, other: NDArray) -> None:
        tally |= other


@dataclass(frozen=True)
class Rendered(Binary):
    """(3, H, W) uint8 RGB: blue where a pixel had an OFF event, else red for ON, else white."""

    kind, ground = "rendered", GROUND[0]

    @property
    def channels(self) -> int:
        return 3

    @property
    def tally_channels(self) -> int:
        return 2

    @property
    def in_place(self) -> bool:
        return False

    def finish(self, tally: NDArray, start_us: int, end_us: int) -> NDArray:
        picture = np.empty((3, *tally.shape[1:]), np.uint8)
        _paint_planes(tally.reshape(2, -1), picture.reshape(3, -1))
        return picture


@kernel
def _mark(x: NDArray, y: NDArray, p: NDArray, marks: NDArray) -> None:
    cells, plane, width = marks.reshape(-1), np.uint32(marks[0].size), np.uint32(marks.shape[2])
    places = np.empty(BLOCK, np.uint32)  # worked out first, in a loop that vectorises
    for start in range(0, x.size, BLOCK):
        xs, ys, ps = x[start : start + BLOCK], y[start : start + BLOCK], p[start : start + BLOCK]
        for i in range(xs.size):
            places[i] = ps[i] * plane + ys[i] * width + xs[i]
        for i in range(xs.size):
            cells[places[i]] = 1


@kernel
def _shade(off: int, on: int, if_off: int, if_on: int, ground: int) -> np.uint8:
    # Selects, not branches or a table: sparse events defeat prediction, and this form vectorises.
    return np.uint8(if_off if off > 0 else if_on if on > 0 else ground)


@kernel
def _paint(off: NDArray, on: NDArray, out: NDArray) -> None:
    for i in range(off.size):
        is_off, is_on = off[i], on[i]
        out[3 * i] = _shade(is_off, is_on, OFF[0], ON[0], GROUND[0])
        out[3 * i + 1] = _shade(is_off, is_on, OFF[1], ON[1], GROUND[1])
        out[3 * i + 2] = _shade(is_off, is_on, OFF[2], ON[2], GROUND[2])


@kernel
def _paint_planes(marks: NDArray, planes: NDArray) -> None:
    off, on = marks[0], marks[1]
    for channel in range(3):
        plane, if_off, if_on, ground = planes[channel], OFF[channel], ON[channel], GROUND[channel]
        for i in range(plane.size):
            plane[i] = _shade(off[i], on[i], if_off, if_on, ground)


def holds_counts(frames: NDArray) -> bool:
    """True for counts (T, 2, H, W), False for colour (T, 3, H, W). Anything else is refused."""
    if frames.ndim == 4 and frames.shape[1] == 2 and frames.dtype.kind in "iu":
        return True
    if frames.ndim == 4 and frames.shape[1] == 3 and frames.dtype == np.uint8:
        return False
    raise EventkitError(
        f"frames of shape {frames.shape} and type {frames.dtype} cannot be drawn. "
        "Pass integer counts (T, 2, H, W) or uint8 colour (T, 3, H, W)."
    )


def render(frames: ArrayLike) -> NDArray[np.uint8]:
    """Turn counts (T, 2, H, W) or colour frames (T, 3, H, W) into RGB pictures (T, H, W, 3).

    A pixel is blue if it has an OFF event, else red if it has an ON event, else white. Colour
    frames keep their values. The result never shares memory with the input.
    """
    frames = np.asarray(frames)
    if not holds_counts(frames):
        return frames.transpose(0, 2, 3, 1).copy()
    counts = np.ascontiguousarray(frames, frames.dtype.newbyteorder("="))
    pictures = np.empty((len(counts), *counts.shape[2:], 3), np.uint8)
    for (off, on), picture in zip(counts, pictures, strict=True):
        _paint(off.ravel(), on.ravel(), picture.ravel())
    return pictures
