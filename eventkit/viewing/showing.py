"""`show`: whatever a path holds, as a contact sheet or a video."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from eventkit.aliases import PathLike, Progress
from eventkit.errors import EventkitError, about
from eventkit.options import ReadOptions
from eventkit.output import check_writable
from eventkit.pictures import Picture, spread
from eventkit.recording import Recording
from eventkit.slicing import WAYS, Slicing
from eventkit.store.frame_file import is_frame_file
from eventkit.store.reading import Store, is_store
from eventkit.viewing import frames, reels, samples
from eventkit.viewing.layout import selection
from eventkit.viewing.saving import SHEET_SUFFIXES, VIDEO_CODECS, save_picture, save_video

SAMPLES_SHOWN = 12
FRAMES_ON_A_SHEET = 20
MOST_ON_A_SHEET = 100
_SAMPLES_FPS = 4


class Shown(NamedTuple):
    path: Path
    content: str  # such as "20 of 10,000 frames, evenly spaced"


def show(
    path: PathLike,
    output: PathLike | None = None,
    *,
    limit: int | None = None,
    split: str | None = None,
    fps: float | None = None,
    reading: ReadOptions | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
    **slicing: Any,
) -> Shown:
    """Draw a store, a frame file or a recording, in bounded memory.

    `output` ends in .png, .jpg, .mp4 or .mov, and is `<stem>.png` here by default. At
    most `limit` samples or frames are shown, evenly spaced. `split` is for a store. `reading`
    and the other keywords, which are `Slicing`'s, are for a recording.

    >>> show("raw.aedat", "raw.mp4", window_us=10_000)
    """
    path = Path(path)
    if not path.exists():
        raise EventkitError(f"{path} does not exist. Check the name.")
    if path.is_dir() and not is_store(path):
        raise EventkitError(
            f"{path} is a folder but not a store. Make one from it with `eventkit simulate`, "
            "or name a file."
        )
    job = _Job(path, _output_for(path, output), limit, fps, overwrite, progress)
    job.check()

    is_framed = path.is_dir() or is_frame_file(path)
    if is_framed and (slicing or reading not in (None, ReadOptions())):
        raise EventkitError(
            f"{path} holds finished frames, so options that read or cut a recording do not apply. "
            "Choose how many to show with --limit."
        )
    if path.is_dir():
        return job.store(Store(path), split)
    if split is not None:
        raise EventkitError(f"{path} is not a store, so it has no splits. Leave --split out.")
    if is_framed:
        return job.reel(reels.reel_of_file(path))
    return job.recording(Recording(path, reading), slicing)


def _output_for(path: Path, output: PathLike | None) -> Path:
    chosen = Path(f"{_named(path).stem}.png" if output is None else output)
    if chosen.exists() and chosen.samefile(path):
        raise EventkitError(f"{chosen} is the input itself. Choose another output with -o.")
    if chosen.suffix.lower() not in (*SHEET_SUFFIXES, *VIDEO_CODECS):
        raise EventkitError(
            f"{chosen} is no picture or video. End it with .png, .jpg, .mp4 or .mov."
        )
    return chosen


def _named(path: Path) -> Path:
    """The path with its last name spelt out, which `.` and `..` lack."""
    return path.resolve() if path.name in ("", "..") else path


@dataclass(frozen=True)
class _Job:
    source: Path
    output: Path
    limit: int | None
    fps: float | None
    overwrite: bool
    progress: Progress

    @property
    def is_video(self) -> bool:
        return self.output.suffix.lower() in VIDEO_CODECS

    def check(self) -> None:
        """Refuse now what would otherwise fail after a long read."""
        check_writable(self.output, overwrite=self.overwrite)
        if self.limit is not None and self.limit < 1:
            raise EventkitError(f"the limit must be at least 1, not {self.limit}.")
        if not self.is_video and (self.limit or 0) > MOST_ON_A_SHEET:
            raise EventkitError(
                f"a sheet holds up to {MOST_ON_A_SHEET}, not {self.limit:,}. "
                "Lower --limit, or write an .mp4."
            )
        if self.fps is not None and not (self.is_video and 0.1 <= self.fps <= 240):
            raise EventkitError(
                "--fps takes a rate from 0.1 to 240, and an output ending in .mp4 or .mov."
            )

    def store(self, store: Store, split: str | None) -> Shown:
        title, part = _named(self.source).name, store
        if split is not None:
            title, part = f"{title}, {split}", store.split(split)
        if not len(part):
            raise EventkitError(
                f"{self.source} has no {split} samples. Choose from {', '.join(store.splits)}."
            )
        chosen = part.select(spread(len(part), self.limit or SAMPLES_SHOWN))
        content = selection(len(chosen), len(part), "sample")
        if self.is_video:
            self._film(samples.samples_video(chosen, self.progress), _SAMPLES_FPS)
        else:
            sheet = samples.samples_sheet(chosen, title, content)
            save_picture(self.output, sheet, overwrite=self.overwrite)
        return Shown(self.output, content)

    def reel(self, reel: reels.Reel) -> Shown:
        shown = min(len(reel), self.limit or (len(reel) if self.is_video else FRAMES_ON_A_SHEET))
        if self.is_video:
            pictures = frames.frames_video(reel, shown, self.progress)
            self._film(pictures, frames.natural_fps(reel, shown))
        else:
            sheet = frames.frames_sheet(reel, self.source.name, shown)
            save_picture(self.output, sheet, overwrite=self.overwrite)
        return Shown(self.output, selection(shown, len(reel), "frame"))

    def recording(self, recording: Recording, keywords: dict[str, Any]) -> Shown:
        slicing = Slicing(**keywords)
        if not self.is_video:
            limit, tile = self.limit or FRAMES_ON_A_SHEET, frames.sheet_tile
            return self.reel(
                reels.selection_of_recording(recording, slicing, limit, tile, self.progress)
            )
        if all(keywords.get(way) is None for way in WAYS):
            slicing = _for_smooth_video(recording, slicing)
        with tempfile.TemporaryDirectory(prefix="eventkit-") as folder:
            scratch = Path(folder, "frames.h5")
            return self.reel(reels.reel_of_recording(recording, slicing, scratch, self.progress))

    def _film(self, pictures: Iterator[Picture], natural_fps: float) -> None:
        save_video(self.output, pictures, fps=self.fps or natural_fps, overwrite=self.overwrite)


def _for_smooth_video(recording: Recording, slicing: Slicing) -> Slicing:
    """As many frames as play in real time, or in slow motion if the recording is brief."""
    ends = recording.ends(sure=True)
    with about(recording.path):
        start_us, end_us = slicing.window(ends.first_us, ends.last_us) if ends else (0, 0)
        seconds = max((end_us - start_us) / 1e6, frames.SHORTEST_VIDEO_S)
        return replace(slicing, frames=round(seconds * frames.FULL_FPS))
