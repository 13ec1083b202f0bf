"""ROS 1 bags, version 2.0: records of a header with named fields, and a body."""

import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from rosbags.rosbag1.reader import Header, ReaderError, RecordType, read_uint32

from eventkit.errors import EventkitError
from eventkit.formats.ros_containers import Channel, Kind, Malformed, Record, RecordFile
from eventkit.kernel import kernel

MAGIC = b"#ROSBAG V2.0\n"
LONGEST_HEADER = 1 << 16  # a few numbers and a topic's name
SHORTEST_MESSAGE = 4 + 8 + 13 + 4  # the header's size, its two needed fields, the body's size
IS_MESSAGE = int.from_bytes(b"op=" + bytes([RecordType.MSGDATA]), "little")
CONN = int.from_bytes(b"conn", "little")


class Bag(RecordFile):
    format = "ros1_bag"
    is_cdr = False
    library_error = ReaderError

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise EventkitError("this bag is not of version 2.0. Update it with `rosbag fix`.")
            try:
                header = _read_header(file)
                index_at = header.get_uint64("index_pos")
                indexed = header.get_uint32("conn_count") + header.get_uint32("chunk_count")
                offset = read_uint32(file) + file.tell()
            except (Malformed, ReaderError, ValueError):
                raise EventkitError(
                    "the bag's header is damaged or cut short. Copy the file again."
                ) from None
            if header.get("encryptor"):
                raise EventkitError("this bag is encrypted. Run `rosbag decrypt` on it first.")
            # The index's position is written last, so a recorder that died leaves none.
            size = path.stat().st_size
            index = self._records(file, index_at, size, may_be_cut=True)
            is_closed = offset <= index_at <= size and sum(1 for _ in index) == indexed
        super().__init__(path, offset, is_closed)

    def read_head(self, stream: BinaryIO) -> Record:
        header, size = _read_header(stream), read_uint32(stream)
        match header.get_uint8("op"):
            case RecordType.MSGDATA:
                return Record(Kind.MESSAGE, size, header.get_uint32("conn"))
            case RecordType.CONNECTION:
                topic = header.get_string("topic")
                return Record(Kind.DEFINITION, size, header.get_uint32("conn"), topic)
            case RecordType.CHUNK:
                compression = header.get_string("compression").replace("none", "")
                if compression and not size:  # still open at a crash: it runs past the file's end
                    size = 1 << 62
                return Record(Kind.CHUNK, size, header.get_uint32("size"), compression)
        return Record(Kind.OTHER, size)

    def list_messages(self, data: NDArray[np.uint8]) -> NDArray[np.int64]:
        return _list_messages(data)

    def define(self, record: Record, body: bytes) -> None:
        fields = Header.read(io.BytesIO(len(body).to_bytes(4, "little") + body))
        self.channels[record.number] = Channel(record.name, fields.get_string("type"))


def _read_header(stream: BinaryIO) -> Header:
    if read_uint32(stream) > LONGEST_HEADER:
        raise Malformed
    stream.seek(-4, io.SEEK_CUR)
    return Header.read(stream)


@kernel
def _uint32(data: NDArray, at: int) -> int:
    return int(np.int64(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24))


@kernel
def _list_messages(data: NDArray) -> NDArray:
    table = np.empty((data.size // SHORTEST_MESSAGE, 3), np.int64)
    n = at = 0
    while at + 4 <= data.size:
        header_end = at + 4 + _uint32(data, at)
        if header_end + 4 > data.size:
            break
        field, is_message, channel = at + 4, False, -1
        while field + 4 <= header_end:
            end = field + 4 + _uint32(data, field)
            if end > header_end:
                break
            if end - field == 8 and _uint32(data, field + 4) == IS_MESSAGE:
                is_message = True
            elif (
                end - field == 13
                and _uint32(data, field + 4) == CONN
                and data[field + 8] == ord("=")
            ):
                channel = _uint32(data, field + 9)
            field = end
        size = _uint32(data, header_end)
        at = header_end + 4 + size
        if not is_message or channel < 0 or field != header_end or at > data.size:
            break
        table[n, 0], table[n, 1], table[n, 2] = channel, at - size, size
        n += 1
    return table[:n]
