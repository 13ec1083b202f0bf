"""Augmentations that move events on the sensor. An event that leaves the sensor is dropped."""

from collections.abc import Iterator

import numpy as np

from eventkit.augmentations.draws import Seed, jitter_places, seed_of
from eventkit.checks import real, whole
from eventkit.deriving import Source, chunks_of, derive
from eventkit.events import Columns, Events
from eventkit.filters.parts import cut_out, inside
from eventkit.limits import MAX_SENSOR_SIDE
from eventkit.recording import Recording
from eventkit.rows import mapped, selected


def flip_x(source: Source) -> Source:
    """Mirror left and right."""
    return derive(source, "flip x", _flipped_x)


def flip_y(source: Source) -> Source:
    """Mirror top and bottom."""
    return derive(source, "flip y", _flipped_y)


def flip_polarity(source: Source) -> Source:
    """Swap ON and OFF."""
    return derive(source, "flip polarity", _flipped_polarity)


def shift(source: Source, right: int = 0, down: int = 0) -> Source:
    """Move all events alike."""
    right = whole("right", right, -MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)
    down = whole("down", down, -MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)
    return derive(source, "shift", _shifted, right=right, down=down)


def jitter_space(source: Source, std: float, *, seed: Seed) -> Source:
    """Move each event by normal noise of `std` pixels in x and in y."""
    std = real("std", std, 0, MAX_SENSOR_SIDE)
    return derive(source, "jitter space", _jittered, std=std, seed=seed_of(seed))


def _flipped_x(source: Events | Recording) -> Iterator[Columns]:
    for x, y, t, p in chunks_of(source):
        yield Columns(mapped(np.subtract, source.width - 1, x), y, t, p)


def _flipped_y(source: Events | Recording) -> Iterator[Columns]:
    for x, y, t, p in chunks_of(source):
        yield Columns(x, mapped(np.subtract, source.height - 1, y), t, p)


def _flipped_polarity(source: Events | Recording) -> Iterator[Columns]:
    for x, y, t, p in chunks_of(source):
        yield Columns(x, y, t, mapped(np.bitwise_xor, p, 1))


def _shifted(source: Events | Recording, right: int, down: int) -> Iterator[Columns]:
    box = -right, -down, source.width, source.height
    return (cut_out(chunk, box) for chunk in chunks_of(source))


def _jittered(source: Events | Recording, std: float, seed: int) -> Iterator[Columns]:
    position = 0
    for chunk in chunks_of(source):
        x, y = np.empty_like(chunk.x), np.empty_like(chunk.y)  # a negative one wraps to far outside
        jitter_places((chunk.x, chunk.y), (x, y), (std, 0.0, std), seed, position)
        position += chunk.size
        keep = inside(x, y, (0, 0, source.width, source.height))
        yield selected(Columns(x, y, chunk.t, chunk.p), keep)
