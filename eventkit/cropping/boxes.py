"""A tracker's boxes: MOT text, a table with named columns, or Prophesee's `_bbox.npy`."""

from decimal import Decimal
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eventkit.errors import EventkitError, counted, warn
from eventkit.limits import MAX_TIME_US
from eventkit.sources.labels import duplicate_rows
from eventkit.sources.naming import identity
from eventkit.tables import Table, number, read_table

FRAME = ("frame", "frame id", "frame number", "frame no", "frame index", "frame idx")
TRACK = (
    *("track", "track id", "track no", "track number", "tracker id", "tracklet", "tracklet id"),
    *("object id", "obj id", "person", "person id", "pid", "id"),  # a bare id may count the rows
)
MOT_COLUMNS = ("frame", "track", "bb left", "bb top", "bb width", "bb height", "conf")
# For each axis: the names of the near edge, the size, the far edge and the centre.
ACROSS = (
    ("bb left", "left", "x", "x1", "x min", "x0", "bbox left", "bbox x"),
    ("bb width", "width", "w", "bbox width", "bbox w"),
    ("right", "x2", "x max"),
    ("cx", "x center", "center x", "x centre", "centre x"),
)
DOWN = (
    ("bb top", "top", "y", "y1", "y min", "y0", "bbox top", "bbox y"),
    ("bb height", "height", "h", "bbox height", "bbox h"),
    ("bottom", "y2", "y max"),
    ("cy", "y center", "center y", "y centre", "centre y"),
)
_UNITS = {  # in microseconds
    "1e-3": ("ns", "nsec", "nanoseconds"),
    "1": ("us", "μs", "usec", "microseconds"),
    "1e3": ("ms", "msec", "milliseconds"),
    "1e6": ("s", "sec", "seconds"),
}
_MICROSECONDS = {unit: Decimal(scale) for scale, units in _UNITS.items() for unit in units}
_CLOCKS = ("t", "time", "timestamp", "ts")
MOST_PIXELS = 10**6
UNTRACKED = "row "  # a box without a track is one by itself, named after its row

Rectangle = tuple[float, float, float, float]  # x, y, width, height, from 0


class Box(NamedTuple):
    track: str
    moment: int  # a picture's number from 0, or microseconds
    place: Rectangle
    category: int | None = None


class Boxes(NamedTuple):
    rows: list[Box]
    by_frame: bool  # whether a moment is a picture's number
    first_frame: int = 1  # what the file calls the first picture
    on_sensor: bool = False  # in the event sensor's pixels, whichever camera has the pictures


def read_boxes(path: Path) -> Boxes:
    if path.suffix.lower() == ".npy":
        return _prophesee(path)
    usual = (*FRAME, *TRACK, *time_headers(_CLOCKS))
    table = read_table(path, usual_headers=usual, unnamed=MOT_COLUMNS)
    table = _without_lost(table)
    frame_header, time_header = table.find(*FRAME), table.find(*time_headers(_CLOCKS))
    first_frame = 1
    if frame_header:
        moments = _frame_numbers(table, frame_header)
        if (first_frame := min(1, *moments)) == 0:
            warn(["it has a frame 0, so frames count from 0."], path)
        moments = [moment - first_frame for moment in moments]
    elif time_header:
        moments = times_us(table, time_header)
    else:
        raise EventkitError(f"{path} does not say when a box is. Name a column frame or t_us.")

    (lefts, widths), (tops, heights) = _axis(table, ACROSS), _axis(table, DOWN)
    if max(*lefts, *tops, *widths, *heights) <= 1:
        raise EventkitError(f"{path} gives boxes as shares of the picture. Give them in pixels.")
    if max(heights) <= 1:
        raise EventkitError(
            f"{path}: no box is over a pixel high. Without a header, the columns are MOT's: "
            "frame, track, left, top, width, height."
        )
    origin = 1 if table.find(MOT_COLUMNS[2]) else 0  # MOT counts pixels from 1
    track_header = table.find(*TRACK)
    boxes: list[Box] = []
    rows: dict[tuple[str, int], int] = {}
    for row in _considered(table):
        track = identity(table.columns[track_header][row]) if track_header else ""
        track = track or f"{UNTRACKED}{row + 1}"
        if rows.setdefault((track, moments[row]), row) != row:
            raise duplicate_rows(
                table, rows[track, moments[row]], row, f"track {track} at one time"
            )
        place = lefts[row] - origin, tops[row] - origin, widths[row], heights[row]
        boxes.append(Box(track, moments[row], place))
    return Boxes(boxes, bool(frame_header), first_frame)


def time_headers(names: tuple[str, ...]) -> list[str]:
    return [f"{name} {unit}" for name in names for unit in ("", *_MICROSECONDS)]


def times_us(table: Table, header: str) -> list[int]:
    """In the unit that the header ends in. With none, fractions are seconds and the rest us."""
    numbers(table, header, MAX_TIME_US)
    values = [Decimal(cell.replace(",", ".")) for cell in table.columns[header]]
    name = header.casefold().rstrip(" )]")
    # The s that ends `timestamps` is no unit.
    units = [
        unit
        for unit in _MICROSECONDS
        if name.endswith(unit) and (unit != "s" or not name[-2:-1].isalpha())
    ]
    unit = max(units, key=len, default="")
    if not unit:
        has_fractions = any(value != value.to_integral() for value in values)
        unit = "seconds" if has_fractions else "microseconds"
        warn([f"took its times to be {unit}. A header such as t_ms says otherwise."], table.path)
    scale = _MICROSECONDS[unit]
    times = [round(value * scale) for value in values]
    if max(map(abs, times)) > MAX_TIME_US // 4:
        raise EventkitError(f"{table.path}: its times are too large. Name their unit, as in t_ns.")
    return times


def numbers(table: Table, header: str, most: float = MOST_PIXELS) -> list[float]:
    values = []
    for row, cell in enumerate(table.columns[header]):
        if (value := number(cell)) is None or abs(value) > most:
            raise table.error(
                row, f"{header} is {cell!r}. Write a {'smaller ' * bool(value)}number."
            )
        values.append(value)
    return values


def _frame_numbers(table: Table, header: str) -> list[int]:
    values = numbers(table, header, 10**9)
    for row, value in enumerate(values):
        if value < 0 or value % 1:
            raise table.error(
                row, f"the frame is {value:g}. For times, name the column t_us or t_s."
            )
    return list(map(int, values))


def _axis(table: Table, names: tuple[tuple[str, ...], ...]) -> tuple[list[float], list[float]]:
    """Each box's near edge and size."""
    headers = [table.find(*choices, *(f"{name} px" for name in choices)) for choices in names]
    near, size, far, centre = (numbers(table, header) if header else None for header in headers)
    if near and far:  # a width beside both is often the picture's
        size = np.subtract(far, near).tolist()
    elif centre and size and not near:
        near = (np.array(centre) - np.array(size) / 2).tolist()
    if not (near and size):
        raise EventkitError(
            f"{table.path} has the columns {', '.join(table.columns)}. "
            "A box needs left, top, width and height, or x1, y1, x2 and y2."
        )
    if negative := [row for row, side in enumerate(size) if side < 0]:
        raise table.error(negative[0], "the box has a negative size. Check the columns' order.")
    return near, size


def _without_lost(table: Table) -> Table:
    """Trackers leave the box empty where they have lost their target."""
    headers = [header for names in ACROSS + DOWN if (header := table.find(*names))]
    kept = [
        any(cells) for cells in zip(*(table.columns[header] for header in headers), strict=True)
    ]
    if all(kept) or not any(kept):
        return table
    warn([f"left out {counted(kept.count(False), 'row')} with no box."], table.path)
    columns = {header: tuple(compress(cells, kept)) for header, cells in table.columns.items()}
    return Table(table.path, columns, tuple(compress(table.lines, kept)))


def _considered(table: Table) -> list[int]:
    """All rows but those that MOT's ground truth marks as to be ignored."""
    rows = list(range(len(table.lines)))
    if (header := table.find("conf")) is None:
        return rows
    flags = [number(cell) for cell in table.columns[header]]
    if set(flags) != {0, 1}:
        return rows
    warn([f"left out {counted(flags.count(0), 'row')} that a 0 marks as ignored."], table.path)
    return [row for row in rows if flags[row]]


def _prophesee(path: Path) -> Boxes:
    try:
        rows = np.load(path, mmap_mode="r", allow_pickle=False)
        names = rows.dtype.names or ()
        times = rows["t" if "t" in names else "ts"].astype(np.int64).tolist()
        places = np.column_stack([rows[name] for name in "xywh"]).astype(float)
    except (OSError, ValueError, IndexError, EOFError, AttributeError) as error:
        raise EventkitError(
            f"{path} cannot be read as Prophesee's boxes, with the fields t, x, y, w and h."
        ) from error
    if (
        not times
        or not np.abs(places).max() <= MOST_PIXELS
        or max(map(abs, times)) > MAX_TIME_US // 4
    ):
        raise EventkitError(f"{path} holds no boxes, or impossible ones. Export it again.")
    tracks = list(map(str, rows["track_id"].tolist())) if "track_id" in names else []
    if len(set(zip(tracks, times, strict=False))) < len(times):  # detections, with a dummy track
        tracks = [f"{UNTRACKED}{row + 1}" for row in range(len(times))]
    classes = rows["class_id"].tolist() if "class_id" in names else [None] * len(times)
    return Boxes(
        list(map(Box, tracks, times, map(tuple, places.tolist()), classes)), False, on_sensor=True
    )
