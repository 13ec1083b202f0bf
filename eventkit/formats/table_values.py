"""A table's values as events' columns. Every value is held against what the first rows implied."""

import numpy as np
from numpy.typing import NDArray

from eventkit.formats.table_meaning import COLUMNS_OPTION, UNIT_OPTION, Meaning, show
from eventkit.kernel import kernel
from eventkit.limits import MAX_TIME_US

MICROSECONDS = {"s": 10**6, "ms": 10**3, "us": 1, "ns": 1}  # nanoseconds are divided afterwards
STRAY = 0xFFFF  # outside every sensor, so that the event is dropped and counted like any stray


class BadValue(Exception):
    """Only the reader knows which line or event a block's `row` is."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


class Converter:
    """Serves all spans of one table, so that they agree on what OFF is."""

    def __init__(self, meaning: Meaning, *, offset_us: int = 0, origin: int = 0) -> None:
        self.meaning, self.offset_us, self.origin = meaning, offset_us, origin
        self._on = float(meaning.polarities[1] if meaning.polarities else 1)
        self._met = {"off": float(meaning.polarities[0])} if meaning.polarities else {}

    def convert(
        self, role: str, values: NDArray, out: NDArray, fractions: NDArray | None = None
    ) -> None:
        """Fill `out`. `fractions` add to the values, for numbers that no float holds exactly."""
        if fractions is None and self._copied(role, values, out):
            return
        # A message quotes the values, so they must outlast what is written to `out`.
        values = _compilable(values.copy() if np.may_share_memory(values, out) else values)
        if role == "t":
            self._times(values, fractions, out)
            return
        values = values if fractions is None else values + fractions
        if role == "p":
            self._polarities(values, out)
        elif _coordinates(values, self.origin, out):
            row = _first(~np.isfinite(values) | (values != np.floor(values)))
            raise BadValue(
                row,
                f"{role} is {values[row]}, not a whole pixel. Round the coordinates, or give "
                f"the order with {COLUMNS_OPTION}.",
            )

    def _copied(self, role: str, values: NDArray, out: NDArray) -> bool:
        """Whether the values needed no more than a copy. Numpy skips one onto itself."""
        kind, width = values.dtype.kind, values.dtype.itemsize
        if role == "t":
            fits = self.meaning.unit == "us" and (kind == "i" or (kind == "u" and width < 8))
        elif role == "p":
            fits = kind in "bu" and width == 1 and not self.meaning.polarities
        else:  # a negative one wraps to far outside
            fits = kind in "iu" and width <= 2 and not self.origin
        if not fits:
            return False
        np.copyto(out, values, "unsafe")
        if role == "t":
            if _is_absurd(out):
                return False
            if self.offset_us:
                out += self.offset_us
        return role != "p" or out.max(initial=0) <= 1

    def _times(self, values: NDArray, fractions: NDArray | None, out: NDArray) -> None:
        unit = self.meaning.unit
        scale = MICROSECONDS[unit]
        limit = 9e18 if unit == "ns" else MAX_TIME_US / scale
        absurd, fractional = _scale(values, scale, limit, out)
        if absurd:
            row = _first(~(np.abs(values.astype(np.float64)) < limit))
            raise BadValue(
                row,
                f"{values[row]} is no time in {unit}. Correct it, or give the unit with "
                f"{UNIT_OPTION}.",
            )
        if (fractional or fractions is not None) and self.meaning.unit_is_guess and unit != "s":
            row = _first(values % 1 != 0 if fractions is None else fractions != 0)
            raise BadValue(
                row,
                f"the time {values[row] + (0 if fractions is None else fractions[row])} has a "
                f"fraction, though the first times are whole. Give the unit with {UNIT_OPTION}.",
            )
        if unit == "ns":
            if values.dtype.kind == "f":  # a date may have been rounded to just below its us
                out += (np.spacing(values) / 2).astype(np.int64)
            out //= 1000
        elif fractions is not None:
            _add(fractions, scale, out)
        if self.offset_us:
            out += self.offset_us

    def _polarities(self, values: NDArray, out: NDArray) -> None:
        if not _match(values, self._on, self._met.get("off", np.nan), out):
            return
        odd = values != self._on
        if (value := float(values[_first(odd)])) in (0, -1):
            self._met.setdefault("off", value)  # atomic, so of two threads only one decides
        odd &= values != self._met.get("off", np.nan)
        if odd.any():
            raise BadValue(
                _first(odd),
                f"polarity is {values[_first(odd)]:g}. It must be 0/1 or -1/+1, but the column "
                f"holds {show(np.append(values, list(self._met.values())))}. Correct it, or give "
                f"the order with {COLUMNS_OPTION}.",
            )


def _first(mask: NDArray) -> int:
    return int(mask.argmax())


def _compilable(values: NDArray) -> NDArray:
    """In a type that numba takes, and contiguous: the kernels then gain more than that costs."""
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "b":
        return values.view(np.uint8)
    if values.dtype.char in "eg":
        return values.astype(np.float64)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


@kernel
def _coordinates(values: NDArray, origin: int, out: NDArray) -> int:
    """Returns how many are not whole numbers."""
    broken = 0
    for i in range(values.size):
        value = np.float64(values[i]) - origin
        broken += value - np.floor(value) != 0
        out[i] = np.int32(value if (value >= 0) & (value < STRAY) else STRAY)
    return broken


@kernel
def _scale(values: NDArray, scale: int, limit: float, out: NDArray) -> tuple[int, int]:
    """Returns how many are past the limit or NaN, and how many have a fraction.

    The whole part is scaled as an integer: a product of floats would round dates twice.
    """
    absurd = fractional = 0
    for i in range(values.size):
        value = values[i]
        sane = abs(np.float64(value)) < limit
        whole = np.int64(value) if sane else np.int64(0)
        fraction = np.float64(value - whole) if sane else 0.0
        absurd += not sane
        fractional += fraction != 0
        out[i] = whole * scale + np.int64(np.rint(fraction * scale))
    return absurd, fractional


@kernel
def _is_absurd(times: NDArray) -> bool:
    absurd = False
    for i in range(times.size):
        absurd |= (times[i] <= -MAX_TIME_US) | (times[i] >= MAX_TIME_US)
    return absurd


@kernel
def _add(fractions: NDArray, scale: int, out: NDArray) -> None:
    for i in range(fractions.size):
        out[i] += np.int64(np.rint(fractions[i] * scale))


@kernel
def _match(values: NDArray, on: float, off: float, out: NDArray) -> int:
    """Returns how many are neither."""
    others = 0
    for i in range(values.size):
        value = np.float64(values[i])
        out[i] = value == on
        others += (value != on) & (value != off)
    return others
