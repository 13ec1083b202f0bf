"""Prophesee DAT: two bytes of type and size, then little-endian pairs of a time and an address."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats.reader import Room
from eventkit.formats.words import State, WordReader, unwrap
from eventkit.kernel import kernel
from eventkit.options import ReadOptions

EVENT_TYPES = (0, 12)


class Dat(WordReader):
    format = "dat"
    word = np.dtype(np.uint64)

    def __init__(self, path: Path, options: ReadOptions, offset: int, version: int) -> None:
        kind = np.fromfile(path, np.uint8, count=2, offset=offset).tolist()
        if len(kind) == 2 and (kind[0] not in EVENT_TYPES or kind[1] != self.word.itemsize):
            raise EventkitError(
                f"this DAT file holds records of type {kind[0]} and {kind[1]} bytes, such as "
                "triggers, and no events. Look for a file that ends in _cd.dat or _td.dat."
            )
        super().__init__(path, options, offset + len(kind))
        self.bits = (14, 14, 4) if version >= 2 else (9, 8, 1)  # of x, y and p

    def decode(self, words: NDArray, state: State, room: Room) -> Columns:
        events = room(words.size).take(slice(words.size))
        _decode(words.view(np.int64), *self.bits, *events)
        unwrap(events.t, state, self.clock_bits)
        return events


@kernel
def _decode(
    records: NDArray,
    x_bits: int,
    y_bits: int,
    p_bits: int,
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
) -> None:
    for i in range(records.size):
        address = records[i] >> 32
        x[i] = address & ((1 << x_bits) - 1)
        y[i] = (address >> x_bits) & ((1 << y_bits) - 1)
        p[i] = (address >> (x_bits + y_bits)) & ((1 << p_bits) - 1) != 0
        t[i] = records[i] & 0xFFFF_FFFF
