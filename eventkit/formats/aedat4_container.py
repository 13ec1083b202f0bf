"""The AEDAT 4 container: its header, its streams, and where its compressed packets lie."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

import lz4.frame
import numpy as np
import zstandard
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.formats.flatbuffer import Malformed, Table, sized_table
from eventkit.limits import MAX_HEADER_BYTES, MAX_PACKET_BYTES

MAGIC = b"#!AER-DAT4.0\r\n"
COMPRESSIONS = {0: "none", 1: "lz4", 2: "lz4", 3: "zstd", 4: "zstd"}
PACKET_HEAD = struct.Struct("<ii")  # stream, size

# The last three are known only from the table at the file's end.
PACKET_FIELDS = ("offset", "stream", "size", "count", "first_us", "last_us")
PACKET = np.dtype([(name, "i8") for name in PACKET_FIELDS])
READ_BYTES, UNPACK_STEP = 1 << 16, 1 << 19


class Stream(NamedTuple):
    id: int
    kind: str  # EVTS, FRME, IMUS, TRIG or another
    source: str
    size: tuple[int, int] | None


class Container:
    """`indexed` says whether the packets came from the table, `cut` whether the end is missing."""

    def __init__(self, path: Path) -> None:
        self.file_bytes = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            table_at = self._read_header(file)
            start = file.tell()
            end = table_at if start <= table_at <= self.file_bytes else self.file_bytes
            packets = self._read_table(file, start, end)
            self.indexed = packets is not None
            self.packets = self._walk(file, start, end) if packets is None else packets
        reached = int(self.packets["offset"][-1] + self.packets["size"][-1]) if self else start
        # The table's position is written last, so a recorder that died leaves none.
        self.cut = reached < end or not start <= table_at <= self.file_bytes

    def __len__(self) -> int:
        return self.packets.size

    def unpacked(self, file: BinaryIO, places: list[tuple[int, int]]) -> Iterator[bytes]:
        """The content at each rising (offset, size), or no bytes where it cannot be unpacked."""
        inflate = _INFLATERS[self.compression]()
        block, start, end = memoryview(b""), 0, 0
        for offset, size in places:
            if size > MAX_PACKET_BYTES:
                yield b""
                continue
            if offset + size > end:  # tiny packets share a read
                start = file.seek(offset)
                block = memoryview(file.read(max(size, READ_BYTES)))
                end = start + len(block)
            try:
                yield inflate(block[offset - start : offset - start + size])
            except (Malformed, RuntimeError, zstandard.ZstdError):
                inflate = _INFLATERS[self.compression]()
                yield b""

    def _read_header(self, file: BinaryIO) -> int:
        size = int.from_bytes(file.read(len(MAGIC) + 4)[len(MAGIC) :], "little")
        try:
            if size > MAX_HEADER_BYTES or file.tell() + size > self.file_bytes:
                raise Malformed
            header = Table(file.read(size))
            self.compression = COMPRESSIONS[header.scalar(0, "<i")]
            self.streams = _streams(header.vector(2, np.uint8).tobytes())
            return header.scalar(1, "<q", default=-1)
        except (Malformed, LookupError, ValueError, ElementTree.ParseError):
            raise EventkitError(
                "the AEDAT 4 header is damaged or cut short. Copy the file again."
            ) from None

    def _read_table(self, file: BinaryIO, start: int, end: int) -> NDArray | None:
        """The packets that the table lists, unless it is absent or does not fit the file."""
        try:
            [data] = self.unpacked(file, [(end, self.file_bytes - end)])
            table = sized_table(data, b"FTAB")
            offsets, heads, *rest = table.columns(0, ["<i8"] * 5)
        except Malformed:
            return None
        sizes = heads >> 32
        packets = np.rec.fromarrays([offsets, heads.astype("i4"), sizes, *rest], dtype=PACKET)
        expected = start + np.concatenate([[0], np.cumsum(sizes + PACKET_HEAD.size)])
        fits = np.array_equal(np.append(offsets - PACKET_HEAD.size, end), expected)
        plausible = (sizes > 0) & (packets["count"] >= 0) & (packets["count"] <= 16 * sizes)
        return np.asarray(packets) if fits and plausible.all() else None

    def _walk(self, file: BinaryIO, position: int, end: int) -> NDArray:
        packets = []
        while position + PACKET_HEAD.size <= end:
            file.seek(position)
            stream, size = PACKET_HEAD.unpack(file.read(PACKET_HEAD.size))
            position += PACKET_HEAD.size
            if not 0 < size <= end - position:
                break
            packets.append((position, stream, size, 0, 0, 0))
            position += size
        return np.array(packets, PACKET)


def _streams(xml: bytes) -> list[Stream]:
    streams = []
    for node in ElementTree.fromstring(xml.decode(errors="replace")).iterfind("node/node"):
        values = {attr.get("key"): attr.text or "" for attr in node.iter("attr")}
        if "typeIdentifier" in values and node.get("name", "").isdigit():
            size = int(values.get("sizeX", 0)), int(values.get("sizeY", 0))
            kind, source = values["typeIdentifier"], values.get("source", "")
            streams.append(
                Stream(int(node.attrib["name"]), kind, source, size if all(size) else None)
            )
    return sorted(streams, key=lambda stream: stream.id)


def _inflate_lz4(context: object, rest: memoryview) -> bytes:
    pieces: list[bytes] = []
    while len(pieces) * UNPACK_STEP <= MAX_PACKET_BYTES:
        piece, used, finished = lz4.frame.decompress_chunk(context, rest, UNPACK_STEP)
        pieces.append(piece)
        if finished:
            return b"".join(pieces)
        rest = rest[used:]
    raise Malformed


def _inflate_zstd(context: zstandard.ZstdDecompressor, data: memoryview) -> bytes:
    pieces: list[bytes] = []
    with context.stream_reader(data) as stream:
        while len(pieces) * UNPACK_STEP <= MAX_PACKET_BYTES:
            pieces.append(stream.read(UNPACK_STEP))
            if len(pieces[-1]) < UNPACK_STEP:
                return b"".join(pieces)
    raise Malformed


# Each makes a function for one thread, which reuses its buffers from packet to packet.
_INFLATERS: dict[str, Callable[[], Callable[[memoryview], bytes]]] = {
    "none": lambda: bytes,
    "lz4": lambda: partial(_inflate_lz4, lz4.frame.create_decompression_context()),
    "zstd": lambda: partial(_inflate_zstd, zstandard.ZstdDecompressor()),
}
