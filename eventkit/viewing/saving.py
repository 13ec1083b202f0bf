"""Pictures to PNG, JPEG and MP4 files, which appear whole or not at all."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import cv2

from eventkit.errors import EventkitError
from eventkit.output import check_writable, whole_file
from eventkit.pictures import Picture
from eventkit.viewing.layout import pad

SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")
VIDEO_SUFFIX = ".mp4"
_MAX_JPEG_SIDE = 65_500


def save_picture(path: Path, picture: Picture, *, overwrite: bool = False) -> None:
    """Write an RGB picture as PNG or JPEG, as the name's ending says."""
    suffix = path.suffix.lower()
    if suffix not in SHEET_SUFFIXES:
        raise EventkitError(f"{path} does not name a picture. End the name with .png or .jpg.")
    if suffix != ".png" and max(picture.shape) > _MAX_JPEG_SIDE:
        raise EventkitError(f"{path}: this sheet is too long for JPEG. End the name with .png.")
    # Encoded in memory, since imwrite hides the cause of a failure.
    _, encoded = cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    with whole_file(path, overwrite=overwrite) as partial:
        partial.write_bytes(encoded.tobytes())


def check_video_name(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() != VIDEO_SUFFIX:
        raise EventkitError(f"{path} does not name a video. End the name with {VIDEO_SUFFIX}.")
    check_writable(path, overwrite=overwrite)


def save_video(
    path: Path, pictures: Iterable[Picture], *, fps: float, overwrite: bool = False
) -> None:
    """Write one or more RGB pictures of one size as an MP4, holding one at a time."""
    pictures = iter(pictures)
    first = next(pictures)
    height, width = (side + side % 2 for side in first.shape[:2])  # the codec crops an odd side
    with whole_file(path, overwrite=overwrite) as partial:
        name = str(partial.absolute())  # FFmpeg takes a relative `a:b` for a protocol
        # MPEG-4 Part 2 is the one MP4 codec that every OpenCV wheel can write.
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(name, cv2.CAP_FFMPEG, codec, fps, (width, height))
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
