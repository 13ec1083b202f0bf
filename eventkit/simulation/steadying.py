"""Takes the jitter of a tracker's boxes out of a tracklet, so that it is not seen as motion.

A move is four numbers: the shift in x and y in pixels, and the stretch in x and y as a share.
"""

from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.pictures import Picture
from eventkit.simulation.pictures import as_picture, luma

# Moves are measured on small copies, at points where a person's head, trunk and hips are.
_SMALL = (64, 128)
_POINTS = np.array([(x, y) for x in (22, 32, 42) for y in (24, 45, 66, 87)], np.float32)
_PLACES = _POINTS - (np.array(_SMALL) - 1) / 2
_WINDOW = (16, 16)
_MIN_POINTS = 4
_RIGID_WITHIN = 0.4  # pixels of the small copy

_MIN_SIDE = 16
_MAX_CORRECTION = 0.1  # of the width or height
_WHOLE_WITHIN = 0.3  # pixels; resampling for less would blur more than it aligns
_DRIFT_PICTURES = 9
_DRIFT_ERRORS = 4  # standard errors by which a drift must stand out from the jitter


def steady(pictures: Iterable[Picture], *, on: int | None = None) -> list[Picture]:
    """Line up a tracklet's crops, all of one size, on the person in one of them.

    Sudden shifts and stretches of the box go. Limbs, the background and a steady drift keep
    their motion. `pictures[on]`, by default the middle crop, is returned as it is.
    """
    crops = [as_picture(picture) for picture in pictures]
    if len({crop.shape for crop in crops}) > 1:
        raise EventkitError("a tracklet's pictures differ in size. Resize them to one size first.")
    if len(crops) < 2 or min(crops[0].shape[:2]) < _MIN_SIDE:
        return crops
    size = np.array(crops[0].shape[1::-1])
    small = [cv2.resize(luma(crop), _SMALL, interpolation=cv2.INTER_AREA) for crop in crops]
    moves = np.array([_move(*pair, size / _SMALL) for pair in pairwise(small)])
    jitter = moves - _drift(moves)
    middle = len(crops) // 2 if on is None else range(len(crops))[on]
    earlier = _undo(crops[middle::-1], -jitter[:middle][::-1], size)
    return earlier[:0:-1] + _undo(crops[middle:], jitter[middle:], size)


def _move(first: NDArray, second: NDArray, scale: NDArray) -> NDArray:
    """How the person moves between two small copies, in the crops' own pixels."""
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        first, second, _POINTS, _POINTS.copy(), winSize=_WINDOW, maxLevel=1
    )
    seen = status.ravel() > 0
    count = np.count_nonzero(seen)
    if count < _MIN_POINTS:
        return np.zeros(4)
    places, shifts = _PLACES[seen], (found - _POINTS)[seen]
    centred = places - places.sum(0) / count
    stretch = (centred * shifts).sum(0) / np.maximum((centred**2).sum(0), 1)
    unstretched = shifts - stretch * places
    shift = unstretched.sum(0) / count
    if np.abs(unstretched - shift).sum() < _RIGID_WITHIN * shifts.size:
        return np.concatenate([shift * scale, stretch])
    # Where the points disagree the person is moving, and only the rough shift is the box's.
    median = np.sort(shifts, axis=0)[[(count - 1) // 2, count // 2]].sum(0) / 2
    return np.concatenate([np.rint(median * scale), [0, 0]])


def _drift(moves: NDArray) -> NDArray:
    """The part of each move that the pictures around it share: real motion, to be kept."""
    path = np.cumsum([np.zeros(4), *moves], axis=0)
    span = min(len(path), _DRIFT_PICTURES)
    if span < 3:
        return np.zeros_like(moves)
    windows, times = sliding_window_view(path, span, axis=0), np.arange(span) - (span - 1) / 2
    slopes = windows @ times / (times @ times)
    errors = (windows - slopes[..., None] * times).std(-1, ddof=2) / np.sqrt(times @ times)
    slopes[np.abs(slopes) < _DRIFT_ERRORS * errors] = 0
    return slopes[np.clip(np.arange(len(moves)) - span // 2 + 1, 0, len(slopes) - 1)]


def _undo(crops: list[Picture], jitter: NDArray, size: NDArray) -> list[Picture]:
    """Line the crops up on the first, given the jitter from each to the next."""
    limit = _MAX_CORRECTION * np.array([*size, 1, 1])
    steadied, total = [crops[0]], np.zeros(4)
    for crop, move in zip(crops[1:], jitter, strict=True):
        total = np.minimum(np.maximum(total + move, -limit), limit)
        shift, stretch = total[:2], total[2:]
        whole = np.abs(shift - np.rint(shift)) + np.abs(stretch) * size / 2 < _WHOLE_WITHIN
        shift, stretch = np.where(whole, np.rint(shift), shift), np.where(whole, 0, stretch)
        left, top = shift - stretch * (size - 1) / 2
        source = np.array([[1 + stretch[0], 0, left], [0, 1 + stretch[1], top]])
        # What this crop does not show is taken from its neighbour, and so makes no events.
        canvas = steadied[-1].copy()
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if whole.all() else cv2.INTER_LINEAR)
        cv2.warpAffine(crop, source, size.tolist(), canvas, flags, cv2.BORDER_TRANSPARENT)
        steadied.append(canvas)
    return steadied
