"""What a fixed DAVIS346 would record of one drawn person crossing its view."""

from collections.abc import Iterator

import numpy as np

import eventkit as ek
from eventkit.demo.figures import BOTTOMS, TOPS
from eventkit.demo.pen import Pen
from eventkit.demo.street import draw_street
from eventkit.demo.walker import STRIDE, Look, draw_walker
from eventkit.pictures import Picture

WIDTH, HEIGHT = 346, 260
DURATION_US = 2_000_000

_STEP_US = 10_000  # about a pixel of motion, so the pictures need no interpolation
_UNIT, _GROUND = 210, 244  # the person's height and the row of their feet, in pixels
_FIRST_X, _LAST_X = 60, 286
_LOOK = Look(
    top=TOPS["top_red"],
    bottom=BOTTOMS["bottom_black"],
    skin=(176, 120, 84),
    hair=(34, 28, 28),
    shoes=(36, 36, 40),
    hat=(200, 96, 16),
    backpack=(20, 96, 104),
)


def record_walker(*, seed: int = 0) -> ek.Events:
    """Two seconds of a person with a hat and a backpack, walking from left to right."""
    times_us = np.arange(0, DURATION_US + 1, _STEP_US)
    return ek.simulate(_views(len(times_us), seed), times_us, seed=seed, interpolate="none")


def _views(count: int, seed: int) -> Iterator[Picture]:
    street = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    draw_street(Pen(street, 0, _GROUND, _UNIT), WIDTH / _UNIT, np.random.default_rng(seed))
    for x in np.linspace(_FIRST_X, _LAST_X, count):
        view = street.copy()
        draw_walker(Pen(view, x, _GROUND, _UNIT), _LOOK, x / _UNIT / STRIDE)
        yield view
