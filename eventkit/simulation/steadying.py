"""Takes the jitter of a tracker's boxes out of a tracklet, so that it is not seen as motion."""

from collections.abc import Iterable

import cv2
import numpy as np

from eventkit.errors import EventkitError
from eventkit.simulation.pictures import Picture, as_picture, luma


def steady(pictures: Iterable[Picture]) -> list[Picture]:
    """Shift a tracklet's crops, all of one size, so that they line up with the middle one."""
    crops = [as_picture(picture) for picture in pictures]
    if len({crop.shape for crop in crops}) > 1:
        raise EventkitError("a tracklet's pictures differ in size. Resize them to one size first.")
    if len(crops) < 2 or min(crops[0].shape[:2]) < 16:
        return crops
    greys = [luma(crop).astype(np.float32) for crop in crops]
    size = greys[0].shape[::-1]
    steadied = []
    for crop, grey in zip(crops, greys, strict=True):
        (x, y), _ = cv2.phaseCorrelate(greys[len(crops) // 2], grey)
        move = np.array([[1, 0, -round(x)], [0, 1, -round(y)]], np.float32)
        steadied.append(
            as_picture(cv2.warpAffine(crop, move, size, borderMode=cv2.BORDER_REPLICATE))
        )
    return steadied
