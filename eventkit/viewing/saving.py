"""Pictures to PNG, JPEG, MP4 and MOV files, which appear whole or not at all."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import cv2

from eventkit.errors import EventkitError
from eventkit.output import check_writable, whole_file
from eventkit.pictures import Picture
from eventkit.viewing.layout import pad

SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")
# OpenCV's wheels have no H.264. Browsers play VP9. MPEG-4 Part 2 is far quicker to write.
VIDEO_CODECS = {".mp4": "vp09", ".mov": "mp4v"}
_VP9_CRF = 35
_MAX_JPEG_SIDE = 65_500


def check_picture_name(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in SHEET_SUFFIXES:
        raise EventkitError(f"{path} does not name a picture. End the name with .png or .jpg.")
    check_writable(path, overwrite=overwrite)


def save_picture(path: Path, picture: Picture, *, overwrite: bool = False) -> None:
    """Write an RGB picture as PNG or JPEG, as the name's ending says."""
    check_picture_name(path, overwrite=overwrite)
    suffix = path.suffix.lower()
    if suffix != ".png" and max(picture.shape) > _MAX_JPEG_SIDE:
        raise EventkitError(f"{path}: this sheet is too long for JPEG. End the name with .png.")
    # Encoded in memory, since imwrite hides the cause of a failure.
    _, encoded = cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    with whole_file(path, overwrite=overwrite) as partial:
        partial.write_bytes(encoded.tobytes())


def check_video_name(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in VIDEO_CODECS:
        raise EventkitError(f"{path} does not name a video. End the name with .mp4 or .mov.")
    check_writable(path, overwrite=overwrite)


def save_video(
    path: Path, pictures: Iterable[Picture], *, fps: float, overwrite: bool = False
) -> None:
    """Write one or more RGB pictures of one size as a video, holding one at a time."""
    check_video_name(path, overwrite=overwrite)
    pictures = iter(pictures)
    first = next(pictures)
    height, width = (side + side % 2 for side in first.shape[:2])  # the codec crops an odd side
    with whole_file(path, overwrite=overwrite) as partial:
        name = str(partial.absolute())  # FFmpeg takes a relative `a:b` for a protocol
        tag = VIDEO_CODECS[path.suffix.lower()]
        quality = [cv2.VIDEOWRITER_PROP_CRF, _VP9_CRF] if tag == "vp09" else []
        codec = cv2.VideoWriter.fourcc(*tag)
        writer = cv2.VideoWriter(name, cv2.CAP_FFMPEG, codec, fps, (width, height), quality)
        if not writer.isOpened():
            raise EventkitError(f"{path}: OpenCV cannot write this video. Try a .png instead.")
        written = 0
        try:
            for picture in chain([first], pictures):
                writer.write(cv2.cvtColor(pad(picture, width, height), cv2.COLOR_RGB2BGR))
                written += 1
        finally:
            writer.release()
        if _frames_in(name) != written:  # the writer raises nothing when the disk fills up
            raise OSError("the video came out incomplete")


def _frames_in(video: str) -> int:
    capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG)
    try:
        return round(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    finally:
        capture.release()
