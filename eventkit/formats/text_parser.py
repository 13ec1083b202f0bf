"""Lines of text to numbers. One parser serves clean and messy tables."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from eventkit.formats.table_meaning import POLARITY_WORDS
from eventkit.kernel import kernel

MARGIN = 64  # readable bytes that the text needs on either side, for the wide loads
SKIP, NUMBER, WORD = range(3)  # what a column holds; a WORD may be a number too
BLANKS = ord(" ")  # as the separator: any run of spaces and tabs
PADDING = b" \t'()[]\x1a"

LF, CR, TAB, QUOTE, HASH, PERCENT, SLASH = b'\n\r\t"#%/'
PLUS, MINUS, POINT, COMMA, ZERO, EXPONENT = b"+-.,0e"
LOWER_CASE = 0x20
FULL = (2**63 - 10) // 10  # a mantissa with no room for another digit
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


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    text = context.make_array(signature.args[0])(context, builder, arguments[0])
    address = builder.bitcast(builder.gep(text.data, [arguments[1]]), kind.as_pointer())
    return builder.load(address, align=1)


@intrinsic
def _eight_bytes(_: Any, text: Any, at: Any) -> Any:
    return types.uint64(text, at), lambda *code: _load(*code, ir.IntType(64))  # type: ignore[call-arg]


@intrinsic
def _non_digits(_: Any, text: Any, at: Any) -> Any:
    """A bit for each of the next 64 bytes, set unless it is a digit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        values = builder.sub(
            _load(context, builder, signature, arguments, vector), vector([ZERO] * 64)
        )
        return builder.bitcast(builder.icmp_unsigned(">", values, vector([9] * 64)), ir.IntType(64))

    return types.uint64(text, at), generate


@kernel
def _byte(text: NDArray, at: int) -> int:
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


@kernel
def _ends_line(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@kernel
def _digits(text: NDArray, end: int, count: int) -> int:
    """The value of the 1 to 8 digits before `end`, combined in pairs, then fours, then all."""
    u = np.uint64
    lanes = _eight_bytes(text, end - 8) & (u(0x0F0F0F0F0F0F0F0F) << u(64 - 8 * count))
    lanes = (lanes * u(10 << 8 | 1) >> u(8)) & u(0x00FF00FF00FF00FF)
    lanes = (lanes * u(100 << 16 | 1) >> u(16)) & u(0x0000FFFF0000FFFF)
    return np.int64(lanes * u(10_000 << 32 | 1) >> u(32))  # type: ignore[return-value]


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
    mantissa = power = digits = 0
    pointed = False
    while True:
        byte = _byte(text, at)
        if 0 <= byte - ZERO <= 9:
            digits += 1
            if mantissa <= FULL:
                mantissa = mantissa * 10 + byte - ZERO
                power -= pointed
            else:
                power += not pointed
        elif byte == grouping:
            if pointed or not digits or trailing_zeros(_non_digits(text, at + 1)) != 3:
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
        count = np.int64(trailing_zeros(_non_digits(text, first)))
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
def _pass_empty(text: NDArray, at: int, separator: int) -> int:
    """Past empty cells and a comment."""
    while IS_PADDING[text[at]] or text[at] == separator or text[at] in (QUOTE, COMMA, ord(";")):
        at += 1
    if text[at] == HASH or text[at] == PERCENT or (text[at] == SLASH and text[at + 1] == SLASH):
        while not _ends_line(text[at]):
            at += 1
    return at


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
    Cells of bare digits are found from one bit mask a line, so none waits for the one before.
    """
    wholes, fractions, fractional, starts = rows
    row = np.uint64(0)
    while at < end and row < starts.size:
        line = base = at
        marks = _non_digits(text, base)
        if marks & np.uint64(1):
            blank = at if _ends_line(text[at]) else _pass_empty(text, at, separator)
            if _ends_line(text[blank]):
                at = blank + 1
                continue
        for column in range(len(kinds)):
            last = column == len(kinds) - 1
            stop = base + np.int64(trailing_zeros(marks))
            closer = _byte(text, stop)
            closed = _ends_line(closer) if last else closer == separator
            if marks and closed and 0 < stop - at <= 16:
                wholes[column, row] = _run(text, stop, stop - at)
                marks &= marks - np.uint64(1)
                at = stop + (not last)
                continue
            at, whole, fraction = _cell(text, at, kinds[column], separator, grouping, last)
            if at < 0:
                return np.int64(row), line, column  # type: ignore[return-value]
            wholes[column, row] = whole
            if fraction:
                fractions[column, row], fractional[column] = fraction, True
            base, marks = at, _non_digits(text, at)
        starts[row] = line
        row += np.uint64(1)
        at += 1
    return np.int64(row), at, -1  # type: ignore[return-value]


@kernel
def count_rows(text: NDArray) -> int:
    """The rows in lines that follow a line break, or -1 if only parsing can tell."""
    rows = unclear = np.uint32(0)
    for i in range(text.size - 1):
        first = text[i + 1]
        fresh = _ends_line(text[i]) & ~_ends_line(first) & (first != HASH)
        digit = (first >= ZERO) & (first <= ZERO + 9)
        rows = np.uint32(rows + (fresh & digit))
        unclear |= np.uint32(fresh & ~digit)
    return -1 if unclear else int(rows)
