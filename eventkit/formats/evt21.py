"""Prophesee EVT2.1: 64-bit words, half an EVT2 word and half a mask of the 32 pixels from its x."""

from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.formats.evt2 import PERIOD_US
from eventkit.formats.raw import TIME_HIGH, RawReader
from eventkit.formats.reader import Room
from eventkit.formats.words import State
from eventkit.kernel import kernel

JUDGED_WORDS = 1 << 12
HIGH_SHIFT = 23  # puts bit 6 of the time just above an event's 29 bits


class Evt21(RawReader):
    format = "evt21"
    word = np.dtype(np.uint64)
    clock_bits = 34
    head_shift = 32  # where the EVT2 word sits

    def kinds(self, words: NDArray) -> NDArray:
        return words >> (self.head_shift + 28) & 0xF

    def decode(self, words: NDArray, state: State, room: Room) -> Columns:
        out = room(self.count(words) + 4)  # the kernel writes a little ahead
        return out.take(slice(_decode(words.view(np.int64), self.head_shift, state, *out)))

    def count(self, words: NDArray) -> int:
        return _count(words.view(np.int64), self.head_shift)


class LegacyEvt21(Evt21):
    """The two halves of each word are swapped."""

    head_shift = 0


def looks_legacy(path: Path, offset: int) -> bool | None:
    """Judge by the TIME_HIGH words, whose mask half is empty. None if they do not tell."""
    words = np.fromfile(path, np.uint64, count=JUDGED_WORDS, offset=offset)
    low, high = words & 0xFFFF_FFFF, words >> 32
    legacy, little = (
        np.count_nonzero((head >> 28 == TIME_HIGH) & (mask == 0))
        for head, mask in ((low, high), (high, low))
    )
    return None if legacy == little else bool(legacy > little)


@kernel
def _split(word: int, head_shift: int) -> tuple[int, int]:
    """The EVT2 word, and the mask if that word is an event's."""
    head, mask = (word >> head_shift) & 0xFFFF_FFFF, (word >> (32 - head_shift)) & 0xFFFF_FFFF
    return head, mask if head >> 28 <= 1 else 0


def _population_count(_: object, integer: Any) -> tuple[Any, Any]:
    """The processor's own instruction, which numba does not offer."""
    return integer(integer), lambda _, builder, __, values: builder.ctpop(values[0])


_count_bits: Any = intrinsic(_population_count)


@kernel
def _decode(
    words: NDArray, head_shift: int, state: State, x: NDArray, y: NDArray, t: NDArray, p: NDArray
) -> int:
    """Stores each event packed in `t`, with its bit in `x`. A loop that vectorises unpacks them."""

    def put(index: int, packed: int, mask: int) -> int:
        """Store the event of the mask's lowest bit, and return the other bits."""
        t[np.uint64(index)], x[np.uint64(index)] = packed, _count_bits(~mask & (mask - 1))
        return mask & (mask - 1)

    high, n = state[0], 0
    epoch = max(high, 0) & -PERIOD_US
    for i in range(words.size):
        head, mask = _split(words[i], head_shift)
        if head >> 28 == TIME_HIGH:
            stated = (max(high, 0) & -PERIOD_US) + ((head & 0x0FFF_FFFF) << 6)
            high = stated + PERIOD_US if stated < high - PERIOD_US // 2 else stated
        packed, ahead = (high - epoch) << HIGH_SHIFT | head, n
        n += _count_bits(mask)
        mask = put(ahead, packed, mask)
        while mask:  # in fours, used or not, since a branch for each bit would be mispredicted
            for _ in range(4):
                ahead += 1
                mask = put(ahead, packed, mask)
    state[0] = high

    for i in range(n):
        packed = t[i]
        x[i] += (packed >> 11) & 0x7FF
        y[i] = packed & 0x7FF
        p[i] = (packed >> 28) & 1
        t[i] = epoch + (((packed >> HIGH_SHIFT) & ~0x3F) | ((packed >> 22) & 0x3F))
    return n


@kernel
def _count(words: NDArray, head_shift: int) -> int:
    n = 0
    for i in range(words.size):
        n += _count_bits(_split(words[i], head_shift)[1])
    return n
