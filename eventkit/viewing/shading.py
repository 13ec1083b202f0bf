"""Frames for the eye: how many events a pixel saw, and which polarity won.

The model's flat colours (`representations.rendered`) turn a long or busy frame into a solid block.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from eventkit.pictures import Picture
from eventkit.representations.rendered import GROUND, OFF, ON
from eventkit.viewing.layout import size_within

_BALANCED = (36, 30, 44)  # as many ON as OFF
_BUSY_PERCENTILE = 95  # of the active pixels: the top few are hot pixels and flickering lamps
_FAINTEST = 0.1  # so that a lone event shows beside a busy pixel
_GAMMA = 0.6  # counts have a long tail, and a linear scale leaves most edges pale


def shrink(frame: NDArray, width: int, height: int) -> NDArray:
    """A frame (C, H, W) no larger than `width` x `height`. Counts become their local means."""
    if frame.shape[2] <= width and frame.shape[1] <= height:
        return frame.copy()  # its source may reuse the memory, or hold a whole block in it
    size = size_within((frame.shape[2], frame.shape[1]), width, height)
    planes = (plane if len(frame) == 3 else plane.astype(np.float32) for plane in frame)
    return np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])


def busy_count(frames: Iterable[NDArray]) -> float:
    """The count that earns full colour. Frames that share one can be compared by eye."""
    totals = (frame.sum(axis=0, dtype=np.float32) for frame in frames)
    active = np.concatenate([total[total > 0] for total in totals])
    return float(np.percentile(active, _BUSY_PERCENTILE)) if active.size else 1.0


def shade(frame: NDArray, busy: float) -> Picture:
    """Counts (2, H, W) as a picture, and a colour frame (3, H, W) as it is.

    A pixel runs from white with no events to full colour at `busy` events. That colour is red if
    all are ON and blue if all are OFF, and darkens as they balance.
    """
    if len(frame) == 3:
        return np.ascontiguousarray(frame.transpose(1, 2, 0))
    picture = np.full((*frame.shape[1:], 3), GROUND, np.uint8)
    active = (frame > 0).any(axis=0)
    off, on = (plane[active].clip(0).astype(np.float32)[:, None] for plane in frame)
    net = (on - off) / (on + off)
    colour = _mix(_BALANCED, np.where(net > 0, ON, OFF), np.abs(net))
    strength = np.clip(((on + off) / busy) ** _GAMMA, _FAINTEST, 1)
    picture[active] = np.rint(_mix(GROUND, colour, strength))
    return picture


def _mix(start: tuple[int, int, int], end: NDArray, share: NDArray) -> NDArray:
    return start + (end - start) * share
