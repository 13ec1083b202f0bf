"""A recording's boxes as samples for a trained model, and as a video with words on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from eventkit.cropping.camera import CameraOptions
from eventkit.cropping.cutting import BoxCutter, moments
from eventkit.cropping.options import CropOptions
from eventkit.cropping.planning import Planner, with_last_marked
from eventkit.errors import warn
from eventkit.options import Filters
from eventkit.pictures import Picture, resized
from eventkit.recording import Recording
from eventkit.representations.choice import stored_representation
from eventkit.representations.counts import add_counts
from eventkit.representations.rendered import render
from eventkit.store.sample import Sample, sample_of
from eventkit.viewing import layout
from eventkit.viewing.saving import save_video

VIDEO_WIDTH = 1000
WORDS_WIDTH = 170
FPS_RANGE = 1, 60
COLOURS = [(255, 200, 0), (0, 220, 255), (255, 110, 200), (120, 255, 120), (255, 140, 60)]


class Tracks:
    """The boxes are cut as the store with these `settings` was, into `frames` event frames."""

    def __init__(
        self,
        recording: Recording,
        boxes: Path,
        settings: Mapping[str, Any],
        frames: int,
        cameras: CameraOptions,
        every: int = 1,
    ) -> None:
        options = replace(
            CropOptions.stored(settings), frames=frames, every=every, keep_events=False
        )
        filters = replace(Filters(**settings.get("filters", {})), crop=None)
        self._cutter = BoxCutter(
            options, recording.options, filters, stored_representation(settings)
        )
        planner = Planner(recording, recording.path.stem, options, cameras)
        self.specs, self.skipped = with_last_marked(planner.specs(boxes)), planner.skipped

    def samples(self) -> Iterator[Sample]:
        """One for each box, with its track as the group."""
        for spec, content in zip(self.specs, self._cutter.contents(self.specs), strict=True):
            warn(content.notes)
            yield replace(sample_of(content, spec.id), group=spec.recipe.track)

    def draw(self, path: Path, words: Mapping[str, Sequence[str]], *, overwrite: bool) -> None:
        """Write an MP4 of the pictures that have boxes, with each track's `words` beside it."""
        starts = sorted({spec.recipe.start_us for spec in self.specs})
        fps = np.clip(1e6 / np.median(np.diff(starts)), *FPS_RANGE) if len(starts) > 1 else 1
        save_video(path, self._pictures(words), fps=round(float(fps), 2), overwrite=overwrite)

    def _pictures(self, words: Mapping[str, Sequence[str]]) -> Iterator[Picture]:
        width, height = self.specs[0].recipe.sensor
        zoom, colours = max(VIDEO_WIDTH // width, 1), dict(zip(words, cycle(COLOURS), strict=False))
        for specs, events, picture in moments(self._cutter.recording(self.specs[0]), self.specs):
            if picture is None:
                add_counts(counts := np.zeros((2, height, width), np.int32), events)
                picture = render(counts[None])[0]
            canvas = resized(picture, (width * zoom, height * zoom)).copy()
            for cut in (spec.recipe for spec in specs):
                x, y, across, down = (zoom * value for value in cut.box)
                cv2.rectangle(canvas, (x, y), (x + across, y + down), colours[cut.track], 2)
                _label(canvas, [f"track {cut.track}", *words[cut.track]], x, x + across, y)
            yield canvas


def _label(canvas: Picture, lines: Sequence[str], left: int, right: int, top: int) -> None:
    """Beside a box, on the side that has room."""
    card = layout.column([layout.text(line, WORDS_WIDTH) for line in lines], gap=0)
    x = right + 3 if right + 3 + WORDS_WIDTH <= canvas.shape[1] else max(left - 3 - WORDS_WIDTH, 0)
    y = max(min(top, len(canvas) - len(card)), 0)
    room = canvas[y : y + len(card), x : x + WORDS_WIDTH]
    room[:] = card[: room.shape[0], : room.shape[1]]
