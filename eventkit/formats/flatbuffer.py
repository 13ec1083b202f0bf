"""Just enough FlatBuffers for AEDAT 4, with every offset checked against the buffer."""

import struct

import numpy as np
from numpy.typing import DTypeLike, NDArray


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
