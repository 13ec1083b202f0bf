"""Files whose records vary in length, so that one walk has to find where decoding can start."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats.reader import Reader, Room, Span

PIECE_BYTES = 1 << 19
SHORTEST_ZERO_TAIL = 512


class PieceReader(Reader):
    """A file as numbered pieces of about `PIECE_BYTES`, each decoded without those before it."""

    @abstractmethod
    def count_pieces(self) -> int: ...

    @abstractmethod
    def chunks(self, start: int, stop: int, room: Room) -> Iterator[Columns]:
        """The events in the pieces from `start` up to `stop`."""

    @abstractmethod
    def count(self, start: int, stop: int) -> int | None:
        """Their number, where that is cheap."""

    def spans(self, parts: int) -> list[Span]:
        total = self.count_pieces()
        parts = max(1, min(parts, total))
        borders = pairwise(total * index // parts for index in range(parts + 1))
        return [Span(partial(self.chunks, *pair), partial(self.count, *pair)) for pair in borders]

    def ends_us(self) -> tuple[int, int] | None:
        pieces = range(self.count_pieces())
        if len(pieces) < 3:
            return None
        early, late = self._first_filled(pieces), self._first_filled(pieces[::-1])
        return (int(early.t.min()), int(late.t.max())) if early.size else None

    def _first_filled(self, pieces: Sequence[int]) -> Columns:
        for piece in pieces:
            if (events := Columns.join(list(self.chunks(piece, piece + 1, Columns.empty)))).size:
                return events
        return Columns.empty(0)


def written_bytes(path: Path) -> int:
    """The file's size without the run of zeros that a power cut leaves at its end."""
    size = end = path.stat().st_size
    with path.open("rb") as file:
        length, kept = SHORTEST_ZERO_TAIL, 0
        while end and not kept:
            start = file.seek(max(end - length, 0))
            kept = len(file.read(end - start).rstrip(b"\0"))
            end, length = start + kept, PIECE_BYTES
    return end if size - end >= SHORTEST_ZERO_TAIL else size


def damaged(what: str) -> EventkitError:
    return EventkitError(f"{what} is damaged. Copy the file again from its source.")
