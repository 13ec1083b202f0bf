"""Recording: a file as a re-iterable stream of Events chunks and images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from eventkit.aliases import PathLike
from eventkit.errors import about, counted, warn
from eventkit.events import Columns, Events
from eventkit.formats import open_reader
from eventkit.formats.reader import Image, Misjudged, Reader, Room, Span
from eventkit.limits import MAX_SENSOR_SIDE, MAX_TIME_US
from eventkit.options import ReadOptions
from eventkit.rooms import Region, Scratch
from eventkit.threads import thread_count, thread_map
from eventkit.tidying import Repairs, Tally, checked

Window = tuple[int, int]  # start_us <= t < end_us
ALL_TIME: Window = (-MAX_TIME_US, MAX_TIME_US + 1)


@dataclass(frozen=True)
class Summary:
    """What `eventkit info` prints. The times are None where there are no events."""

    format: str
    width: int
    height: int
    n_events: int
    n_on: int
    t_first_us: int | None
    t_last_us: int | None
    n_images: int
    notes: list[str]


class Ends(NamedTuple):
    """The first and last event's time. Unless `sure`, the next whole pass checks them."""

    first_us: int
    last_us: int
    sure: bool


class Recording:
    """Iterate for `Events` chunks in time order, in bounded memory, as often as you like.

    Whatever was inferred, repaired or dropped is in `notes`, and is raised once as an
    `EventkitWarning`. Some of it is known only after a pass over the file.
    """

    def __init__(
        self,
        path: PathLike,
        options: ReadOptions | None = None,
        *,
        reader: Reader | None = None,
    ) -> None:
        self.path, self.options = Path(path), options or ReadOptions()
        with about(self.path):
            self._reader = reader or open_reader(self.path, self.options)
        self.steps: list[dict[str, Any]] = []  # the filters and augmentations on the way
        self._untidy = False
        self._tally: Tally | None = None  # from the last whole pass
        self._n_events: int | None = None  # known after a partial pass too
        self._guessed: Ends | None = None
        self._repair_notes: list[str] = []
        self._warned: set[str] = set()

    @property
    def format(self) -> str:
        return self._reader.format

    @property
    def width(self) -> int:
        """The sensor's, or the events' extent if the file states none. That costs one pass."""
        return self._reader.size[0] if self._reader.size else self._survey().width

    @property
    def height(self) -> int:
        return self._reader.size[1] if self._reader.size else self._survey().height

    @property
    def n_events(self) -> int:
        """It costs one pass, unless there has been one."""
        return self._survey().n_events if self._n_events is None else self._n_events

    @property
    def states_size(self) -> bool:
        """Whether the size is the file's or the user's word, and not inferred from the events."""
        return self._reader.size is not None and not self._reader.size_is_guess

    @property
    def removed(self) -> dict[str, int]:
        """How many events each of the `steps` has taken away."""
        return {}

    @property
    def notes(self) -> list[str]:
        notes = [*self._reader.notes.values(), *self._repair_notes]
        if self._tally and not self._tally.n_events:
            notes.append("the file holds no events")
        elif self._tally and not self._reader.size:
            notes.append(
                f"the file states no sensor size; took the events' extent, {self.width} x "
                f"{self.height} (--size or size= overrides it)"
            )
        return notes

    def __iter__(self) -> Iterator[Events]:
        return self.chunks()

    def chunks(self, start_us: int | None = None, end_us: int | None = None) -> Iterator[Events]:
        """The events with `start_us <= t < end_us`. A file with an index skips the others."""
        size = self.width, self.height
        for chunk in self.stream(start_us, end_us):
            yield Events.trusted(chunk, *size)
        warn(self.fresh_notes(), self.path)

    def stream(self, start_us: int | None = None, end_us: int | None = None) -> Iterator[Columns]:
        """`chunks` as bare columns, with the notes left to the caller."""
        window, tally = _window(start_us, end_us), Tally()
        with about(self.path):
            reader, skipped = self._narrowed(window)
            for chunk in checked(self._repaired(reader.spans(1)[0]), self._bounds, tally):
                if (inside := chunk.take(slice(*chunk.t.searchsorted(window)))).size:
                    yield inside
        self._n_events = tally.n_events + skipped
        if not skipped:
            self._tally = tally

    def origin_us(self) -> int:
        """The time of the file's first event, which relative times count from."""
        first = next(self.stream(), None)
        return int(first.t[0]) if first else 0

    def images(self) -> Iterator[Image]:
        """The camera's pictures, where the file has any."""
        with about(self.path):
            yield from self._reader.images()

    def read(self, start_us: int | None = None, end_us: int | None = None) -> Events:
        """The events with `start_us <= t < end_us`, or all of them, in memory."""
        if start_us is None and end_us is None:
            events = Events.trusted(self.attempt(self._read_all), self.width, self.height)
        else:
            parts = [chunk.columns for chunk in self.chunks(start_us, end_us)]
            events = Events.trusted(Columns.join(parts), self.width, self.height)
        warn(self.fresh_notes(), self.path)
        return events

    def summary(self) -> Summary:
        """Totals from one pass over the file."""

        def count_on(_: int, chunks: Iterator[Columns]) -> int:
            return sum(int(np.count_nonzero(chunk.p)) for chunk in chunks)

        n_on = sum(self.attempt(lambda: self.map_spans(count_on, thread_count())[0]))
        tally = self._survey()
        first, last = (tally.first_us, tally.last_us) if tally.n_events else (None, None)
        with about(self.path):
            n_images = self._reader.count_images()
        return Summary(
            self.format,
            self.width,
            self.height,
            tally.n_events,
            n_on,
            first,
            last,
            n_images,
            self.notes,
        )

    def other_content(self) -> list[str]:
        """What the file holds besides the events, in words."""
        with about(self.path):
            n_images = self._reader.count_images()
            return [counted(n_images, "picture")] * bool(n_images) + self._reader.other_content()

    def fresh_notes(self) -> list[str]:
        """The notes that this method has not returned before."""
        fresh = [note for note in self.notes if note not in self._warned]
        self._warned.update(fresh)
        return fresh

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing stays open between passes."""

    def __repr__(self) -> str:
        return f"Recording({str(self.path)!r}, {self.format})"

    # The rest serves jobs that run on all threads, such as framing.

    def attempt[Result](self, job: Callable[[], Result]) -> Result:
        """Run a job that uses `ends` or `map_spans`, again each time a shortcut proves wrong."""
        with about(self.path):
            for _ in range(2):  # once for an untidy stream, once for wrong ends
                try:
                    return job()
                except Misjudged:
                    self._guessed = None
            return job()

    def guess_ends(self) -> tuple[int, int] | None:
        """The first and last time as the file's ends or its index give them, unchecked."""
        guess = self._reader.ends_us()
        return guess if guess and ALL_TIME[0] <= guess[0] <= guess[1] < ALL_TIME[1] else None

    def ends(self, *, sure: bool = False) -> Ends | None:
        """The first and last time, without a pass if the format allows. None for no events."""
        may_guess = not (sure or self._tally) and self.options.on_reset == "refuse"
        if may_guess and (guess := self.guess_ends()):
            self._guessed = Ends(*guess, sure=False)
            return self._guessed
        self._guessed = None
        tally = self._survey()
        return Ends(tally.first_us, tally.last_us, sure=True) if tally.n_events else None

    def map_spans[Result](
        self,
        work: Callable[[int, Iterator[Columns]], Result],
        parts: int,
        window: Window = ALL_TIME,
    ) -> tuple[list[Result], int]:
        """Run `work(number, chunks)` on up to `parts` consecutive spans, each on a thread.

        Returns the results and the number of events in the file. A chunk is tidy, is valid until
        the next one, and may reach outside `window`. Call this within `attempt`.
        """
        reader, skipped = self._narrowed(window)
        spans = reader.spans(1 if self._untidy else parts)
        results, tally = self._run(spans, [Scratch() for _ in spans], work)
        if not skipped:
            self._settle(tally)
        return results, tally.n_events + skipped

    @property
    def _bounds(self) -> tuple[int, int]:
        if self._reader.size is None and self._tally is not None:
            return self._tally.width, self._tally.height
        return self._reader.size or (MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)

    def _narrowed(self, window: Window) -> tuple[Reader, int]:
        if window == ALL_TIME or self._untidy or self.options.on_reset != "refuse":
            return self._reader, 0
        return self._reader.narrowed(*window)

    def _repaired(self, span: Span) -> Iterator[Columns]:
        repairs = Repairs(self._bounds, self.options.on_reset)
        yield from repairs.apply(span.chunks(Columns.empty))
        self._repair_notes = repairs.notes()

    def _run[Result](
        self,
        spans: list[Span],
        rooms: list[Room],
        work: Callable[[int, Iterator[Columns]], Result],
    ) -> tuple[list[Result], Tally]:
        tallies = [Tally() for _ in spans]
        running = True

        def stream(number: int) -> Iterator[Columns]:
            span = spans[number]
            chunks = self._repaired(span) if self._untidy else span.chunks(rooms[number])
            for chunk in checked(chunks, self._bounds, tallies[number]):
                if not running:
                    return
                yield chunk

        def run(number: int) -> Result:
            nonlocal running
            try:
                return work(number, stream(number))
            except BaseException:
                running = False  # the other threads' work is lost anyway
                raise

        try:
            results = thread_map(run, range(len(spans)))
            for later in tallies[1:]:
                tallies[0].extend(later)
        except Misjudged:
            self._untidy = True
            raise
        finally:
            running = False
        return results, tallies[0]

    def _settle(self, tally: Tally) -> None:
        self._tally, guessed, self._guessed = tally, self._guessed, None
        if guessed and guessed[:2] != (tally.first_us, tally.last_us):
            raise Misjudged

    def _survey(self) -> Tally:
        if self._tally is None:
            self.attempt(lambda: self.map_spans(lambda _, chunks: all(chunks), thread_count()))
        assert self._tally is not None
        return self._tally

    def _read_all(self) -> Columns:
        spans = self._reader.spans(1 if self._untidy else thread_count())
        counts = [None] if self._untidy else thread_map(lambda span: span.count(), spans)
        known = [count for count in counts if count is not None]
        if len(known) < len(spans):
            kept, self._tally = self._run(spans, [Columns.empty] * len(spans), _keep)
            return Columns.join([chunk for chunks in kept for chunk in chunks])

        whole = Columns.empty(sum(known))
        regions = [
            Region(whole.take(slice(end - count, end)))
            for count, end in zip(known, accumulate(known), strict=True)
        ]
        _, self._tally = self._run(spans, list(regions), lambda i, chunks: regions[i].fill(chunks))
        return whole


def _keep(_: int, chunks: Iterator[Columns]) -> list[Columns]:
    return list(chunks)


def _window(start_us: int | None, end_us: int | None) -> Window:
    return (
        ALL_TIME[0] if start_us is None else start_us,
        ALL_TIME[1] if end_us is None else end_us,
    )


def open(path: PathLike, **options: Any) -> Recording:
    """A recording of any known format, to be streamed. The keywords are `ReadOptions`'."""
    return Recording(path, ReadOptions(**options))


def read(
    path: PathLike,
    *,
    start_us: int | None = None,
    end_us: int | None = None,
    **options: Any,
) -> Events:
    """A recording's events in memory. The other keywords are `ReadOptions`'.

    >>> events = ek.read("raw.aedat")
    >>> events = ek.read("unlabelled.dat", size=(304, 240))
    """
    return open(path, **options).read(start_us, end_us)
