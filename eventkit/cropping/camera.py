"""The pictures that go with a recording: its own, or another camera's video or folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from eventkit.aliases import PathLike
from eventkit.checks import real, whole
from eventkit.cropping.boxes import time_headers, times_us
from eventkit.errors import EventkitError, about, counted
from eventkit.formats.reader import Image
from eventkit.pictures import PICTURE_SUFFIXES, Picture, decode_picture
from eventkit.recording import Recording
from eventkit.sources.folders import is_hidden, natural_order
from eventkit.sources.video import Video
from eventkit.tables import Table, number, read_rows, read_table

Matrix = tuple[float, ...]  # 3 x 3, row by row


@dataclass(frozen=True, kw_only=True)
class CameraOptions:
    """rgb: a video or a folder of pictures, in place of the recording's own.
    rgb_times: a table of their times on the recording's clock: one column, or exposures in two.
    fps: frames a second from the first event on, where there are no times.
    offset_us: added to those times, and to the times of boxes.
    homography: a file of the 3 x 3 matrix from the pictures' pixels to the event sensor's.
    """

    rgb: PathLike | None = None
    rgb_times: PathLike | None = None
    fps: float | None = None
    offset_us: int = 0
    homography: PathLike | None = None

    def __post_init__(self) -> None:
        whole("offset_us", self.offset_us)
        if self.fps is not None:
            real("fps", self.fps, 1e-3, 1e6)
        if self.rgb is None and (self.rgb_times or self.homography):
            raise EventkitError("--rgb-times and --homography need --rgb.")
        if self.rgb_times and self.fps:
            raise EventkitError("choose one of --rgb-times and --fps.")


class Camera(NamedTuple):
    """When each picture's exposure starts and ends. With no pictures, the lists are empty."""

    starts_us: list[int]
    ends_us: list[int]
    files: list[str]  # none for the recording's own, one video, or each picture
    homography: Matrix | None = None

    def file_of(self, picture: int) -> tuple[str, ...]:
        return tuple(self.files if len(self.files) < 2 else [self.files[picture]])


def find_camera(recording: Recording, options: CameraOptions, first_us: int) -> Camera:
    if options.rgb is None:
        exposures = [_exposure(image, recording) for image in recording.images()]
        return Camera([start for start, _ in exposures], [end for _, end in exposures], [])
    path = Path(options.rgb).absolute()
    if path.is_dir():
        names = [e.name for e in path.iterdir() if e.suffix.lower() in PICTURE_SUFFIXES]
        files = [
            str(path / name) for name in sorted(names, key=natural_order) if not is_hidden(name)
        ]
        if not (options.fps or options.rgb_times):
            raise EventkitError(f"{path}: pictures have no times. Give --rgb-times or --fps.")
        elapsed = [round(k * 1e6 / (options.fps or 1)) for k in range(len(files))]
    else:
        files, elapsed = [str(path)], Video(path, options.fps).times_us()
    if not elapsed:
        raise EventkitError(f"{path} holds no pictures. Check --rgb.")
    starts = ends = [first_us + time for time in elapsed]
    if options.rgb_times:
        starts, ends = _read_times(Path(options.rgb_times), len(elapsed))
    matrix = _read_homography(Path(options.homography)) if options.homography else None
    height, width = next(pictures_in(files[0])).shape[:2]
    if matrix is None and (width, height) != (recording.width, recording.height):
        raise EventkitError(
            f"{path} is {width} x {height} and the events are {recording.width} x "
            f"{recording.height}. Say how they line up with --homography."
        )
    starts, ends = ([time + options.offset_us for time in times] for times in (starts, ends))
    return Camera(starts, ends, files, matrix)


def pictures_in(file: str) -> Iterator[Picture]:
    """Those of a video, or the one of a picture file."""
    path = Path(file)
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        return Video(path, fps=1).pictures()
    with about(path):
        return iter([decode_picture(path.read_bytes(), "it")])


def as_rgb(pixels: np.ndarray) -> Picture:
    """A camera's grey or 16-bit picture as 8-bit RGB."""
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    return pixels if pixels.ndim == 3 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))


def _exposure(image: Image, recording: Recording) -> tuple[int, int]:
    if image.pixels.shape[:2] != (recording.height, recording.width):
        raise EventkitError(
            f"{recording.path}: its pictures are not of the event sensor's size. "
            "Save them as a video, and pass that with --rgb and --homography."
        )
    return int(image.exposure_start_us), int(image.exposure_end_us)


def _read_times(path: Path, n_pictures: int) -> tuple[list[int], list[int]]:
    clocks = time_headers(("t", "time", "timestamp", "ts"))
    starts, ends = (
        time_headers((end, f"exposure {end}", f"exposure {end} timestamp"))
        for end in ("start", "end")
    )
    table = read_table(path, usual_headers=clocks + starts, unnamed=("first", "second"))
    start, end = table.find(*starts, *clocks), table.find(*ends)
    if start is None:
        start, end = _unnamed_times(table)
    times = times_us(table, start), times_us(table, end or start)
    if len(table.lines) != n_pictures:
        raise EventkitError(
            f"{path} has {counted(len(table.lines), 'time')} for {counted(n_pictures, 'picture')}. "
            "It needs a row for each."
        )
    for row, (earlier, later) in enumerate(pairwise(times[0]), 1):
        if later <= earlier:
            raise table.error(row, "the time does not rise. Put the rows in the pictures' order.")
    if any(until < since for since, until in zip(*times, strict=True)):
        raise EventkitError(f"{path}: an exposure ends before it starts. Check the columns.")
    return times


def _unnamed_times(table: Table) -> tuple[str, str | None]:
    """One column of numbers is the times. Two could be a count and times, or exposures."""
    found = [header for header, cells in table.columns.items() if number(cells[0]) is not None]
    if len(found) != 1:
        raise EventkitError(
            f"{table.path} does not say which column holds the times. Add a header that names it "
            "t_us or t_s, or names two start_us and end_us."
        )
    return found[0], None


def _read_homography(path: Path) -> Matrix:
    rows = [
        [number(cell.strip("[] ")) for cell in cells if cell.strip("[] ")]
        for _, cells in read_rows(path)
    ]
    values = [value for row in rows if None not in row for value in row]
    if len(values) != 9 or not np.isfinite(matrix := np.array(values, float)).all():
        raise EventkitError(f"{path} is not a homography. Write three rows of three numbers.")
    if np.linalg.matrix_rank(matrix.reshape(3, 3)) < 3:
        raise EventkitError(f"{path}: this matrix has no inverse. Calibrate again.")
    return tuple(matrix.tolist())
