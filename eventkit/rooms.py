"""Memory for decoders to fill. Fresh memory is slow to touch, so each byte is touched once."""

from collections.abc import Iterable

from eventkit.events import Columns
from eventkit.formats.reader import Misjudged


class Scratch:
    """The same buffer every time, so that it stays in the CPU's cache."""

    def __init__(self) -> None:
        self._buffer = Columns.empty(0)

    def __call__(self, size: int) -> Columns:
        if size > self._buffer.size:
            self._buffer = Columns.empty(size + size // 4)
        return self._buffer


class Region:
    """One span's part of the final arrays, so that its events are decoded into place."""

    def __init__(self, columns: Columns) -> None:
        self._rest = columns

    def __call__(self, size: int) -> Columns:
        return self._rest if size <= self._rest.size else Columns.empty(size)

    def fill(self, chunks: Iterable[Columns]) -> None:
        """Take in a span's chunks. Raises `Misjudged` unless they fill the region exactly."""
        for chunk in chunks:
            if chunk.size > self._rest.size:
                raise Misjudged
            self._rest.take(slice(chunk.size)).assign(chunk)  # numpy skips a copy onto itself
            self._rest = self._rest.take(slice(chunk.size, None))
        if self._rest.size:
            raise Misjudged
