"""Structured arrays with the fields x, y, t and p, in any order and of any number type."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.kernel import kernel
from eventkit.limits import MAX_SENSOR_SIDE, MAX_TIME_US, check_sensor_size
from eventkit.rows import in_time_order, is_short, parts_of, rowwise
from eventkit.threads import thread_map

FIELDS = frozenset("xytp")
SensorSize = tuple[int, int, int]  # width, height, polarities
Line = tuple[float, float]  # a factor and an offset

GROUP = 64  # rows of a mask that are passed over at once if none is set
SHORTEST_TO_ROUND = 10_000  # over such a span, fractions of t do not matter
OFF_SENSOR, BROKEN_TIME, ODD_POLARITY, UNORDERED = 1, 2, 4, 8


class Unpacked(NamedTuple):
    columns: Columns  # within the size
    width: int
    height: int
    is_ordered: bool

    def ordered(self) -> Columns:
        return self.columns if self.is_ordered else in_time_order(self.columns)


def is_raster(data: NDArray) -> bool:
    """Whether this is frames and not events."""
    if not isinstance(data, np.ndarray):
        raise EventkitError(f"expected a numpy array, not a {type(data).__name__}. Convert later.")
    return data.dtype.names is None


def checked(events: NDArray) -> NDArray:
    """The events as kernels take them: one contiguous row each, in this machine's byte order."""
    dtype = getattr(events, "dtype", None)
    names = getattr(dtype, "names", None)
    if (
        dtype is None
        or not names
        or not FIELDS.issubset(names)
        or events.ndim != 1
        or dtype.hasobject
    ):
        if names:
            raise EventkitError(
                f"expected one row for each event with the fields x, y, t and p, not {names}."
            )
        raise EventkitError(
            f"expected a structured array of events, not a plain {type(events).__name__}. "
            "Transforms of events go before those that make frames."
        )
    return np.ascontiguousarray(events, None if dtype.isnative else dtype.newbyteorder("="))


def copied(events: NDArray) -> NDArray:
    events = checked(events)
    return events.copy() if is_short(events.size) else rewritten(events)


def rewritten(
    events: NDArray,
    keep: NDArray[np.bool_] | None = None,
    *,
    x: Line | None = None,
    y: Line | None = None,
    t: Line | None = None,
    p: Line | None = None,
    backwards: bool = False,
) -> NDArray:
    """A copy of `events[keep]`, made in one pass that also changes the fields given a `line`.

    The new values are cut to whole numbers if the field holds those.
    """
    events = checked(events)[::-1] if backwards else checked(events)
    if is_short(events.size):
        out = np.empty(events.size if keep is None else np.count_nonzero(keep), events.dtype)
        misfits = _rewrite(events, keep, out, x, y, t, p)
    else:
        parts = [(events[r], None if keep is None else keep[r]) for r in parts_of(events.size)]
        sizes = [len(rows) if mask is None else int(np.count_nonzero(mask)) for rows, mask in parts]
        out = np.empty(sum(sizes), events.dtype)
        jobs = zip(parts, np.split(out, np.cumsum(sizes)[:-1]), strict=True)
        found = thread_map(lambda job: _rewrite(*job[0], job[1], x, y, t, p), jobs)
        misfits = int(np.bitwise_or.reduce(found))
    for bit, name in enumerate("xytp" if misfits else ""):
        if misfits >> bit & 1 and out.dtype[name].kind != "f":
            raise EventkitError(
                f"the new values do not fit {out.dtype[name]}. "
                "Check sensor_size, or widen the type."
            )
    return out


def line(factor: float, offset: float = 0) -> Line | None:
    """`value * factor + offset`, in whole numbers if it can be, since those are exact."""
    if factor % 1 or offset % 1:
        return float(factor), float(offset)
    return None if factor == 1 and not offset else (int(factor), int(offset))


def extent(events: NDArray, name: str) -> tuple[float, float]:
    """The least and greatest value of a field. There must be events."""
    field = checked(events)[name]
    if is_short(field.size):
        return _extent(field)
    lows, highs = zip(*thread_map(lambda r: _extent(field[r]), parts_of(field.size)), strict=True)
    return min(lows), max(highs)


def during(events: NDArray, first: float, last: float, *, wanted: bool = True) -> NDArray[np.bool_]:
    """Which events have `first <= t <= last`, or with `wanted` off, which have not."""
    events = checked(events)
    keep = np.empty(events.size, np.bool_)
    rowwise(_during, events, first, last, wanted, keep)
    return keep


def taken(events: NDArray, rows: NDArray[np.intp]) -> NDArray:
    """`events[rows]`."""
    events = checked(events)
    return events.view(f"V{events.itemsize}").take(rows).view(events.dtype)


def in_box(
    events: NDArray, box: tuple[int, int, int, int], *, wanted: bool = True
) -> NDArray[np.bool_]:
    """The same for a box (x, y, width, height). Fields passed apart take three times as long."""
    events = checked(events)
    keep = np.empty(events.size, np.bool_)
    rowwise(_in_box, events, box[0], box[1], box[0] + box[2], box[1] + box[3], wanted, keep)
    return keep


def unpacked(events: NDArray, sensor_size: tuple[int, ...] | None = None) -> Unpacked:
    """The events as columns, checked against the sensor, which defaults to their extent."""
    events = checked(events)
    width, height = (MAX_SENSOR_SIDE,) * 2 if sensor_size is None else map(int, sensor_size[:2])
    check_sensor_size(width, height)
    columns, parts = Columns.empty(events.size), parts_of(events.size)
    if len(parts) == 1:
        faults = _unpack(events, *columns, width, height)
    else:
        found = thread_map(
            lambda rows: _unpack(events[rows], *columns.take(rows), width, height), parts
        )
        steps_back = any(columns.t[rows.start] < columns.t[rows.start - 1] for rows in parts[1:])
        faults = int(np.bitwise_or.reduce(found)) | UNORDERED * steps_back
    if faults & OFF_SENSOR:
        x, y = events["x"], events["y"]
        raise EventkitError(
            f"x runs from {x.min()} to {x.max()} and y from {y.min()} to {y.max()}, but they must "
            f"be whole pixels of a sensor of {width} x {height}. Check sensor_size, and after "
            "SpatialJitter use clip_outliers=True."
        )
    if faults & BROKEN_TIME and not SHORTEST_TO_ROUND <= np.ptp(events["t"]) < MAX_TIME_US:
        raise EventkitError(
            "t has fractions that are too coarse to drop. Keep it in microseconds, as integers."
        )
    if faults & ODD_POLARITY:
        found_values = ", ".join(map(str, np.unique(events["p"])[:8]))
        raise EventkitError(f"p must be 0/1, -1/+1 or boolean, but it holds {found_values}.")
    if sensor_size is None:
        width, height = int(columns.x.max(initial=0)) + 1, int(columns.y.max(initial=0)) + 1
    return Unpacked(columns, width, height, not faults & UNORDERED)


def to_events(events: NDArray, sensor_size: tuple[int, ...] | None = None) -> Events:
    """A structured array as `Events`, in time order."""
    found = unpacked(events, sensor_size)
    return Events.trusted(found.ordered(), found.width, found.height)


def to_array(events: Events | Columns, dtype: np.dtype | None = None) -> NDArray:
    """`Events` as a structured array, by default of tonic's type. Any further field is zero."""
    out = np.zeros(len(events.t), dtype or [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")])
    out["x"], out["y"], out["t"], out["p"] = events.x, events.y, events.t, events.p
    return out


@kernel
def _rewrite(
    events: NDArray,
    keep: NDArray | None,
    out: NDArray,
    x: Line | None,
    y: Line | None,
    t: Line | None,
    p: Line | None,
) -> int:
    """Returns a bit for each field that a value did not fit. numba compiles away what is None."""
    done, size, misfits = np.uint64(0), np.uint64(out.size), 0
    group = events.size + 1 if keep is None else GROUP
    for start in range(0, events.size, group):
        end = min(start + group, events.size)
        if keep is not None and not _is_any(keep, start, end):
            continue
        for i in range(np.uint64(start), np.uint64(end)):
            if keep is not None and done == size:
                return misfits
            # Each row is written and the next kept one overwrites it: no branch is mispredicted.
            old, far = events[i], 0
            out[done] = old
            new = out[done]
            if x is not None:
                new["x"] = exact_x = old["x"] * x[0] + x[1]
                far |= _is_far(new["x"], exact_x)
            if y is not None:
                new["y"] = exact_y = old["y"] * y[0] + y[1]
                far |= _is_far(new["y"], exact_y) << 1
            if t is not None:
                new["t"] = exact_t = old["t"] * t[0] + t[1]
                far |= _is_far(new["t"], exact_t) << 2
            if p is not None:
                new["p"] = old["p"] * p[0] + p[1]
            step = 1 if keep is None else int(keep[i] != 0)
            done, misfits = done + np.uint64(step), misfits | far & -step
    return misfits


@kernel
def _is_any(keep: NDArray, start: int, end: int) -> bool:
    is_any = False
    for i in range(np.uint64(start), np.uint64(end)):
        is_any |= keep[i]
    return is_any


@kernel
def _is_far(stored: float, exact: float) -> bool:
    return (stored != exact) if isinstance(exact, int) else abs(stored - exact) >= 1


@kernel
def _extent(field: NDArray) -> tuple[float, float]:
    low = high = field[0]
    for i in range(field.size):
        low, high = min(low, field[i]), max(high, field[i])
    return low, high


@kernel
def _during(
    events: NDArray, first: float, last: float, wanted: bool, keep: NDArray, _: int
) -> None:
    for i in range(events.size):
        t = events[i]["t"]
        keep[i] = ((t >= first) & (t <= last)) == wanted


@kernel
def _in_box(
    events: NDArray,
    left: int,
    top: int,
    right: int,
    bottom: int,
    wanted: bool,
    keep: NDArray,
    _: int,
) -> None:
    for i in range(events.size):
        x, y = events[i]["x"], events[i]["y"]
        keep[i] = ((x >= left) & (x < right) & (y >= top) & (y < bottom)) == wanted


@kernel
def _unpack(
    events: NDArray, x: NDArray, y: NDArray, t: NDArray, p: NDArray, width: int, height: int
) -> int:
    moved = broken = odd = False
    for i in range(events.size):
        event = events[i]
        ex, ey, et, ep = event["x"], event["y"], event["t"], event["p"]
        column, row, time = np.uint16(ex), np.uint16(ey), np.int64(et)
        x[i], y[i], t[i], p[i] = column, row, time, ep > 0
        moved |= (column != ex) | (row != ey)
        broken |= time != et
        odd |= ep > 1
    back = False
    for i in range(x.size):
        moved |= (x[i] >= np.uint16(width)) | (y[i] >= np.uint16(height))
    for i in range(x.size - 1):
        back |= t[i + 1] < t[i]
    return OFF_SENSOR * moved | BROKEN_TIME * broken | ODD_POLARITY * odd | UNORDERED * back
