"""What the three ROS containers provide, and the walk over records that bags and MCAP share."""

import bz2
import io
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
import zstandard

from eventkit.errors import EventkitError
from eventkit.formats.pieces import PIECE_BYTES, damaged, written_bytes
from eventkit.limits import MAX_HEADER_BYTES, MAX_PACKET_BYTES

# Each gives at most `most` bytes, and what it can of data that is cut short.
INFLATERS: dict[str, Callable[[bytes, int], bytes]] = {
    "bz2": lambda data, most: bz2.BZ2Decompressor().decompress(data, most),
    "lz4": lambda data, most: lz4.frame.LZ4FrameDecompressor().decompress(data, most),
    "zstd": lambda data, most: zstandard.ZstdDecompressor().stream_reader(data).read(most),
}


class Channel(NamedTuple):
    topic: str
    type: str  # as ROS 1 spells it: package/Name


class Container(ABC):
    """Messages by channel, in file order. Piece i lies between `borders[i]` and the next."""

    format: str
    is_cdr = True
    cheap_heads = False  # whether the start of each message can be read without the rest

    def __init__(self, path: Path) -> None:
        self.path = path
        self.channels: dict[int, Channel] = {}
        self.borders: list[int] = []
        self.cut = False

    @abstractmethod
    def messages(
        self, channels: set[int], start: int, stop: int, most: int = MAX_PACKET_BYTES
    ) -> Iterator[tuple[bytes, int]]:
        """The first `most` bytes and the size of each message in pieces `start` up to `stop`."""


class Kind(Enum):
    MESSAGE = auto()
    DEFINITION = auto()
    CHUNK = auto()
    OTHER = auto()


class Record(NamedTuple):
    kind: Kind
    size: int  # of the body
    number: int = 0  # a message's channel, a chunk's unpacked size, or for `define` to use
    name: str = ""  # a chunk's compression, if any, or for `define` to use


class Malformed(Exception):
    """A record that breaks the format's rules, or that ends with the file."""


class RecordFile(Container):
    """A run of records, some of them chunks of more. It is read without its index.

    The libraries' own readers refuse a file that a crash has left without one, and unpack
    whatever size it claims. So they parse single records here, and this class does the walking.
    """

    library_error: type[Exception]

    def __init__(self, path: Path, offset: int, is_closed: bool) -> None:
        super().__init__(path)
        self.cut, self.cheap_heads = not is_closed, True
        self.end = path.stat().st_size if is_closed else written_bytes(path)
        self.borders = [offset]
        with path.open("rb") as file:
            for position, record in self._records(file, offset, self.end, self.cut):
                if position - self.borders[-1] >= PIECE_BYTES:
                    self.borders.append(position)
                self.cheap_heads &= not (record.kind is Kind.CHUNK and record.name)
                self._learn(file, record)
            self.borders.append(self.end)
            if self.cut or not self.channels:  # they were not repeated at the file's end
                for stream, record in self._flattened(file, offset, self.end):
                    self._learn(stream, record)

    @abstractmethod
    def read_head(self, stream: BinaryIO) -> Record:
        """Read a record up to its body."""

    @abstractmethod
    def define(self, record: Record, body: bytes) -> None:
        """Add what a definition says to `channels`."""

    def messages(
        self, channels: set[int], start: int, stop: int, most: int = MAX_PACKET_BYTES
    ) -> Iterator[tuple[bytes, int]]:
        with self.path.open("rb") as file:
            for stream, record in self._flattened(file, self.borders[start], self.borders[stop]):
                if record.kind is Kind.MESSAGE and record.number in channels:
                    yield stream.read(min(record.size, most)), record.size

    def _learn(self, stream: BinaryIO, record: Record) -> None:
        if record.kind is Kind.DEFINITION:
            try:
                self.define(record, stream.read(min(record.size, MAX_HEADER_BYTES)))
            except (Malformed, ValueError, struct.error, self.library_error):
                raise damaged("the description of a topic") from None

    def _records(
        self, stream: BinaryIO, position: int, end: int, may_be_cut: bool
    ) -> Iterator[tuple[int, Record]]:
        """Each record and its position, with `stream` at its body. Only a chunk comes in part."""
        while position < end:
            stream.seek(position)
            try:
                record = self.read_head(stream)
            except (Malformed, ValueError, struct.error, self.library_error):
                break
            body = stream.tell()
            if record.size < 0 or body > end:
                break
            if body + record.size > end:
                if may_be_cut and record.kind is Kind.CHUNK:
                    yield position, record
                break
            yield position, record
            position = body + record.size
        if position < end and not may_be_cut:
            raise damaged("a record")

    def _flattened(self, file: BinaryIO, start: int, end: int) -> Iterator[tuple[BinaryIO, Record]]:
        """The records with chunks opened up, each with the stream that holds its body."""
        for _, record in self._records(file, start, end, self.cut and end == self.end):
            if record.kind is not Kind.CHUNK:
                yield file, record
                continue
            stream, first = file, file.tell()
            last = min(first + record.size, end)
            is_cut = last < first + record.size
            if record.name:
                data = _inflate(file, last - first, record, is_cut)
                stream, first, last = io.BytesIO(data), 0, len(data)
            for _, inner in self._records(stream, first, last, is_cut):
                yield stream, inner


def _inflate(file: BinaryIO, size: int, chunk: Record, is_cut: bool) -> bytes:
    if chunk.name not in INFLATERS:
        raise EventkitError(
            f"it is compressed with {chunk.name[:20]!r}, which eventkit does not read. "
            "Write it again with lz4 or without compression."
        )
    if max(size, chunk.number) > MAX_PACKET_BYTES:
        raise EventkitError(
            f"a compressed chunk is larger than the limit of {MAX_PACKET_BYTES >> 20} MB. "
            "Unless the file is damaged, write it again with smaller chunks."
        )
    try:
        data = INFLATERS[chunk.name](file.read(size), chunk.number or MAX_PACKET_BYTES)
    except (OSError, RuntimeError, zstandard.ZstdError):
        data = b""
    if len(data) != chunk.number and not is_cut:
        raise damaged("a compressed chunk")
    return data


def ros1_spelling(message_type: str) -> str:
    return message_type.replace("/msg/", "/")
