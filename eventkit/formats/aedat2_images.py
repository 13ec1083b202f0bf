"""A DAVIS's pictures in AEDAT 2, where each pixel is two records: a reset and a signal reading.

As in jAER, the readings' rows count from the bottom, but unlike the events' their columns are
not mirrored. Nothing marks a picture's start, so it is taken from the order of the readings.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import counted
from eventkit.formats.reader import Image
from eventkit.formats.words import unwrap
from eventkit.kernel import kernel

if TYPE_CHECKING:
    from eventkit.formats.aedat2 import Aedat2

KIND, RESET, SIGNAL, IMU = 0x8000_0C00, 0x8000_0000, 0x8000_0400, 0x8000_0C00
ADC_BITS = 10
UNREAD = -1

# The two bits that tell a reading from all else, as they lie in a record that is not swapped.
_STORED_READING_MASK, _STORED_READING = 0x0008_0080, 0x0000_0080


def images(reader: "Aedat2") -> Iterator[Image]:
    """The whole pictures, grey and scaled to 16 bits. Outside a region of interest they are 0."""
    if not (reader.is_davis and any(_has_readings(reader.records(w)) for w in reader.blocks())):
        return
    partial = 0
    for exposure in _exposures(reader):
        if exposure.is_whole():
            yield exposure.image()
        else:
            partial += 1
    if partial:
        reader.notes["images"] = f"left out {counted(partial, 'picture')} with pixels missing"


def count_images(reader: "Aedat2") -> int:
    return sum(1 for _ in images(reader))


class _Exposure:
    """The readings of one picture."""

    def __init__(self, width: int, height: int) -> None:
        self.levels = np.full((2, height, width), UNREAD, np.int16)  # reset, signal
        self.last_reset = np.full(2, UNREAD, np.int64)  # x, y
        self.times = np.full(3, UNREAD, np.int64)  # the first and last reset, the first signal

    def take(self, addresses: NDArray, t: NDArray) -> int:
        """Take readings up to the next picture's first, and return how many that were."""
        return _take(addresses, t, self.levels, self.last_reset, self.times)

    def is_whole(self) -> bool:
        """Whether both readings cover the same rectangle, and nothing else."""
        reset, signal = self.levels != UNREAD
        rectangle = reset.any(axis=1)[:, None] & reset.any(axis=0)
        return np.array_equal(reset, rectangle) and np.array_equal(signal, rectangle)

    def image(self) -> Image:
        reset, signal = self.levels[:, ::-1]
        pixels = np.maximum(reset - signal, 0).astype(np.uint16) << (16 - ADC_BITS)
        first_reset, last_reset, end_us = self.times.tolist()
        # A global shutter opens after the last reset; a rolling one is timed by its first column.
        start_us = last_reset if last_reset <= end_us else first_reset
        return Image(pixels, (start_us + end_us) // 2, start_us, end_us)


def _exposures(reader: "Aedat2") -> Iterator[_Exposure]:
    exposure = _Exposure(*reader.mirror)
    for addresses, t in _readings(reader):
        while (taken := exposure.take(addresses, t)) < t.size:
            yield exposure
            exposure, addresses, t = _Exposure(*reader.mirror), addresses[taken:], t[taken:]
    if exposure.last_reset[0] != UNREAD:
        yield exposure


def _readings(reader: "Aedat2") -> Iterator[tuple[NDArray, NDArray]]:
    """Addresses and times. The events are unwrapped with them, so that both share a clock."""
    state = reader.first_state.copy()
    for words in reader.blocks():
        addresses, t = reader.records(words).view(">u4").reshape(-1, 2).T.astype(np.int64, "C")
        timed = addresses & KIND != IMU
        addresses, t = addresses[timed], t[timed]
        unwrap(t, state, reader.clock_bits)
        is_reading = addresses & KIND & ~(RESET ^ SIGNAL) == RESET
        yield addresses[is_reading], t[is_reading]


@kernel
def _has_readings(records: NDArray) -> bool:
    found = 0
    for i in range(records.size):
        found += records[i] & _STORED_READING_MASK == _STORED_READING
    return found > 0


@kernel
def _take(
    addresses: NDArray, t: NDArray, levels: NDArray, last_reset: NDArray, times: NDArray
) -> int:
    for i in range(addresses.size):
        x, y = (addresses[i] >> 12) & 0x3FF, (addresses[i] >> 22) & 0x1FF
        level = addresses[i] & ((1 << ADC_BITS) - 1)
        if y >= levels.shape[1] or x >= levels.shape[2]:
            continue
        begun = last_reset[0] != UNREAD
        if addresses[i] & KIND == RESET:
            # Within a picture, resets go on in the same line or the next.
            jumped = min(abs(x - last_reset[0]), abs(y - last_reset[1])) > 1
            if begun and (jumped or levels[0, y, x] != UNREAD):
                return i
            levels[0, y, x], last_reset[0], last_reset[1] = level, x, y
            times[0], times[1] = times[0] if begun else t[i], t[i]
        elif begun:
            levels[1, y, x] = level
            times[2] = t[i] if times[2] == UNREAD else times[2]
    return addresses.size
