"""The rules by which a still, a tracklet or a video gives the clips that become samples."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import Literal, NamedTuple

from eventkit.errors import EventkitError, counted
from eventkit.pictures import spread
from eventkit.sources.folders import VIDEO_SUFFIXES, natural_order
from eventkit.sources.items import Footage
from eventkit.sources.options import SimulationOptions
from eventkit.sources.video import Video

GAP = 1.5  # usual steps between two frame numbers, above which frames are missing
# Pixels at rest are slow to fire: in a slow pan, a first frame gets 61% of its events, and 95%
# after one frame of run-in.
RUN_IN = 1

_LAST_NUMBER = re.compile(r"([0-9]+)[^0-9]*\.\w+$")
_NOTES = {
    "gap": "cut at gaps in the frame numbers",
    "short": "too short, so the event frames are shorter too",
    "single": "with no two frames in a row, moved like a still",
}


class Clip(NamedTuple):
    """Evenly spaced source frames, and the span of each event frame."""

    kind: Literal["still", "tracklet", "video"]
    length: int
    step_us: float
    window_us: float
    first: int = 0  # in a video
    run_in: int = 0  # how many of the frames come before time 0


@dataclass
class Cutter:
    """Cuts clips, and counts how often a rule for awkward footage applied."""

    options: SimulationOptions
    fps: float  # of pictures; a video has its own
    applied: Counter[str] = field(default_factory=Counter)

    def cut(self, footage: Footage) -> list[tuple[tuple[str, ...], Clip]]:
        """Each clip with its files."""
        folder, names, is_tracklet = footage
        if not is_tracklet and names[0].lower().endswith(tuple(VIDEO_SUFFIXES)):
            return self._cut_video(folder / names[0])
        runs = unbroken_runs(names) if is_tracklet else [list(names)]
        self.applied["gap"] += len(runs) > 1
        clips = self._clips([len(run) for run in runs], self.fps)
        self.applied["single"] += is_tracklet and clips[0][1].kind == "still"
        return [
            (
                tuple(f"{folder}/{name}" for name in runs[run][clip.first :][: clip.length]),
                clip._replace(first=0),
            )
            for run, clip in clips
        ]

    def _cut_video(self, path: Path) -> list[tuple[tuple[str, ...], Clip]]:
        video = Video(path, self.options.fps)
        length = video.stated_length or len(video.times_us())
        if length < 2:
            raise EventkitError(f"{path} has {counted(length, 'frame')}. Events need two or more.")
        clips = self._clips([length], video.fps)
        return [((str(path),), clip._replace(kind="video")) for _, clip in clips]

    def _clips(self, runs: Sequence[int], fps: float) -> list[tuple[int, Clip]]:
        """Clips in runs of these lengths, each with the number of its run."""
        frames, step_us = self.options.frames or 1, 1e6 / fps
        window_us = self.options.window_us or step_us
        length = math.ceil(round(frames * window_us / step_us, 6)) + 1
        longest = max(runs)
        if longest == 1:
            return [(len(runs) // 2, Clip("still", 1, window_us, window_us))]
        if longest < length:
            self.applied["short"] += 1
            window_us = (longest - 1) * step_us / frames
            return [(runs.index(longest), Clip("tracklet", longest, step_us, window_us))]
        if self.options.samples == 1:
            starts = [(runs.index(longest), (longest - length) // 2)]
        else:
            starts = [
                (run, first)
                for run, size in enumerate(runs)
                for first in range(size % length // 2, size - length + 1, length)
            ]
        clips = []
        for run, first in (starts[k] for k in spread(len(starts), self.options.samples)):
            run_in = min(first, RUN_IN)
            clip = Clip("tracklet", run_in + length, step_us, window_us, first - run_in, run_in)
            clips.append((run, clip))
        return clips

    def notes(self) -> list[str]:
        return [
            f"{counted(self.applied[rule], 'tracklet')} {text}."
            for rule, text in _NOTES.items()
            if self.applied[rule]
        ]


def unbroken_runs(names: Sequence[str]) -> list[list[str]]:
    """A tracklet's files in time order, cut wherever the last number in their names jumps."""
    numbers = {name: int(match[1]) for name in names if (match := _LAST_NUMBER.search(name))}
    if len(names) < 2 or len(set(numbers.values())) < len(names):
        return [sorted(names, key=natural_order)]
    ordered = sorted(names, key=numbers.__getitem__)
    steps = [numbers[later] - numbers[earlier] for earlier, later in pairwise(ordered)]
    most = GAP * median_low(steps)
    cuts = [0, *(k for k, step in enumerate(steps, 1) if step > most), len(ordered)]
    return [ordered[start:end] for start, end in pairwise(cuts)]
