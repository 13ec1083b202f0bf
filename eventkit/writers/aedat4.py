"""AEDAT 4 with one LZ4 stream of events, and the table that lets readers seek by time.

The three FlatBuffers have fixed layouts, so they are packed directly.
"""

import html
import struct
from collections.abc import Iterable
from pathlib import Path

import lz4.frame
import numpy as np
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.formats.aedat4_container import MAGIC, PACKET_HEAD
from eventkit.kernel import kernel
from eventkit.limits import MAX_TIME_US
from eventkit.threads import thread_stream
from eventkit.writers import check_times

PACKET_EVENTS = 1 << 14  # the least that a reader unpacks to reach a given time
LZ4 = 1

STREAM = """<dv version="2.0">
    <node name="outInfo" path="/outInfo/">
        <node name="0" path="/outInfo/0/">
            <attr key="compression" type="string">LZ4</attr>
            <attr key="originalModuleName" type="string">eventkit</attr>
            <attr key="originalOutputName" type="string">events</attr>
            <attr key="typeDescription" type="string">Polarity events.</attr>
            <attr key="typeIdentifier" type="string">EVTS</attr>
            <node name="info" path="/outInfo/0/info/">
                <attr key="sizeX" type="int">{width}</attr>
                <attr key="sizeY" type="int">{height}</attr>
                <attr key="source" type="string">eventkit</attr>{settings}
            </node>
        </node>
    </node>
</dv>
"""
SETTINGS = '\n                <attr key="eventkitSettings" type="string">{}</attr>'

# Size, offset of the root, identifier; the vtable; the root and its one vector, with its length.
VECTOR_ROOT = struct.Struct("<II4s 2xHHH iII")
# Size, offset of the root, identifier; the vtable; the root; the length of the XML.
HEADER = struct.Struct("<II4s 2xHHHHH iiIq4x I")
# A vtable and its table: offset, stream and size, count, first and last time.
ENTRY = struct.Struct("<7H6x i qiiqqq")


def write(path: Path, pieces: Iterable[Columns], width: int, height: int, settings: str) -> None:
    attribute = settings and SETTINGS.format(html.escape(settings, quote=False))
    xml = STREAM.format(width=width, height=height, settings=attribute).encode()
    entries = []
    with path.open("wb") as file:
        file.write(MAGIC + _header(xml, table_at=-1))
        for packets in thread_stream(_packets, pieces):
            for data, *facts in packets:
                file.write(PACKET_HEAD.pack(0, len(data)))
                entries.append((file.tell(), 0, len(data), *facts))
                file.write(data)
        table_at = file.tell()
        file.write(lz4.frame.compress(_table(entries)))
        file.seek(len(MAGIC))
        file.write(_header(xml, table_at))


def _header(xml: bytes, table_at: int) -> bytes:
    text = xml.ljust((len(xml) + 8) // 8 * 8, b"\0")
    size = HEADER.size - 4 + len(text)
    vtable, root = (10, 20, 4, 12, 8), (10, LZ4, 16, table_at)
    return HEADER.pack(size, 20, b"IOHE", *vtable, *root, len(xml)) + text


def _vector_root(identifier: bytes, length: int, body_bytes: int) -> bytes:
    return VECTOR_ROOT.pack(
        VECTOR_ROOT.size - 4 + body_bytes, 16, identifier, 6, 8, 4, 6, 4, length
    )


def _packets(piece: Columns) -> list[tuple[bytes, int, int, int]]:
    """Each packet's bytes, count, first time and last time."""
    check_times(piece, "AEDAT 4", MAX_TIME_US)
    packets, head = [], VECTOR_ROOT.size // 8
    buffer = np.empty(head + 2 * PACKET_EVENTS, np.int64)
    for start in range(0, piece.size, PACKET_EVENTS):
        part = piece.take(slice(start, start + PACKET_EVENTS))
        buffer[:head] = np.frombuffer(_vector_root(b"EVTS", part.size, 16 * part.size), np.int64)
        _encode(*part, buffer[head:])
        data = lz4.frame.compress(buffer[: head + 2 * part.size].data, block_linked=False)
        packets.append((data, part.size, int(part.t[0]), int(part.t[-1])))
    return packets


def _table(entries: list[tuple[int, ...]]) -> bytes:
    slots = len(entries) + len(entries) % 2  # keeps the entries aligned to eight bytes
    numbers = np.arange(slots)
    offsets = (4 * (slots - numbers) + ENTRY.size * numbers + 20).astype("<u4").tobytes()
    tables = b"".join(ENTRY.pack(14, 44, 4, 12, 20, 28, 36, 20, *entry) for entry in entries)
    return _vector_root(b"FTAB", len(entries), len(offsets) + len(tables)) + offsets + tables


@kernel
def _encode(x: NDArray, y: NDArray, t: NDArray, p: NDArray, pairs: NDArray) -> None:
    for i in range(t.size):
        pairs[2 * i] = t[i]
        pairs[2 * i + 1] = np.int64(x[i]) | np.int64(y[i]) << 16 | np.int64(p[i]) << 32
