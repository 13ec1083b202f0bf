"""Transforms that drop events by a rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventkit.augmentations.draws import survivors
from eventkit.checks import real, whole
from eventkit.filters.noise import Rest, Support, count_pixels, on_pixels
from eventkit.kernel import kernel
from eventkit.limits import MAX_SENSOR_SIDE
from eventkit.rows import rowwise, time_order
from eventkit.transforms import chance
from eventkit.transforms.arrays import SensorSize, checked, during, is_raster, rewritten, unpacked


@dataclass(frozen=True)
class Denoise:
    """Keep an event if one of its four side neighbours fired less than `filter_time` before."""

    filter_time: float

    def __call__(self, events: NDArray) -> NDArray:
        window = math.ceil(real("filter_time", self.filter_time, 0))
        return _judged(events, Support, window, False)


@dataclass(frozen=True)
class RefractoryPeriod:
    """Keep an event if more than `delta` has passed since its pixel's last, kept or not."""

    delta: int | tuple[int, int]

    def __call__(self, events: NDArray) -> NDArray:
        period = int(real("delta", chance.drawn(self.delta), 0)) + 1
        return _judged(events, Rest, period, True)


@dataclass(frozen=True)
class Decimation:
    """Keep every `n`th event of each pixel."""

    n: int

    def __call__(self, events: NDArray) -> NDArray:
        columns, width, height, _ = unpacked(events)
        keep, seen = np.empty(columns.size, np.bool_), np.zeros((height, width), np.int64)
        _every_nth(columns.x, columns.y, seen, whole("n", self.n, 1), keep)
        return rewritten(events, keep)


@dataclass(frozen=True)
class CropTime:
    """Keep `min <= t <= max`."""

    min: int = 0
    max: int | None = None

    def __call__(self, events: NDArray) -> NDArray:
        return rewritten(
            events, during(events, self.min, math.inf if self.max is None else self.max)
        )


@dataclass(frozen=True)
class DropPixel:
    """Drop the pixels at `coordinates` (x, y), and those that pass `hot_pixel_frequency`.

    That is in Hz for events, and for frames a pixel's total over all of them.
    """

    coordinates: Sequence[tuple[int, int]] | None = None
    hot_pixel_frequency: float | None = None

    def __call__(self, data: NDArray) -> NDArray:
        if is_raster(data):
            dropped = self._listed(*data.shape[-2:])
            if self.hot_pixel_frequency:
                dropped |= data.reshape(-1, *dropped.shape).sum(0) > self.hot_pixel_frequency
            return _blanked(data, dropped)
        if not self.hot_pixel_frequency:
            keep = np.empty(len(data), np.bool_)
            rowwise(_unlisted, checked(data), self._listed(*self._reach()), keep)
            return rewritten(data, keep)
        columns, width, height, _ = unpacked(data)
        dropped = self._listed(height, width)
        if columns.size:
            counts = count_pixels((columns,), width, height)
            dropped |= counts > self.hot_pixel_frequency * int(np.ptp(columns.t)) / 1e6
        return rewritten(data, on_pixels(columns, ~dropped))

    def _reach(self) -> tuple[int, int]:
        """A height and width that hold the coordinates, and one row and column more."""
        xs, ys = zip((0, 0), *(() if self.coordinates is None else self.coordinates), strict=True)
        return min(int(max(ys)), MAX_SENSOR_SIDE) + 2, min(int(max(xs)), MAX_SENSOR_SIDE) + 2

    def _listed(self, height: int, width: int) -> NDArray[np.bool_]:
        pixels = np.zeros((height, width), np.bool_)
        for x, y in () if self.coordinates is None else self.coordinates:
            if 0 <= x < width and 0 <= y < height:
                pixels[y, x] = True
        return pixels


@dataclass(frozen=True)
class RandomDropPixel:
    """Drop each pixel with a chance of `p`, in events or in frames."""

    p: float
    sensor_size: SensorSize | None = None

    def __post_init__(self) -> None:
        chance.check_share("p", self.p)

    def __call__(self, data: NDArray) -> NDArray:
        if is_raster(data):
            return _blanked(data, ~self._sound(*data.shape[-2:]))
        columns, width, height, _ = unpacked(data, self.sensor_size)
        return rewritten(data, on_pixels(columns, self._sound(height, width)))

    def _sound(self, height: int, width: int) -> NDArray[np.bool_]:
        return survivors(height * width, float(self.p), chance.seed(), 0).reshape(height, width)


def _judged(events: NDArray, judge: type[Support | Rest], wait_us: int, switch: bool) -> NDArray:
    """Events are judged in time order, and those that stay keep the order that they had."""
    found = unpacked(events)
    order = slice(None) if found.is_ordered else time_order(found.columns.t)
    columns = found.columns.take(order)
    origin_us = int(columns.t[0]) if columns.size else 0
    keep = judge(found.width, found.height, origin_us, wait_us, switch)(columns)
    if not found.is_ordered:
        keep[order] = keep.copy()
    return rewritten(events, keep)


def _blanked(frames: NDArray, pixels: NDArray[np.bool_]) -> NDArray:
    return np.where(pixels, frames.dtype.type(0), frames)


@kernel
def _unlisted(events: NDArray, listed: NDArray, keep: NDArray, _: int) -> None:
    """Any place beyond the table counts as its last row or column, where nothing is listed."""
    last_y, last_x = np.uint64(listed.shape[0] - 1), np.uint64(listed.shape[1] - 1)
    for i in range(events.size):
        x, y = np.uint64(np.int64(events[i]["x"])), np.uint64(np.int64(events[i]["y"]))
        keep[i] = not listed[min(y, last_y), min(x, last_x)]


@kernel
def _every_nth(x: NDArray, y: NDArray, seen: NDArray, n: int, keep: NDArray) -> None:
    for i in range(x.size):
        count = seen[y[i], x[i]] + 1
        keep[i] = count == n
        seen[y[i], x[i]] = count * (count != n)
