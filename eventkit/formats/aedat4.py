"""AEDAT 4, as iniVation's DV writes it: the events and pictures of one camera."""

import copy
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats.aedat4_container import Container, Stream
from eventkit.formats.flatbuffer import Malformed, Table, first_vectors, sized_table
from eventkit.formats.reader import Image, Reader, Room, Span, choose_camera
from eventkit.kernel import kernel
from eventkit.options import ReadOptions

EVENT_BYTES = 16  # two int64: the time; then x, y and p in bits 0-15, 16-31 and 32-39
CHUNK_EVENTS = 1 << 16
SHORTEST_SPAN_BYTES, MOST_PACKETS_IN_SHORTEST_SPAN = 1 << 17, 32

OTHER_STREAMS = {
    "EVTS": "another camera's events",
    "FRME": "another stream of pictures",
    "IMUS": "IMU samples",
    "TRIG": "triggers",
}

# OpenCV's type codes: the pixel's type and its channels, which are stored blue first.
PIXEL_FORMATS = {
    0: ("u1", 1),
    2: ("<u2", 1),
    16: ("u1", 3),
    18: ("<u2", 3),
    24: ("u1", 4),
    26: ("<u2", 4),
}


def open_reader(path: Path, options: ReadOptions) -> Reader:
    return Aedat4(path, options)


class Aedat4(Reader):
    format = "aedat4"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.container = Container(path)
        if self.container.cut:
            self.note_cut("before its closing index")
        events, pictures = (
            [stream for stream in self.container.streams if stream.kind == kind]
            for kind in ("EVTS", "FRME")
        )
        if events:
            camera = events[choose_camera([stream.source for stream in events], options.camera)]
            own = [stream for stream in pictures if stream.source == camera.source]
            events, pictures = [camera], own if own or len(events) > 1 else pictures
        self.size = self.size or next((s.size for s in events + pictures if s.size), None)
        self.packets, self.picture_packets = self._packets_of(events), self._packets_of(pictures)

    def spans(self, parts: int) -> list[Span]:
        through = np.cumsum(self.packets["size"])
        total = int(through[-1]) if through.size else 0
        if total * MOST_PACKETS_IN_SHORTEST_SPAN < SHORTEST_SPAN_BYTES * self.packets.size:
            parts = 1  # threads would queue for the GIL after each tiny packet
        parts = max(1, min(parts, total // SHORTEST_SPAN_BYTES))
        cuts = [0, *through.searchsorted(np.arange(1, parts) * total // parts), None]
        groups = [self.packets[start:stop] for start, stop in pairwise(cuts)]
        return [Span(partial(self._chunks, group), partial(self._count, group)) for group in groups]

    def ends_us(self) -> tuple[int, int] | None:
        if self.container.indexed:
            filled = self.packets[self.packets["count"] > 0]
            if filled.size:
                return int(filled["first_us"].min()), int(filled["last_us"].max())
            return None
        first, last = self._first_times(self.packets), self._first_times(self.packets[::-1])
        return None if first is None or last is None else (int(first.min()), int(last.max()))

    def narrowed(self, start_us: int, end_us: int) -> tuple[Reader, int]:
        counts, firsts, lasts = (self.packets[name] for name in ("count", "first_us", "last_us"))
        if (np.diff(np.column_stack([firsts, lasts])[counts > 0].ravel()) < 0).any():
            return self, 0
        skipped = (counts > 0) & ((lasts < start_us) | (firsts >= end_us))
        narrow = copy.copy(self)
        narrow.packets = self.packets[~skipped]
        return narrow, int(counts[skipped].sum())

    def images(self) -> Iterator[Image]:
        packets = self.picture_packets
        for offset, data in zip(packets["offset"], self._unpacked(packets), strict=True):
            try:
                table = sized_table(data, b"FRME")
            except Malformed:
                self._refuse(offset)
            else:
                yield _image(table)

    def count_images(self) -> int:
        return self.picture_packets.size

    def other_content(self) -> list[str]:
        read = {*self.packets["stream"][:1], *self.picture_packets["stream"][:1]}
        others = set(np.unique(self.container.packets["stream"])) - read
        kinds = [stream.kind for stream in self.container.streams if stream.id in others]
        return sorted({OTHER_STREAMS.get(kind, f"a stream of type {kind}") for kind in kinds})

    def _packets_of(self, streams: list[Stream]) -> NDArray:
        packets = self.container.packets
        return packets[packets["stream"] == streams[0].id] if streams else packets[:0]

    def _count(self, packets: NDArray) -> int | None:
        return int(packets["count"].sum()) if self.container.indexed else None

    def _unpacked(self, packets: NDArray) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            yield from self.container.unpacked(file, packets[["offset", "size"]].tolist())

    def _refuse(self, offset: int) -> None:
        """A packet that makes no sense is an error, unless the file was cut short there."""
        if not (self.container.cut and offset == self.container.packets["offset"][-1]):
            raise _damaged(f"the packet at byte {offset:,}")

    def _chunks(self, packets: NDArray, room: Room) -> Iterator[Columns]:
        """Packets can be tiny, so several make one chunk."""
        gathered: list[bytes] = []
        size = 0
        for count, data in enumerate(self._unpacked(packets), 1):
            gathered.append(data)
            size += len(data)
            if size >= CHUNK_EVENTS * EVENT_BYTES or count == packets.size:
                yield self._columns(gathered, packets[count - len(gathered) : count], room)
                gathered, size = [], 0

    def _columns(self, contents: list[bytes], packets: NDArray, room: Room) -> Columns:
        data, ends = np.frombuffer(b"".join(contents), np.uint8), np.cumsum([*map(len, contents)])
        starts, counts = first_vectors(data, ends, int.from_bytes(b"EVTS", "little"), EVENT_BYTES)
        for k in np.flatnonzero(counts < 0):
            self._refuse(packets["offset"][k])
            counts[k] = 0
        size = int(counts.sum())
        out = room(size).take(slice(size))
        _decode(data, starts, counts, *out)
        return out

    def _first_times(self, packets: NDArray) -> NDArray | None:
        singles = (packets[k : k + 1] for k in range(packets.size))
        chunks = (chunk for one in singles for chunk in self._chunks(one, Columns.empty))
        return next((chunk.t for chunk in chunks if chunk.size), None)


def _damaged(what: str) -> EventkitError:
    return EventkitError(f"{what} is damaged. Copy the file again from its source.")


@kernel
def _decode(
    data: NDArray, starts: NDArray, counts: NDArray, x: NDArray, y: NDArray, t: NDArray, p: NDArray
) -> None:
    row = np.uint64(0)
    for k in range(starts.size):
        if counts[k] == 0:
            continue
        pairs = data[starts[k] : starts[k] + EVENT_BYTES * counts[k]].view(np.int64)
        for i in range(counts[k]):
            address, at = pairs[2 * i + 1], row + np.uint64(i)
            x[at] = address
            y[at] = address >> 16
            t[at] = pairs[2 * i]
            p[at] = (address >> 32) & 0xFF != 0
        row += np.uint64(counts[k])


def _image(table: Table) -> Image:
    try:
        t_us, start_us, end_us = (table.scalar(field, "<q") for field in (0, 3, 4))
        code, width, height = table.scalar(5, "<b"), table.scalar(6, "<H"), table.scalar(7, "<H")
        if code not in PIXEL_FORMATS:
            raise EventkitError(
                f"its pictures have the pixel format {code}, which eventkit does not read. "
                "The events can still be read."
            )
        dtype, channels = PIXEL_FORMATS[code]
        pixels = table.vector(10, np.uint8).view(dtype).reshape(height, width, channels)
        if not start_us:  # the newer form: t is the exposure's start, and field 11 its length
            start_us, end_us = t_us, t_us + table.scalar(11, "<q")
    except EventkitError:
        raise
    except (Malformed, ValueError):
        raise _damaged("a picture") from None
    pixels = pixels[..., 0] if channels == 1 else pixels[..., 2::-1]
    return Image(pixels.copy(), t_us, start_us, end_us)
