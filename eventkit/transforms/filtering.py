"""Transforms that drop events by a rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventkit.augmentations.draws import survivors
from eventkit.checks import real, whole
from eventkit.filters.noise import Rest, Support, on_pixels
from eventkit.kernel import kernel
from eventkit.representations.counts import add_counts
from eventkit.transforms import chance
from eventkit.transforms.arrays import SensorSize, Unpacked, checked, is_raster, kept, unpacked


@dataclass(frozen=True)
class Denoise:
    """Keep an event if one of its four side neighbours fired less than `filter_time` before."""

    filter_time: float

    def __call__(self, events: NDArray) -> NDArray:
        found, window = unpacked(events), math.ceil(real("filter_time", self.filter_time, 0))
        support = Support(found.width, found.height, _earliest(found), window, corners=False)
        return kept(events, support(found.columns))


@dataclass(frozen=True)
class RefractoryPeriod:
    """Keep an event if more than `delta` has passed since its pixel's last, kept or not."""

    delta: int | tuple[int, int]

    def __call__(self, events: NDArray) -> NDArray:
        found, period = unpacked(events), int(real("delta", chance.drawn(self.delta), 0)) + 1
        rest = Rest(found.width, found.height, _earliest(found), period, restart=True)
        return kept(events, rest(found.columns))


@dataclass(frozen=True)
class Decimation:
    """Keep every `n`th event of each pixel."""

    n: int

    def __call__(self, events: NDArray) -> NDArray:
        columns, width, height, _ = unpacked(events)
        keep, seen = np.empty(columns.size, np.bool_), np.zeros((height, width), np.int64)
        _every_nth(columns.x, columns.y, seen, whole("n", self.n, 1), keep)
        return kept(events, keep)


@dataclass(frozen=True)
class CropTime:
    """Keep `min <= t <= max`."""

    min: int = 0
    max: int | None = None

    def __call__(self, events: NDArray) -> NDArray:
        t = checked(events)["t"]
        return kept(
            events, t >= self.min if self.max is None else (t >= self.min) & (t <= self.max)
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
        columns, width, height, _ = unpacked(data)
        dropped = self._listed(height, width)
        if self.hot_pixel_frequency and columns.size:
            counts = np.zeros((2, height, width), np.int32)
            add_counts(counts, (columns,))
            dropped |= counts.sum(0) > self.hot_pixel_frequency * int(np.ptp(columns.t)) / 1e6
        return kept(data, on_pixels(columns, ~dropped))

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
        return kept(data, on_pixels(columns, self._sound(height, width)))

    def _sound(self, height: int, width: int) -> NDArray[np.bool_]:
        return survivors(height * width, float(self.p), chance.seed(), 0).reshape(height, width)


def _earliest(found: Unpacked) -> int:
    t = found.columns.t
    return int(t[0] if found.is_ordered else t.min()) if t.size else 0


def _blanked(frames: NDArray, pixels: NDArray[np.bool_]) -> NDArray:
    return np.where(pixels, frames.dtype.type(0), frames)


@kernel
def _every_nth(x: NDArray, y: NDArray, seen: NDArray, n: int, keep: NDArray) -> None:
    for i in range(x.size):
        count = seen[y[i], x[i]] + 1
        keep[i] = count == n
        seen[y[i], x[i]] = count * (count != n)
