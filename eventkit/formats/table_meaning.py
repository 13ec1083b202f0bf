"""What a table's columns mean: which is which, the unit of time, and how polarity is spelled."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError, UnknownFormat
from eventkit.limits import MAX_SENSOR_SIDE
from eventkit.listing import listed
from eventkit.options import ReadOptions

ROLES = "xytp"
SAMPLE_ROWS = 1 << 14
COLUMNS_OPTION = "--columns, such as txyp, with _ for a column to skip (Python: columns=)"
UNIT_OPTION = "--time-unit s, ms, us or ns (Python: time_unit=)"

ROLE_NAMES = {
    "x": "x xs col",
    "y": "y ys",
    "t": "t ts time times timestamp timestamps stamp",
    "p": "p ps pol pols polarity polarities on sign",
}
UNIT_NAMES = {
    "s": "seconds second secs sec s",
    "ms": "milliseconds millisecond millis msec ms",
    "us": "microseconds microsecond micros usec us \N{GREEK SMALL LETTER MU}s",
    "ns": "nanoseconds nanosecond nanos nsec ns",
}
FILLERS = "event events ev in pos position coord coords coordinate addr address pixel pixels px"
POLARITY_WORDS = {
    **dict.fromkeys(("true", "t", "on", "+", "pos", "positive", "yes", "y", "up", "high"), 1),
    **dict.fromkeys(("false", "f", "off", "-", "neg", "negative", "no", "n", "down", "low"), 0),
}
SHIFTED_POLARITIES = ({1, 2}, {0, 255})  # MATLAB's counting from 1; black and white

# The years 2001 to 2100, in seconds since 1970.
EARLIEST_DATE, LATEST_DATE = 1e9, 4.1e9
LONGEST_UPTIME_US = 1e11  # a day or so

Order = dict[str, int]  # the column of each role
Sample = Mapping[int, NDArray[np.float64]]  # the first rows of some columns


class Meaning(NamedTuple):
    order: Order
    unit: str
    unit_is_guess: bool
    polarities: tuple[int, int] | None  # (OFF, ON), unless they are the usual ones
    notes: dict[str, str]


@lru_cache(maxsize=256)
def role_in(name: str) -> str | None:
    """`t` for `Timestamp [us]` or `event_time`, and None for `t_offset`."""
    roles = {_key_of(word, ROLE_NAMES) for word in _words(name) if not _key_of(word, UNIT_NAMES)}
    return roles.pop() if len(roles) == 1 else None


def unit_in(name: str) -> str | None:
    return next(filter(None, (_key_of(word, UNIT_NAMES) for word in _words(name))), None)


def stated_order(names: Sequence[str], columns: str | None) -> Order:
    """The roles that the `columns` option gives, or else those that the names give."""
    if columns is not None:
        parts = re.findall(r"[^\s,;]+", columns)
        parts = parts if len(parts) > 1 else list(columns.strip())
        roles = [part if part == "_" else role_in(part) or "?" for part in parts]
        if sorted(role for role in roles if role != "_") != sorted(ROLES):
            raise EventkitError(f"{columns!r} is no order of x, y, t and p. Use {COLUMNS_OPTION}.")
        if len(roles) != len(names):
            raise EventkitError(
                f"the table has {len(names)} columns, but {columns!r} lists {len(roles)}. "
                f"List them all in {COLUMNS_OPTION}."
            )
        return {role: roles.index(role) for role in ROLES}
    order: Order = {}
    for column, name in enumerate(names):
        if (role := role_in(name)) and order.setdefault(role, column) != column:
            raise EventkitError(
                f"the columns {names[order[role]]!r} and {name!r} could both be {role}. "
                f"Choose with {COLUMNS_OPTION}."
            )
    return order


def interpret(
    names: Sequence[str], order: Order, sample: Sample, options: ReadOptions, unit: str | None
) -> Meaning:
    """Infer what the file and the options leave open. A column without a name has ""."""
    notes = {}
    if len(order) < len(ROLES):
        order = _infer_order(names, order, sample)
        notes["columns"] = (
            f"took the columns to be {', '.join(sorted(order, key=order.__getitem__))} "
            "(--columns or columns= overrides it)"
        )
    for role in "xy":
        if _mostly_outside(values := sample[order[role]]):
            raise EventkitError(
                f"column {order[role] + 1} cannot be {role}: it holds {show(values)}. "
                f"Give the order with {COLUMNS_OPTION}."
            )

    times = sample[order["t"]]
    times = times[np.isfinite(times)]
    stated = options.time_unit or unit_in(names[order["t"]]) or unit
    unit = stated or _infer_unit(times)
    if not stated and times.size:
        notes["unit"] = (
            f"took the times to be {UNIT_NAMES[unit].split()[0]} "
            "(--time-unit or time_unit= overrides it)"
        )

    polarities = None
    if (pair := _pair(sample[order["p"]])) in SHIFTED_POLARITIES:
        polarities = int(min(pair)), int(max(pair))
        notes["polarity"] = "took polarity {} to be OFF and {} to be ON".format(*polarities)
    return Meaning(order, unit, not stated, polarities, notes)


def oriented(size: tuple[int, int], sample: Sample, meaning: Meaning) -> tuple[int, int]:
    """A size from two bare numbers, which people write either way round."""
    x, y = (sample[meaning.order[role]] for role in "xy")
    fitting = np.count_nonzero((x < size[0]) & (y < size[1]))
    if fitting < np.count_nonzero((x < size[1]) & (y < size[0])) == x.size:
        meaning.notes["size"] = f"took the size to be {size[1]} x {size[0]}, as the events fit that"
        return size[1], size[0]
    if 2 * fitting < x.size:
        raise EventkitError(
            f"most events lie outside the {size[0]} x {size[1]} sensor that the file seems to "
            "state. Give the true size with --size WxH (Python: size=)."
        )
    return size


def show(values: NDArray) -> str:
    """A column's distinct values, for a message."""
    return listed([f"{value:.16g}" for value in np.unique(values)], most=6)


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = re.findall(r"(?:[^\W\d_]|\ufffd)+|(?<![@\d])\d+", spaced)
    return [word for word in words if word not in FILLERS.split()]


def _key_of(word: str, names: dict[str, str]) -> str | None:
    return next((key for key, spellings in names.items() if word in spellings.split()), None)


def _infer_order(names: Sequence[str], known: Order, sample: Sample) -> Order:
    way_out = f"If it holds events, give the order with {COLUMNS_OPTION}."
    if any(names) and (len(known) < 2 or len(sample) != len(ROLES)):
        missing = ", ".join(role for role in ROLES if role not in known)
        raise UnknownFormat(f"none of the columns {listed(names, 8)} is {missing}. {way_out}")
    if len(names) != len(ROLES) or len(sample) != len(ROLES):
        raise UnknownFormat(f"the table has {len(names)} columns and no names. {way_out}")

    free = [column for column in sample if column not in known.values()]
    polarities = [known["p"]] if "p" in known else [c for c in free if _is_polarity(sample[c])]
    if not polarities:
        fewest = min(free, key=lambda column: np.unique(sample[column]).size)
        flawed = np.unique(sample[fewest]).size < min(6, sample[fewest].size)
        raise (EventkitError if flawed else UnknownFormat)(
            f"no column has the two values of a polarity; the nearest, column {fewest + 1}, "
            f"holds {show(sample[fewest])}. {way_out}"
        )
    times = (
        [known["t"]]
        if "t" in known
        else [c for c in free if _is_no_coordinate(sample[c])]
        or [c for c in free if _rises(sample[c])]
    )
    fitting = [
        order
        for order in (dict(zip(ROLES, columns, strict=True)) for columns in permutations(sample))
        if known.items() <= order.items()
        and order["t"] in times
        and order["p"] in polarities
        and (order["x"] < order["y"] or "x" in known or "y" in known)
    ]
    if len(fitting) != 1 and sample[free[0]].size:
        unclear = "polarity" if len({order["t"] for order in fitting}) == 1 else "time"
        raise EventkitError(
            f"it is unclear which column is {unclear}. Give the order with {COLUMNS_OPTION}."
        )
    return fitting[0]


def _pair(values: NDArray) -> set[float]:
    """The distinct values if there are at most two, and otherwise {NaN}."""
    ends = {float(values.min()), float(values.max())} if values.size else set()
    return ends if np.isin(values, list(ends)).all() else {np.nan}


def _is_polarity(values: NDArray) -> bool:
    pair = _pair(values)
    return pair <= {0, 1} or pair <= {-1, 1} or pair in SHIFTED_POLARITIES


def _mostly_outside(values: NDArray) -> bool:
    return _mostly((values < 0) | (values >= MAX_SENSOR_SIDE))


def _mostly(mask: NDArray) -> bool:
    return 2 * int(np.count_nonzero(mask)) > mask.size


def _is_no_coordinate(values: NDArray) -> bool:
    return _mostly_outside(values) or _mostly(values != np.floor(values))


def _rises(values: NDArray) -> bool:
    """Disorder or a reset walks time back over its range once or twice; a coordinate, often."""
    values = values[np.isfinite(values)]
    if not values.size:
        return True
    descent = -np.minimum(np.diff(values), 0).sum()
    return bool(descent <= np.ptp(values) * min(2, values.size / 50))


def _infer_unit(times: NDArray) -> str:
    if not times.size:
        return "us"
    first = abs(times[0])

    def is_date(per_second: float) -> bool:
        return bool(EARLIEST_DATE <= first / per_second < LATEST_DATE)

    whole = (times == np.floor(times)).all()
    long_uptime = first < EARLIEST_DATE * 1e6 and not is_date(1e3) and (times % 1000).any()
    if not whole and first < LATEST_DATE:
        return "s"
    if whole and is_date(1e9):
        return "ns"
    if whole and (first < LONGEST_UPTIME_US or is_date(1e6) or long_uptime):
        return "us"
    raise EventkitError(
        f"the unit of its times is unclear: they start at {times[0]:.16g}. "
        f"Give it with {UNIT_OPTION}."
    )
