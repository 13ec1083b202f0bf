"""libcaer's packets and polarity events, which AEDAT 3 files and some ROS messages hold."""

import numpy as np
from numpy.typing import NDArray

from eventkit.kernel import kernel
from eventkit.limits import MAX_PACKET_BYTES

HEAD_BYTES = 28
POLARITY, FRAME = 1, 2
COMPRESSED = 0x8000  # a flag in the type; the capacity is then in bytes
EVENT_BYTES = 8
CLOCK_BITS = 31
MALFORMED = -1

# `body` is where the packet's `number` records of `size` bytes start, `base_us` their time zero.
PACKET_FIELDS = ("type", "source", "body", "size", "number", "valid", "base_us")
PACKET = np.dtype([(name, "i8") for name in PACKET_FIELDS])


@kernel
def _int32(data: NDArray, at: int) -> int:
    return int(np.int32(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24))


@kernel
def list_packets(data: NDArray, is_end: bool, packets: NDArray) -> tuple[int, int, int]:
    """Fill `packets`, and return their number, their bytes and the next one's, or MALFORMED.

    At the file's end, a packet that is cut short is listed with its whole records.
    """
    n = at = 0
    while at + HEAD_BYTES <= data.size:
        kind, source = _int32(data, at) & 0xFFFF, _int32(data, at) >> 16
        size, capacity = _int32(data, at + 4), _int32(data, at + 16)
        number, valid = _int32(data, at + 20), _int32(data, at + 24)
        length = HEAD_BYTES + (capacity if kind & COMPRESSED else capacity * size)
        if (
            size <= 0
            or not 0 <= valid <= number
            or not HEAD_BYTES <= length <= MAX_PACKET_BYTES
            or (number > capacity and not kind & COMPRESSED)
            or (kind == POLARITY and size != EVENT_BYTES)
        ):
            return n, at, MALFORMED
        if at + length > data.size and not is_end:
            return n, at, length
        packet = packets[n]
        packet["type"], packet["source"], packet["size"] = kind, source, size
        packet["body"], packet["base_us"] = at + HEAD_BYTES, _int32(data, at + 12) << CLOCK_BITS
        packet["number"] = min(number, (data.size - at - HEAD_BYTES) // size)
        packet["valid"] = min(valid, packet["number"])
        n, at = n + 1, at + length
    return n, at, 0


@kernel
def decode_events(
    records: NDArray, base_us: int, x: NDArray, y: NDArray, t: NDArray, p: NDArray
) -> bool:
    """Decode every int64 record, and return whether all of them are marked as valid."""
    all_valid = 1
    for i in range(records.size):
        record = records[i]
        all_valid &= record
        x[i] = (record >> 17) & 0x7FFF
        y[i] = (record >> 2) & 0x7FFF
        p[i] = (record >> 1) & 1
        t[i] = base_us + ((record >> 32) & 0xFFFF_FFFF)
    return all_valid == 1


@kernel
def decode_packets(
    data: NDArray, packets: NDArray, x: NDArray, y: NDArray, t: NDArray, p: NDArray
) -> int:
    """Decode the valid events of polarity packets from `list_packets`, and return their number."""
    n = 0
    for packet in packets:
        body = data[packet["body"] : packet["body"] + EVENT_BYTES * packet["number"]]
        records = body.view(np.int64)
        if not decode_events(records, packet["base_us"], x[n:], y[n:], t[n:], p[n:]):
            records = records[records & 1 == 1]
            decode_events(records, packet["base_us"], x[n:], y[n:], t[n:], p[n:])
        n += records.size
    return n
