"""Event Stream 2 (.es): a byte with the time since the event before and flags, then x and y.

A byte whose time bits are all set stands alone and only advances the clock.
"""

import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats.pieces import PIECE_BYTES, PieceReader, written_bytes
from eventkit.formats.reader import Reader, Room
from eventkit.kernel import kernel
from eventkit.options import ReadOptions

HEADER = struct.Struct("<12xBxxBHH")  # the major version, the type, the width and the height
DVS, ATIS = 1, 2  # the types, which are also their numbers of flag bits
OTHER_TYPES = {0: "generic", 3: "display", 4: "colour"}


class Mark(NamedTuple):
    """Where a piece starts."""

    position: int
    t_us: int
    events_before: int


def open_reader(path: Path, options: ReadOptions) -> Reader:
    return EventStream(path, options)


class EventStream(PieceReader):
    format = "es"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with path.open("rb") as file:
            header = file.read(HEADER.size)
        if len(header) < HEADER.size:
            raise EventkitError(
                "the file is cut short inside its header, so it has no events. Copy it again."
            )
        version, self.type, width, height = HEADER.unpack(header)
        if version != 2:
            raise EventkitError(
                f"this is version {version} of Event Stream, and eventkit reads version 2. "
                "Export the events as CSV with the program that wrote them."
            )
        if self.type not in (DVS, ATIS):
            raise EventkitError(
                f"this Event Stream is of the type {OTHER_TYPES.get(self.type, self.type)}, which "
                "holds no changes of brightness. Name a DVS or ATIS recording."
            )
        self.last_row = height - 1  # rows count from the bottom
        self.size = self.size or (width, height)

    def count_pieces(self) -> int:
        return len(self._marks) - 1

    def count(self, start: int, stop: int) -> int:
        return self._marks[stop].events_before - self._marks[start].events_before

    def chunks(self, start: int, stop: int, room: Room) -> Iterator[Columns]:
        with self.path.open("rb", buffering=0) as file:
            for piece in range(start, stop):
                size = self.count(piece, piece + 1)
                events = room(size).take(slice(size))
                end = self._marks[piece + 1]
                if self._advance(file, self._marks[piece], end.position, events) != end:
                    raise EventkitError("the file changed while it was being read. Try again.")
                yield events

    @cached_property
    def _marks(self) -> list[Mark]:
        end, nowhere = written_bytes(self.path), Columns.empty(0)
        marks = [Mark(HEADER.size, 0, 0)]
        with self.path.open("rb", buffering=0) as file:
            while (mark := self._advance(file, marks[-1], end, nowhere)) != marks[-1]:
                marks.append(mark)
        if mark.position < self.path.stat().st_size:
            self.note_cut("inside its last record")
        return marks

    def _advance(self, file: BinaryIO, mark: Mark, end: int, out: Columns) -> Mark:
        file.seek(mark.position)
        data = np.frombuffer(file.read(max(0, min(PIECE_BYTES, end - mark.position))), np.uint8)
        used, t_us, found = _decode(data, self.type, self.last_row, mark.t_us, *out)
        return Mark(mark.position + used, t_us, mark.events_before + found)


@kernel
def _decode(
    data: NDArray,
    flag_bits: int,
    last_row: int,
    now: int,
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
) -> tuple[int, int, int]:
    """The bytes used, the time reached and the events found. Those that fit are stored."""
    longest_step, flags = 0xFF >> flag_bits, (1 << flag_bits) - 1
    exposure_flag = 1 if flag_bits == ATIS else 0
    i = n = 0
    while i < data.size:
        at, row = np.uint64(i), np.uint64(n)
        byte = int(np.int64(data[at]))
        if byte >> flag_bits == longest_step:
            now += longest_step * (byte & flags)
            i += 1
            continue
        if i + 5 > data.size:
            break
        now += byte >> flag_bits
        if n < t.size:
            x[row] = data[at + np.uint64(1)] | data[at + np.uint64(2)] << 8
            y[row] = last_row - np.int64(data[at + np.uint64(3)] | data[at + np.uint64(4)] << 8)
            t[row] = now
            p[row] = (byte >> exposure_flag) & 1
        n += not byte & exposure_flag
        i += 5
    return i, now, n
