"""Transforms of where events are, and of their polarity."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventkit.augmentations.draws import jitter_places
from eventkit.augmentations.dropping import random_box
from eventkit.checks import check_choice, real, whole
from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.transforms import chance
from eventkit.transforms.arrays import (
    Line,
    SensorSize,
    checked,
    copied,
    extent,
    in_box,
    line,
    rewritten,
    to_array,
)
from eventkit.transforms.representations import ToFrame


@dataclass(frozen=True)
class CenterCrop:
    """Keep the middle `size` (width, height) of the sensor."""

    sensor_size: SensorSize
    size: int | tuple[int, int]

    def __call__(self, events: NDArray) -> NDArray:
        width, height = _pair(self.size)
        left, top = (self.sensor_size[0] - width) // 2, (self.sensor_size[1] - height) // 2
        return _cut_out(events, (left, top, width, height))


@dataclass(frozen=True)
class RandomCrop:
    sensor_size: SensorSize
    target_size: tuple[int, int]

    def __post_init__(self) -> None:
        for side, most in zip(self.target_size[:2], self.sensor_size, strict=False):
            whole("each side of target_size", side, 1, most)

    def __call__(self, events: NDArray) -> NDArray:
        return _cut_out(
            events, random_box(self.sensor_size[:2], *self.target_size[:2], chance.seed())
        )


@dataclass(frozen=True)
class RandomFlipLR:
    sensor_size: SensorSize
    p: float = 0.5

    def __post_init__(self) -> None:
        chance.check_share("p", self.p)

    def __call__(self, events: NDArray) -> NDArray:
        return rewritten(events, x=_mirroring(self.sensor_size[0], self.p))


@dataclass(frozen=True)
class RandomFlipUD(RandomFlipLR):
    def __call__(self, events: NDArray) -> NDArray:
        return rewritten(events, y=_mirroring(self.sensor_size[1], self.p))


@dataclass(frozen=True)
class RandomFlipPolarity:
    """With a chance of `p`, swap ON and OFF in all events."""

    p: float = 0.5

    def __post_init__(self) -> None:
        chance.check_share("p", self.p)

    def __call__(self, events: NDArray) -> NDArray:
        return rewritten(events, p=swapping(events)) if chance.happens(self.p) else copied(events)


@dataclass(frozen=True)
class MergePolarities:
    """Set every polarity to 0."""

    def __call__(self, events: NDArray) -> NDArray:
        return rewritten(events, p=(0, 0))


@dataclass(frozen=True)
class SpatialJitter:
    """Move each event by normal noise with these variances and this covariance."""

    sensor_size: SensorSize
    var_x: float = 1
    var_y: float = 1
    sigma_xy: float = 0
    clip_outliers: bool = False

    def __post_init__(self) -> None:
        most = math.sqrt(real("var_x", self.var_x, 0) * real("var_y", self.var_y, 0))
        real("sigma_xy", self.sigma_xy, -most, most)

    def __call__(self, events: NDArray) -> NDArray:
        a = math.sqrt(self.var_x)
        b = self.sigma_xy / a if a else 0.0
        events = copied(events)
        places = events["x"], events["y"]
        jitter_places(
            places, places, (a, b, math.sqrt(max(self.var_y - b * b, 0))), chance.seed(), 0
        )
        if not self.clip_outliers:
            return events
        return rewritten(events, in_box(events, (0, 0, *self.sensor_size[:2])))


@dataclass(frozen=True)
class Downsample:
    """Multiply times and places, rounding down. `target_size` replaces `spatial_factor`."""

    time_factor: float = 1
    spatial_factor: float | tuple[float, float] = 1
    sensor_size: SensorSize | None = None
    target_size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.target_size is not None and self.sensor_size is None:
            raise EventkitError("Downsample needs a sensor_size beside its target_size.")

    def __call__(self, events: NDArray) -> NDArray:
        across, down = _pair(self.spatial_factor)
        if self.target_size is not None and self.sensor_size is not None:
            across, down = np.divide(self.target_size[:2], self.sensor_size[:2]).tolist()
        return rewritten(events, x=line(across), y=line(down), t=line(self.time_factor))


@dataclass(frozen=True)
class EventDownsampling:
    """Downsample by integrating and firing in steps of `dt` milliseconds (Ghosh et al., 2023).

    The `integrator` fires when a pixel's ON minus OFF reaches `noise_threshold`. The
    `differentiator` integrates in finer steps, and fires where a pixel's rate is about to rise.
    """

    sensor_size: SensorSize
    target_size: tuple[int, int]
    downsampling_method: str
    dt: float | None = None
    noise_threshold: int | None = None
    differentiator_time_bins: int | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.downsampling_method, ("integrator", "differentiator"))

    def __call__(self, events: NDArray) -> NDArray:
        dt_us, threshold = (
            real("dt", self.dt, 1e-3) * 1000,
            real("noise_threshold", self.noise_threshold, 0),
        )
        steps = 1
        if self.downsampling_method == "differentiator":
            steps = whole("differentiator_time_bins", self.differentiator_time_bins, 1)
        small = Downsample(sensor_size=self.sensor_size, target_size=self.target_size)(events)
        frames = ToFrame((*self.target_size[:2], 2), time_window=dt_us / steps)(small)
        fired, membrane = np.zeros(frames.shape, np.bool_), np.zeros(frames.shape[2:], np.int64)
        for (off, on), spikes in zip(frames, fired, strict=True):
            membrane += on - off
            spikes[:] = membrane >= threshold, membrane <= -threshold
            membrane[spikes.any(0)] = 0
        if self.downsampling_method == "differentiator":
            rates = np.add.reduceat(fired, np.arange(0, len(fired), steps), dtype=np.int32)
            rises = np.diff(rates[:, ::-1], axis=0) > 0
            step, y, x, p = np.nonzero(rises.transpose(0, 2, 3, 1))
        else:
            step, is_off, y, x = np.nonzero(fired)
            p = 1 - is_off
        t = step * dt_us
        time_type = "i4" if t.max(initial=0) < 2**31 else "i8"
        dtype = np.dtype([("x", "i4"), ("y", "i4"), ("p", "i4"), ("t", time_type)])
        return to_array(Columns(x, y, t, p), dtype)  # type: ignore[arg-type]


def swapping(events: NDArray) -> Line:
    """What swaps their polarities. Events that are all ON are taken as 0/1."""
    is_signed = checked(events).dtype["p"].kind in "if" and events.size
    return -1, 0 if is_signed and extent(events, "p")[0] < 0 else 1


def _mirroring(side: int, p: float) -> Line | None:
    return line(-1, side - 1) if chance.happens(p) else None


def _pair(value: Any) -> Any:
    return (value, value) if type(value) in (int, float) else np.broadcast_to(value, 2).tolist()


def _cut_out(events: NDArray, box: tuple[int, int, int, int]) -> NDArray:
    return rewritten(events, in_box(events, box), x=line(1, -box[0]), y=line(1, -box[1]))
