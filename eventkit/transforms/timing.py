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
from eventkit.transforms.arrays import copied, is_raster, kept, rescale, reversed_rows, taken
from eventkit.transforms.chance import Amount
from eventkit.transforms.space import swap_polarities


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
        events = reversed_rows(data)
        rescale(events["t"], -1, events["t"].max().item())
        if self.flip_polarities:
            swap_polarities(events)
        return events


@dataclass(frozen=True)
class TimeAlignment:
    """Move the earliest event to time 0."""

    def __call__(self, events: NDArray) -> NDArray:
        if len(events := copied(events)):
            rescale(events["t"], 1, -events["t"].min().item())
        return events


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
            events = kept(events, keep)
        if self.sort_timestamps:
            events = taken(events, time_order(np.ascontiguousarray(events["t"])))
        return events


@dataclass(frozen=True)
class TimeSkew:
    """`t * coefficient + offset`."""

    coefficient: Amount
    offset: Amount = 0

    def __call__(self, events: NDArray) -> NDArray:
        events = copied(events)
        rescale(events["t"], chance.drawn(self.coefficient), chance.drawn(self.offset))
        return events
