"""Works out each box's picture, time window and pixels. No event is read here."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import cv2
import numpy as np

from eventkit.cropping.boxes import Box, Rectangle, read_boxes
from eventkit.cropping.camera import Camera, CameraOptions, Matrix, find_camera
from eventkit.cropping.options import CropOptions
from eventkit.errors import EventkitError, counted
from eventkit.recording import Recording
from eventkit.store.plan import Skipped, Spec

Pixels = tuple[int, int, int, int]  # x, y, width, height


class Cut(NamedTuple):
    """A spec's recipe."""

    track: str
    start_us: int
    end_us: int
    picture: int | None
    box: Pixels
    shifts: tuple[tuple[int, int], ...]  # of the box in each event frame, if it is followed
    sensor: tuple[int, int]
    homography: Matrix | None
    category: int | None = None
    is_last: bool = False  # of its recording


class _Sighting(NamedTuple):
    box: Box  # in the event sensor's pixels
    label: str  # the frame or time as the file gives it
    picture: int | None
    start_us: int  # of the exposure
    end_us: int


class Planner:
    """The specs of one recording's boxes, without labels or splits."""

    def __init__(
        self,
        recording: Recording,
        name: str,
        options: CropOptions,
        cameras: CameraOptions,
        region: Pixels | None = None,
    ) -> None:
        self.recording, self.name, self.options, self.cameras = recording, name, options, cameras
        if (ends := recording.ends(sure=False)) is None:
            raise EventkitError(f"{recording.path} holds no events. Check how it was recorded.")
        self.first_us, self.last_us = ends.first_us, ends.last_us
        self.sensor = recording.width, recording.height
        self.region = region or (0, 0, *self.sensor)
        self.camera: Camera = find_camera(recording, cameras, self.first_us)
        self.skipped: list[Skipped] = []
        self._file = str(recording.path.absolute())
        self._interval_us = _usual_step([self.camera.starts_us])

    def specs(self, path: Path) -> list[Spec]:
        """In order of time."""
        tracks: dict[str, list[_Sighting]] = defaultdict(list)
        for sighting in sorted(self._sightings(path), key=lambda s: (s.start_us, s.box.moment)):
            tracks[sighting.box.track].append(sighting)
        if not self.camera.starts_us:
            moments = [[sighting.start_us for sighting in track] for track in tracks.values()]
            each_track = _usual_step(moments) or _usual_step([sorted(set().union(*moments))])
            self._interval_us = round(1e6 / self.cameras.fps) if self.cameras.fps else each_track
        specs = [spec for track in tracks.values() for spec in self._along(track)]
        if not specs:
            raise EventkitError(f"{path}: no box fits {self.recording.path}. {self._first_skip()}")
        specs.sort(key=lambda spec: (spec.recipe.start_us, spec.recipe.end_us))
        return specs

    def _first_skip(self) -> str:
        return f"For {self.skipped[0].id}, {self.skipped[0].reason}"

    def _id(self, track: str, label: str) -> str:
        return f"{self.name}/{track}/{label}"

    def _sightings(self, path: Path) -> Iterator[_Sighting]:
        boxes, (starts, ends, _, matrix) = read_boxes(path), self.camera
        if boxes.by_frame and not starts and not self.cameras.fps:
            raise EventkitError(
                f"{path} numbers its boxes by frame, and {self.recording.path} has no pictures. "
                "Give their video with --rgb, or their rate with --fps."
            )
        if (
            starts
            and not self.camera.files
            and (self.cameras.fps or (boxes.by_frame and self.cameras.offset_us))
        ):
            raise EventkitError(
                f"{self.recording.path} times its own pictures. Leave out --fps and --offset."
            )
        if not boxes.by_frame:
            self._check_clock(path, [box.moment + self.cameras.offset_us for box in boxes.rows])
        for box in boxes.rows:
            label = str(box.moment + boxes.first_frame if boxes.by_frame else box.moment)
            time_us, picture = box.moment + self.cameras.offset_us, None
            if boxes.by_frame and self.cameras.fps and not starts:
                time_us += self.first_us + round(box.moment * 1e6 / self.cameras.fps) - box.moment
            if starts:
                picture = box.moment if boxes.by_frame else self._nearest_picture(time_us)
                if picture is None or picture >= len(starts):
                    have = f"{counted(len(starts), 'picture')}, from {starts[0]} to {ends[-1]} us"
                    reason = (
                        f"there is no picture for it among the {have}. Check its frame or time."
                    )
                    self.skipped.append(Skipped(self._id(box.track, label), reason))
                    continue
            if matrix and not boxes.on_sensor:
                box = box._replace(place=_mapped(box.place, matrix))
            exposure = (time_us, time_us) if picture is None else (starts[picture], ends[picture])
            yield _Sighting(box, label, picture, *exposure)

    def _check_clock(self, path: Path, times: Sequence[int]) -> None:
        start_us = min(self.first_us, *self.camera.starts_us[:1], self.last_us)
        if (
            max(times) < start_us - self._interval_us
            or min(times) > self.last_us + self._interval_us
        ):
            zero_us = (self.camera.starts_us or [self.first_us])[0]
            raise EventkitError(
                f"{path}: its times run from {min(times)} to {max(times)} us, and the recording's "
                f"from {self.first_us} to {self.last_us}. If they count from its start, add "
                f"--offset {zero_us}us."
            )

    def _nearest_picture(self, time_us: int) -> int | None:
        starts, ends = self.camera.starts_us, self.camera.ends_us
        after = bisect_left(starts, time_us)
        near = range(max(after - 1, 0), min(after + 1, len(starts)))
        gap, picture = min((max(starts[k] - time_us, time_us - ends[k], 0), k) for k in near)
        return picture if gap <= self._interval_us else None

    def _along(self, track: Sequence[_Sighting]) -> Iterator[Spec]:
        path = _Path(track) if self.options.follow else None
        for sighting in track[:: self.options.every]:
            box, (start_us, end_us) = sighting.box, self._window(sighting)
            name, pixels = self._id(box.track, sighting.label), self._pixels(box.place)
            is_own = sighting.picture is not None and not self.camera.files
            if min(pixels[2:]) < 1:
                self.skipped.append(Skipped(name, "the box holds no pixel of the sensor."))
            elif not is_own and (end_us <= self.first_us or start_us > self.last_us):
                span = f"the events run from {self.first_us} to {self.last_us} us"
                reason = f"the time is {start_us} us, and {span}. Check the unit and --offset."
                self.skipped.append(Skipped(name, reason))
            else:
                shifts = (
                    path.shifts(sighting, start_us, end_us, self.options.frames) if path else ()
                )
                picture, matrix = sighting.picture, self.camera.homography
                cut = Cut(
                    box.track,
                    start_us,
                    end_us,
                    picture,
                    pixels,
                    shifts,
                    self.sensor,
                    matrix,
                    box.category,
                )
                files = (self._file, *self.camera.file_of(picture or 0))
                group = f"{self.name}/{box.track}"
                yield Spec(name, self.recording.path.name, group, "", (), files, cut, pixels)

    def _window(self, sighting: _Sighting) -> tuple[int, int]:
        _, _, picture, start_us, end_us = sighting
        window, starts = self.options.window, self.camera.starts_us
        if isinstance(window, int):
            start_us = (start_us + end_us - window) // 2
            end_us = start_us + window
        elif window == "interval":
            has_next = picture is not None and picture + 1 < len(starts)
            end_us = starts[(picture or 0) + 1] if has_next else start_us + self._interval_us
        if end_us <= start_us:
            raise EventkitError(
                f"{self.recording.path}: the {window} of its boxes is not known. "
                "Give a duration, such as --window 40ms."
            )
        return start_us, end_us

    def _pixels(self, place: Rectangle) -> Pixels:
        """Padded, rounded, and cut back to the region."""
        edges = []
        for axis in (0, 1):
            near, size, pad = place[axis], place[axis + 2], self.options.pad
            margin = pad * size if pad < 1 else pad
            most = min(self.region[axis] + self.region[axis + 2], self.sensor[axis])
            low = max(int(near - margin + 0.5), self.region[axis])
            edges.append((low, min(int(near + size + margin + 0.5), most) - low))
        (x, width), (y, height) = edges
        return x, y, width, height


def with_last_marked(specs: list[Spec]) -> list[Spec]:
    """The last sample of a recording reports on all of it."""
    return [*specs[:-1], *(replace(s, recipe=s.recipe._replace(is_last=True)) for s in specs[-1:])]


class _Path:
    """Where a track's centre is at any time: in a straight line between its boxes."""

    def __init__(self, track: Sequence[_Sighting]) -> None:
        self._origin_us = track[0].start_us
        self._times = np.array([self._middle(sighting) for sighting in track])
        places = np.array([sighting.box.place for sighting in track])
        self._centres = (places[:, :2] + places[:, 2:] / 2).T.copy()

    def _middle(self, sighting: _Sighting) -> float:
        return (sighting.start_us + sighting.end_us) / 2 - self._origin_us

    def shifts(
        self, sighting: _Sighting, start_us: int, end_us: int, frames: int
    ) -> tuple[tuple[int, int], ...]:
        middles = (
            start_us - self._origin_us + (np.arange(frames) + 0.5) * (end_us - start_us) / frames
        )
        times = np.append(middles, self._middle(sighting))
        near = slice(
            max(self._times.searchsorted(times.min()) - 1, 0),
            self._times.searchsorted(times.max()) + 1,
        )
        x, y = (np.interp(times, self._times[near], centre[near]) for centre in self._centres)
        return tuple((round(x[k] - x[-1]), round(y[k] - y[-1])) for k in range(frames))


def _usual_step(series: Sequence[Sequence[int]]) -> int:
    """The median step between neighbours, or 0 if there is none."""
    return median_low([b - a for times in series for a, b in pairwise(times) if b > a] or [0])


def _mapped(place: Rectangle, matrix: Matrix) -> Rectangle:
    """The upright box around the mapped corners. A pixel's centre is at its whole number."""
    x, y, width, height = place
    corners = np.array([[(x + i * width, y + j * height) for i in (0, 1) for j in (0, 1)]]) - 0.5
    mapped = cv2.perspectiveTransform(corners, np.reshape(matrix, (3, 3)))[0] + 0.5
    return tuple(np.concatenate([mapped.min(0), np.ptp(mapped, axis=0)]).tolist())
