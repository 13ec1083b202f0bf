"""Augmentations that change when events happen."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from eventkit.augmentations.draws import REACH, Seed, jitter_times, seed_of
from eventkit.checks import real, whole
from eventkit.deriving import Source, chunks_of, derive
from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.kernel import kernel
from eventkit.limits import MAX_TIME_US
from eventkit.recording import Recording
from eventkit.rows import in_time_order, rowwise

MOST_JITTER_US = 10**12


def reverse_time(source: Source, *, flip_polarity: bool = True) -> Source:
    """Play the events backwards over the same span. A Recording is held in memory for this."""
    return derive(source, "reverse time", _reversed, flip_polarity=bool(flip_polarity))


def skew_time(source: Source, factor: float, *, offset_us: int = 0) -> Source:
    """Stretch time by `factor` from the first event on, and then add `offset_us`."""
    factor, offset_us = real("factor", factor, 0), whole("offset_us", offset_us)
    return derive(source, "skew time", _skewed, factor=factor, offset_us=offset_us)


def jitter_time(source: Source, std_us: float, *, seed: Seed) -> Source:
    """Move each event by normal noise of `std_us`, and restore the order."""
    std_us = real("std_us", std_us, 0, MOST_JITTER_US)
    return derive(source, "jitter time", _jittered, std_us=std_us, seed=seed_of(seed))


def _reversed(source: Events | Recording, flip_polarity: bool) -> Iterator[Columns]:
    if chunks := list(chunks_of(source)):
        total_us = int(chunks[0].t[0]) + int(chunks[-1].t[-1])
        for chunk in reversed(chunks):
            out = Columns.empty(chunk.size)
            rowwise(_reverse, *out, chunk, total_us, int(flip_polarity))
            yield out


def _skewed(source: Events | Recording, factor: float, offset_us: int) -> Iterator[Columns]:
    origin_us = None
    for x, y, t, p in chunks_of(source):
        origin_us = int(t[0]) if origin_us is None else origin_us
        start_us = origin_us + offset_us
        if abs(start_us) + factor * (int(t[-1]) - origin_us) >= MAX_TIME_US / 2:
            raise EventkitError("the skewed times would be too large. Choose a smaller factor.")
        skewed = np.empty_like(t)
        rowwise(_skew, t, skewed, origin_us, factor, start_us)
        yield Columns(x, y, skewed, p)


def _jittered(source: Events | Recording, std_us: float, seed: int) -> Iterator[Columns]:
    reach_us = math.ceil(REACH * std_us) + 1
    held: list[Columns] = []  # those that a later chunk's events may yet overtake
    position = 0
    for x, y, t, p in chunks_of(source):
        if held and held[0].t.min() < t[0] - 2 * reach_us:
            ordered = in_time_order(Columns.join(held))
            settled = int(ordered.t.searchsorted(t[0] - reach_us))
            yield ordered.take(slice(settled))
            held = [ordered.take(slice(settled, None))] if settled < ordered.size else []
        held.append(Columns(x, y, np.empty_like(t), p))
        jitter_times(t, held[-1].t, std_us, seed, position)
        position += t.size
    yield in_time_order(held[0] if len(held) == 1 else Columns.join(held))


@kernel
def _reverse(
    x: NDArray, y: NDArray, t: NDArray, p: NDArray, old: Columns, total: int, flip: int, first: int
) -> None:
    last = old.t.size - 1 - first
    for i in range(x.size):
        x[i] = old.x[np.uint64(last - i)]
    for i in range(x.size):
        y[i] = old.y[np.uint64(last - i)]
    for i in range(x.size):
        t[i] = total - old.t[np.uint64(last - i)]
    for i in range(x.size):
        p[i] = old.p[np.uint64(last - i)] ^ flip


@kernel
def _skew(t: NDArray, out: NDArray, origin: int, factor: float, start: int, _: int) -> None:
    for i in range(t.size):
        out[i] = start + np.int64(np.rint((t[i] - origin) * factor))
