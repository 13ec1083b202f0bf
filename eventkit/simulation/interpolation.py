"""Pictures between two frames, by blending or along the optical flow."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from eventkit.simulation.pictures import GREY_STEP, Grey

BLEND_STEPS = 4
MAX_FLOW_STEPS = 8
_MIN_FLOW_SIDE = 32  # OpenCV's DIS refuses or crashes on smaller pictures


def between(
    method: str, first: Grey, last: Grey, start_us: int, end_us: int
) -> Iterator[tuple[Grey, int]]:
    """The pictures strictly between two frames, each with its time."""
    if method == "none":
        return
    duration_us, steps = end_us - start_us, BLEND_STEPS
    if method == "flow":
        forward, backward = _flows(first, last)
        longest = max(cv2.norm(forward, cv2.NORM_INF), cv2.norm(backward, cv2.NORM_INF))
        steps = min(math.ceil(longest), MAX_FLOW_STEPS)  # about a pixel a step
    steps = min(steps, duration_us)
    for step in range(1, steps):
        elapsed_us = duration_us * step // steps
        share = elapsed_us / duration_us
        early, late = first, last
        if method == "flow":
            # The flows from the new picture to each frame, as in Super SloMo (Jiang et al. 2018).
            cross = -share * (1 - share)
            early = _warp(first, cv2.addWeighted(forward, cross, backward, share**2, 0))
            late = _warp(last, cv2.addWeighted(forward, (1 - share) ** 2, backward, cross, 0))
        yield np.asarray(cv2.addWeighted(early, 1 - share, late, share, 0)), start_us + elapsed_us


def _flows(first: Grey, last: Grey) -> tuple[NDArray, NDArray]:
    """(H, W, 2) motion from the first picture to the last, and back."""
    height, width = first.shape
    below, right = max(_MIN_FLOW_SIDE - height, 0), max(_MIN_FLOW_SIDE - width, 0)
    early, late = (
        cv2.copyMakeBorder(
            cv2.convertScaleAbs(grey, alpha=1 / GREY_STEP), 0, below, 0, right, cv2.BORDER_REPLICATE
        )
        for grey in (first, last)
    )
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    forward, backward = (flow.calc(a, b, None) for a, b in ((early, late), (late, early)))  # type: ignore[call-overload]
    return forward[:height, :width], backward[:height, :width]


def _warp(grey: Grey, offsets: NDArray) -> NDArray:
    relative = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(grey, offsets, None, relative, borderMode=cv2.BORDER_REPLICATE)
