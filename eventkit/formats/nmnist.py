"""N-MNIST and N-Caltech101: five bytes for x, y, the polarity and a 23-bit time, with no header."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.formats.reader import Reader, Room, Span
from eventkit.formats.words import UNKNOWN, State, WordReader, unwrap
from eventkit.kernel import kernel
from eventkit.options import ReadOptions

RECORD_BYTES = 5
MARKER_Y, MARKER_US = 240, 1 << 13  # a record in this row is no event, and delays those after it
JUDGED_RECORDS = 512
MOST_WRAPS = 4  # among those records; a table of rising numbers has dozens


def open_reader(path: Path, options: ReadOptions) -> Reader | None:
    """With no magic to go by, times have to rise, and the more so if the name is not `.bin`."""
    with path.open("rb", buffering=0) as file:
        head = file.read(JUDGED_RECORDS * RECORD_BYTES)
    rises, falls, wraps = _count_steps(np.frombuffer(head, np.uint8))
    if path.suffix.lower() == ".bin":
        plausible = len(head) >= RECORD_BYTES and bool(head.strip(head[:1]))
    else:
        plausible = rises >= JUDGED_RECORDS // 4
    is_ordered = 8 * falls <= rises and wraps <= MOST_WRAPS
    return Nmnist(path, options, 0) if plausible and is_ordered else None


class Nmnist(WordReader):
    format = "nmnist_bin"
    word = np.dtype(f"V{RECORD_BYTES}")
    clock_bits = 23
    blank_state = (UNKNOWN, 0)  # the time as stored; the markers so far

    def spans(self, parts: int) -> list[Span]:
        return super().spans(1)  # a time depends on every marker before it

    def decode(self, words: NDArray, state: State, room: Room) -> Columns:
        events = room(words.size).take(slice(words.size))
        markers = state[1]
        if found := _decode(words.view(np.uint8), *events):
            is_event = events.y != MARKER_Y
            events, markers = events.take(is_event), markers + np.cumsum(~is_event)[is_event]
            state[1] += found
        unwrap(events.t, state, self.clock_bits)
        if state[1]:
            events.t[:] += markers * MARKER_US
        return events

    def count(self, words: NDArray) -> int:
        return _count(words.view(np.uint8))


@kernel
def _time(data: NDArray, i: int) -> int:
    return (data[5 * i + 2] & 0x7F) << 16 | data[5 * i + 3] << 8 | data[5 * i + 4]


@kernel
def _decode(data: NDArray, x: NDArray, y: NDArray, t: NDArray, p: NDArray) -> int:
    """Decode markers as if they were events, and return their number."""
    markers = 0
    for i in range(t.size):
        x[i], y[i], p[i] = data[5 * i], data[5 * i + 1], data[5 * i + 2] >> 7
        t[i] = _time(data, i)
        markers += data[5 * i + 1] == MARKER_Y
    return markers


@kernel
def _count(data: NDArray) -> int:
    n = 0
    for i in range(data.size // 5):
        n += data[5 * i + 1] != MARKER_Y
    return n


@kernel
def _count_steps(data: NDArray) -> tuple[int, int, int]:
    """How often time rises from one event to the next, falls, and falls by half the clock."""
    rises = falls = wraps = 0
    for i in range(data.size // 5 - 1):
        if data[5 * i + 1] != MARKER_Y and data[5 * i + 6] != MARKER_Y:
            step = _time(data, i + 1) - _time(data, i)
            rises += step > 0
            falls += step < 0
            wraps += step < -(1 << 22)
    return rises, falls, wraps
