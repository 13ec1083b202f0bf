"""Prophesee EVT2: a 32-bit word for each event, and words that set the upper bits of the time."""

import numpy as np
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.formats.raw import TIME_HIGH, RawReader
from eventkit.formats.reader import Room
from eventkit.formats.words import UNKNOWN, State
from eventkit.kernel import kernel

PERIOD_US = 1 << 34
GROUP = 64


class Evt2(RawReader):
    format = "evt2"
    word = np.dtype(np.uint32)
    clock_bits = 34

    def decode(self, words: NDArray, state: State, room: Room) -> Columns:
        out = room(words.size)
        return out.take(slice(_decode(words, state, *out)))

    def count(self, words: NDArray) -> int:
        return _count(words)


@kernel
def _advance(high: int, word: int) -> int:
    """The time that a TIME_HIGH word sets, with wraps undone."""
    stated = (word & 0x0FFF_FFFF) << 6
    if high == UNKNOWN:
        return stated
    stated += high & -PERIOD_US
    return stated + PERIOD_US if stated < high - PERIOD_US // 2 else stated


@kernel
def _decode(words: NDArray, state: State, x: NDArray, y: NDArray, t: NDArray, p: NDArray) -> int:
    def put(row: np.uint64, word: int, high: int) -> None:
        x[row] = (word >> 11) & 0x7FF
        y[row] = word & 0x7FF
        t[row] = high | ((word >> 22) & 0x3F)
        p[row] = word >> 28

    high = state[0]
    n = i = np.uint64(0)
    one, size = np.uint64(1), np.uint64(words.size)
    while i < size:
        word = words[i]
        fits = i + np.uint64(GROUP) <= size
        if fits and not (word | words[i + one] | words[i + one + one]) >> 29:
            # Events come in runs. Decode a whole group as events, which vectorises, and keep
            # as many as are.
            run = np.uint32(GROUP)
            for j in range(GROUP):
                word = words[i + np.uint64(j)]
                put(n + np.uint64(j), word, high)
                run = min(run, np.uint32(j) if word >> 29 else np.uint32(GROUP))
            n += np.uint64(run)
            i += np.uint64(run)
            continue
        if word >> 28 <= 1:
            put(n, word, high)
            n += one
        elif word >> 28 == TIME_HIGH:
            high = _advance(high, word)
        i += one
    state[0] = high
    return int(np.int64(n))


@kernel
def _count(words: NDArray) -> int:
    n = 0
    for i in range(words.size):
        n += words[i] >> 28 <= 1
    return n
