"""A video file as timed RGB pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from eventkit.errors import EventkitError
from eventkit.pictures import Picture


class Video:
    """`fps` replaces the times that the file gives."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path, self._uniform = path, fps is not None
        with self._opened() as capture:
            self.fps = fps or capture.get(cv2.CAP_PROP_FPS)
            self.stated_length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        if not 0 < self.fps < np.inf:
            raise EventkitError(f"{path} states no frame rate. Give it with --fps.")

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        # Only an existing file by its absolute path: FFmpeg takes other names for addresses.
        if not self.path.is_file():
            raise EventkitError(f"{self.path} is not an existing file.")
        capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        try:
            if not capture.isOpened():
                raise EventkitError(
                    f"{self.path} is not a readable video. Replace it or remove it."
                )
            yield capture
        finally:
            capture.release()

    def times_us(self) -> list[int]:
        """Each frame's time from the first. It costs a pass, since headers are often wrong."""
        times, step_us = [], 1e6 / self.fps
        with self._opened() as capture:
            while capture.grab():
                times.append(round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1000))
        if self._uniform or (np.diff(times) <= 0).any():
            return [round(k * step_us) for k in range(len(times))]
        return [time - times[0] for time in times]

    def pictures(self, first: int = 0) -> Iterator[Picture]:
        with self._opened() as capture:
            if first:
                capture.set(cv2.CAP_PROP_POS_FRAMES, first)
            while (bgr := capture.read()[1]) is not None:
                yield np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)
