"""Augmentations that take events away at random, or add some."""

from collections.abc import Iterator

import numpy as np

from eventkit.augmentations.draws import Seed, seed_of, survivors, uniform
from eventkit.checks import real, whole
from eventkit.deriving import Source, chunks_of, derive, ends_of
from eventkit.events import Columns, Events
from eventkit.filters.parts import inside
from eventkit.recording import Recording
from eventkit.rows import selected

MOST_NOISE_EVENTS = 10**9


def drop_events(source: Source, share: float, *, seed: Seed) -> Source:
    """Drop each event with a chance of `share`."""
    share = real("share", share, 0, 1)
    return derive(source, "drop events", _thinned, share=share, seed=seed_of(seed))


def drop_time(source: Source, share: float, *, seed: Seed) -> Source:
    """Drop one stretch of `share` of the duration, at a random place."""
    share = real("share", share, 0, 1)
    return derive(source, "drop time", _without_stretch, share=share, seed=seed_of(seed))


def drop_area(source: Source, share: float, *, seed: Seed) -> Source:
    """Drop one box of `share` of the sensor's width and of its height, at a random place."""
    share = real("share", share, 0, 1)
    return derive(source, "drop area", _without_box, share=share, seed=seed_of(seed))


def add_noise(source: Source, count: int, *, seed: Seed) -> Source:
    """Add `count` events, uniform in place, polarity and time from the first event to the last."""
    count = whole("count", count, 0, MOST_NOISE_EVENTS)
    return derive(source, "add noise", _with_noise, count=count, seed=seed_of(seed))


def random_stretch(first_us: int, last_us: int, share: float, seed: int) -> tuple[int, int]:
    """Its start and its end."""
    duration = last_us + 1 - first_us
    length = round(share * duration)
    start_us = first_us + int(uniform(seed, 1)[0] * (duration - length + 1))
    return start_us, start_us + length


def random_box(
    sensor: tuple[int, int], width: int, height: int, seed: int
) -> tuple[int, int, int, int]:
    across, down = uniform(seed, 2).tolist()
    return (
        int(across * (sensor[0] - width + 1)),
        int(down * (sensor[1] - height + 1)),
        width,
        height,
    )


def noise(count: int, sensor: tuple[int, int], first_us: int, last_us: int, seed: int) -> Columns:
    x, y, t, p = uniform(seed, 4 * count).reshape(4, count)
    return Columns(
        (x * sensor[0]).astype(np.uint16),
        (y * sensor[1]).astype(np.uint16),
        np.sort(first_us + (t * (last_us + 1 - first_us)).astype(np.int64)).clip(max=last_us),
        (p < 0.5).view(np.uint8),
    )


def _thinned(source: Events | Recording, share: float, seed: int) -> Iterator[Columns]:
    position = 0
    for chunk in chunks_of(source):
        yield selected(chunk, survivors(chunk.size, share, seed, position))
        position += chunk.size


def _without_stretch(source: Events | Recording, share: float, seed: int) -> Iterator[Columns]:
    stretch = random_stretch(*ends_of(source), share, seed)
    for chunk in chunks_of(source):
        start, end = chunk.t.searchsorted(stretch).tolist()
        yield chunk.take(slice(start))
        yield chunk.take(slice(end, None))


def _without_box(source: Events | Recording, share: float, seed: int) -> Iterator[Columns]:
    sensor = source.width, source.height
    box = random_box(sensor, int(share * source.width), int(share * source.height), seed)
    return (selected(chunk, ~inside(chunk.x, chunk.y, box)) for chunk in chunks_of(source))


def _with_noise(source: Events | Recording, count: int, seed: int) -> Iterator[Columns]:
    first_us, last_us = ends_of(source)
    rest = noise(count, (source.width, source.height), first_us, last_us, seed)
    for chunk in chunks_of(source):
        due = int(rest.t.searchsorted(chunk.t[-1], "right"))
        added, rest = rest.take(slice(due)), rest.take(slice(due, None))
        places = chunk.t.searchsorted(added.t)  # before its equals, wherever a chunk ends
        pairs = zip(map(np.asarray, chunk), map(np.asarray, added), strict=True)
        yield Columns._make(np.insert(old, places, new) for old, new in pairs)
