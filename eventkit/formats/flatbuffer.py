"""Just enough FlatBuffers for AEDAT 4, with every offset checked against the buffer."""

import struct

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eventkit.kernel import kernel

OUTSIDE = (
    1 << 48
)  # what a read outside a buffer gives, so that reads which follow it are outside too


class Malformed(Exception):
    """An offset or a length points outside the buffer."""


class Table:
    """The root table of a buffer. Fields go by their number in the schema."""

    def __init__(self, buffer: bytes, start: int = 0) -> None:
        self.buffer = buffer
        self.position = start + self._read("<I", start)
        self.vtable = self.position - self._read("<i", self.position)
        self.identifier = buffer[start + 4 : start + 8]

    def scalar(self, field: int, code: str, default: int = 0) -> int:
        position = self._locate(field)
        return default if position is None else self._read(code, position)

    def vector(self, field: int, dtype: DTypeLike) -> NDArray:
        return self._vector(field, np.dtype(dtype))[1]

    def columns(self, field: int, dtypes: list[str]) -> list[NDArray]:
        """A vector of tables, as one array for each of their leading fields. Absent is zero."""
        start, offsets = self._vector(field, np.dtype("<u4"))
        tables = start + 4 * np.arange(offsets.size) + offsets
        vtables = tables - self._gather("<i4", tables)
        vtable_sizes = self._gather("<u2", vtables)
        columns = []
        for number, dtype in enumerate(dtypes):
            slot = 4 + 2 * number
            listed = slot < vtable_sizes
            places = self._gather("<u2", (vtables + slot) * listed) * listed
            columns.append(self._gather(dtype, (tables + places) * (places > 0)) * (places > 0))
        return columns

    def _locate(self, field: int) -> int | None:
        slot = 4 + 2 * field
        place = self._read("<H", self.vtable + slot) if slot < self._read("<H", self.vtable) else 0
        return self.position + place if place else None

    def _vector(self, field: int, dtype: np.dtype) -> tuple[int, NDArray]:
        position = self._locate(field)
        if position is None:
            return 0, np.empty(0, dtype)
        start = position + self._read("<I", position) + 4
        length = self._read("<I", start - 4)
        if start + length * dtype.itemsize > len(self.buffer):
            raise Malformed
        return start, np.frombuffer(self.buffer, dtype, length, start)

    def _read(self, code: str, position: int) -> int:
        if not 0 <= position <= len(self.buffer) - struct.calcsize(code):
            raise Malformed
        return struct.unpack_from(code, self.buffer, position)[0]

    def _gather(self, dtype: str, positions: NDArray) -> NDArray:
        places = len(self.buffer) - np.dtype(dtype).itemsize + 1
        if places < 1 or ((positions < 0) | (positions >= places)).any():
            raise Malformed
        return np.ndarray(places, dtype, self.buffer, strides=(1,))[positions]


def sized_table(buffer: bytes, identifier: bytes) -> Table:
    """The root of a buffer that starts with its own size."""
    table = Table(buffer, start=4)
    if table.identifier != identifier or int.from_bytes(buffer[:4], "little") > len(buffer) - 4:
        raise Malformed
    return table


@kernel
def first_vectors(data: NDArray, ends: NDArray, identifier: int, itemsize: int) -> NDArray:
    """`sized_table(...).vector(0, ...)` for many buffers, which lie in `data` up to their `ends`.

    Gives each vector's start in `data` and its length, which is -1 where the buffer is malformed.
    """

    def read(at: int, size: int, start: int, end: int) -> int:
        if not start <= at <= end - size:
            return OUTSIDE
        value = 0
        for byte in range(size):
            value |= int(data[at + byte]) << 8 * byte
        return value

    found = np.empty((2, ends.size), np.int64)
    for k in range(ends.size):
        start, end = ends[k - 1] if k else 0, ends[k]
        table = start + 4 + read(start + 4, 4, start, end)
        back = read(table, 4, start, end)
        vtable = table - int(np.int32(back))
        slots = read(vtable, 2, start, end)
        place = read(vtable + 4, 2, start, end) if slots > 4 else 0
        vector = table + place + read(table + place, 4, start, end) if place else start
        length = read(vector, 4, start, end) if place else 0
        is_sound = (
            read(start + 8, 4, start, end) == identifier
            and read(start, 4, start, end) <= end - start - 4
            and max(back, slots) < OUTSIDE
            and vector + 4 + length * itemsize <= end
        )
        found[0, k], found[1, k] = vector + 4, length if is_sound else -1
    return found
