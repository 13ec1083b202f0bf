"""Files that are a header and then fixed-size words, on a clock that wraps.

A decoder's state at any word can be found by decoding a little of what lies before it, all but
the number of wraps. Probes spread over the file estimate that. So threads can start anywhere and
the last time is known without a pass, and each span checks that it ends where the next began.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError, counted
from eventkit.events import Columns
from eventkit.formats.reader import Misjudged, Reader, Room, Span
from eventkit.kernel import kernel
from eventkit.options import ReadOptions

CHUNK_WORDS = 1 << 18  # smaller chunks suit the cache better, but threads then queue for the GIL
PROBE_WORDS = 1 << 9
LONGEST_PROBE = 1 << 21
SHORTEST_SPAN = 1 << 17
UNKNOWN = -1

State = NDArray[np.int64]  # the time so far, or UNKNOWN; then whatever else the format carries


class WordReader(Reader):
    word: np.dtype
    clock_bits = 32
    blank_state: tuple[int, ...] = (UNKNOWN,)
    wraps_routinely = False

    def __init__(self, path: Path, options: ReadOptions, offset: int) -> None:
        super().__init__(path, options)
        self.offset = offset
        self.first_state = np.array(self.blank_state, np.int64)
        self.n_words, spare = divmod(path.stat().st_size - offset, self.word.itemsize)
        if spare:
            self.note_cut("inside its last record")
        self._held: NDArray | None = None
        if 0 < self.n_words <= CHUNK_WORDS:  # opening a small file again costs more than decoding
            [self._held] = self.blocks()
        self._drop_zero_tail()

    @abstractmethod
    def decode(self, words: NDArray, state: State, room: Room) -> Columns:
        """The events in `words`, with `state` updated in place."""

    def count(self, words: NDArray) -> int:
        return words.size

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray]:
        """The words from `start` to `stop`, in a buffer that the next block overwrites."""
        stop = self.n_words if stop is None else stop
        if self._held is not None:
            if start < stop:
                yield self._held[start:stop]
            return
        buffer = np.empty(min(CHUNK_WORDS, stop - start), self.word)
        with self.path.open("rb", buffering=0) as file:
            file.seek(self.offset + start * self.word.itemsize)
            for position in range(start, stop, CHUNK_WORDS):
                words = buffer[: stop - position]
                if file.readinto(words.view(np.uint8).data) != words.nbytes:
                    raise EventkitError("the file shrank while it was being read. Try again.")
                yield words

    def skip(self, n_words: int) -> None:
        """Treat so many words as part of the header."""
        self.offset += n_words * self.word.itemsize
        self.n_words -= n_words
        if self._held is not None:
            self._held = self._held[n_words:]

    def spans(self, parts: int) -> list[Span]:
        parts = min(parts, self.n_words // SHORTEST_SPAN)
        marks = [(0, self.first_state)]
        if parts > 1 and self._probes:
            for index in range(1, parts):
                position = self.n_words * index // parts
                if (state := self._state_at(position)) is not None:
                    marks.append((position, state))
        ends = [(position, int(state[0])) for position, state in marks[1:]]
        return [
            Span(partial(self._chunks, start, stop, state, end), partial(self._count, start, stop))
            for (start, state), (stop, end) in zip(
                marks, [*ends, (self.n_words, None)], strict=True
            )
        ]

    def ends_us(self) -> tuple[int, int] | None:
        if self.n_words < 2 * SHORTEST_SPAN or not self._probes:
            return None
        for length in _growing(self.n_words // 2):
            tail = self.n_words - length
            if (state := self._state_at(tail)) is None:
                return None
            early = self._times(0, length, self.first_state.copy())
            late = self._times(tail, self.n_words, state)
            if early.size and late.size:
                return int(early.min()), int(late.max())
        return None

    def _chunks(
        self, start: int, stop: int, state: State, end_us: int | None, room: Room
    ) -> Iterator[Columns]:
        state = state.copy()
        for words in self.blocks(start, stop):
            yield self.decode(words, state, room)
        if end_us is None:
            self._note_wraps(int(state[0]) >> self.clock_bits)
        elif state[0] != end_us:
            raise Misjudged

    def _count(self, start: int, stop: int) -> int:
        if type(self).count is WordReader.count:
            return stop - start
        return sum(map(self.count, self.blocks(start, stop)))

    def _times(self, start: int, stop: int, state: State) -> NDArray:
        return np.concatenate(
            [self.decode(words, state, Columns.empty).t for words in self.blocks(start, stop)]
        )

    def _probe(self, position: int) -> State | None:
        """The state before word `position`, its time right but for whole wraps."""
        for length in _growing(position):
            state = np.array(self.blank_state, np.int64)
            self._times(position - length, position, state)
            if state[0] != UNKNOWN:
                return state
        return None

    @cached_property
    def _probes(self) -> list[tuple[int, int]]:
        """(position, time) through the file, close enough in time to miss no wrap."""
        period = 1 << self.clock_bits
        probes: list[tuple[int, int]] = []
        position, step = 0, PROBE_WORDS * 4
        while position < self.n_words:
            position = min(position + step, self.n_words)
            if (state := self._probe(position)) is None:
                if probes:
                    return []
                step *= 2
                continue
            opening = state if self.first_state[0] == UNKNOWN else self.first_state
            previous = probes[-1][1] if probes else int(opening[0])
            gap = self._gap(previous, int(state[0]))
            probes.append((position, previous + gap))
            step = step * 4 if gap < period // 32 else step // 2 if gap > period // 4 else step
            step = max(PROBE_WORDS, min(step, self.n_words // 4))
        return probes

    def _gap(self, earlier: int, wrapped: int) -> int:
        """From a time to a later one that lacks its wraps, allowing for a little disorder."""
        period = 1 << self.clock_bits
        return (wrapped - earlier + period // 64) % period - period // 64

    def _state_at(self, position: int) -> State | None:
        state = self._probe(position)
        earlier = [time for probed, time in self._probes if probed <= position]
        if state is None or not earlier:
            return None
        state[0] = earlier[-1] + self._gap(earlier[-1], int(state[0]))
        return state

    def _note_wraps(self, wraps: int) -> None:
        self.notes.pop("wraps", None)
        if wraps > 0 and not self.wraps_routinely:
            self.notes["wraps"] = (
                f"undid {counted(wraps, 'wrap')} of the {self.clock_bits}-bit clock"
            )

    def _drop_zero_tail(self) -> None:
        """A power cut leaves the last blocks as zeros, which would decode to events at (0, 0)."""
        end, length = self.n_words, PROBE_WORDS
        while end:
            start = max(end - length, 0)
            if filled := len(next(self.blocks(start, end)).tobytes().rstrip(b"\0")):
                end = start + (filled - 1) // self.word.itemsize + 1
                break
            end, length = start, CHUNK_WORDS
        if self.n_words - end >= PROBE_WORDS:
            self.n_words = end
            self.note_cut("and filled up with zeros")


def _growing(most: int) -> Iterator[int]:
    length = PROBE_WORDS
    while length < min(most, LONGEST_PROBE):
        yield length
        length *= 16
    yield min(most, LONGEST_PROBE)


@kernel
def unwrap(t: NDArray, state: State, clock_bits: int) -> None:
    """Undo wraps in place: a drop by over half the clock's range is one."""
    if t.size == 0:
        return
    period = 1 << clock_bits
    epoch = 0 if state[0] == UNKNOWN else state[0] & -period
    previous = t[0] if state[0] == UNKNOWN else state[0] - epoch

    widest = abs(t[0] - previous)
    for i in range(t.size - 1):
        widest = max(widest, abs(t[i + 1] - t[i]))
    if widest > period // 2:
        for i in range(t.size):
            step, previous = t[i] - previous, t[i]
            if step < -period // 2:
                epoch += period
            elif step > period - period // 64 and epoch > 0:  # a straggler from before the wrap
                epoch -= period
            t[i] += epoch
    elif epoch:
        for i in range(t.size):
            t[i] += epoch
    state[0] = t[-1]
