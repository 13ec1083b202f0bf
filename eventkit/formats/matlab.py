"""MATLAB 5 to 7 files: their numeric matrices, also inside structs. Version 7.3 is HDF5.

scipy's loadmat holds whole variables in memory, however large they are or claim to be.
"""

import struct
from collections.abc import Iterator
from math import prod
from pathlib import Path
from posixpath import basename, join
from typing import BinaryIO

import numpy as np

from eventkit.formats.reader import Reader
from eventkit.formats.table_arrays import Flat, Loaded, read_exactly
from eventkit.formats.table_layouts import FACTS, MAX_COLUMNS, MAX_FACT_BYTES, Contents
from eventkit.formats.table_reader import ArrayTable
from eventkit.formats.table_sources import BEST_DEFLATE_RATIO, ZLIB, Source, damaged
from eventkit.options import ReadOptions

HEADER_BYTES = 128
MATRIX, COMPRESSED = 14, 15  # element types
NUMBERS = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
STRUCT, CHAR, NUMERIC = 2, 4, range(6, 16)  # array classes
COMPLEX = 0x800
MAX_DEPTH = 4
MAX_LABEL_BYTES = 1 << 20
# The columns of a compressed matrix can be reached only by inflating all that lies before them.
# So this much is inflated once and kept, and only larger tables pay for being streamed.
KEPT_BYTES = 256 * 2**20


def open_reader(path: Path, options: ReadOptions) -> Reader:
    try:
        contents = _Walk(Source.whole(path)).contents
    except struct.error:
        raise damaged("a variable") from None
    return ArrayTable(path, options, "mat5", contents)


class _Walk:
    """Goes once through a file and lists its arrays."""

    def __init__(self, file: Source) -> None:
        self.contents, self._kept = Contents(), 0
        with file.open() as stream:
            mark = stream.read(HEADER_BYTES)[126:]
            if mark not in (b"IM", b"MI"):
                raise damaged("the header")
            self._endian = "<" if mark == b"IM" else ">"
            for kind, size in self._elements(stream, file.length):
                if kind == MATRIX:
                    self._matrix(file, stream, stream.tell() + size, "")
                elif kind == COMPRESSED:
                    self._inflate(Source(file.path, stream.tell(), size, ZLIB))

    def _inflate(self, source: Source) -> None:
        with source.open() as stream:
            kind, size = self._next(self._elements(stream, source.length * BEST_DEFLATE_RATIO))
            if kind == MATRIX:
                self._matrix(source, stream, stream.tell() + size, "")
                stream.read(16)  # reaches the checksum, if all was inflated

    def _elements(self, stream: BinaryIO, end: int) -> Iterator[tuple[int, int]]:
        """The type and size of each element up to `end`, with the stream at its data."""
        position = stream.tell()
        while position < end:
            stream.seek(position)
            (kind,) = self._unpack("I", stream.read(4))
            if kind >> 16:  # up to four bytes share the tag
                kind, size, most = kind & 0xFFFF, kind >> 16, 4
                position += 8
            else:
                (size,), most = self._unpack("I", stream.read(4)), end - position - 8
                position += 8 + size + (0 if kind == COMPRESSED else -size % 8)
            if size > most:
                raise damaged("a variable")
            yield kind, size

    def _matrix(self, source: Source, stream: BinaryIO, end: int, path: str) -> None:
        elements = self._elements(stream, end)

        def label() -> bytes:
            _, size = self._next(elements)
            if size > MAX_LABEL_BYTES:
                raise damaged("a variable")
            return stream.read(size)

        flags, _ = self._unpack("II", label())
        kind = flags & 0xFF
        if flags & COMPLEX or kind not in (STRUCT, CHAR, *NUMERIC):
            return
        sides, name = label(), label()
        shape = self._unpack(f"{len(sides) // 4}I", sides)
        path = path or _name(name)
        if kind == STRUCT:
            if prod(shape) == 1 and path.count("/") < MAX_DEPTH:
                (step,), names = self._unpack("I", label()), label()
                for start in range(0, len(names), max(step, 1)):
                    _, size = self._next(elements)
                    if size:
                        inner = join(path, _name(names[start : start + step]))
                        self._matrix(source, stream, stream.tell() + size, inner)
        elif kind == CHAR:
            if basename(path) in FACTS:
                self.contents.facts[path] = label().replace(b"\0", b"")  # ASCII in any width
        elif len(shape) == 2 and min(shape) <= MAX_COLUMNS:
            self._numbers(source, stream, path, shape, *self._next(elements))

    def _numbers(
        self, source: Source, stream: BinaryIO, path: str, shape: tuple, kind: int, size: int
    ) -> None:
        dtype = np.dtype(self._endian + NUMBERS.get(kind, "u1"))  # may be narrower than the class
        if kind not in NUMBERS or prod(shape) * dtype.itemsize != size:
            raise damaged(f"the matrix {path} of shape {shape}")
        if size > MAX_FACT_BYTES and (source.packing is None or self._kept + size > KEPT_BYTES):
            self.contents.arrays[path] = Flat(source, stream.tell(), shape, dtype, fortran=True)
            return
        self._kept += size
        values = read_exactly(stream, np.empty(size, np.uint8)).view(dtype)
        if basename(path) in FACTS:
            self.contents.facts[path] = values
        else:
            self.contents.arrays[path] = Loaded(values.reshape(shape, order="F"))

    def _next(self, elements: Iterator[tuple[int, int]]) -> tuple[int, int]:
        for element in elements:
            return element
        raise damaged("a variable")

    def _unpack(self, layout: str, data: bytes) -> tuple[int, ...]:
        return struct.unpack(self._endian + layout, data)


def _name(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode(errors="replace").replace("/", "_")
