"""Decoders for the events in ROS messages: `dvs_msgs`' array and `event_camera_msgs`' encodings."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eventkit.events import Columns
from eventkit.formats import caer, evt3
from eventkit.formats.reader import Room
from eventkit.formats.ros_messages import ALIGNED_ARRAY, PACKED_ARRAY, Messages
from eventkit.formats.words import UNKNOWN, unwrap
from eventkit.kernel import kernel

TIME_HIGH, TIME_LOW, COLUMN, EVENT, BASE, VECTOR = range(6)  # libcaer_cmp's types of word


class Decoder(ABC):
    """Serves one pass over consecutive messages."""

    is_stateful = False  # whether a message depends on those before it
    dropped = 0

    @abstractmethod
    def count(self, messages: Messages) -> int:
        """Their events. One pass either counts or decodes."""

    @abstractmethod
    def decode(self, messages: Messages, room: Room) -> Columns: ...


class ExactDecoder(Decoder):
    def decode(self, messages: Messages, room: Room) -> Columns:
        out = room(count := self.count(messages)).take(slice(count))
        self.fill(messages, out)
        return out

    @abstractmethod
    def fill(self, messages: Messages, out: Columns) -> None:
        """Decode into columns of exactly the counted length."""


class PackedArray(ExactDecoder):
    is_aligned = False

    def count(self, messages: Messages) -> int:
        return int(messages.lengths.sum())

    def fill(self, messages: Messages, out: Columns) -> None:
        _decode_arrays(messages.data, messages.starts, messages.lengths, self.is_aligned, *out)


class AlignedArray(PackedArray):
    is_aligned = True


class Mono(ExactDecoder):
    def count(self, messages: Messages) -> int:
        return int((messages.lengths // 8).sum())

    def fill(self, messages: Messages, out: Columns) -> None:
        _decode_mono(*_words(messages, np.int64), messages.bases_ns, *out)


class Libcaer(Mono):
    """As in the driver's own decoder, an event counts whether or not it is marked as valid."""

    def fill(self, messages: Messages, out: Columns) -> None:
        words, borders = _words(messages, np.int64)
        caer.decode_events(words, 0, *out)
        if out.size and out.t.max() - out.t.min() > 1 << caer.CLOCK_BITS - 1:
            for times in np.split(out.t, borders[1:-1]):
                unwrap(times, np.array([UNKNOWN], np.int64), caer.CLOCK_BITS)
        _add_bases(out.t, borders, messages.bases_ns)


class CompressedLibcaer(ExactDecoder):
    is_stateful = True

    def __init__(self) -> None:
        self.state = np.zeros(3, np.int64)  # x, and the next vector's y and p

    def count(self, messages: Messages) -> int:
        return _count_compressed(_words(messages, np.uint16)[0])

    def fill(self, messages: Messages, out: Columns) -> None:
        _decode_compressed(*_words(messages, np.uint16), messages.bases_ns, self.state, *out)


class Evt3(Decoder):
    """One stream on the sensor's clock, cut into messages anywhere."""

    is_stateful = True

    def __init__(self) -> None:
        self.state = np.array(evt3.Evt3.blank_state, np.int64)
        self.awaited = set(evt3.Evt3.needed_first)

    def count(self, messages: Messages) -> int:
        return evt3.count(self._after_lead_in(messages))

    def decode(self, messages: Messages, room: Room) -> Columns:
        return evt3.decode(self._after_lead_in(messages), self.state, room)

    def _after_lead_in(self, messages: Messages) -> NDArray:
        words, _ = _words(messages, np.uint16)
        while self.awaited and words.size:
            lead_in = min(_through_first(words, kind) for kind in self.awaited)
            self.awaited.discard(int(words[lead_in - 1] >> 12))
            self.dropped += evt3.decode(words[:lead_in], self.state, Columns.empty).size
            words = words[lead_in:]
        return words


DECODERS: dict[str, type[Decoder]] = {
    PACKED_ARRAY: PackedArray,
    ALIGNED_ARRAY: AlignedArray,
    "evt3": Evt3,
    "libcaer": Libcaer,
    "libcaer_cmp": CompressedLibcaer,
    "mono": Mono,
}


def _words(messages: Messages, dtype: DTypeLike) -> tuple[NDArray, NDArray[np.int64]]:
    """The whole words of all messages, and the borders between those."""
    data, borders = _join(*messages[2:5], np.dtype(dtype).itemsize)
    return data.view(dtype), borders


def _through_first(words: NDArray, kind: int) -> int:
    found = words >> 12 == kind
    return int(found.argmax()) + 1 if found.any() else words.size


@kernel
def _join(data: NDArray, starts: NDArray, lengths: NDArray, width: int) -> tuple[NDArray, NDArray]:
    borders = np.zeros(starts.size + 1, np.int64)
    for k in range(starts.size):
        borders[k + 1] = borders[k] + lengths[k] // width
    joined = np.empty(borders[-1] * width, np.uint8)
    for k in range(starts.size):
        source, target = data[starts[k] :], joined[borders[k] * width : borders[k + 1] * width]
        for i in range(target.size):
            target[i] = source[i]
    return joined, borders


@kernel
def _add_bases(t: NDArray, borders: NDArray, bases_ns: NDArray) -> None:
    for k in range(bases_ns.size):
        times, base_us = t[borders[k] : borders[k + 1]], bases_ns[k] // 1000
        for i in range(times.size):
            times[i] += base_us


@kernel
def _decode_arrays(
    data: NDArray,
    starts: NDArray,
    lengths: NDArray,
    is_aligned: bool,
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
) -> None:
    """CDR aligns each field, not each event: all events but the first start two bytes early."""
    u = np.uint64

    def uint32(at: np.uint64) -> np.uint32:
        return np.uint32(
            data[at] | data[at + u(1)] << 8 | data[at + u(2)] << 16 | data[at + u(3)] << 24
        )

    row, stride, early = u(0), u(16 if is_aligned else 13), u(2 if is_aligned else 0)
    for k in range(starts.size):
        at = u(starts[k])
        time = at + u(4)
        for _ in range(lengths[k]):
            place, seconds, rest_ns = uint32(at), uint32(time), uint32(time + u(4))
            is_on = data[time + u(8)] != 0
            x[row], y[row], p[row] = place, place >> 16, is_on
            t[row] = np.int64(seconds) * 1_000_000 + np.int64(rest_ns // np.uint32(1000))
            row, time = row + u(1), time + stride
            at = time - u(4) - early


@kernel
def _decode_mono(
    words: NDArray,
    borders: NDArray,
    bases_ns: NDArray,
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
) -> None:
    for i in range(words.size):
        x[i] = words[i] >> 32
        y[i] = (words[i] >> 48) & 0x7FFF
        p[i] = words[i] < 0
    for k in range(bases_ns.size):
        base_us, rest_ns = divmod(bases_ns[k], 1000)
        for i in range(borders[k], borders[k + 1]):
            t[i] = base_us + (rest_ns + (words[i] & 0xFFFF_FFFF)) // 1000


@kernel
def _decode_compressed(
    words: NDArray,
    borders: NDArray,
    bases_ns: NDArray,
    state: NDArray,
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
) -> None:
    def put(index: int, column: int, row: int, time: int, polarity: int) -> int:
        at = np.uint64(index)
        x[at], y[at], t[at], p[at] = column, min(row, 0xFFFF), time, polarity
        return index + 1

    column, base_row, base_polarity = state[0], state[1], state[2]
    n = 0
    for k in range(bases_ns.size):
        base_us, high, low = bases_ns[k] // 1000, 0, 0
        for word in words[borders[k] : borders[k + 1]]:
            kind, value = word >> 12, int(np.int64(word & 0xFFF))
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
