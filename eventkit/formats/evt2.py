"""Prophesee EVT2: a 32-bit word for each event, and words that set the upper bits of the time."""

import numpy as np
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.formats.raw import TIME_HIGH, RawReader
from eventkit.formats.reader import Room
from eventkit.formats.words import UNKNOWN, State
from eventkit.kernel import kernel

PERIOD_US = 1 << 34
GROUP = 32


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
    n = np.uint64(0)
    for start in range(0, words.size, GROUP):
        group = words[start : start + GROUP]
        if group.size == GROUP:
            # In a busy stream most groups hold only events, and these two loops vectorise.
            kinds = np.uint32(0)
            for i in range(GROUP):
                kinds = np.uint32(kinds | group[i])
            if kinds >> 28 <= 1:
                for i in range(GROUP):
                    put(n + np.uint64(i), group[i], high)
                n += np.uint64(GROUP)
                continue
        for i in range(group.size):
            kind = group[i] >> 28
            if kind <= 1:
                put(n, group[i], high)
                n += np.uint64(1)
            elif kind == TIME_HIGH:
                high = _advance(high, group[i])
    state[0] = high
    return int(np.int64(n))


@kernel
def _count(words: NDArray) -> int:
    n = 0
    for i in range(words.size):
        n += words[i] >> 28 <= 1
    return n
