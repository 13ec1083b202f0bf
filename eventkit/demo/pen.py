"""Smooth filled shapes, placed in a scene's own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from eventkit.pictures import Colour, Picture

# A point is a complex number, forward + 1j * up, so that turning a limb is one product.
Point = complex

_FRACTION_BITS = 4  # whole pixels would make slow motion jump, and its events come in bursts
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20)


def shaded(colour: Colour, gain: float) -> Colour:
    red, green, blue = (min(255, round(channel * gain)) for channel in colour)
    return red, green, blue


@dataclass(frozen=True)
class Pen:
    """Draws on `picture` with the origin at pixel (`x`, `y`) and `unit` pixels to a unit."""

    picture: Picture
    x: float
    y: float
    unit: float
    facing: int = 1  # forward is right for 1 and left for -1

    def shape(self, corners: Sequence[Point] | NDArray, colour: Colour) -> None:
        """Fill the convex hull of the corners."""
        points = np.asarray(corners) * self.unit
        pixels = np.column_stack([self.x + self.facing * points.real, self.y - points.imag])
        hull = cv2.convexHull((pixels * 2**_FRACTION_BITS).astype(np.int32))
        cv2.fillConvexPoly(self.picture, hull, colour, cv2.LINE_AA, _FRACTION_BITS)

    def box(self, corner: Point, width: float, height: float, colour: Colour) -> None:
        """Fill a rectangle from its lower rear corner."""
        self.shape(corner + np.array([0, width, width + 1j * height, 1j * height]), colour)

    def oval(self, centre: Point, half_width: float, half_height: float, colour: Colour) -> None:
        self.shape(centre + half_width * _CIRCLE.real + 1j * half_height * _CIRCLE.imag, colour)

    def rounded(self, discs: Sequence[tuple[Point, float]], colour: Colour) -> None:
        """Fill the hull of discs, each a centre and a radius. Two make a tapering limb."""
        self.shape(np.concatenate([centre + radius * _CIRCLE for centre, radius in discs]), colour)
