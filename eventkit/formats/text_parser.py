"""Lines of text to numbers. One parser serves clean and messy tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.formats.table_meaning import POLARITY_WORDS
from eventkit.formats.text_scanning import LANES, between, borrowed, eight_bytes, lowest_bit
from eventkit.kernel import kernel

MARGIN = LANES  # readable bytes that the text needs on either side, for the wide loads
SKIP, NUMBER, WORD = range(3)  # what a column holds; a WORD may be a number too
BLANKS = ord(" ")  # as the separator: any run of spaces and tabs
PADDING = b" \t'()[]\x1a"

LF, CR, TAB, QUOTE, HASH, PERCENT, SLASH = b'\n\r\t"#%/'
PLUS, MINUS, POINT, COMMA, ZERO, EXPONENT = b"+-.,0e"
LOWER_CASE = 0x20
FULL = (2**63 - 10) // 10  # a mantissa with no room for another digit
LONGEST_RUN = 16
TENS = 10 ** np.arange(19)
IS_PADDING = np.isin(np.arange(256), list(PADDING))
WORDS = np.array(
    [(int.from_bytes(word.encode(), "big"), value) for word, value in POLARITY_WORDS.items()]
)


class Rows(NamedTuple):
    """Parsed cells as (column, row). The whole part is exact, even for nanoseconds since 1970."""

    wholes: NDArray[np.int64]
    fractions: NDArray[np.float64]  # written only where there is one, and so noted in `fractional`
    fractional: NDArray[np.bool_]
    starts: NDArray[np.int64]  # where each row is in the text

    @classmethod
    def empty(cls, columns: int, rows: int) -> "Rows":
        shape = columns, rows + 8  # the odd length keeps columns out of each other's cache sets
        wholes, starts = np.empty(shape, np.int64), np.empty(rows, np.int64)
        return cls(wholes, np.zeros(shape), np.zeros(columns, bool), starts)

    def clear(self) -> None:
        self.fractions[self.fractional] = 0
        self.fractional[:] = False


@kernel
def _non_digits(text: NDArray, at: int) -> np.uint64:
    return ~between(text, at, ZERO, ZERO + 9)


@kernel
def _byte(text: NDArray, at: int) -> int:
    return int(text[np.uint64(at)])  # unsigned spares the check for a negative index


@kernel
def _ends_line(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@kernel
def _digits(text: NDArray, end: int, count: int) -> int:
    """The value of the 1 to 8 digits before `end`, combined in pairs, then fours, then all."""
    u = np.uint64
    lanes = eight_bytes(text, end - 8) & (u(0x0F0F0F0F0F0F0F0F) << u(64 - 8 * count))
    lanes = (lanes * u(10 << 8 | 1) >> u(8)) & u(0x00FF00FF00FF00FF)
    lanes = (lanes * u(100 << 16 | 1) >> u(16)) & u(0x0000FFFF0000FFFF)
    return int(np.int64(lanes * u(10_000 << 32 | 1) >> u(32)))


@kernel
def _run(text: NDArray, end: int, count: int) -> int:
    """The value of the 1 to 16 digits before `end`."""
    if count <= 8:
        return _digits(text, end, count)
    return _digits(text, end - 8, count - 8) * 10**8 + _digits(text, end, 8)


@kernel
def _pass_padding(text: NDArray, at: int, separator: int) -> int:
    while IS_PADDING[text[at]] and (text[at] != separator or separator == BLANKS):
        at += 1
    return at


@kernel
def _number(text: NDArray, at: int, comma: bool, grouping: int) -> tuple[int, int, float]:
    """Where a number ends (`at` if there is none), its whole part and its fraction."""
    start, sign = at, -1 if text[at] == MINUS else 1
    at += text[at] == MINUS or text[at] == PLUS
    mantissa, power, digits = np.int64(0), 0, 0
    pointed = False
    while True:
        byte = np.int64(_byte(text, at))
        if 0 <= byte - ZERO <= 9:
            digits += 1
            if mantissa <= FULL:
                mantissa = mantissa * 10 + byte - ZERO
                power -= pointed
            else:
                power += not pointed
        elif byte == grouping:
            if pointed or not digits or lowest_bit(_non_digits(text, at + 1)) != 3:
                break
        elif not pointed and (byte == POINT or (comma and byte == COMMA)):
            pointed = True
        else:
            break
        at += 1
    if not digits:
        return start, 0, 0.0
    if text[at] | LOWER_CASE == EXPONENT:
        first = at + 1 + (text[at + 1] == MINUS or text[at + 1] == PLUS)
        count = lowest_bit(_non_digits(text, first))
        if not 1 <= count <= 3:
            return start, 0, 0.0
        power += _digits(text, first + count, count) * (-1 if text[at + 1] == MINUS else 1)
        at = first + count
    while power > 0 and mantissa <= FULL:
        mantissa, power = mantissa * 10, power - 1
    if power > 0:
        return start, 0, 0.0
    if power <= -TENS.size:
        return at, 0, sign * mantissa * 10.0**power
    whole = mantissa // TENS[-power]
    return at, sign * whole, sign * (mantissa - whole * TENS[-power]) / TENS[-power]


@kernel
def _word(text: NDArray, at: int) -> tuple[int, int]:
    """Where a word for a polarity ends (`at` if there is none), and its value."""
    end, key = at, 0
    while end - at < 8 and (text[end] >= ord("A") or text[end] == PLUS or text[end] == MINUS):
        if IS_PADDING[text[end]] or text[end] == ord("|"):
            break
        key = key << 8 | _byte(text, end) | LOWER_CASE
        end += 1
    for i in range(len(WORDS)):
        if WORDS[i, 0] == key:
            return end, WORDS[i, 1]
    return at, 0


@kernel
def _cell(
    text: NDArray, at: int, kind: int, separator: int, grouping: int, last: bool
) -> tuple[int, int, float]:
    """Any cell: where the next one starts or the line ends (-1 if it is bad), and its value."""
    at = _pass_padding(text, at, separator)
    quoted = text[at] == QUOTE
    end, whole, fraction = at, 0, 0.0
    if quoted:
        end = at = _pass_padding(text, at + 1, separator)
    if kind == SKIP:
        stop = QUOTE if quoted else separator
        while not (_ends_line(text[end]) or (stop == BLANKS and text[end] == TAB)):
            if text[end] == stop:
                if not (quoted and text[end + 1] == QUOTE):
                    break
                end += 1
            end += 1
    else:
        grouping = grouping if quoted or grouping != separator else -1
        end, whole, fraction = _number(text, at, quoted or separator != COMMA, grouping)
        if end == at and kind == WORD:
            end, whole = _word(text, at)
        if end == at:
            return -1, 0, 0.0
    if quoted:
        end = _pass_padding(text, end, separator)
        if text[end] != QUOTE:
            return -1, 0, 0.0
        end += 1
    after = _pass_padding(text, end, separator)
    if last:
        after = _pass_empty(text, after, separator)
        return (after if _ends_line(text[after]) else -1), whole, fraction
    if separator == BLANKS:
        return (after if after > end else -1), whole, fraction
    return (after + 1 if text[after] == separator else -1), whole, fraction


@kernel
def _is_sheet_error(text: NDArray, at: int) -> bool:
    """After a `#`: a spreadsheet's `N/A` or `DIV/0!`, which is a broken cell and no comment."""
    start = at
    while ord("A") <= text[at] <= ord("Z") or text[at] == SLASH or text[at] == ZERO:
        at += 1
    return at - start > 2 and (text[at] in (ord("!"), ord("?")) or text[start + 1] == SLASH)


@kernel
def _pass_empty(text: NDArray, at: int, separator: int) -> int:
    """Past empty cells and a comment."""
    while IS_PADDING[text[at]] or text[at] == separator or text[at] in (QUOTE, COMMA, ord(";")):
        at += 1
    is_hashed = text[at] == HASH and not _is_sheet_error(text, at + 1)
    if is_hashed or text[at] == PERCENT or (text[at] == SLASH and text[at + 1] == SLASH):
        while not _ends_line(text[at]):
            at += 1
    return at


@kernel
def _plain_lines(
    text: NDArray, at: int, end: int, kinds: tuple[int, ...], separator: int, rows: Rows, row: int
) -> tuple[int, int]:
    """Take lines while their cells are bare digits, with a point at most. Returns (at, row).

    One bit mask gives all cells of a line, so that none waits for the one before.
    """
    wholes, fractions, fractional, starts = rows
    u = np.uint64
    while at < end and row < starts.size:
        marks, cell = _non_digits(text, at), at
        for column in range(len(kinds)):
            stop = at + lowest_bit(marks)
            if not 0 < stop - cell <= LONGEST_RUN:
                return at, row
            wholes[u(column), u(row)] = _run(text, stop, stop - cell)
            last, closer = column == len(kinds) - 1, _byte(text, stop)
            if closer != (LF if last else separator):
                if closer == POINT:
                    marks &= marks - u(1)
                    cell, stop = stop + 1, at + lowest_bit(marks)
                    if not 0 < stop - cell <= LONGEST_RUN:
                        return at, row
                    fraction = _run(text, stop, stop - cell) / TENS[u(stop - cell)]
                    fractions[u(column), u(row)] = fraction
                    fractional[u(column)] |= fraction != 0
                    closer = _byte(text, stop)
                if not (_ends_line(closer) if last else closer == separator):
                    return at, row
                if closer == CR and stop + 1 < end and _byte(text, stop + 1) == LF:
                    stop += 1
            marks &= marks - u(1)
            cell = stop + 1
        starts[u(row)] = at
        at, row = cell, row + 1
    return at, row


@kernel
def parse(
    text: NDArray,
    at: int,
    end: int,
    kinds: tuple[int, ...],
    separator: int,
    grouping: int,
    rows: Rows,
) -> tuple[int, int, int]:
    """Parse lines until `end`, which follows a line break, or until `rows` is full.

    Returns the rows, where to go on, and -1 or the column at which the line there is bad.
    """
    text, row = borrowed(text), 0
    wholes, fractions, fractional, starts = rows
    rows = Rows(borrowed(wholes), borrowed(fractions), borrowed(fractional), borrowed(starts))
    while True:
        if grouping != POINT:
            at, row = _plain_lines(text, at, end, kinds, separator, rows, row)
        if at >= end or row == starts.size:
            return row, at, -1
        line, blank = at, _pass_empty(text, at, separator)
        if _ends_line(text[blank]):
            at = blank + 1
            continue
        for column in range(len(kinds)):
            last = column == len(kinds) - 1
            at, whole, fraction = _cell(text, at, kinds[column], separator, grouping, last)
            if at < 0:
                return row, line, column
            wholes[column, row] = whole
            if fraction or fractional[column]:
                fractions[column, row], fractional[column] = fraction, True
        starts[row] = line
        at, row = at + 1, row + 1


@kernel
def count_rows(text: NDArray, start: int, end: int) -> int:
    """The rows in these whole lines, or -1 if only parsing can tell."""
    rows = 0
    for at in range(start, end, LANES):
        after_break = between(text, at - 1, LF, LF) | between(text, at - 1, CR, CR)
        empty = between(text, at, LF, LF) | between(text, at, CR, CR)
        firsts = after_break & ~empty & ~between(text, at, HASH, HASH)
        firsts &= ~np.uint64(0) >> np.uint64(max(at + LANES - end, 0))
        if firsts & _non_digits(text, at):
            return -1
        while firsts:
            firsts &= firsts - np.uint64(1)
            rows += 1
    return rows
