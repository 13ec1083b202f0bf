"""AEDAT 3.1 and 3.0, as cAER writes them: a text header, then libcaer's packets of any source."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats import caer
from eventkit.formats.aedat2 import CHIP_SIZES
from eventkit.formats.header import read_header
from eventkit.formats.pieces import PIECE_BYTES, PieceReader, damaged, written_bytes
from eventkit.formats.reader import Image, Reader, Room, choose_camera
from eventkit.options import ReadOptions

SOURCE_SIZES = {"dvs128": (128, 128), **CHIP_SIZES}
FRAME_HEAD = struct.Struct("<I8xIIII8x")  # flags, the exposure's start and end, width, height


class Piece(NamedTuple):
    stop: int
    data: NDArray[np.uint8]
    packets: NDArray

    def select(self, kind: int, source: int) -> NDArray:
        return self.packets[(self.packets["type"] == kind) & (self.packets["source"] == source)]


def open_reader(path: Path, options: ReadOptions) -> Reader:
    return Aedat3(path, options)


class Aedat3(PieceReader):
    format = "aedat3"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        header, offset = read_header(path, b"#", b"#!END-HEADER")
        size = path.stat().st_size
        try:
            self._survey(offset, size)
        except EventkitError:
            if (written := written_bytes(path)) == size:
                raise
            self._survey(offset, written)
        if self.reached != size:
            self.note_cut("inside its last packet")

        totals: Counter[tuple[int, int]] = Counter()
        for tally in self.tallies:
            totals.update(tally)
        sources = sorted({s for kind, s in totals if kind & ~caer.COMPRESSED == caer.POLARITY})
        sources = sources or [min((source for _, source in totals), default=0)]
        chips = [_chip(header, source) for source in sources]
        names = [f"source {s} {chip}".strip() for s, chip in zip(sources, chips, strict=True)]
        chosen = choose_camera(names, options.camera)
        self.source = sources[chosen]
        if (caer.COMPRESSED | caer.POLARITY, self.source) in totals:
            raise EventkitError(
                "its events are compressed, and eventkit reads only the RAW format of AEDAT 3. "
                "Write the file again with cAER, without compression."
            )
        self.n_images = totals[caer.FRAME, self.source]
        chip_size = _size_of(chips[chosen])
        self.size = self.size or chip_size
        self.last_row: int | None = None  # set where rows count from the bottom
        if header[:1] == ["!AER-DAT3.0"]:
            if self.size is None:
                raise EventkitError(
                    "AEDAT 3.0 counts rows from the bottom, and the file names no known sensor. "
                    "Give the size with --size WxH (Python: size=)."
                )
            self.last_row = (chip_size or self.size)[1] - 1

    def count_pieces(self) -> int:
        return len(self.tallies)

    def count(self, start: int, stop: int) -> int:
        return sum(tally[caer.POLARITY, self.source] for tally in self.tallies[start:stop])

    def chunks(self, start: int, stop: int, room: Room) -> Iterator[Columns]:
        for piece in self._pieces(self.borders[start], self.borders[stop]):
            packets = piece.select(caer.POLARITY, self.source)
            out = room(int(packets["number"].sum()))
            events = out.take(slice(caer.decode_packets(piece.data, packets, *out)))
            if self.last_row is not None:
                np.subtract(self.last_row, events.y, out=events.y)
            yield events

    def images(self) -> Iterator[Image]:
        for piece in self._pieces(self.borders[0], self.borders[-1]) if self.n_images else ():
            frames = piece.select(caer.FRAME, self.source)
            for body, size, number, base_us in frames[["body", "size", "number", "base_us"]]:
                for record in piece.data[body : body + number * size].reshape(number, size):
                    if record[0] & 1:
                        yield self._image(record, int(base_us))

    def count_images(self) -> int:
        return self.n_images

    def _survey(self, offset: int, end: int) -> None:
        """Find the pieces, and count the valid records in each by type and source."""
        self.borders, self.reached = [offset], offset
        self.tallies: list[Counter[tuple[int, int]]] = []
        for piece in self._pieces(offset, end):
            kinds = set(piece.packets[["type", "source"]].tolist())
            self.tallies.append(Counter({k: int(piece.select(*k)["valid"].sum()) for k in kinds}))
            self.borders.append(min(piece.stop, end))
            self.reached = piece.stop

    def _pieces(self, start: int, end: int) -> Iterator[Piece]:
        """Runs of whole packets, each valid until the next. Only the last may reach past `end`."""
        listed = np.empty(PIECE_BYTES // caer.HEAD_BYTES, caer.PACKET)
        length = PIECE_BYTES
        with self.path.open("rb") as file:
            while start + caer.HEAD_BYTES <= end:
                file.seek(start)
                data = np.frombuffer(file.read(min(length, end - start)), np.uint8)
                found, used, wanted = caer.list_packets(data, start + data.size == end, listed)
                if wanted == caer.MALFORMED or not (found or wanted > length):
                    raise damaged(f"the packet at byte {start + used:,}")
                if found:
                    yield Piece(start + used, data, listed[:found])
                start, length = start + used, max(PIECE_BYTES, wanted)

    def _image(self, record: NDArray, base_us: int) -> Image:
        try:
            flags, start_us, end_us, width, height = FRAME_HEAD.unpack_from(record.data)
            channels = flags >> 1 & 7
            if channels not in (1, 3, 4) or not width * height:
                raise ValueError
            body = record[FRAME_HEAD.size :][: 2 * width * height * channels]
            pixels = body.view("<u2").reshape(height, width, channels)
        except (struct.error, ValueError):
            raise damaged("a picture") from None
        pixels = pixels[..., 0] if channels == 1 else pixels[..., :3]
        pixels = pixels if self.last_row is None else pixels[::-1]
        start_us, end_us = base_us + start_us, base_us + end_us
        return Image(pixels.copy(), (start_us + end_us) // 2, start_us, end_us)


def _chip(header: list[str], source: int) -> str:
    """A file that was recorded from another keeps the camera in a line `#-Source`."""
    lines = [re.fullmatch(r"(-*)Source ?([0-9]{0,5}):\s*(.*)", line) for line in header]
    own = [line[3] for line in lines if line and not line[1] and line[2] in ("", str(source))]
    earlier = [line[3] for line in lines if line and line[1]]
    return next(filter(_size_of, own + earlier), own[0] if own else "")


def _size_of(chip: str) -> tuple[int, int] | None:
    known = (size for pattern, size in SOURCE_SIZES.items() if re.search(pattern, chip.lower()))
    return next(known, None)
