"""Transforms that take events away at random, or add some."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventkit.augmentations.draws import all_but
from eventkit.augmentations.dropping import MOST_NOISE_EVENTS, noise, random_box, random_stretch
from eventkit.checks import whole
from eventkit.rows import time_order
from eventkit.transforms import chance
from eventkit.transforms.arrays import (
    SensorSize,
    checked,
    copied,
    during,
    extent,
    in_box,
    rewritten,
    taken,
    to_array,
)
from eventkit.transforms.chance import Amount


@dataclass(frozen=True)
class DropEvent:
    """Drop the share `p` of the events, chosen at random."""

    p: Amount

    def __post_init__(self) -> None:
        chance.check_share("p", self.p)

    def __call__(self, events: NDArray) -> NDArray:
        dropped = int(chance.drawn(self.p) * len(events) + 0.5)
        return rewritten(events, all_but(len(events), dropped, chance.seed()))


@dataclass(frozen=True)
class DropEventByTime:
    """Drop one stretch of `duration_ratio` of the events' duration."""

    duration_ratio: Amount = 0.2

    def __post_init__(self) -> None:
        chance.check_share("duration_ratio", self.duration_ratio)

    def __call__(self, events: NDArray) -> NDArray:
        if not len(events):
            return copied(events)
        share, (first, last) = chance.drawn(self.duration_ratio), extent(events, "t")
        start, end = random_stretch(int(first), int(last), share, chance.seed())
        return rewritten(events, during(events, start, end - 1, wanted=False))


@dataclass(frozen=True)
class DropEventByArea:
    """Drop one box of `area_ratio` of the sensor's width and of its height."""

    sensor_size: SensorSize
    area_ratio: Amount = 0.2

    def __post_init__(self) -> None:
        chance.check_share("area_ratio", self.area_ratio)

    def __call__(self, events: NDArray) -> NDArray:
        (width, height), share = self.sensor_size[:2], chance.drawn(self.area_ratio)
        box = random_box((width, height), int(share * width), int(share * height), chance.seed())
        return rewritten(events, in_box(events, box, wanted=False))


@dataclass(frozen=True)
class EventDrop:
    """Nothing, or one of the three drops above at a random strength (Gu et al., 2021)."""

    sensor_size: SensorSize

    def __call__(self, events: NDArray) -> NDArray:
        tenths, twentieths = int(chance.drawn((1, 10))) / 10, int(chance.drawn((1, 6))) / 20
        by_area = DropEventByArea(self.sensor_size, twentieths)
        choices = copied, DropEventByTime(tenths), by_area, DropEvent(tenths)
        return choices[int(4 * chance.fraction())](events)


@dataclass(frozen=True)
class UniformNoise:
    """Add `n` events, uniform over the sensor and over the events' time, and sort by time."""

    sensor_size: SensorSize
    n: int | tuple[int, int]

    def __call__(self, events: NDArray) -> NDArray:
        if not checked(events).size:
            return copied(events)
        count = whole("n", int(chance.drawn(self.n)), 0, MOST_NOISE_EVENTS)
        width, height, polarities = self.sensor_size
        first, last = extent(events, "t")
        drawn = noise(count, (width, height), int(first), int(last), chance.seed())
        added = to_array(drawn, events.dtype)
        if polarities == 1:
            added["p"] = events["p"][0]
        elif events.dtype["p"].kind in "if" and extent(events, "p")[0] < 0:
            added["p"] = 2 * added["p"] - 1
        as_bytes = [np.ascontiguousarray(part).view(np.uint8) for part in (events, added)]
        joined = np.concatenate(as_bytes).view(events.dtype)
        return taken(joined, time_order(np.ascontiguousarray(joined["t"])))
