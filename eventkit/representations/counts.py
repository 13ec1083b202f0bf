"""Counts: how many OFF and ON events fell on each pixel."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.kernel import kernel

MOST = np.iinfo(np.int32).max
BLOCK = 512


def add_counts(frame: NDArray[np.int32], pieces: Iterable[Columns]) -> int:
    """Count tidy events into a blank (2, H, W) frame of their sensor. Returns how many."""
    total = unchecked = 0
    for piece in pieces:
        for start in range(0, piece.size, MOST):
            part = piece if piece.size <= MOST else piece.take(slice(start, start + MOST))
            if unchecked + part.size > MOST:
                unchecked = _check_range(frame)
            _count(part.x, part.y, part.p, frame)
            unchecked += part.size
        total += piece.size
    if total > MOST:
        _check_range(frame)
    return total


def merge_counts(frame: NDArray[np.int32], other: NDArray[np.int32]) -> None:
    frame += other
    _check_range(frame)


def _check_range(frame: NDArray[np.int32]) -> int:
    """A count that has passed the range by less than its size shows as negative."""
    if frame.min() < 0:
        raise EventkitError(
            f"one pixel has more than {MOST:,} events in one frame. Choose shorter frames."
        )
    return 0


@kernel
def _count(x: NDArray, y: NDArray, p: NDArray, frame: NDArray) -> None:
    # Working out a block's places first, in a loop that vectorises, is 1.8 times as fast.
    _, height, width = frame.shape
    cells, places = frame.reshape(-1), np.empty(BLOCK, np.uint32)
    for start in range(0, x.size, BLOCK):
        xs, ys, ps = x[start : start + BLOCK], y[start : start + BLOCK], p[start : start + BLOCK]
        for i in range(xs.size):
            places[i] = (np.uint32(ps[i]) * np.uint32(height) + ys[i]) * np.uint32(width) + xs[i]
        for i in range(xs.size):
            cells[places[i]] += 1
