"""Filters that keep a part of the events: a region, a polarity, a time range, a coarser grid."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from eventkit.checks import check_choice, whole
from eventkit.deriving import Source, check_source, chunks_of, derive
from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.kernel import kernel
from eventkit.limits import MAX_SENSOR_SIDE, MAX_TIME_US
from eventkit.options import POLARITIES
from eventkit.recording import Recording
from eventkit.rows import mapped, rowwise, selected


def crop(source: Source, x: int, y: int, width: int, height: int) -> Source:
    """The events of a region, which becomes the sensor. `x` and `y` are its top left corner."""
    check_source(source)
    x, y = whole("x", x, 0), whole("y", y, 0)
    width, height = whole("width", width, 1), whole("height", height, 1)
    if x + width > source.width or y + height > source.height:
        raise EventkitError(
            f"the crop of {width} x {height} at {x}, {y} reaches past the sensor's "
            f"{source.width} x {source.height}. Choose a region within it."
        )
    return derive(source, "crop", _cropped, (width, height), box=(x, y, width, height))


def keep_polarity(source: Source, polarity: str) -> Source:
    """Only the "on" or only the "off" events."""
    check_choice("polarity", polarity, POLARITIES)
    return derive(source, "polarity", _of_polarity, polarity=polarity)


def between(source: Source, start_us: int | None = None, end_us: int | None = None) -> Source:
    """The events with `start_us <= t < end_us`."""
    start_us = -MAX_TIME_US if start_us is None else whole("start_us", start_us)
    end_us = MAX_TIME_US + 1 if end_us is None else whole("end_us", end_us)
    return derive(source, "time range", _between, start_us=start_us, end_us=end_us)


def downsample(source: Source, factor: int) -> Source:
    """Merge each `factor` x `factor` pixels into one. Every event is kept."""
    check_source(source)
    factor = whole("factor", factor, 1, MAX_SENSOR_SIDE)
    size = -(-source.width // factor), -(-source.height // factor)
    return derive(source, "downsample", _coarser, size, factor=factor)


def inside(x: NDArray, y: NDArray, box: tuple[int, int, int, int]) -> NDArray[np.bool_]:
    """Which points lie in a box (x, y, width, height)."""
    keep = np.empty(x.size, np.bool_)
    rowwise(_inside, x, y, *box, keep)
    return keep


def cut_out(chunk: Columns, box: tuple[int, int, int, int]) -> Columns:
    """The events in a box, counted from its corner, which may lie off the sensor."""
    return selected(chunk, inside(chunk.x, chunk.y, box), box[:2])


def _cropped(source: Events | Recording, box: tuple[int, int, int, int]) -> Iterator[Columns]:
    return (cut_out(chunk, box) for chunk in chunks_of(source))


def _of_polarity(source: Events | Recording, polarity: str) -> Iterator[Columns]:
    for chunk in chunks_of(source):
        is_on = chunk.p.view(np.bool_)
        yield selected(chunk, is_on if polarity == "on" else mapped(np.logical_not, is_on))


def _between(source: Events | Recording, start_us: int, end_us: int) -> Iterator[Columns]:
    if isinstance(source, Recording):
        return source.stream(start_us, end_us)
    rows = slice(source.t.searchsorted(start_us), source.t.searchsorted(end_us))
    return iter([source.columns.take(rows)])


def _coarser(source: Events | Recording, factor: int) -> Iterator[Columns]:
    for x, y, t, p in chunks_of(source):
        yield Columns(mapped(np.floor_divide, x, factor), mapped(np.floor_divide, y, factor), t, p)


@kernel
def _inside(
    x: NDArray, y: NDArray, left: int, top: int, width: int, height: int, keep: NDArray, _: int
) -> None:
    # In 32 bits, twice as many fit a vector.
    x0, x1, y0, y1 = np.int32(left), np.int32(left + width), np.int32(top), np.int32(top + height)
    for i in range(x.size):
        keep[i] = (x[i] >= x0) & (x[i] < x1) & (y[i] >= y0) & (y[i] < y1)
