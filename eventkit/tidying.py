"""The one stage after every reader: it drops stray events, sorts disorder and meets clock resets.

Nearly all files need none of that. So a job first runs through `checked`, which holds nothing
back and gives up at the first flaw, and only then through `Repairs`.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError, counted
from eventkit.events import Columns
from eventkit.formats.reader import Misjudged
from eventkit.kernel import kernel
from eventkit.limits import MAX_TIME_US
from eventkit.rows import in_time_order
from eventkit.threads import stop_if_interrupted
from eventkit.units import format_duration

DISORDER_US = 20_000  # a longer step back is a clock reset
MAX_HELD_EVENTS = 1 << 22


@dataclass
class Tally:
    """What a pass has seen of a tidy stream. `width` and `height` are the events' extent."""

    n_events: int = 0
    first_us: int = MAX_TIME_US
    last_us: int = -MAX_TIME_US
    width: int = 1
    height: int = 1

    def extend(self, later: "Tally") -> None:
        if not later.n_events:
            return
        if later.first_us < self.last_us or later.last_us > MAX_TIME_US:
            raise Misjudged
        self.n_events += later.n_events
        self.first_us, self.last_us = min(self.first_us, later.first_us), later.last_us
        self.width, self.height = max(self.width, later.width), max(self.height, later.height)


def checked(chunks: Iterable[Columns], size: tuple[int, int], tally: Tally) -> Iterator[Columns]:
    """Pass tidy chunks on and count them in `tally`. Raises `Misjudged` at any other."""
    for chunk in chunks:
        stop_if_interrupted()
        if chunk.size:
            width, height, ordered = _inspect(chunk.x, chunk.y, chunk.t)
            if not ordered or width > size[0] or height > size[1]:
                raise Misjudged
            tally.extend(Tally(chunk.size, int(chunk.t[0]), int(chunk.t[-1]), width, height))
            yield chunk


@dataclass
class Repairs:
    """Makes one stream tidy, and counts what that took. It keeps the chunks that it is given."""

    size: tuple[int, int]
    on_reset: str
    strays: int = 0
    late: int = 0
    resets: int = 0
    _seen: int = 0
    _latest_us: int = -MAX_TIME_US
    _released_us: int = -MAX_TIME_US
    _shift_us: int = 0
    _held: deque[Columns] = field(default_factory=deque)

    def apply(self, chunks: Iterable[Columns]) -> Iterator[Columns]:
        cleaned = (chunk for chunk in map(self._clean, chunks) if chunk.size)
        if self.on_reset == "sort":
            yield in_time_order(Columns.join(list(cleaned)))
            return
        late, held_events = 0, 0
        for chunk in cleaned:
            self._held.append(chunk)
            held_events += chunk.size
            if self.late > late:
                late = self.late
                self._sort_in_newest()
            while self._held[0].t[-1] < self._latest_us - DISORDER_US or (
                held_events - self._held[0].size > MAX_HELD_EVENTS
            ):
                oldest = self._held.popleft()
                held_events -= oldest.size
                self._released_us = int(oldest.t[-1])
                yield oldest
        yield from self._held

    def notes(self) -> list[str]:
        notes = []
        if self.strays:
            sensor = f"{self.size[0]} x {self.size[1]} sensor"
            notes.append(f"dropped {counted(self.strays, 'event')} outside the {sensor}")
        if self.late:
            notes.append(f"sorted {counted(self.late, 'event')} whose time was out of order")
        if self.resets:
            notes.append(f"joined the parts around {counted(self.resets, 'clock reset')}")
        return notes

    def _clean(self, chunk: Columns) -> Columns:
        """Without strays and resets, but not yet in order."""
        width, height, ordered = _inspect(chunk.x, chunk.y, chunk.t)
        if width > self.size[0] or height > self.size[1]:
            inside = (chunk.x < self.size[0]) & (chunk.y < self.size[1])
            self.strays += chunk.size - int(inside.sum())
            chunk = chunk.take(inside)
        if not chunk.size:
            return chunk
        first, last = chunk.t[[0, -1]].tolist() if ordered else (chunk.t.min(), chunk.t.max())
        if not -MAX_TIME_US // 2 < first <= last < MAX_TIME_US // 2:
            raise _absurd_time()
        if ordered and not self._shift_us and first >= self._latest_us:
            self._seen, self._latest_us = self._seen + chunk.size, int(last)
            return chunk

        t = chunk.t + self._shift_us
        allowed_us = 2 * MAX_TIME_US if self.on_reset == "sort" else DISORDER_US
        stop, self._latest_us, shift_us, late, resets = _follow(
            t, self._latest_us, allowed_us, self.on_reset == "join"
        )
        if stop < t.size:
            raise self._reset(self._seen + stop, self._latest_us, int(t[stop]))
        self._seen += t.size
        self._shift_us += shift_us
        self.late += late
        self.resets += resets
        if self._latest_us > MAX_TIME_US // 2:
            raise _absurd_time()
        return chunk._replace(t=t)

    def _sort_in_newest(self) -> None:
        """Sort the newest chunk together with as much of those before it as it reaches into."""
        parts = [self._held.pop()]
        earliest = int(parts[0].t.min())
        if earliest < self._released_us:
            raise self._reset(self._seen - parts[0].size, self._released_us, earliest)
        while self._held and self._held[-1].t[-1] > earliest:
            before = self._held.pop()
            cut = int(before.t.searchsorted(earliest, side="right"))
            parts.insert(0, before.take(slice(cut, None)))
            if cut:
                self._held.append(before.take(slice(cut)))
        self._held.append(in_time_order(Columns.join(parts)))

    def _reset(self, index: int, from_us: int, to_us: int) -> EventkitError:
        return EventkitError(
            f"time jumps back by {format_duration(from_us - to_us)} at event {index:,} (from "
            f"{from_us} to {to_us} us), as when the clock is reset. To keep all events, use "
            "--on-reset join to put the later part after the earlier, or --on-reset sort if they "
            "are only out of order (Python: on_reset=)."
        )


def _absurd_time() -> EventkitError:
    return EventkitError(
        "it holds times thousands of years apart, so it is damaged. Copy it again."
    )


@kernel
def _inspect(x: NDArray, y: NDArray, t: NDArray) -> tuple[int, int, bool]:
    """The extent in x and y, and whether time never decreases."""
    most_x = most_y = np.uint16(0)
    for i in range(x.size):
        most_x, most_y = max(most_x, x[i]), max(most_y, y[i])
    steps_back = 0
    for i in range(t.size - 1):
        steps_back += t[i + 1] < t[i]
    return int(most_x) + 1, int(most_y) + 1, steps_back == 0


@kernel
def _follow(t: NDArray, latest: int, allowed: int, join: bool) -> tuple[int, int, int, int, int]:
    """Count late events up to the first reset, or with `join` shift in place past each one."""
    shift = late = resets = 0
    for i in range(t.size):
        t[i] += shift
        if t[i] < latest - allowed:
            if not join or latest > MAX_TIME_US // 2:
                return i, latest, shift, late, resets
            shift += latest + 1 - t[i]
            t[i] = latest + 1
            resets += 1
        late += t[i] < latest
        latest = max(latest, t[i])
    return t.size, latest, shift, late, resets
