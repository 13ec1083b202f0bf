"""CSV tables as people save them from spreadsheets."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path

from eventkit.errors import EventkitError

DELIMITERS = ",;\t|"
BLANKS = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "unknown"})  # in lower case
_ROWS_SNIFFED = 50

Row = tuple[int, list[str]]  # the line that it starts on, and its cells


@dataclass(frozen=True)
class Table:
    """Cells as text, stripped of stray spaces. Nothing is converted, so ids keep their zeros."""

    path: Path
    columns: dict[str, tuple[str, ...]]  # by header; one that has none is `column 3`
    lines: tuple[int, ...]  # where each row is in the file

    def find(self, *names: str) -> str | None:
        """The header that is the first of `names` to occur, in any case and punctuation."""
        headers = {plain(header): header for header in reversed(self.columns)}
        return next((headers[plain(name)] for name in names if plain(name) in headers), None)

    def error(self, row: int, problem: str) -> EventkitError:
        return EventkitError(f"{self.path}, line {self.lines[row]}: {problem}")


def plain(name: str) -> str:
    """`Person ID`, `person-id` and `person_id` are all `personid`."""
    return re.sub(r"[\W_]", "", name.casefold())


def number(cell: str) -> float | None:
    """The value of `2`, `2.0` or `2,0`, and None for other text."""
    is_number = re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell)
    return float(cell.replace(",", ".")) if is_number else None


def read_rows(path: Path) -> list[Row]:
    """The rows of UTF-8 text with any usual delimiter, less the blank ones."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EventkitError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except OSError as error:
        raise EventkitError(f"{path} cannot be read: {error.strerror}.") from error
    text = unicodedata.normalize("NFC", text)
    try:
        rows = list(_rows(text, max(DELIMITERS, key=lambda mark: _fit(text, mark))))
    except csv.Error as error:
        raise EventkitError(f"{path} is not a table ({error}). Save it as CSV UTF-8.") from error
    if not rows:
        raise EventkitError(f"{path} is empty. It needs a header row and a row for each item.")
    return _split_at_spaces(rows) if len(rows[-1][1]) == 1 else rows


def _split_at_spaces(rows: list[Row]) -> list[Row]:
    """Where rows start with a number, spaces set off their cells. Titles stay whole."""
    last = rows[-1][1][0].lstrip("[ ").split()
    if len(last) < 2 or all(number(word) is None for word in last[:2]):
        return rows
    split = ((line, cells, " ".join(cells).lstrip("#[ ").split()) for line, cells in rows)
    return [
        (line, words)
        if len(words) == len(last) or any(number(w) is not None for w in words[:1])
        else (line, cells)
        for line, cells, words in split
    ]


def read_table(
    path: Path, *, usual_headers: Collection[str] = (), unnamed: Sequence[str] = ()
) -> Table:
    """Read a table, passing over titles, comments and blank rows.

    A row that holds one of `usual_headers` is preferred as the header. A table of numbers may do
    without one if its columns are `unnamed`'s.
    """
    rows = _with_decimal_commas(read_rows(path))
    if unnamed and (bare := _without_header(rows, set(map(plain, usual_headers)))):
        widest = max(len(cells) for _, cells in bare)
        header = (0, [*unnamed, *[""] * widest][:widest])
        return Table(path, _columns(path, header, bare), tuple(line for line, _ in bare))
    start = _header_row(
        [cells for _, cells in rows[:_ROWS_SNIFFED]], set(map(plain, usual_headers))
    )
    header = rows[start]
    body = [row for row in rows[start + 1 :] if row[1] != header[1]]  # pasted tables repeat it
    if not body:
        raise EventkitError(f"{path} has no rows below its header on line {header[0]}.")
    return Table(path, _columns(path, header, body), tuple(line for line, _ in body))


def _with_decimal_commas(rows: list[Row]) -> list[Row]:
    """One column of numbers such as `0,04`, which has no other delimiter to show that it is one.

    Its header has one cell. Without a header, the whole parts repeat, as no count or time would.
    """
    titles = list(takewhile(lambda row: number(row[1][0]) is None, rows))
    body = rows[len(titles) :]
    joined = [(line, [",".join(cells)]) for line, cells in body]
    if not all(re.fullmatch(r"[-+]?\d+(,\d+)?", cells[0]) for _, cells in joined):
        return rows
    if titles and not titles[-1][1][0].startswith("#"):
        is_one_column = len(titles[-1][1]) == 1
    else:
        is_one_column = len({cells[0] for _, cells in body}) < len(body)
    return titles + joined if is_one_column else rows


def _without_header(rows: list[Row], usual: set[str]) -> list[Row]:
    """The rows from the first of numbers, sound or not, unless a header comes before it."""
    for place, (_, cells) in enumerate(rows[:_ROWS_SNIFFED]):
        are_numbers = [number(cell) is not None for cell in cells]
        if any(are_numbers[:2]) or 2 * sum(are_numbers) > len(cells):
            titles = [[cell for cell in above if cell] for _, above in rows[:place]]
            wide = [title for title in titles if len(title) >= sum(map(bool, cells)) - 1 > 0]
            named = any(
                usual.intersection(map(plain, title))
                for title in titles
                if len(title) >= len(cells)
            )
            return [] if named or any(len(title) > 1 for title in wide) else rows[place:]
    return []


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        cells = [" ".join(cell.split()) for cell in cells]
        if any(cells):
            yield line, cells
        line = reader.line_num + 1


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How many rows this delimiter cuts into the same number of cells, and that number."""
    try:
        widths = Counter(len(cells) for _, cells in islice(_rows(text, delimiter), _ROWS_SNIFFED))
    except csv.Error:
        return 0, 0
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _header_row(rows: list[list[str]], usual: set[str]) -> int:
    """Titles have fewer cells than the table, so the header is no later than the first full row."""
    filled = [sum(map(bool, cells)) for cells in rows]
    full = filled.index(max(filled))
    if _is_second_header(rows[full + 1 :], usual):
        return full + 1
    if familiar := [k for k in range(full + 1) if usual.intersection(map(plain, rows[k]))]:
        return max(familiar, key=filled.__getitem__)
    # The header may lack its first cell: pandas writes none over the index.
    return next(k for k in range(full + 1) if filled[k] + (not rows[k][0]) >= filled[full])


def _is_second_header(rows: list[list[str]], usual: set[str]) -> bool:
    """Whether the first row is words, with a usual first one or above nothing but numbers."""
    if len(rows) < 2 or not all(cell[:1].isalpha() for cell in rows[0]):
        return False
    return plain(rows[0][0]) in usual or all(number(c) is not None for c in chain(*rows[1:]) if c)


def _columns(path: Path, header: Row, body: list[Row]) -> dict[str, tuple[str, ...]]:
    line, names = header
    for body_line, cells in body:
        if any(cells[len(names) :]):
            raise EventkitError(
                f"{path}, line {body_line}: {len(cells)} cells, but the header on line {line} "
                f"has {len(names)}. Name every column, and quote a cell that holds the delimiter."
            )
    padded = ((cells + [""] * len(names))[: len(names)] for _, cells in body)
    columns = {}
    for place, (name, column) in enumerate(zip(names, zip(*padded, strict=True), strict=True), 1):
        if name in columns:
            raise EventkitError(
                f"{path}, line {line}: two columns are named {name!r}. "
                "The table needs a header row that gives each column its own name."
            )
        if name or any(column):
            columns[name or f"column {place}"] = column
    return columns
