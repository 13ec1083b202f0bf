"""Pictures as RGB arrays, to and from the bytes of a file."""

import cv2
import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError

Picture = NDArray[np.uint8]  # (H, W, 3) RGB, or (H, W) grey
Colour = tuple[int, int, int]  # RGB

PICTURE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
    | {".heic", ".heif"}  # OpenCV cannot read these; here, they are reported and not overlooked
)
JPEG_QUALITY = 95


def decode_picture(encoded: bytes | NDArray, name: object, *, grey: bool = False) -> Picture:
    """Decode any common format to 8 bits, upright as its EXIF tag says. `name` is for errors."""
    mode = cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB
    try:
        picture = cv2.imdecode(np.frombuffer(encoded, np.uint8), mode)
    except cv2.error:  # an empty file, or a size past OpenCV's limit
        picture = None
    if picture is None:
        raise EventkitError(
            f"{name} is not a readable picture. Save it as JPEG or PNG, or remove it."
        )
    return np.asarray(picture, np.uint8)


def encode_picture(picture: Picture) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def encode_losslessly(picture: Picture) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def resized(picture: Picture, size: tuple[int, int]) -> Picture:
    """The picture at `size` (width, height): itself if it has that size already."""
    width, height = size
    if picture.shape[:2] == (height, width):
        return picture
    # Bilinear sampling skips pixels past a factor of two, and the aliasing would fire events.
    shrinks_much = picture.shape[0] > 2 * height or picture.shape[1] > 2 * width
    method = cv2.INTER_AREA if shrinks_much else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)


def spread(total: int, wanted: int) -> list[int]:
    """Up to `wanted` indices below `total`, evenly spread: `total // 2` if one is wanted."""
    wanted = min(wanted, total)
    return [(2 * k + 1) * total // (2 * wanted) for k in range(wanted)]
