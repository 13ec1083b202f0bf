"""AEDAT 1.0 and 2.0, as jAER writes them: big-endian pairs of an address and a time.

Both axes are stored mirrored, and the DVS128's polarity bit is inverted. iniVation's description
mentions neither the x mirror nor the inversion; jAER, which wrote the files, applies both.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats import aedat2_images
from eventkit.formats.header import read_header
from eventkit.formats.reader import Image, Reader, Room
from eventkit.formats.words import State, WordReader, unwrap
from eventkit.kernel import kernel
from eventkit.options import ReadOptions

RECORD_1 = np.dtype([("address", ">u2"), ("t", ">u4")])
RECORD_2 = np.dtype([("address", ">u4"), ("t", ">u4")])

# Bits that mark a record as no event; shift and mask of x, then of y; the polarity bit; ON's value
DVS128 = (0x8000_8000, 1, 0x7F, 8, 0x7F, 0, 0)
DAVIS = (0x8000_0400, 12, 0x3FF, 22, 0x1FF, 11, 1)

DAVIS_CHIPS = {  # the common sensors, smallest first, by jAER's name
    (240, 180): "eu.seebetter.ini.chips.davis.DAVIS240C",
    (346, 260): "eu.seebetter.ini.chips.davis.Davis346B",
    (640, 480): "eu.seebetter.ini.chips.davis.Davis640",
}
CHIP_SIZES = {
    r"(davis|dvs)\w*240|sbret[12]0": (240, 180),
    r"(davis|dvs)\w*346": (346, 260),
    r"davis\w*640|cdavis": (640, 480),
    r"davis208": (208, 192),
    r"davis128": (128, 128),
}


def open_reader(path: Path, options: ReadOptions) -> Reader | None:
    lines, offset = read_header(path, b"#", b"#End Of ASCII Header")
    version = lines[0] if lines else ""
    if version.startswith("!AER-DAT2."):
        return Aedat2(path, options, offset, lines)
    if version.startswith("!AER-DAT1.") or _looks_like_version_1(path, offset):
        return Aedat1(path, options, offset, lines)
    return None


def _looks_like_version_1(path: Path, offset: int) -> bool:
    """Other bytes, cut into sixes, do not give a few hundred times that creep upwards."""
    records = np.fromfile(path, RECORD_1, count=512, offset=offset)
    steps = np.diff(records["t"].astype(np.int64))
    creeping = (steps >= 0) & (steps < 1_000_000)
    return bool(steps.size >= 16 and creeping.mean() > 0.98 and (steps > 0).mean() > 0.1)


class Aedat2(WordReader):
    format = "aedat2"
    word = np.dtype(np.uint64)

    def __init__(self, path: Path, options: ReadOptions, offset: int, header: list[str]) -> None:
        super().__init__(path, options, offset)
        chips = [line.partition(":")[2].strip() for line in header if line.startswith("AEChip:")]
        chip_size = self._size_of_chip(chips[0]) if chips else self._size_from_addresses()
        self.is_davis = chip_size is not None
        self.size = self.size or chip_size or (128, 128)
        self.mirror = self.size if self.is_davis else (128, 128)

    def records(self, words: NDArray) -> NDArray[np.uint64]:
        return words

    def decode(self, words: NDArray, state: State, room: Room) -> Columns:
        out = room(words.size)
        layout = DAVIS if self.is_davis else DVS128
        events = out.take(slice(_decode(self.records(words), layout, *self.mirror, *out)))
        unwrap(events.t, state, self.clock_bits)
        return events

    def count(self, words: NDArray) -> int:
        return _count(self.records(words), (DAVIS if self.is_davis else DVS128)[0])

    def images(self) -> Iterator[Image]:
        return aedat2_images.images(self)

    def count_images(self) -> int:
        return aedat2_images.count_images(self)

    def other_content(self) -> list[str]:
        mixed = any(self.count(words) < words.size for words in self.blocks())
        return ["records other than events (IMU samples, triggers or pixels)"] if mixed else []

    def _size_of_chip(self, chip: str) -> tuple[int, int] | None:
        """The size of a sensor with DAVIS addresses, or None for a DVS128."""
        name = chip.rpartition(".")[2].lower()
        if re.search(r"dvs128|tmpdiff128", name) and "stereo" not in name:
            return None
        for pattern, size in CHIP_SIZES.items():
            if re.search(pattern, name):
                return size
        if self.size is None or "cochlea" in chip.lower():
            raise EventkitError(
                f"the chip {chip!r} is neither a DVS128 nor a DAVIS. If it is a camera with DAVIS "
                "addresses, give its size with --size WxH (Python: size=)."
            )
        return self.size

    def _size_from_addresses(self) -> tuple[int, int] | None:
        """As `_size_of_chip`, for a file that names none. Both mirrors depend on the answer."""
        width = height = 0
        wide_addresses = False
        for words in self.blocks():
            highest, most_x, most_y = _survey(self.records(words))
            wide_addresses |= highest >= 1 << 16
            if wide_addresses and self.size:
                return self.size
            width, height = max(width, most_x + 1), max(height, most_y + 1)
        if not wide_addresses:
            self.notes["size"] = "the file names no chip; its addresses are a 128 x 128 DVS128's"
            return None
        for size in DAVIS_CHIPS:
            if width <= size[0] and height <= size[1]:
                self.size_is_guess = True
                self.notes["size"] = (
                    f"the file states no sensor size; took {size[0]} x {size[1]}, the smallest "
                    "DAVIS that fits (--size or size= overrides it)"
                )
                return size
        raise EventkitError(
            f"the file names no chip, and its events reach {width} x {height}, past every known "
            "DAVIS. Give the size with --size WxH (Python: size=)."
        )


class Aedat1(Aedat2):
    format = "aedat1"
    word = RECORD_1

    def records(self, words: NDArray) -> NDArray[np.uint64]:
        return words.astype(RECORD_2).view(np.uint64)

    def _size_from_addresses(self) -> None:
        return None  # 16 bits cannot hold a DAVIS address


@kernel
def _swap(half: np.uint64) -> np.uint32:
    """The low 32 bits in the other byte order."""
    v = np.uint32(half)
    return np.uint32((v >> 24) | ((v >> 8) & 0xFF00) | ((v & 0xFF00) << 8) | (v << 24))


@kernel
def _decode(
    records: NDArray,
    layout: tuple[int, ...],
    width: int,
    height: int,
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
) -> int:
    special, x_shift, x_mask, y_shift, y_mask, p_shift, on = layout
    swapped_special = _swap(np.uint64(special))
    # Gathering the events first leaves a second loop with no branch, which vectorises.
    n = np.uint64(0)
    for i in range(records.size):
        t[n] = records[i]
        n += np.uint64(records[i] & swapped_special == 0)
    for i in range(n):
        address = np.int64(_swap(t[i]))
        x[i] = width - 1 - ((address >> x_shift) & x_mask)
        y[i] = height - 1 - ((address >> y_shift) & y_mask)
        p[i] = (address >> p_shift) & 1 == on
        t[i] = _swap(t[i] >> 32)
    return int(np.int64(n))


@kernel
def _count(records: NDArray, special: int) -> int:
    swapped_special = _swap(np.uint64(special))
    n = 0
    for i in range(records.size):
        n += records[i] & swapped_special == 0
    return n


@kernel
def _survey(records: NDArray) -> tuple[int, int, int]:
    """The highest address without bit 31, and the highest stored x and y as a DAVIS has them."""
    special, x_shift, x_mask, y_shift, y_mask, _, _ = DAVIS
    highest = most_x = most_y = 0
    for i in range(records.size):
        address = int(np.int64(_swap(records[i])))
        highest = max(highest, 0 if address >> 31 else address)
        address = 0 if address & special else address
        most_x = max(most_x, (address >> x_shift) & x_mask)
        most_y = max(most_y, (address >> y_shift) & y_mask)
    return highest, most_x, most_y
