"""A street to walk along, in pale colours that leave the person standing out."""

import numpy as np

from eventkit.demo.pen import Pen, shaded
from eventkit.pictures import Colour

_WALLS: list[Colour] = [(204, 186, 166), (180, 190, 198), (200, 176, 168), (184, 194, 176)]
_PAVEMENT: Colour = (150, 150, 152)
_KERB = 0.2  # how far above the walker's feet the houses stand


def draw_street(pen: Pen, length: float, rng: np.random.Generator) -> None:
    """Fill the picture with houses and paving, for `length` units forward of the origin."""
    pen.picture[:] = _PAVEMENT
    for joint in np.arange(-rng.random(), length + 1, 0.45):
        pen.rounded([(joint + 1j * _KERB, 0.001), (joint - 0.3 - 0.6j, 0.003)], (138, 138, 141))
    left = -rng.random()
    while left < length:
        width = rng.uniform(0.7, 1.1)
        _draw_house(pen, left + 1j * _KERB, width, rng)
        left += width


def _draw_house(pen: Pen, corner: complex, width: float, rng: np.random.Generator) -> None:
    wall = shaded(_WALLS[rng.integers(len(_WALLS))], rng.uniform(0.94, 1.06))
    pen.box(corner, width, 2, wall)
    pen.box(corner, width, 0.07, shaded(wall, 0.86))
    pen.box(corner + 0.12, 0.2, 0.56, shaded(wall, 0.8))
    for window in (corner + width - 0.3 + 0.3j, corner + width - 0.3 + 0.8j, corner + 0.13 + 0.8j):
        pen.box(window - 0.015 - 0.015j, 0.21, 0.29, shaded(wall, 1.1))
        pen.box(window, 0.18, 0.26, (158, 174, 188))
        pen.box(window + 0.086, 0.008, 0.26, shaded(wall, 1.1))
