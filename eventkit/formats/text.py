"""Text tables in any dialect, plain or inside a gzip or zip file."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError, UnknownFormat, counted
from eventkit.events import Columns
from eventkit.formats.reader import Reader, Room, Span, choose_camera
from eventkit.formats.table_meaning import (
    ROLES,
    SAMPLE_ROWS,
    UNIT_OPTION,
    interpret,
    oriented,
    stated_order,
)
from eventkit.formats.table_sources import GZIP, Source, zip_members
from eventkit.formats.table_values import BadValue, Converter
from eventkit.formats.text_dialect import Dialect, decoded, is_number, is_word, sniff, split
from eventkit.formats.text_lines import BLOCK_BYTES, MAX_LINE_BYTES, Block, Text
from eventkit.formats.text_parser import MARGIN, NUMBER, SKIP, WORD, Rows, count_rows, parse
from eventkit.options import ReadOptions

HEAD_BYTES = 1 << 17
BLOCK_ROWS = 1 << 15
MAX_MEMBERS = 256


def open_reader(path: Path, options: ReadOptions) -> Reader | None:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic != b"PK\x03\x04":
        return _open(Source.whole(path, GZIP if magic[:3] == b"\x1f\x8b\x08" else None), options)

    members = zip_members(path)
    tables: dict[str, Reader | EventkitError] = {}
    for name, source in sorted(members.items())[:MAX_MEMBERS]:
        try:
            if reader := _open(source, options):
                tables[name] = reader
        except EventkitError as error:  # an archive may hold other tables, such as an IMU's
            if len(members) == 1 or not isinstance(error, UnknownFormat):
                tables[name] = error
    if not tables or len(members) > MAX_MEMBERS:
        raise UnknownFormat("this zip archive is not one table of events. Unpack it first.")
    names = list(tables)
    chosen = tables[names[choose_camera(names, options.camera) if len(names) > 1 else 0]]
    if isinstance(chosen, EventkitError):
        raise chosen
    return chosen


def _open(source: Source, options: ReadOptions) -> Reader | None:
    text = Text.of(source)
    dialect = sniff(text.read(0, HEAD_BYTES))
    return TextTable(text, dialect, options) if dialect else None


class TextTable(Reader):
    def __init__(self, text: Text, dialect: Dialect, options: ReadOptions) -> None:
        super().__init__(text.source.path, options)
        self.text, self.dialect = text, dialect
        self.format = "csv" if dialect.separator in ",;" else "text"
        order = stated_order(dialect.names, options.columns)
        self.kinds = tuple(self._kind(column, order) for column in range(len(dialect.names)))
        self.grouping = -1
        marks = self._grouping_marks()
        if sure := [mark for mark, repeated in marks.values() if repeated]:
            self.grouping = ord(sure[0])

        sample = self._sample()
        meaning = interpret(dialect.names, order, sample, options, dialect.unit)
        if not sure and (time := meaning.order["t"]) in marks:
            self._settle_mark(marks[time][0], time, meaning.unit, meaning.unit_is_guess)
        if not self.size and (size := dialect.size):
            self.size = oriented(size, sample, meaning) if dialect.size_is_bare else size
        if dialect.titles:
            self.notes["titles"] = f"passed over {counted(dialect.titles, 'line')} above the table"
        self.notes |= meaning.notes
        self.converter = Converter(meaning)

    def spans(self, parts: int) -> list[Span]:
        first, size = self.dialect.start, self.text.source.length
        if not self.text.splits:
            return [Span(partial(self._chunks, first, None))]
        parts = min(parts, size // BLOCK_BYTES)
        cuts = [first]
        for part in range(1, parts):
            near = first + (size - first) * part // parts
            # Never the last line alone: it is judged by the one before.
            if match := re.search(rb"[\r\n](?=[^\r\n]+[\r\n])", self.text.read(near, 4096)):
                cuts.append(near + match.end())
        return [
            Span(partial(self._chunks, start, stop), partial(self._count, start, stop))
            for start, stop in pairwise([*cuts, size])
        ]

    def ends_us(self) -> tuple[int, int] | None:
        tail = self.text.source.length - 2 * MAX_LINE_BYTES
        if not self.text.splits or tail < self.dialect.start + BLOCK_BYTES:
            return None
        if not (match := re.search(rb"[\r\n]", self.text.read(tail, MAX_LINE_BYTES))):
            return None
        early = next(self._chunks(self.dialect.start, None, Columns.empty), Columns.empty(0)).t
        late = Columns.join(list(self._chunks(tail + match.end(), None, Columns.empty))).t
        return (int(early.min()), int(late.max())) if early.size and late.size else None

    def _cells(self, column: int) -> list[str]:
        return [cells[column] for cells in self.dialect.first_rows if column < len(cells)]

    def _kind(self, column: int, order: dict[str, int]) -> int:
        cells, complete = self._cells(column), len(order) == len(ROLES)
        if complete and column not in order.values():
            return SKIP
        if order.get("p", column) == column and 2 * sum(map(is_word, cells)) >= len(cells):
            return WORD
        return NUMBER if column in order.values() or any(map(is_number, cells)) else SKIP

    def _grouping_marks(self) -> dict[int, tuple[str, bool]]:
        """The columns that may hold thousands as in `1,517`: the mark, and whether it must."""
        marks = {}
        for column in (column for column, kind in enumerate(self.kinds) if kind == NUMBER):
            marked = [cell for cell in self._cells(column) if not cell.isdigit()]
            found = [re.fullmatch(r"[1-9]\d{0,2}([.,'])\d{3}(\1\d{3})*", cell) for cell in marked]
            if matches := [match for match in found if match] if all(found) else []:
                marks[column] = matches[0][1], any(m[2] or m[1] == "'" for m in matches)
        return marks

    def _settle_mark(self, mark: str, column: int, unit: str, unit_is_guess: bool) -> None:
        if unit_is_guess:
            raise EventkitError(
                f"the unit of times such as {self._cells(column)[-1]} is unclear: seconds, "
                f"milliseconds, or microseconds in thousands. Give it with {UNIT_OPTION}."
            )
        if unit in ("us", "ns") and (mark == "," or self.dialect.separator == ";"):
            self.grouping = ord(mark)
            self.notes["grouping"] = f"took {mark!r} in the times to mark thousands"

    def _sample(self) -> dict[int, NDArray[np.float64]]:
        rows = Rows.empty(len(self.kinds), SAMPLE_ROWS)
        parts, total = [np.empty((len(self.kinds), 0))], 0
        for block, count in self._parse(self.dialect.start, None, rows):
            if not (block.unended and total):
                parts.append(rows.wholes[:, :count] + rows.fractions[:, :count])
            if (total := total + count) >= SAMPLE_ROWS:
                break
        values = np.hstack(parts)[:, :SAMPLE_ROWS]
        return {column: values[column] for column, kind in enumerate(self.kinds) if kind != SKIP}

    def _parse(self, start: int, stop: int | None, rows: Rows) -> Iterator[tuple[Block, int]]:
        """Fills `rows` again and again, and says each time how many there are."""
        separator = ord(self.dialect.separator)
        for block in self.text.blocks(start, stop):
            if block.cut:
                self.note_cut("inside its last line" if block.end > MARGIN + 1 else "after a line")
                return
            at = MARGIN
            while at < block.end:
                rows.clear()
                count, at, column = parse(
                    block.text, at, block.end, self.kinds, separator, self.grouping, rows
                )
                if count:
                    yield block, count
                if column >= 0:
                    at = self._pass_bad_line(block, at, column)

    def _pass_bad_line(self, block: Block, at: int, column: int) -> int:
        """Files that were joined repeat their header, and a cut one ends early. Refuse the rest."""
        line = re.split(
            rb"[\r\n]", block.text[at : block.end][:MAX_LINE_BYTES].tobytes(), maxsplit=1
        )[0]
        text, names = decoded(line), self.dialect.names
        cells = split(text, self.dialect.separator)
        if cells[: len(names)] == names or not cells or line.startswith(codecs.BOM_UTF8 + b"#"):
            return at + len(line)
        if block.unended and column >= len(cells) - 1 and len(cells) <= len(names):
            self.note_cut("inside its last line")
            return block.end
        padded = split(f"{text}{self.dialect.separator}end", self.dialect.separator)[:-1]
        if empty := [
            k for k, cell in enumerate(padded[: len(names)]) if not cell and self.kinds[k]
        ]:
            name = f" ({names[empty[0]]})" if names[empty[0]] else ""
            problem = f"column {empty[0] + 1}{name} is empty: {text[:80]!r}"
            raise self._error(block, at, f"{problem}. Fill it in, or remove the line.")
        problem = (
            f"it has {counted(len(cells), 'cell')}, not {len(names)}"
            if len(cells) != len(names)
            else f"{cells[column][:40]!r} in column {column + 1} is not a number"
        )
        raise self._error(block, at, f"{problem}: {text[:80]!r}. Correct or remove the line.")

    def _error(self, block: Block, at: int, problem: str) -> EventkitError:
        return EventkitError(f"line {self.text.line_number(block.offset + at - MARGIN)}: {problem}")

    def _count(self, start: int, stop: int) -> int | None:
        total = 0
        for block in self.text.blocks(start, stop):
            count = count_rows(block.text, MARGIN, block.end)
            if count < 0 or block.unended:
                return None
            total += count
        return total

    def _chunks(self, start: int, stop: int | None, room: Room) -> Iterator[Columns]:
        rows, previous_us = Rows.empty(len(self.kinds), BLOCK_ROWS), None
        for block, count in self._parse(start, stop, rows):
            out = room(count).take(slice(count))
            try:
                for role, column in self.converter.meaning.order.items():
                    fractions = rows.fractions[column, :count] if rows.fractional[column] else None
                    values = rows.wholes[column, :count]
                    self.converter.convert(role, values, getattr(out, role), fractions)
            except BadValue as bad:
                if not (block.unended and column == len(self.kinds) - 1):
                    raise self._error(block, int(rows.starts[bad.row]), str(bad)) from None
                self.note_cut("inside its last line")
                return
            if block.unended and self._last_cell_is_cut(block, int(out.t[0]), previous_us):
                self.note_cut("inside its last line")
                return
            previous_us = int(out.t[-1])
            yield out

    def _last_cell_is_cut(self, block: Block, time_us: int, previous_us: int | None) -> bool:
        """Many whole files lack the last line break, so it takes evidence to drop that line."""
        order, last = self.converter.meaning.order, len(self.kinds) - 1
        cell = split(decoded(block.text[MARGIN : block.end - 1].tobytes()), self.dialect.separator)[
            -1
        ]
        if order["t"] == last and previous_us is not None:
            decimals = {len(_decimals(earlier)) for earlier in self._cells(last)[:-1]}
            if time_us < previous_us or len(_decimals(cell)) < min(decimals, default=0) == max(
                decimals
            ):
                return True
            if len(decimals) == 1:
                return False
        if last in (order["x"], order["y"], order["t"]):
            self.notes["cut"] = f"the last line has no line break, so its {cell} may be incomplete"
        return False


def _decimals(cell: str) -> str:
    return re.sub(r"^[-+]?\d*", "", cell)
