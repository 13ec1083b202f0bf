"""Structured arrays with the fields x, y, t and p, in any order and of any number type."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.kernel import kernel
from eventkit.limits import MAX_SENSOR_SIDE, MAX_TIME_US, check_sensor_size
from eventkit.rows import in_time_order, parts_of, rowwise
from eventkit.threads import thread_map

FIELDS = frozenset("xytp")
SensorSize = tuple[int, int, int]  # width, height, polarities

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
    """numpy copies a structured array field by field, which takes several times as long."""
    events = checked(events)
    out = np.empty_like(events)
    rowwise(_copy, events, out)
    return out


def reversed_rows(events: NDArray) -> NDArray:
    events = checked(events)
    out = np.empty_like(events)
    rowwise(_copy, events[::-1], out)
    return out


def kept(events: NDArray, keep: NDArray[np.bool_]) -> NDArray:
    """`events[keep]`."""
    events, parts = checked(events), parts_of(keep.size)
    sizes = [int(np.count_nonzero(keep[rows])) for rows in parts]
    out = np.empty(sum(sizes), events.dtype)
    if len(parts) == 1:
        _keep(events, keep, out)
    else:
        jobs = zip(parts, np.split(out, np.cumsum(sizes)[:-1]), strict=True)
        thread_map(lambda job: _keep(events[job[0]], keep[job[0]], job[1]), jobs)
    return out


def taken(events: NDArray, rows: NDArray[np.intp]) -> NDArray:
    """`events[rows]`."""
    events = checked(events)
    return events.view(f"V{events.itemsize}").take(rows).view(events.dtype)


def rescale(field: NDArray, factor: float, offset: float = 0) -> None:
    """`field * factor + offset` in place, cut to a whole number if the field holds those."""
    number, wrapped = float if factor % 1 or offset % 1 else int, np.zeros(1, np.bool_)
    rowwise(_rescale, field, number(factor), number(offset), wrapped)
    if wrapped[0] and field.dtype.kind != "f":
        raise EventkitError(
            f"the new values do not fit {field.dtype}. Check sensor_size, or widen the type."
        )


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
def _copy(events: NDArray, out: NDArray, _: int) -> None:
    for i in range(events.size):
        out[i] = events[i]


@kernel
def _rescale(field: NDArray, factor: float, offset: float, wrapped: NDArray, _: int) -> None:
    far = False
    for i in range(field.size):
        value = field[i] * factor + offset
        field[i] = value
        far |= abs(field[i] - value) >= 1
    if far:
        wrapped[0] = True


@kernel
def _keep(events: NDArray, keep: NDArray, out: NDArray) -> None:
    # Every row is written and the next kept one overwrites it, so no branch is mispredicted.
    i = done = np.uint64(0)
    while done < np.uint64(out.size):
        out[done] = events[i]
        done += np.uint64(keep[i])
        i += np.uint64(1)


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
