"""The fields in front of a ROS message's events, in ROS 1's packed form or ROS 2's aligned CDR."""

import struct
from typing import NamedTuple

from eventkit.errors import EventkitError
from eventkit.formats.pieces import damaged

EVENT_ARRAYS = {"dvs_msgs/EventArray", "dv_ros_msgs/EventArray", "prophesee_event_msgs/EventArray"}
EVENT_PACKETS = {"event_camera_msgs/EventPacket", "event_array_msgs/EventArray"}  # its old name
PACKED_ARRAY, ALIGNED_ARRAY = "array", "cdr array"  # our names for an EventArray's encoding

CDR_PREFIX_BYTES = 4
CDR_LITTLE_ENDIAN = b"\x00\x01"
LONGEST_HEAD = 1024  # room for the frame's name
UINT8, UINT32, UINT64 = map(struct.Struct, ("<B", "<I", "<Q"))


class Message(NamedTuple):
    size: tuple[int, int]
    encoding: str
    base_ns: int
    length: int  # of the array: events in an EventArray, bytes in an EventPacket
    data: bytes
    start: int  # of the array in `data`


class _Fields:
    def __init__(self, data: bytes, is_cdr: bool) -> None:
        self.data, self.is_cdr = data, is_cdr
        self.position = CDR_PREFIX_BYTES if is_cdr else 0

    def number(self, layout: struct.Struct) -> int:
        if self.is_cdr:
            self.position += (CDR_PREFIX_BYTES - self.position) % layout.size
        self.position += layout.size
        return layout.unpack_from(self.data, self.position - layout.size)[0]

    def text(self) -> str:
        length = self.number(UINT32)
        self.position += length
        return self.data[self.position - length : self.position].rstrip(b"\0").decode("latin-1")


def parse(data: bytes, size: int, message_type: str, is_cdr: bool) -> Message:
    """`data` may be just the start of the message, which has `size` bytes."""
    if is_cdr and not data.startswith(CDR_LITTLE_ENDIAN):
        raise EventkitError(
            "a message is damaged, or is not plain little-endian CDR. If the bag was recorded "
            "with compression of each message, undo that with `ros2 bag convert`."
        )
    fields = _Fields(data, is_cdr)
    fields.position += 8 if is_cdr else 12  # the stamp, and in ROS 1 a sequence number
    try:
        fields.text()  # the frame's name
        height, width = fields.number(UINT32), fields.number(UINT32)
        if message_type in EVENT_PACKETS:
            _, base_ns, encoding = fields.number(UINT64), fields.number(UINT64), fields.text()
            if fields.number(UINT8):
                raise EventkitError(
                    "its events are big-endian, which eventkit does not read. "
                    "Record them again on a little-endian computer."
                )
            needed = length = fields.number(UINT32)
        else:
            base_ns, encoding = 0, ALIGNED_ARRAY if is_cdr else PACKED_ARRAY
            length = fields.number(UINT32)
            needed = 16 * length - 3 if is_cdr else 13 * length
    except struct.error:
        raise damaged("a message") from None
    if fields.position + needed > size or base_ns >= 1 << 63:
        raise damaged("a message")
    return Message((width, height), encoding, base_ns, length, data, fields.position)
