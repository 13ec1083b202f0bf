"""Prophesee EVT3: 16-bit words that set the row, the time or a base column, or emit events.

The order of word types is close to random, so a decoder that branches on them mostly waits for
mispredictions. This one keeps the pending event packed in one integer, updates it through tables,
stores it for every word, and advances only when the word was an event: twice as fast.
"""

import numpy as np
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.formats.raw import TIME_HIGH, RawReader
from eventkit.formats.reader import Room
from eventkit.formats.words import UNKNOWN, State
from eventkit.kernel import kernel

ROW, EVENT, BASE, VECTOR_12, VECTOR_8, TIME_LOW = 0, 2, 3, 4, 5, 6

# The packed event: bits 0-10 x, 11 p, 12 no base yet, 13-23 y, 24 no row yet, 25 and up the time.
NO_BASE, Y_SHIFT, NO_ROW, T_SHIFT = 1 << 12, 13, 1 << 24, 25
HIGH_SHIFT = T_SHIFT + 12
PERIOD_US = 1 << 24
OFF_SENSOR = 0xFFFF


def _by_kind(values: dict[int, int]) -> NDArray[np.int64]:
    return np.array([values.get(kind, 0) for kind in range(16)], np.int64)


_SHIFT = _by_kind({ROW: Y_SHIFT, TIME_LOW: T_SHIFT})
_SETS = _by_kind({ROW: 0x7FF << Y_SHIFT, TIME_LOW: 0xFFF << T_SHIFT})
_KEEPS = ~(_SETS | _by_kind({ROW: NO_ROW}))
_VECTOR_MASK = _by_kind({VECTOR_12: 0xFFF, VECTOR_8: 0xFF})
_VECTOR_WIDTH = _by_kind({VECTOR_12: 12, VECTOR_8: 8})
_RARE_KINDS = 1 << VECTOR_12 | 1 << VECTOR_8 | 1 << TIME_HIGH

_BITS = np.arange(4096)[:, None] >> np.arange(12) & 1
_BIT_COUNT = _BITS.sum(axis=1).astype(np.uint8)
_BIT_PLACES = np.argsort(-_BITS, axis=1, kind="stable").astype(np.uint8)  # the set bits first


class Evt3(RawReader):
    format = "evt3"
    word = np.dtype(np.uint16)
    clock_bits = 24
    wraps_routinely = True
    blank_state = (UNKNOWN, NO_ROW, NO_BASE)
    needed_first = (TIME_HIGH, ROW)

    def decode(self, words: NDArray, state: State, room: Room) -> Columns:
        return decode(words, state, room)

    def count(self, words: NDArray) -> int:
        return count(words)


def decode(words: NDArray[np.uint16], state: State, room: Room) -> Columns:
    out = room(count(words) + 12)  # the kernel writes a little ahead
    return out.take(slice(_decode(words, state, *out)))


@kernel
def _decode(words: NDArray, state: State, x: NDArray, y: NDArray, t: NDArray, p: NDArray) -> int:
    timed = state[0] != UNKNOWN
    epoch = state[0] & -PERIOD_US if timed else 0
    pending = state[1] | ((state[0] - epoch) << T_SHIFT if timed else 0)
    base = state[2]
    n = np.uint64(0)
    for i in range(words.size):
        kind, value = np.uint64(words[i] >> 12), np.int64(words[i] & 0xFFF)
        t[n] = pending | value
        n += np.uint64(kind == EVENT)
        pending = (pending & _KEEPS[kind]) | ((value << _SHIFT[kind]) & _SETS[kind])
        base = value if kind == BASE else base
        if not (_RARE_KINDS >> kind) & 1:
            continue
        if kind == TIME_HIGH:
            high = pending >> HIGH_SHIFT
            if value != high & 0xFFF or not timed:
                wrapped = (high & 0xFFF) - value >= 2048
                high = (high & ~0xFFF) + (wrapped << 12) + value
                pending = high << HIGH_SHIFT | pending & ((1 << T_SHIFT) - 1)
                timed = True
        else:
            mask, first = np.uint64(value & _VECTOR_MASK[kind]), pending | base
            for j in range(4):
                t[n + np.uint64(j)] = first + _BIT_PLACES[mask, j]
            if _BIT_COUNT[mask] > 4:
                for j in range(4, 12):
                    t[n + np.uint64(j)] = first + _BIT_PLACES[mask, j]
            n += np.uint64(_BIT_COUNT[mask])
            base += _VECTOR_WIDTH[kind]
            base = NO_BASE if base & NO_BASE or (base & 0x7FF) < _VECTOR_WIDTH[kind] else base

    for i in range(n):
        packed = t[i]
        x[i] = OFF_SENSOR if packed & (NO_BASE | NO_ROW) else packed & 0x7FF
        y[i] = (packed >> Y_SHIFT) & 0x7FF
        p[i] = (packed >> 11) & 1
        t[i] = epoch + (packed >> T_SHIFT)
    state[0] = epoch + (pending >> T_SHIFT) if timed else UNKNOWN
    state[1] = pending & ((1 << T_SHIFT) - 1)
    state[2] = base
    return int(np.int64(n))


@kernel
def count(words: NDArray) -> int:
    n = np.uint32(0)
    for i in range(words.size):
        word = words[i]
        kind = word >> 12
        bits = word & (0xFFF if kind == VECTOR_12 else 0xFF if kind == VECTOR_8 else 0)
        # Bits are added up by halves, since a table look-up here would not vectorise.
        bits = np.uint16(bits - ((bits >> 1) & 0x5555))
        bits = np.uint16((bits & 0x3333) + ((bits >> 2) & 0x3333))
        bits = np.uint16((bits + (bits >> 4) + (bits >> 8)) & 0xF)
        n = np.uint32(n + bits + (kind == EVENT))
    return int(n)
