"""Decoders for the events in ROS messages: `dvs_msgs`' array and `event_camera_msgs`' encodings."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eventkit.events import Columns
from eventkit.formats import caer, evt3
from eventkit.formats.reader import Room
from eventkit.formats.ros_messages import ALIGNED_ARRAY, PACKED_ARRAY, Message
from eventkit.formats.words import UNKNOWN, unwrap
from eventkit.kernel import kernel

TIME_HIGH, TIME_LOW, COLUMN, EVENT, BASE, VECTOR = range(6)  # libcaer_cmp's types of word


class Decoder(ABC):
    """Serves one pass over consecutive messages."""

    is_stateful = False  # whether a message depends on those before it
    dropped = 0

    @abstractmethod
    def decode(self, messages: list[Message], room: Room) -> Columns: ...


class MessageDecoder(Decoder):
    """Decodes one message at a time."""

    def count(self, message: Message) -> int:
        """The message's events. Unless `is_stateful`, this needs only its start."""
        return message.length // 8

    @abstractmethod
    def fill(self, message: Message, out: Columns) -> None:
        """Decode into columns of exactly that length."""

    def decode(self, messages: list[Message], room: Room) -> Columns:
        counts = [self.count(message) for message in messages]
        out, row = room(sum(counts)), 0
        for message, count in zip(messages, counts, strict=True):
            self.fill(message, out.take(slice(row, row + count)))
            row += count
        return out.take(slice(row))


class PackedArray(MessageDecoder):
    def count(self, message: Message) -> int:
        return message.length

    def fill(self, message: Message, out: Columns) -> None:
        _decode_array(np.frombuffer(message.data, np.uint8, offset=message.start), 13, 4, *out)


class AlignedArray(PackedArray):
    """CDR aligns each field, not each event: all events but the first start two bytes early."""

    def fill(self, message: Message, out: Columns) -> None:
        _decode_array(np.frombuffer(message.data, np.uint8, offset=message.start - 2), 16, 6, *out)
        if out.size:
            out.x[0], out.y[0] = np.frombuffer(message.data, "<u2", 2, message.start)


class Mono(MessageDecoder):
    def fill(self, message: Message, out: Columns) -> None:
        _decode_mono(_words(message, np.int64), message.base_ns, *out)


class Libcaer(MessageDecoder):
    """As in the driver's own decoder, an event counts whether or not it is marked as valid."""

    def fill(self, message: Message, out: Columns) -> None:
        caer.decode_events(_words(message, np.int64), 0, *out)
        unwrap(out.t, np.array([UNKNOWN], np.int64), caer.CLOCK_BITS)
        out.t[:] += message.base_ns // 1000


class CompressedLibcaer(MessageDecoder):
    is_stateful = True

    def __init__(self) -> None:
        self.state = np.zeros(3, np.int64)  # x, and the next vector's y and p

    def count(self, message: Message) -> int:
        return _count_compressed(_words(message, np.uint16))

    def fill(self, message: Message, out: Columns) -> None:
        _decode_compressed(_words(message, np.uint16), message.base_ns // 1000, self.state, *out)


class Evt3(Decoder):
    """One stream on the sensor's clock, cut into messages anywhere."""

    is_stateful = True

    def __init__(self) -> None:
        self.state = np.array(evt3.Evt3.blank_state, np.int64)
        self.awaited = set(evt3.Evt3.needed_first)

    def decode(self, messages: list[Message], room: Room) -> Columns:
        words = np.concatenate([_words(message, np.uint16) for message in messages])
        while self.awaited and words.size:
            found = np.flatnonzero(np.isin(words >> 12, list(self.awaited)))
            lead_in = found[0] + 1 if found.size else words.size
            self.awaited.discard(int(words[lead_in - 1] >> 12))
            self.dropped += evt3.decode(words[:lead_in], self.state, Columns.empty).size
            words = words[lead_in:]
        return evt3.decode(words, self.state, room)


DECODERS: dict[str, type[Decoder]] = {
    PACKED_ARRAY: PackedArray,
    ALIGNED_ARRAY: AlignedArray,
    "evt3": Evt3,
    "libcaer": Libcaer,
    "libcaer_cmp": CompressedLibcaer,
    "mono": Mono,
}


def _words(message: Message, dtype: DTypeLike) -> NDArray:
    count = message.length // np.dtype(dtype).itemsize
    return np.frombuffer(message.data, dtype, count, message.start)


@kernel
def _decode_array(
    data: NDArray, stride: int, time_at: int, x: NDArray, y: NDArray, t: NDArray, p: NDArray
) -> None:
    def byte(at: int) -> np.uint32:
        return np.uint32(data[np.uint64(at)])

    def uint32(at: int) -> np.uint32:
        return np.uint32(byte(at) | byte(at + 1) << 8 | byte(at + 2) << 16 | byte(at + 3) << 24)

    for i in range(t.size):
        place, time = uint32(i * stride), i * stride + time_at
        x[i], y[i], t[i], p[i] = (
            place,
            place >> 16,
            np.int64(uint32(time)) * 1_000_000 + np.int64(uint32(time + 4)) // 1000,
            byte(time + 8) != 0,
        )


@kernel
def _decode_mono(
    words: NDArray, base_ns: int, x: NDArray, y: NDArray, t: NDArray, p: NDArray
) -> None:
    base_us, rest_ns = divmod(base_ns, 1000)
    for i in range(words.size):
        x[i] = words[i] >> 32
        y[i] = (words[i] >> 48) & 0x7FFF
        p[i] = words[i] < 0
        t[i] = base_us + (rest_ns + (words[i] & 0xFFFF_FFFF)) // 1000


@kernel
def _decode_compressed(
    words: NDArray, base_us: int, state: NDArray, x: NDArray, y: NDArray, t: NDArray, p: NDArray
) -> None:
    def put(index: int, column: int, row: int, time: int, polarity: int) -> int:
        at = np.uint64(index)
        x[at], y[at], t[at], p[at] = column, min(row, 0xFFFF), time, polarity
        return index + 1

    column, base_row, base_polarity = state[0], state[1], state[2]
    n = high = low = 0
    for i in range(words.size):
        kind, value = words[i] >> 12, int(np.int64(words[i] & 0xFFF))
        if kind == EVENT:
            n = put(n, column, value & 0x7FF, base_us + high + low, value >> 11)
        elif kind == COLUMN:
            column = value & 0x7FF
        elif kind == TIME_LOW:
            low = value
        elif kind == TIME_HIGH:
            high = value << 12
        elif kind == BASE:
            base_row, base_polarity = value & 0x7FF, value >> 11
        elif kind == VECTOR:
            for bit in range(8):
                if value >> bit & 1:
                    n = put(n, column, base_row + bit, base_us + high + low, base_polarity)
            base_row += 8
    state[0], state[1], state[2] = column, base_row, base_polarity


@kernel
def _count_compressed(words: NDArray) -> int:
    n = 0
    for i in range(words.size):
        kind = words[i] >> 12
        n += kind == EVENT
        for bit in range(8):
            n += (words[i] >> bit) & (kind == VECTOR)
    return n
