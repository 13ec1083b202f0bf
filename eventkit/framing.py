"""Events to frames: each thread tallies one span of the stream, and shared frames are merged."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from eventkit.aliases import Progress
from eventkit.deriving import check_source
from eventkit.errors import EventkitError, counted
from eventkit.events import Columns, Events
from eventkit.limits import MAX_STACK_BYTES, MAX_TIME_US
from eventkit.recording import ALL_TIME, Ends, Recording, Window
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS
from eventkit.slicing import Cuts, Slicing
from eventkit.threads import thread_count, thread_map

Shape = tuple[int, int, int, int]

WORKING_BYTES = 120 * 2**20  # for the frames that all threads have open, three each
EVENTS_WORTH_A_THREAD = 1 << 17


class Sink(Protocol):
    """Where frames go, from any thread and in any order. One that is never put is blank."""

    def room(self, index: int) -> NDArray | None:
        """Blank memory in which the frame may be made, if the sink has any."""
        return None

    def put(self, index: int, frame: NDArray) -> None: ...


class Framing:
    """One attempt at framing: the plan, and what carrying it out has found."""

    def __init__(
        self, source: Events | Recording, slicing: Slicing, representation: Representation
    ) -> None:
        self.representation, self.size = representation, (source.width, source.height)
        self._origin_us = None
        if slicing.relative and isinstance(source, Recording) and source.steps:
            self._origin_us = source.origin_us()
        self.source = source if isinstance(source, Recording) else _InMemory(source)
        self.by_count = slicing.count is not None
        frame_bytes = representation.tally_bytes(self.size)
        self.parts = max(1, min(thread_count(), WORKING_BYTES // (3 * frame_bytes)))
        self.positions = [0] * self.parts  # the number of each span's first event
        ends = self.source.ends()
        try:
            self._plan(slicing, ends, frame_bytes)
        except EventkitError:
            if ends is None or ends.sure:
                raise
            self._plan(slicing, self.source.ends(sure=True), frame_bytes)
        self.shape: Shape = (self.cuts.starts.size, representation.channels, *self.size[::-1])
        self.n_framed = self.n_events = 0
        self._first_us = np.full(self.shape[0], MAX_TIME_US)
        self._last_us = np.full(self.shape[0], -MAX_TIME_US)

    def _plan(self, slicing: Slicing, ends: Ends | None, frame_bytes: int) -> None:
        if slicing.edges_us is not None and (ends or isinstance(self.source, _InMemory)):
            edges = np.asarray(slicing.edges_us)
            self.cuts, self.window = Cuts(edges[:-1], edges[1:]), (int(edges[0]), int(edges[-1]))
        elif ends is None:
            filtered = isinstance(self.source, Recording) and any(self.source.removed.values())
            way_out = "The filters left none" if filtered else "Check how it was recorded or copied"
            raise EventkitError(f"there are no events to frame. {way_out}.")
        elif self.by_count:
            self.window = slicing.window(ends.first_us, ends.last_us, self._origin_us)
            sizes = self._map(lambda _, chunks: sum(chunk.size for chunk in chunks))
            if not any(sizes):
                raise EventkitError("there are no events between the start and the end.")
            self.positions = [0, *accumulate(sizes)]
            self.cuts = slicing.by_count(sum(sizes))
        else:
            self.window = slicing.window(ends.first_us, ends.last_us, self._origin_us)
            self.cuts = slicing.by_time(*self.window)
        if (n_bytes := self.cuts.starts.size * frame_bytes) > MAX_STACK_BYTES:
            raise EventkitError(
                f"the frames would take {n_bytes / 2**40:,.0f} TB before compression, past the "
                f"limit of {MAX_STACK_BYTES >> 40} TB. Choose longer or fewer frames."
            )

    def run(self, sink: Sink, progress: Progress | None = None) -> None:
        lanes = self.cuts.lanes()
        advance = _Meter(self.cuts, len(lanes), progress)
        self._times = self.cuts
        if self.by_count and self.representation.timed:  # a pass to learn the frames' times
            for lane in lanes:
                self._map(partial(self._time_span, lane))
            self._times = Cuts(self._first_us.copy(), self._last_us + 1)
        for lane in lanes:
            shared: dict[int, NDArray] = {}
            for borders in self._map(partial(self._count_span, lane, sink, advance)):
                for index, frame in borders.items():
                    if shared.setdefault(index, frame) is not frame:
                        self.representation.merge(shared[index], frame)
            thread_map(lambda item: self._put(sink, *item), shared.items())

    @property
    def edges_us(self) -> NDArray[np.int64]:
        if self.by_count:
            return np.append(self._first_us, self._last_us[-1] + 1)
        return np.append(self.cuts.starts, self.cuts.ends[-1])

    @property
    def ends_us(self) -> NDArray[np.int64]:
        if not self.by_count:
            return self.cuts.ends.copy()
        return self._last_us + 1 if len(self.cuts.lanes()) > 1 else self.edges_us[1:]

    def fresh_notes(self) -> list[str]:
        """What the user has yet to be told, with the file's name in front."""
        outside = self.n_events - self.n_framed
        left_out = f"left out {counted(outside, 'event')} before the start or after the end"
        notes = [left_out] if outside else []
        if isinstance(self.source, Recording):
            return [f"{self.source.path}: {note}" for note in self.source.fresh_notes() + notes]
        return notes

    def _map[Result](self, work: Callable[[int, Iterator[Columns]], Result]) -> list[Result]:
        """`work` on each span's events within the window."""
        inside = [0] * self.parts

        def trimmed(span: int, chunks: Iterator[Columns]) -> Iterator[Columns]:
            for chunk in chunks:
                if chunk.t[0] < self.window[0] or chunk.t[-1] >= self.window[1]:
                    chunk = chunk.take(slice(*chunk.t.searchsorted(self.window)))
                if chunk.size:
                    inside[span] += chunk.size
                    yield chunk

        results, self.n_events = self.source.map_spans(
            lambda span, chunks: work(span, trimmed(span, chunks)), self.parts, self.window
        )
        self.n_framed = sum(inside)
        return results

    def _count_span(
        self, lane: slice, sink: Sink, advance: "_Meter", span: int, chunks: Iterator[Columns]
    ) -> dict[int, NDArray]:
        """Put the frames within a span, and return its first and last, which others may share."""
        borders: dict[int, NDArray] = {}
        latest, representation = None, self.representation
        for index, pieces in groupby(self._pieces(lane, span, chunks, advance), lambda p: p[0]):
            if latest is not None and len(borders) > 1:
                self._put(sink, latest, borders.pop(latest))
            is_shared = span > 0 and not borders
            room = sink.room(index) if representation.in_place and not is_shared else None
            borders[index] = representation.tally(self.size) if room is None else room
            representation.add(borders[index], (piece for _, piece in pieces), *self._span(index))
            latest = index
        return borders

    def _time_span(self, lane: slice, span: int, chunks: Iterator[Columns]) -> None:
        for _ in self._pieces(lane, span, chunks, _Meter(self.cuts, 1, None)):
            pass

    def _span(self, index: int) -> tuple[int, int]:
        return int(self._times.starts[index]), int(self._times.ends[index])

    def _put(self, sink: Sink, index: int, tally: NDArray) -> None:
        sink.put(index, self.representation.finish(tally, *self._span(index)))

    def _pieces(
        self, lane: slice, span: int, chunks: Iterator[Columns], advance: "_Meter"
    ) -> Iterator[tuple[int, Columns]]:
        """Each chunk cut at the lane's frames: (frame, events), and never an empty one."""
        indices = range(self.shape[0])[lane]
        starts, ends = self.cuts.starts[lane].copy(), self.cuts.ends[lane].copy()
        position, k = self.positions[span], 0
        for chunk in chunks:
            low, high = chunk.t[0], chunk.t[-1]
            if self.by_count:
                low, high = position, position + chunk.size - 1
            if starts[k] <= low and high < ends[k]:  # as nearly always with long frames
                touched = [(k, 0, chunk.size)]
            else:
                first, stop = ends.searchsorted(low, "right"), starts.searchsorted(high, "right")
                cuts = np.array((starts[first:stop], ends[first:stop]))
                rows = (cuts - position).clip(0) if self.by_count else chunk.t.searchsorted(cuts)
                filled = np.flatnonzero(rows[0] < rows[1])
                touched = np.column_stack([first + filled, *rows[:, filled]]).tolist()
            for k, first_row, end_row in touched:
                piece = chunk.take(slice(first_row, end_row))
                if self.by_count:
                    self._time(indices[k], position + first_row, piece)
                yield indices[k], piece
                advance(lane, span, low, min(high, ends[k]))
            position += chunk.size

    def _time(self, index: int, position: int, piece: Columns) -> None:
        if position == self.cuts.starts[index]:
            self._first_us[index] = piece.t[0]
        if position + piece.size == self.cuts.ends[index]:
            self._last_us[index] = piece.t[-1]


class _Meter:
    """Progress, as the share of the frames' range that the spans of all lanes have covered."""

    def __init__(self, cuts: Cuts, lanes: int, report: Progress | None) -> None:
        self._report, self._total = report, float(cuts.ends[-1] - cuts.starts[0]) * lanes
        self._reached: dict[tuple[int, int], int] = {}
        self._done = 0.0

    def __call__(self, lane: slice, span: int, low: int, reached: int) -> None:
        if self._report:
            self._done += float(reached - self._reached.get((lane.start, span), low))
            self._reached[lane.start, span] = reached
            self._report(self._done, self._total)


class _InMemory:
    """Events with the two methods of a Recording that framing needs."""

    def __init__(self, events: Events) -> None:
        self.events = events

    def ends(self, *, sure: bool = True) -> Ends | None:
        t = self.events.t
        return Ends(int(t[0]), int(t[-1]), sure=True) if t.size else None

    def map_spans[Result](
        self,
        work: Callable[[int, Iterator[Columns]], Result],
        parts: int,
        window: Window = ALL_TIME,
    ) -> tuple[list[Result], int]:
        inside = self.events.between(*window).columns
        parts = min(parts, -(-inside.size // EVENTS_WORTH_A_THREAD))
        cuts = [inside.size * part // max(parts, 1) for part in range(parts + 1)]
        spans = [inside.take(slice(*rows)) for rows in pairwise(cuts)]
        return thread_map(lambda i: work(i, iter([spans[i]])), range(parts)), len(self.events)


def frame_into(
    source: Events | Recording,
    slicing: Slicing,
    open_sink: Callable[[Framing], AbstractContextManager[Sink]],
    progress: Progress | None = None,
    representation: Representation = COUNTS,
) -> Framing:
    """Frame a source into a sink. A recording may need a second attempt, with a new sink."""

    def attempt() -> Framing:
        framing = Framing(source, slicing, representation)
        with open_sink(framing) as sink:
            framing.run(sink, progress)
        return framing

    check_source(source)
    return source.attempt(attempt) if isinstance(source, Recording) else attempt()
