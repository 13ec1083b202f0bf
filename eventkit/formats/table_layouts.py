"""Which of a file's named arrays are the events, and what the file says about them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from math import prod
from posixpath import basename, dirname, join
from typing import Any, NamedTuple

import numpy as np

from eventkit.errors import EventkitError, UnknownFormat
from eventkit.formats.reader import choose_camera
from eventkit.formats.table_arrays import Array
from eventkit.formats.table_meaning import ROLES, role_in, unit_in
from eventkit.limits import MAX_TIME_US
from eventkit.listing import listed

MAX_COLUMNS = 32
MAX_ROW_BYTES = 512
MAX_FACT_BYTES = 256
UNIT_FACTS = ("time_unit", "unit", "units")
FACTS = {"width", "height", "geometry", "sensor_resolution", "t_offset", *UNIT_FACTS}


@dataclass
class Contents:
    """A file's arrays, and its scalars and attributes named in FACTS, by paths such as `a/b`."""

    arrays: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Column(NamedTuple):
    name: str  # empty in a matrix
    array: Array
    axis: int
    part: str | int | None  # the field of a record, or the column of a matrix

    @property
    def is_numeric(self) -> bool:
        dtype = self.array.dtype[self.part] if isinstance(self.part, str) else self.array.dtype
        return dtype.kind in "biuf"


@dataclass
class Layout:
    """One camera's events."""

    place: str
    columns: list[Column]
    unit: str | None = None
    size: tuple[int, int] | None = None
    size_is_bare: bool = False  # two numbers that may be either way round
    offset_us: int = 0
    milliseconds: Array | None = None  # the first row of each, as in DSEC

    @property
    def rows(self) -> int:
        return self.columns[0].array.shape[self.columns[0].axis]

    @property
    def has_order(self) -> bool:
        """Separate arrays have only their names, so the `columns` option does not apply."""
        return self.columns[0].part is not None


def find_layout(contents: Contents, camera: str | int | None) -> Layout:
    tables = {
        place: columns for place, array in contents.arrays.items() if (columns := _split(array))
    }
    named = _groups(contents.arrays) | {
        place: columns
        for place, columns in tables.items()
        if {role_in(column.name) for column in columns} >= set(ROLES)
    }
    found = (
        named
        or {place: columns for place, columns in tables.items() if "event" in place.lower()}
        or {place: columns for place, columns in tables.items() if len(columns) == len(ROLES)}
        or tables
    )
    if not found:
        held = [f"{place} {array.shape}".strip() for place, array in contents.arrays.items()]
        raise UnknownFormat(
            f"it holds no events: found {listed(held, 6) or 'no table'}, but eventkit needs "
            "arrays or fields x, y, t and p, or a matrix with four such columns."
        )
    places = sorted(found)
    place = places[choose_camera(places, camera) if len(places) > 1 else 0]
    layout = Layout(place, found[place])
    if len({column.array.shape[column.axis] for column in layout.columns}) > 1:
        lengths = (f"{c.name} has {c.array.shape[c.axis]:,}" for c in layout.columns)
        raise EventkitError(f"its arrays differ in length: {', '.join(lengths)}. Save them again.")
    try:
        _apply_facts(layout, contents)
    except EventkitError:
        raise
    except (TypeError, ValueError, OverflowError):
        stated = [f"{path}={value}" for path, value in contents.facts.items()]
        raise EventkitError(
            f"its size or time offset is no usable number: {listed(stated, 6)}. Correct that."
        ) from None
    return layout


def _split(array: Array) -> list[Column]:
    """The columns of records or of a matrix, which may lie on its side."""
    if array.dtype.names:
        if len(array.shape) != 1 or array.dtype.itemsize > MAX_ROW_BYTES:
            return []
        numbered = array.dtype.names[0] == "f0"  # numpy's stand-ins for names
        return [Column("" if numbered else name, array, 0, name) for name in array.dtype.names]
    if len(array.shape) != 2 or array.dtype.kind not in "iuf":
        return []
    widths = [(n, axis) for axis, n in enumerate(array.shape[::-1]) if 4 <= n <= MAX_COLUMNS]
    width, axis = min(widths, default=(0, 0))
    return [Column("", array, axis, part) for part in range(width)]


def _groups(arrays: dict[str, Array]) -> dict[str, list[Column]]:
    """The places that have a vector for each role."""
    groups = defaultdict(list)
    for path, array in arrays.items():
        axis = int(array.shape[0] == 1 and len(array.shape) == 2)
        if role_in(basename(path)) and prod(array.shape) == array.shape[axis]:
            groups[dirname(path)].append(Column(basename(path), array, axis, None))
    return {
        place: columns
        for place, columns in groups.items()
        if {role_in(column.name) for column in columns} == set(ROLES)
    }


def _apply_facts(layout: Layout, contents: Contents) -> None:
    time = next((column.name for column in layout.columns if role_in(column.name) == "t"), "")
    places = [join(layout.place, time)]
    while places[-1]:
        places.append(dirname(places[-1]))

    def nearest(name: str, among: dict[str, Any] = contents.facts) -> Any:
        return next((among[path] for p in places if (path := join(p, name)) in among), None)

    if nearest("width") is not None and nearest("height") is not None:
        layout.size = int(_scalar(nearest("width"))), int(_scalar(nearest("height")))
    elif match := re.fullmatch(r"(\d+)x(\d+)", str(_scalar(nearest("geometry")))):
        layout.size = int(match[1]), int(match[2])
    elif np.size(pair := nearest("sensor_resolution")) == 2:
        height, width = map(int, np.ravel(pair))
        layout.size, layout.size_is_bare = (width, height), True
    if layout.size == (0, 0):  # how some writers say that they do not know
        layout.size = None

    layout.milliseconds = nearest("ms_to_idx", contents.arrays)
    if (offset := nearest("t_offset")) is not None:
        layout.offset_us = int(offset := _scalar(offset))
        if layout.offset_us != offset or abs(offset) > MAX_TIME_US:
            raise ValueError
    unit = next((unit for name in UNIT_FACTS if (unit := nearest(name)) is not None), None)
    if unit is not None:
        layout.unit = unit_in(str(_scalar(unit))) or str(_scalar(unit))
    elif offset is not None or layout.milliseconds or layout.place == "CD/events":
        layout.unit = "us"  # DSEC and Prophesee
    if re.fullmatch("davis/(left|right)/events", layout.place) and len(layout.columns) == 4:
        layout.columns = [  # MVSEC
            column._replace(name=column.name or role)
            for column, role in zip(layout.columns, "xytp", strict=True)
        ]


def _scalar(value: Any) -> Any:
    value = np.asarray(value).item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value
