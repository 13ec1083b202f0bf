"""MCAP: records of a type, a length and a body. Messages are told by their schema's name."""

import io
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from numpy.typing import NDArray

from eventkit.formats.ros_containers import (
    Channel,
    Kind,
    Malformed,
    Record,
    RecordFile,
    ros1_spelling,
)
from eventkit.kernel import kernel

MAGIC = b"\x89MCAP0\r\n"
RECORD_HEAD = struct.Struct("<BQ")  # type, length
MESSAGE_HEAD = struct.Struct("<H20x")  # channel
CHUNK_HEAD = struct.Struct("<16xQ4xI")  # the unpacked size, the length of the compression's name
LONGEST_COMPRESSION_NAME = 64


class Mcap(RecordFile):
    format = "ros2_mcap"
    library_error = McapError

    def __init__(self, path: Path) -> None:
        self.schemas: dict[int, str] = {}
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(MAGIC), len(MAGIC)))
            is_closed = file.read() == MAGIC
        super().__init__(path, len(MAGIC), is_closed)

    def read_head(self, stream: BinaryIO) -> Record:
        opcode, size = RECORD_HEAD.unpack(stream.read(RECORD_HEAD.size))
        match opcode:
            case Opcode.MESSAGE:
                (channel,) = MESSAGE_HEAD.unpack(stream.read(MESSAGE_HEAD.size))
                return Record(Kind.MESSAGE, size - MESSAGE_HEAD.size, channel)
            case Opcode.SCHEMA | Opcode.CHANNEL:
                return Record(Kind.DEFINITION, size, opcode)
            case Opcode.CHUNK:
                unpacked, name_size = CHUNK_HEAD.unpack(stream.read(CHUNK_HEAD.size))
                if name_size > LONGEST_COMPRESSION_NAME:
                    raise Malformed
                compression = stream.read(name_size).decode()
                return Record(Kind.CHUNK, ReadDataStream(stream).read8(), unpacked, compression)
            case Opcode.FOOTER:
                return Record(Kind.OTHER, size + len(MAGIC))
            case 0:
                raise Malformed
        return Record(Kind.OTHER, size)

    def list_messages(self, data: NDArray[np.uint8]) -> NDArray[np.int64]:
        return _list_messages(data, int(Opcode.MESSAGE), RECORD_HEAD.size, MESSAGE_HEAD.size)

    def define(self, record: Record, body: bytes) -> None:
        stream = ReadDataStream(io.BytesIO(body))
        if record.number == Opcode.SCHEMA:
            schema = records.Schema.read(stream)
            self.schemas[schema.id] = ros1_spelling(schema.name)
            return
        channel = records.Channel.read(stream)
        self.channels[channel.id] = Channel(channel.topic, self.schemas.get(channel.schema_id, ""))
        if channel.message_encoding == "ros1":  # a converted bag
            self.is_cdr = False


@kernel
def _list_messages(data: NDArray, opcode: int, record_head: int, message_head: int) -> NDArray:
    heads = record_head + message_head
    table = np.empty((data.size // heads, 3), np.int64)
    n = at = 0
    while at + heads <= data.size and data[at] == opcode:
        length = 0
        for byte in range(8):
            length |= int(np.int64(data[at + 1 + byte])) << 8 * byte
        if not message_head <= length <= data.size - at - record_head:
            break
        channel = np.int64(data[at + record_head] | data[at + record_head + 1] << 8)
        table[n] = channel, at + heads, length - message_head
        n, at = n + 1, at + record_head + length
    return table[:n]
