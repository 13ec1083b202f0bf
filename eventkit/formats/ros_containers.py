"""What the three ROS containers provide, and the walk over records that bags and MCAP share."""

import bz2
import io
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import reduce
from itertools import accumulate
from operator import or_
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
import numpy as np
import zstandard
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.formats.pieces import PIECE_BYTES, damaged, written_bytes
from eventkit.limits import MAX_HEADER_BYTES, MAX_PACKET_BYTES

HEAD_BUFFER_BYTES = 4096  # by default, each seek to a record's head would read 128 kB

# Each gives at most `most` bytes, and what it can of data that is cut short.
INFLATERS: dict[str, Callable[[bytes, int], bytes]] = {
    "bz2": lambda data, most: bz2.BZ2Decompressor().decompress(data, most),
    "lz4": lambda data, most: lz4.frame.LZ4FrameDecompressor().decompress(data, most),
    "zstd": lambda data, most: zstandard.ZstdDecompressor().stream_reader(data).read(most),
}


class Channel(NamedTuple):
    topic: str
    type: str  # as ROS 1 spells it: package/Name


class Batch(NamedTuple):
    """Whole messages that lie in one buffer, so that kernels do the work for each of them.

    It is valid until the next batch.
    """

    data: NDArray[np.uint8]
    table: NDArray[np.int64]  # for each message: its channel, its start in `data`, its size


class Container(ABC):
    """Messages by channel, in file order. Piece i lies between `borders[i]` and the next."""

    format: str
    is_cdr = True
    cheap_pass = False  # whether a pass to count the events costs less than it saves

    def __init__(self, path: Path) -> None:
        self.path = path
        self.channels: dict[int, Channel] = {}
        self.borders: list[int] = []
        self.cut = False

    @abstractmethod
    def batches(self, channels: set[int], start: int, stop: int) -> Iterator[Batch]:
        """The messages of these channels in the pieces from `start` up to `stop`."""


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
    batch: Batch | None = None  # a small message, and those that directly follow it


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
        self.cut, self.cheap_pass = not is_closed, True
        self.end = path.stat().st_size if is_closed else written_bytes(path)
        self.borders = [offset]
        with path.open("rb", HEAD_BUFFER_BYTES) as file:
            for position, record in self._records(file, offset, self.end, self.cut):
                if position - self.borders[-1] >= PIECE_BYTES:
                    self.borders.append(position)
                self.cheap_pass &= not (record.kind is Kind.CHUNK and record.name)
                self._learn(file, record)
            self.borders.append(self.end)
            if self.cut or not self.channels:  # they were not repeated at the file's end
                for stream, record in self._flattened(file, offset, self.end):
                    self._learn(stream, record)

    @abstractmethod
    def read_head(self, stream: BinaryIO) -> Record:
        """Read a record up to its body."""

    @abstractmethod
    def list_messages(self, data: NDArray[np.uint8]) -> NDArray[np.int64]:
        """A `Batch`'s table of the whole messages at the start of `data`."""

    @abstractmethod
    def define(self, record: Record, body: bytes) -> None:
        """Add what a definition says to `channels`."""

    def batches(self, channels: set[int], start: int, stop: int) -> Iterator[Batch]:
        with self.path.open("rb", HEAD_BUFFER_BYTES) as file:
            for stream, record in self._flattened(file, self.borders[start], self.borders[stop]):
                if record.batch:
                    data, table = record.batch
                    wanted = reduce(or_, (table[:, 0] == channel for channel in channels))
                    if (table := table[wanted]).size:
                        yield Batch(data, table)
                elif record.kind is Kind.MESSAGE and record.number in channels:
                    if record.size > MAX_PACKET_BYTES:
                        raise EventkitError(
                            f"a message is larger than the limit of {MAX_PACKET_BYTES >> 20} MB. "
                            "Unless the file is damaged, write it again with smaller messages."
                        )
                    yield batch_of([stream.read(record.size)])

    def _learn(self, stream: BinaryIO, record: Record) -> None:
        if record.kind is Kind.DEFINITION:
            try:
                self.define(record, stream.read(min(record.size, MAX_HEADER_BYTES)))
            except (Malformed, ValueError, struct.error, self.library_error):
                raise damaged("the description of a topic") from None

    def _records(
        self,
        stream: BinaryIO,
        position: int,
        end: int,
        may_be_cut: bool,
        buffer: NDArray | None = None,
    ) -> Iterator[tuple[int, Record]]:
        """Each record and its position, with `stream` at its body unless it has a batch.

        Only a chunk comes in part.
        """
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
            following = body + record.size
            if record.kind is Kind.MESSAGE and record.size < PIECE_BYTES:
                stream.seek(position)
                buffer = _buffer() if buffer is None else buffer
                data = buffer[: end - position]
                data = data[: stream.readinto(data)]  # type: ignore[attr-defined]
                if not (table := self.list_messages(data)).size:
                    break
                record = record._replace(batch=Batch(data, table))
                following = position + int(table[-1, 1] + table[-1, 2])
            yield position, record
            position = following
        if position < end and not may_be_cut:
            raise damaged("a record")

    def _flattened(self, file: BinaryIO, start: int, end: int) -> Iterator[tuple[BinaryIO, Record]]:
        """The records with chunks opened up, each with the stream that holds its body."""
        buffer = _buffer()  # fresh memory for each chunk would double the time to read it
        for _, record in self._records(file, start, end, self.cut and end == self.end, buffer):
            if record.kind is not Kind.CHUNK:
                yield file, record
                continue
            stream, first = file, file.tell()
            last = min(first + record.size, end)
            is_cut = last < first + record.size
            if record.name:
                data = _inflate(file, last - first, record, is_cut)
                stream, first, last = io.BytesIO(data), 0, len(data)
            for _, inner in self._records(stream, first, last, is_cut, buffer):
                yield stream, inner


def _buffer() -> NDArray[np.uint8]:
    """Room for a usual chunk, and for any small message with its head."""
    return np.empty(2 * PIECE_BYTES, np.uint8)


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


def batch_of(messages: list[bytes]) -> Batch:
    sizes = list(map(len, messages))
    table = [(0, end - size, size) for end, size in zip(accumulate(sizes), sizes, strict=True)]
    return Batch(np.frombuffer(bytearray().join(messages), np.uint8), np.array(table, np.int64))


def ros1_spelling(message_type: str) -> str:
    return message_type.replace("/msg/", "/")
