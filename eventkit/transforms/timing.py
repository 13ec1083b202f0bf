"""Transforms of when events happen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventkit.augmentations.draws import jitter_times
from eventkit.augmentations.timing import MOST_JITTER_US
from eventkit.checks import real
from eventkit.errors import EventkitError
from eventkit.rows import time_order
from eventkit.transforms import chance
from eventkit.transforms.arrays import copied, extent, is_raster, line, rewritten, taken
from eventkit.transforms.chance import Amount
from eventkit.transforms.space import swapping


@dataclass(frozen=True)
class RandomTimeReversal:
    """With a chance of `p`, play events or frames backwards. Events then start at time 0."""

    p: float = 0.5
    flip_polarities: bool = True

    def __post_init__(self) -> None:
        chance.check_share("p", self.p)

    def __call__(self, data: NDArray) -> NDArray:
        happens = chance.happens(self.p)
        if is_raster(data):
            if self.flip_polarities and data.shape[1] > 2:
                raise EventkitError(
                    f"these frames have {data.shape[1]} channels, which are not OFF and ON. "
                    "Reverse the events before framing them, or pass flip_polarities=False."
                )
            return (
                np.flip(data, (0, 1) if self.flip_polarities else 0) if happens else data
            ).copy()
        if not happens or not len(data):
            return copied(data)
        polarity = swapping(data) if self.flip_polarities else None
        return rewritten(data, t=line(-1, extent(data, "t")[1]), p=polarity, backwards=True)


@dataclass(frozen=True)
class TimeAlignment:
    """Move the earliest event to time 0."""

    def __call__(self, events: NDArray) -> NDArray:
        return rewritten(events, t=line(1, -extent(events, "t")[0]) if len(events) else None)


@dataclass(frozen=True)
class TimeJitter:
    """Move each event by normal noise of `std`. `clip_negative` drops those before time 0."""

    std: float
    clip_negative: bool = True
    sort_timestamps: bool = False

    def __call__(self, events: NDArray) -> NDArray:
        events, std = copied(events), real("std", self.std, 0, MOST_JITTER_US)
        t = events["t"]
        if t.dtype.kind != "i":  # an unsigned time would wrap below zero
            t = t.astype(np.result_type(np.int64 if t.dtype.kind == "u" else t.dtype))
        jitter_times(t, t, std, chance.seed(), 0)
        if t.base is None:
            events["t"] = t
        if (self.clip_negative or events.dtype["t"].kind == "u") and not (keep := t >= 0).all():
            events = rewritten(events, keep)
        if self.sort_timestamps:
            events = taken(events, time_order(np.ascontiguousarray(events["t"])))
        return events


@dataclass(frozen=True)
class TimeSkew:
    """`t * coefficient + offset`."""

    coefficient: Amount
    offset: Amount = 0

    def __call__(self, events: NDArray) -> NDArray:
        coefficient, offset = chance.drawn(self.coefficient), chance.drawn(self.offset)
        return rewritten(events, t=line(coefficient, offset))
