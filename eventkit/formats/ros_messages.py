"""The fields in front of a ROS message's events, in ROS 1's packed form or ROS 2's aligned CDR."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.formats.pieces import damaged
from eventkit.formats.ros_containers import Batch
from eventkit.kernel import kernel

EVENT_ARRAYS = {"dvs_msgs/EventArray", "dv_ros_msgs/EventArray", "prophesee_event_msgs/EventArray"}
EVENT_PACKETS = {"event_camera_msgs/EventPacket", "event_array_msgs/EventArray"}  # its old name
PACKED_ARRAY, ALIGNED_ARRAY = "array", "cdr array"  # our names for an EventArray's encoding

CDR_PREFIX_BYTES = 4
SOUND, DAMAGED, NOT_CDR, BIG_ENDIAN = range(4)


class Messages(NamedTuple):
    """Consecutive messages of one encoding. Their arrays are known to lie within `data`."""

    size: tuple[int, int]  # as the first one states it
    encoding: str
    data: NDArray[np.uint8]
    starts: NDArray[np.int64]  # of each one's array
    lengths: NDArray[np.int64]  # events in an EventArray, bytes in an EventPacket
    bases_ns: NDArray[np.int64]


def parse(batch: Batch, message_type: str, is_cdr: bool) -> Iterator[Messages]:
    data, table = batch
    is_packet = message_type in EVENT_PACKETS
    while table.size:
        fields = np.empty((3, len(table)), np.int64)
        n, fault, size, name = _parse(data, table, is_packet, is_cdr, fields)
        if n:
            encoding = ALIGNED_ARRAY if is_cdr else PACKED_ARRAY
            if is_packet:
                encoding = data[slice(*name)].tobytes().rstrip(b"\0").decode("latin-1")
            yield Messages(size, encoding, data, fields[0, :n], fields[1, :n], fields[2, :n])
        if fault == NOT_CDR:
            raise EventkitError(
                "a message is damaged, or is not plain little-endian CDR. If the bag was recorded "
                "with compression of each message, undo that with `ros2 bag convert`."
            )
        if fault == BIG_ENDIAN:
            raise EventkitError(
                "its events are big-endian, which eventkit does not read. "
                "Record them again on a little-endian computer."
            )
        if fault:
            raise damaged("a message")
        table = table[n:]


@kernel
def _number(message: NDArray, at: int, width: int, is_cdr: bool) -> tuple[int, int]:
    """The next field and its end. Past the message's end, it is zero."""
    at += (CDR_PREFIX_BYTES - at) % width if is_cdr else 0
    value = 0
    for byte in range(width if at + width <= message.size else 0):
        value |= int(np.int64(message[at + byte])) << 8 * byte
    return value, at + width


@kernel
def _parse(
    data: NDArray, table: NDArray, is_packet: bool, is_cdr: bool, fields: NDArray
) -> tuple[int, int, tuple[int, int], tuple[int, int]]:
    """Fill `fields` up to a fault or a change of encoding.

    Returns how many messages that is, the fault, and the first one's size and encoding's place.
    """
    size = name = (0, 0)
    for n in range(len(table)):
        start = table[n, 1]
        message = data[start : start + table[n, 2]]
        if is_cdr and (message.size < 2 or message[0] != 0 or message[1] != 1):
            return n, NOT_CDR, size, name
        # The frame's name follows the stamp, and CDR's prefix or ROS 1's sequence number.
        length, at = _number(message, 12, 4, is_cdr)
        height, at = _number(message, at + length, 4, is_cdr)
        width, at = _number(message, at, 4, is_cdr)
        base_ns = is_big_endian = name_at = name_size = 0
        if is_packet:
            _, at = _number(message, at, 8, is_cdr)
            base_ns, at = _number(message, at, 8, is_cdr)
            name_size, name_at = _number(message, at, 4, is_cdr)
            is_big_endian, at = _number(message, name_at + name_size, 1, is_cdr)
        length, at = _number(message, at, 4, is_cdr)
        needed = length if is_packet else max(16 * length - 3, 0) if is_cdr else 13 * length
        if is_big_endian:
            return n, BIG_ENDIAN, size, name
        if at + needed > message.size or base_ns < 0:
            return n, DAMAGED, size, name
        if n == 0:
            size, name = (width, height), (start + name_at, start + name_at + name_size)
        is_alike = name_size == name[1] - name[0]
        for i in range(name_size if is_alike else 0):
            is_alike &= message[name_at + i] == data[name[0] + i]
        if not is_alike:
            return n, SOUND, size, name
        fields[0, n], fields[1, n], fields[2, n] = start + at, length, base_ns
    return len(table), SOUND, size, name
