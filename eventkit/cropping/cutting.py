"""Makes the samples of many boxes from one pass over their recording."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import NamedTuple

import cv2
import numpy as np

from eventkit.cropping.camera import Matrix, as_rgb, pictures_in
from eventkit.cropping.options import CropOptions
from eventkit.cropping.planning import Cut
from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.filters.chain import filtered
from eventkit.filters.noise import on_pixels
from eventkit.filters.parts import cut_out, downsample
from eventkit.options import Filters, ReadOptions
from eventkit.pictures import PICTURE_SUFFIXES, Picture, encode_losslessly, resized
from eventkit.recording import Recording
from eventkit.representations.base import Representation
from eventkit.rows import selected
from eventkit.slicing import Cuts, shares
from eventkit.store.plan import Skipped, Spec
from eventkit.store.sample import Content
from eventkit.threads import one_ahead, thread_stream

BOXES_WORTH_A_SIEVE = 3


class Moment(NamedTuple):
    """One window of a recording, with the boxes that share it."""

    specs: list[Spec]
    events: list[Columns]
    picture: Picture | None  # in the event sensor's pixels


@dataclass(frozen=True)
class BoxCutter:
    """A store's maker for specs whose recipe is a `Cut`, in order of recording and time."""

    options: CropOptions
    reading: ReadOptions
    filters: Filters
    representation: Representation

    def __call__(self, specs: Sequence[Spec]) -> Iterator[Content | Skipped]:
        for _, run in groupby(specs, lambda spec: spec.files[0]):
            own, done = list(run), 0
            try:
                for content in self.contents(own):
                    yield content
                    done += 1
            except EventkitError as error:
                yield from (Skipped(spec.id, str(error)) for spec in own[done:])

    def contents(self, specs: Sequence[Spec]) -> Iterator[Content]:
        """Those of one recording."""
        recording = self.recording(specs[0])
        made = (
            c
            for contents in thread_stream(self._cut_all, moments(recording, specs))
            for c in contents
        )
        yield from islice(made, len(specs) - 1)
        [last] = made  # which ends the pass
        if specs[-1].recipe.is_last:
            notes = [f"{specs[-1].source}: {note}" for note in recording.notes]
            last = last._replace(removed=recording.removed, notes=notes)
        yield last

    def recording(self, spec: Spec) -> Recording:
        # The region has cut the boxes back already, and downsampling comes after the cut.
        filters = replace(self.filters, crop=None, downsample=None)
        recording = Recording(spec.files[0], self.reading)
        if not recording.states_size:
            recording = Recording(spec.files[0], replace(self.reading, size=spec.recipe.sensor))
        if (recording.width, recording.height) != spec.recipe.sensor:
            raise EventkitError(f"{recording.path} has changed. Run the build again.")
        return filtered(recording, filters)

    def _cut_all(self, moment: Moment) -> list[Content]:
        cut = moment.specs[0].recipe
        edges = cut.start_us + shares(cut.end_us - cut.start_us, self.options.frames)
        if len(moment.specs) >= BOXES_WORTH_A_SIEVE:
            moment = moment._replace(events=[_in_any_box(moment)])
        return [self._cut(spec.recipe, moment, edges) for spec in moment.specs]

    def _cut(self, cut: Cut, moment: Moment, edges_us: np.ndarray) -> Content:
        x, y, width, height = cut.box
        if cut.shifts:
            parts = [
                cut_out(piece, (x + right, y + down, width, height))
                for k, (right, down) in enumerate(cut.shifts)
                for piece in _between(moment.events, edges_us[k], edges_us[k + 1])
            ]
        else:
            parts = [cut_out(chunk, cut.box) for chunk in moment.events]
        events = Events.trusted(parts[0] if len(parts) == 1 else Columns.join(parts), width, height)
        if self.filters.downsample:
            events = downsample(events, self.filters.downsample)
        size, pictures = (events.width, events.height), []
        if moment.picture is not None:
            crop = moment.picture[y : y + height, x : x + width]
            pictures.append(encode_losslessly(resized(crop, size)))
        frames = self.representation.stack(events.columns, size, Cuts(edges_us[:-1], edges_us[1:]))
        kept = events if self.options.keep_events else None
        return Content(frames, edges_us, pictures, kept, self.representation.kind, len(events))


def moments(recording: Recording, specs: Sequence[Spec]) -> Iterator[Moment]:
    """Only the chunks that the current window touches are held."""
    # What filters removed is known only after a whole pass, and so are some notes.
    to_the_end = specs[-1].recipe.is_last
    end_us = None if to_the_end else max(spec.recipe.end_us for spec in specs)
    chunks, pictures = (
        one_ahead(recording.stream(specs[0].recipe.start_us, end_us)),
        _Pictures(recording),
    )
    held: deque[Columns] = deque()
    for (start_us, end_us, number), run in groupby(specs, lambda spec: spec.recipe[1:4]):
        while held and held[0].t[-1] < start_us:
            held.popleft()
        while not (held and held[-1].t[-1] >= end_us) and (chunk := next(chunks, None)):
            if chunk.t[-1] >= start_us:
                held.append(chunk)
        own = list(run)
        picture = None if number is None else pictures.of(own[0])
        yield Moment(own, _between(held, start_us, end_us), picture)
    if to_the_end:
        deque(chunks, maxlen=0)


def _in_any_box(moment: Moment) -> Columns:
    """One look at each event, after which every box has few to search."""
    covered = np.zeros(moment.specs[0].recipe.sensor[::-1], np.bool_)
    for cut in (spec.recipe for spec in moment.specs):
        x, y, width, height = cut.box
        for right, down in set(cut.shifts) or [(0, 0)]:
            rows, columns = np.maximum(
                [[y + down, y + down + height], [x + right, x + right + width]], 0
            ).tolist()
            covered[slice(*rows), slice(*columns)] = True
    return Columns.join([selected(chunk, on_pixels(chunk, covered)) for chunk in moment.events])


def _between(chunks: Iterable[Columns], start_us: int, end_us: int) -> list[Columns]:
    pieces = (chunk.take(slice(*chunk.t.searchsorted((start_us, end_us)))) for chunk in chunks)
    return [piece for piece in pieces if piece.size]


class _Pictures:
    """Gives specs their pictures, which it reads forwards."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._reel: Iterator[np.ndarray] = iter(())
        self._next = -1  # the number of the reel's next picture

    def of(self, spec: Spec) -> Picture:
        cut, file = spec.recipe, spec.files[-1]
        if file.lower().endswith(tuple(PICTURE_SUFFIXES)):
            return _aligned(next(pictures_in(file)), cut.homography, cut.sensor, file)
        if not 0 <= self._next <= cut.picture:
            own = (image.pixels for image in self._recording.images())
            self._reel, self._next = own if len(spec.files) == 1 else pictures_in(file), 0
        pixels = next(islice(self._reel, cut.picture - self._next, None), None)
        if pixels is None:
            raise EventkitError(f"{file} ends before picture {cut.picture + 1}. Copy it again.")
        self._next = cut.picture + 1
        return _aligned(as_rgb(pixels), cut.homography, cut.sensor, file)


def _aligned(
    picture: Picture, matrix: Matrix | None, sensor: tuple[int, int], file: str
) -> Picture:
    if matrix:
        return np.asarray(
            cv2.warpPerspective(picture, np.reshape(matrix, (3, 3)), sensor), np.uint8
        )
    if picture.shape[:2] != sensor[::-1]:
        raise EventkitError(f"{file} is not of the event sensor's size. Replace it.")
    return picture
