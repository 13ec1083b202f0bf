"""Checks the simulator's pictures and brings them to one form: 16-bit grey."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.errors import EventkitError
from eventkit.limits import MAX_SENSOR_SIDE
from eventkit.pictures import Picture

Grey = NDArray[np.uint16]  # (H, W), with white at 65535
GREY_STEP = 257  # one 8-bit level in 16 bits


def _check_shape(picture: NDArray) -> None:
    if not picture.size or picture.ndim < 2 or picture.shape[2:] not in ((), (1,), (3,)):
        raise EventkitError(
            "a picture must be (height, width) grey or (height, width, 3) RGB, "
            f"but this one has the shape {picture.shape}."
        )


def as_picture(picture: ArrayLike) -> Picture:
    """The same picture, checked to be 8-bit grey or RGB."""
    picture = np.asarray(picture)
    _check_shape(picture)
    if picture.dtype != np.uint8:
        raise EventkitError(
            f"the picture holds {picture.dtype}. Scale it to 0-255 and convert it to uint8."
        )
    return np.ascontiguousarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)


def luma(picture: NDArray) -> NDArray:
    """(H, W) brightness in the picture's own type."""
    if picture.shape[2:] == (3,):
        return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return picture.reshape(picture.shape[:2])


def to_grey(picture: NDArray) -> Grey:
    """A new grey picture. White is 65535 in uint16 and 255 in every other type."""
    _check_shape(picture)
    if max(picture.shape) > MAX_SENSOR_SIDE:
        raise EventkitError(
            f"a picture may have {MAX_SENSOR_SIDE} pixels a side, but this one has the shape "
            f"{picture.shape}. Shrink it first."
        )
    if picture.dtype == np.uint8:
        return np.multiply(luma(picture), GREY_STEP, dtype=np.uint16)
    if picture.dtype.type is np.uint16:  # of either byte order
        return luma(picture.astype(np.uint16, order="C"))
    if picture.dtype.kind not in "iuf":
        raise EventkitError(f"a picture must hold numbers from 0 to 255, not {picture.dtype}.")
    darkest, brightest = picture.min(), picture.max()
    if not (darkest > -0.5 and brightest < 255.5):  # resampling overshoots a little
        raise EventkitError(
            f"a picture of {picture.dtype} must run from 0 to 255, but this one runs from "
            f"{darkest:g} to {brightest:g}. Scale or clip it first."
        )
    return np.rint(luma(picture.astype(np.float32)).clip(0, 255) * GREY_STEP).astype(np.uint16)
