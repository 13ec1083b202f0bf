"""How a text table is written, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from eventkit.errors import UnknownFormat
from eventkit.formats.table_meaning import POLARITY_WORDS, ROLES, role_in, unit_in
from eventkit.formats.text_parser import PADDING

SEPARATORS = ";\t|, :"  # in order of preference; a space stands for any run of blanks
MAX_COLUMNS = 64
LINES_JUDGED = 48
COMMENT_MARKS = ("#", "%", "//")

_NUMBER = re.compile(r"[-+]?(\d[\d.,']*|[.,]\d+)([eE][-+]?\d+)?")
_BLANK_SEPARATED = re.compile(r'"[^"]*"|[^\s"]+(?: [(\[][^\W\d]+[)\]])?')  # `t [us]` is one cell
_SIZES = (
    r"(?s)\bwidth\W{1,4}(?P<w>\d{1,18})\b.{0,200}?\bheight\W{1,4}(?P<h>\d{1,18})\b",
    r"(?s)\bheight\W{1,4}(?P<h>\d{1,18})\b.{0,200}?\bwidth\W{1,4}(?P<w>\d{1,18})\b",
    r"\b(?:geometry|resolution|size)\W{1,4}(?P<w>\d{1,18}) ?[x,] ?(?P<h>\d{1,18})\b",
    r"\bx@(?P<w>\d{1,18}).*\by@(?P<h>\d{1,18})",  # faery's header
)
_THREE_NUMBERS = re.compile(r"[-+.\d]+([\s,;|]+[-+.\d]+){2}[\s,;|]*")
_BARE_SIZE = re.compile(r'[#%\s"]*(\d{1,18})[\s,;|x"]+(\d{1,18})[\s,;|"]*')


class Line(NamedTuple):
    start: int
    end: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip(' \t"').startswith(COMMENT_MARKS)


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]  # empty ones where there is no header
    first_rows: list[list[str]]
    start: int  # the byte at which the rows begin
    titles: int  # lines above them that were not understood
    size: tuple[int, int] | None
    size_is_bare: bool  # two numbers that may be either way round
    unit: str | None


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() in POLARITY_WORDS


def decoded(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="replace")


def split(line: str, separator: str) -> list[str]:
    """A line's cells, bare of quotes and padding, without the empty ones at its end."""
    if separator == " ":
        cells = [cell for cell in _BLANK_SEPARATED.findall(line) if cell.strip("[]()")]
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip(PADDING.decode() + '"') for cell in cells]
    while cells and not cells[-1].strip(";,"):
        cells.pop()
    return [*cells[:-1], cells[-1].rstrip(";,")] if cells else []


def sniff(head: bytes) -> Dialect | None:
    """The dialect of a file that starts so, or None if it is no table of numbers."""
    lines: list[Line] = []
    body: list[Line] = []
    rows_met = 0
    for match in re.finditer(rb"[^\r\n]+", head):
        line = Line(match.start(), match.end(), decoded(match[0][:4096]).rstrip("\0"))
        if re.search(r"[\x00-\x08\x0e-\x19]", line.text):
            break
        if line.text.strip(' \t,;|"'):
            lines.append(line)
            body += [] if line.is_comment else [line]
            rows_met += line.text[0].isdigit()
        if rows_met == LINES_JUDGED or len(body) == 8 * LINES_JUDGED:
            break

    votes = Counter(
        (separator, len(cells))
        for separator in SEPARATORS
        for line in body[-LINES_JUDGED:]
        if (separator == " " or separator in line.text)
        and _is_row(cells := split(line.text, separator))
        and (separator != "\t" or _has_tabbed_cells(cells, body))
    )
    if not votes:
        return _without_rows(lines, body)
    separator, width = max(votes, key=votes.__getitem__)

    def starts_rows(line: Line) -> bool:
        cells = split(line.text, separator)
        return (len(cells) == width and _is_row(cells)) or (
            len(cells) > 2 and all(map(is_number, cells))
        )

    first = next(filter(starts_rows, body))
    above = lines[: lines.index(first)]
    header, names = _header(above, separator, width)
    if not header and [c for c in split(first.text, separator) if c][:4] == list("0123"):
        header = first  # pandas numbers the columns that have no names
        above.append(first)
    below = [line for line in body if line.start >= (header.end if header else first.start)]
    rows = [split(line.text, separator) for line in islice(below, LINES_JUDGED)]
    rows = [cells for cells in rows if _is_row(cells)]
    if 2 * len(rows) < len(below[:LINES_JUDGED]) or (not header and len(above) > 16 * len(rows)):
        return None
    if lines[0].text.startswith("#!events.txt") and not header:  # v2e
        names[:4] = ["t_s", "x", "y", "p"]
    if not any(map(role_in, names[width:])) and all(
        line.text.count(separator) < width for line in below[:LINES_JUDGED]
    ):
        names = names[:width]  # the last columns are empty, and their separators were left out
    return _dialect(separator, names, rows, above, header, first.start)


def _has_tabbed_cells(cells: list[str], body: list[Line]) -> bool:
    """Runs of tabs between numbers only line them up, unless a header names the empty cells."""
    if all(cells[1:]) or not all(map(is_number, filter(None, cells))):
        return True
    names = split(body[0].text, "\t")
    return len(names) == len(cells) and all(names[1:])


def _is_row(cells: list[str]) -> bool:
    return len(ROLES) <= len(cells) <= MAX_COLUMNS and sum(map(is_number, cells)) >= 3


def _names(line: Line, separator: str) -> list[str]:
    return split(re.sub(r"^\s*[#%/]+ *(\w+ ?: )?", "", line.text), separator)


def _roles(names: list[str]) -> int:
    return len({role_in(name) for name in names} - {None})


def _header(above: list[Line], separator: str, width: int) -> tuple[Line | None, list[str]]:
    """The line that names the columns. A comment may, if its names are known ones."""
    best: tuple[int, Line | None, list[str]] = 2, None, [""] * width
    for line in above[-LINES_JUDGED:]:
        for mark in [separator, *SEPARATORS] if line.is_comment else [separator]:
            names = _names(line, mark)
            roles = _roles(names)
            if roles == len(ROLES) and not line.is_comment:
                names += [""] * (width - len(names))
            fits = len(names) == width or (len(names) > width and not line.is_comment)
            if fits and roles >= best[0]:
                best = roles, line, names
    if not best[1] and above and not above[-1].is_comment and separator != " ":
        names = split(above[-1].text, separator)
        if len(names) == width and not any(map(is_number, names)):
            return above[-1], names
    return best[1:]


def _without_rows(lines: list[Line], body: list[Line]) -> Dialect | None:
    """A header of events with no sound row below it. The parser says what is wrong with those."""
    for line in body[:LINES_JUDGED] or lines[-1:]:
        for separator in SEPARATORS:
            names = _names(line, separator)
            if _roles(names) == len(ROLES) and len(names) <= len(ROLES) + 2:
                above = lines[: lines.index(line) + 1]
                return _dialect(separator, names, [], above, line, line.end)
    if len(body) > 2 and all(_THREE_NUMBERS.fullmatch(line.text) for line in body[1:]):
        raise UnknownFormat(
            f"its rows, such as {body[1].text[:80]!r}, hold three numbers, and an event needs "
            "four. Export the table again with x, y, t and p."
        )
    return None


def _dialect(
    separator: str,
    names: list[str],
    rows: list[list[str]],
    above: list[Line],
    header: Line | None,
    start: int,
) -> Dialect:
    if header:  # from here on, what is no row is a flaw and not a title
        start = min(start, header.end) if header.start < start else header.end
    above = [line for line in above if line.start < start]
    preamble = "\n".join(line.text for line in above).lower()
    stated = next(filter(None, (re.search(pattern, preamble) for pattern in _SIZES)), None)
    bare = next(filter(None, (_BARE_SIZE.fullmatch(line.text) for line in above)), None)
    size = (stated["w"], stated["h"]) if stated else bare.groups() if bare else None
    unit = re.search(r"\b(?:time[ _]?unit|time(?:stamp)?s? in)\W{1,4}(\w+)", preamble)
    titles = [line for line in above if not (line.is_comment or line is header)]
    return Dialect(
        separator,
        names,
        rows,
        start,
        sum(not _BARE_SIZE.fullmatch(line.text) for line in titles),
        (int(size[0]), int(size[1])) if size else None,
        not stated,
        unit_in(unit[1]) if unit else None,
    )
