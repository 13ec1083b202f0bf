"""A text file, plain or packed, as blocks of whole lines in UTF-8."""

import codecs
import io
import json
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.formats.table_sources import CutShort, Source
from eventkit.formats.text_parser import LF, MARGIN
from eventkit.threads import one_ahead

BLOCK_BYTES = 1 << 19
MAX_LINE_BYTES = 1 << 16


class Block(NamedTuple):
    """Lines in `text[MARGIN:end]`, valid until the next block."""

    text: NDArray[np.uint8]
    end: int
    offset: int  # of `text[MARGIN]` in the file's text
    unended: bool = False  # the file's last line, which had no line break
    cut: bool = False  # and the file is known to have gone on


@dataclass(frozen=True)
class Text:
    source: Source
    encoding: str

    @classmethod
    def of(cls, source: Source) -> "Text":
        with source.open() as stream:
            return cls(source, json.detect_encoding(stream.read(4)))

    @property
    def splits(self) -> bool:
        return self.source.splits and self.encoding.startswith("utf-8")

    def read(self, start: int, size: int) -> bytes:
        with self._open(start) as stream:
            return stream.read(size)

    def blocks(self, start: int, stop: int | None = None) -> Iterator[Block]:
        buffer = bytearray(b"\n" * (MARGIN + MAX_LINE_BYTES + BLOCK_BYTES + 2 * MARGIN))
        text, view = np.frombuffer(buffer, np.uint8), memoryview(buffer)
        position, filled, cut = start, MARGIN, False
        with self._open(start, ahead=self.source.packing is not None) as stream:
            while True:
                most = BLOCK_BYTES if stop is None else min(BLOCK_BYTES, stop - position)
                try:
                    fresh = stream.readinto(view[filled : filled + most])  # type: ignore[attr-defined]
                except CutShort:
                    fresh, cut = 0, True
                if not fresh:
                    break
                position, filled = position + fresh, filled + fresh
                end = buffer.rfind(b"\n", MARGIN - 1, filled) + 1
                end = max(end, buffer.rfind(b"\r", end, filled) + 1)
                if end > MARGIN:
                    yield Block(text, end, start)
                    start += end - MARGIN
                rest = bytes(view[end:filled])
                if rest.endswith(b"\0"):  # a power cut leaves any number of these
                    rest = rest.rstrip(b"\0") + b"\0"
                if len(rest) > MAX_LINE_BYTES:
                    raise EventkitError(
                        f"line {self.line_number(start):,} is over {MAX_LINE_BYTES:,} bytes long. "
                        "A table of events has one event on each line."
                    )
                filled = MARGIN + len(rest)
                view[MARGIN:filled] = rest
        if buffer[filled - 1] == 0:
            filled, cut = filled - 1, True
        if filled > MARGIN or cut:
            buffer[filled] = LF
            yield Block(text, filled + 1, start, unended=True, cut=cut)

    def line_number(self, offset: int) -> int:
        feeds = returns = 0
        with self._open(0) as stream:
            while offset > 0 and (piece := stream.read(min(offset, BLOCK_BYTES))):
                feeds, returns = feeds + piece.count(b"\n"), returns + piece.count(b"\r")
                offset -= len(piece)
        return 1 + (feeds or returns)

    def _open(self, start: int, ahead: bool = False) -> BinaryIO:
        """With `ahead`, another thread unpacks each block while the one before is parsed."""
        stream = self.source.open()
        if ahead or not self.encoding.startswith("utf-8"):
            pieces = _pieces(stream, self.encoding)
            stream = cast(BinaryIO, _Joined(stream, one_ahead(pieces) if ahead else pieces))
        stream.seek(start)
        return stream


def _pieces(stream: BinaryIO, encoding: str) -> Iterator[memoryview]:
    """A stream's text as UTF-8."""

    def blocks() -> Iterator[Any]:
        while size := stream.readinto(block := np.empty(BLOCK_BYTES, np.uint8)):  # type: ignore[attr-defined]
            yield block[:size].data

    if encoding.startswith("utf-8"):
        yield from blocks()
    else:
        for text in codecs.iterdecode(blocks(), encoding, errors="replace"):
            yield memoryview(text.encode())


class _Joined(io.RawIOBase):
    """The pieces that come from a stream, as a stream again. It seeks once, forward."""

    def __init__(self, stream: BinaryIO, pieces: Iterator[memoryview]) -> None:
        self._stream, self._pieces, self._pending = stream, pieces, memoryview(b"")

    def close(self) -> None:
        super().close()
        cast(Generator, self._pieces).close()
        self._stream.close()

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        left = position
        while left and (passed := self.read(left)):
            left -= len(passed)
        return position

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or next(self._pieces, self._pending)
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size
