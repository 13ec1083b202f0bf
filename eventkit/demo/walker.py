"""One person, seen from the side in mid-stride. Lengths are fractions of their height."""

from cmath import rect
from dataclasses import dataclass
from math import cos, pi, sin

from eventkit.demo.pen import Pen, Point, shaded
from eventkit.pictures import Colour

STRIDE = 0.66  # the ground covered by one cycle of two steps

_THIGH, _SHIN, _ANKLE_HEIGHT = 0.24, 0.235, 0.03
_UPPER_ARM, _FOREARM = 0.165, 0.145
_FAR_SIDE = 0.78  # the far arm and leg are in shadow, which tells them from the near ones


@dataclass(frozen=True)
class Look:
    """What a person wears and carries. An item that is None is absent."""

    top: Colour
    bottom: Colour
    skin: Colour
    hair: Colour
    shoes: Colour
    hat: Colour | None = None
    backpack: Colour | None = None
    handbag: Colour | None = None
    long_hair: bool = False
    short_sleeves: bool = False
    shorts: bool = False
    build: float = 1.0  # scales the width of the trunk


def draw_walker(pen: Pen, look: Look, cycles: float) -> None:
    """Draw a person one unit tall on the pen's origin, after `cycles` strides."""
    near, far = 2 * pi * cycles, 2 * pi * cycles + pi
    # The hip rides on whichever leg reaches lower, so one foot is always on the ground.
    hip = 1j * (_ANKLE_HEIGHT - min(_leg(0, phase)[1].imag for phase in (near, far)))
    shoulder = hip + 0.012 + 0.275j

    pen.oval(0, 0.2, 0.016, (104, 104, 108))
    _draw_arm(pen, look, shoulder, near, _FAR_SIDE)  # an arm swings with the opposite leg
    _draw_leg(pen, look, hip, far, _FAR_SIDE)
    _draw_leg(pen, look, hip, near, 1.0)
    _draw_trunk(pen, look, hip, shoulder)
    _draw_head(pen, look, shoulder + 0.012 + 0.135j)
    hand = _draw_arm(pen, look, shoulder, far, 1.0)
    if look.handbag:
        _draw_handbag(pen, look.handbag, hand)


def _hanging(length: float, swing: float) -> Point:
    """A bone that points down, swung forward by an angle in radians."""
    return rect(length, swing - pi / 2)


def _leg(hip: Point, phase: float) -> tuple[Point, Point]:
    """The knee and the ankle. The knee bends most while the leg swings forward."""
    swing = 0.06 + 0.34 * sin(phase)
    bend = 0.08 + 0.85 * max(0.0, cos(phase + 0.45)) ** 2
    knee = hip + _hanging(_THIGH, swing)
    return knee, knee + _hanging(_SHIN, swing - bend)


def _draw_leg(pen: Pen, look: Look, hip: Point, phase: float, light: float) -> None:
    knee, ankle = _leg(hip, phase)
    cloth, skin = shaded(look.bottom, light), shaded(look.skin, light)
    if look.shorts:
        pen.rounded([(hip, 0.042), (knee, 0.028)], skin)
        pen.rounded([(knee, 0.028), (ankle, 0.017)], skin)
        pen.rounded([(hip, 0.056), (hip + 0.62 * (knee - hip), 0.044)], cloth)
    else:
        pen.rounded([(hip, 0.056), (knee, 0.037)], cloth)
        pen.rounded([(knee, 0.037), (ankle, 0.025)], cloth)
    forward = 1j * (ankle - knee) / _SHIN
    heel, toe = ankle + forward * (-0.003 - 0.012j), ankle + forward * (0.062 - 0.02j)
    pen.rounded([(heel, 0.022), (toe, 0.013)], shaded(look.shoes, light))


def _draw_arm(pen: Pen, look: Look, shoulder: Point, phase: float, light: float) -> Point:
    """Returns where the hand is."""
    swing = (0.2 if look.handbag else 0.42) * sin(phase) - 0.06
    elbow = shoulder + _hanging(_UPPER_ARM, swing)
    wrist = elbow + _hanging(_FOREARM, 1.4 * swing + 0.4)
    hand = wrist + 0.16 * (wrist - elbow)
    cloth, skin = shaded(look.top, 0.82 * light), shaded(look.skin, light)
    pen.rounded([(wrist, 0.015), (hand, 0.019)], skin)
    if look.short_sleeves:
        pen.rounded([(shoulder, 0.028), (elbow, 0.024)], skin)
        pen.rounded([(elbow, 0.024), (wrist, 0.017)], skin)
        pen.rounded([(shoulder, 0.036), (shoulder + 0.35 * (elbow - shoulder), 0.033)], cloth)
    else:
        pen.rounded([(shoulder, 0.036), (elbow, 0.028)], cloth)
        pen.rounded([(elbow, 0.028), (wrist + 0.1 * (elbow - wrist), 0.022)], cloth)
    return hand


def _draw_trunk(pen: Pen, look: Look, hip: Point, shoulder: Point) -> None:
    if look.backpack:
        back = shoulder - 0.07 * look.build
        pen.rounded([(back - 0.075 - 0.1j, 0.03), (back - 0.08 - 0.16j, 0.03)], look.backpack)
        corners = [(-0.02 - 0.015j, 0.05), (-0.045 - 0.175j, 0.035), (0.02 - 0.18j, 0.03)]
        pen.rounded([(back + at, size) for at, size in corners], shaded(look.backpack, 1.2))
    pen.rounded([(shoulder, 0.024), (shoulder + 0.008 + 0.1j, 0.022)], shaded(look.skin, 0.88))
    depth = 0.068 * look.build
    hem = [(hip + side * (depth - 0.012) + 0.015j, 0.01) for side in (-1, 1)]
    pen.rounded([*hem, (shoulder + 0.004 - 0.05j, depth), (shoulder + 0.005j, 0.046)], look.top)
    if look.backpack:
        over = shoulder + 0.025 + 0.038j
        pen.rounded([(shoulder - 0.06 + 0.025j, 0.009), (over, 0.009)], look.backpack)
        pen.rounded([(over, 0.009), (shoulder + 0.05 - 0.08j, 0.009)], look.backpack)


def _draw_head(pen: Pen, look: Look, head: Point) -> None:
    pen.oval(head - 0.006 + 0.01j, 0.06, 0.06, look.hair)
    if look.long_hair:
        pen.rounded([(head - 0.024, 0.044), (head - 0.062 - 0.125j, 0.034)], look.hair)
    pen.oval(head + 0.018 - 0.014j, 0.04, 0.052, look.skin)
    pen.shape([head + 0.054 + 0.002j, head + 0.068 - 0.022j, head + 0.05 - 0.028j], look.skin)
    pen.oval(head + 0.008 + 0.04j, 0.046, 0.022, look.hair)
    pen.oval(head + 0.038 + 0.002j, 0.003, 0.004, (40, 32, 30))
    if look.hat:
        crown = [(-0.05 + 0.04j, 0.014), (0.046 + 0.044j, 0.014), (-0.03 + 0.078j, 0.022)]
        crown.append((0.024 + 0.08j, 0.022))
        pen.rounded([(head + at, size) for at, size in crown], look.hat)
        brim = [(head - 0.098 + 0.026j, 0.008), (head + 0.102 + 0.036j, 0.008)]
        pen.rounded(brim, shaded(look.hat, 0.8))


def _draw_handbag(pen: Pen, colour: Colour, hand: Point) -> None:
    for side in (-1, 1):
        pen.rounded([(hand, 0.003), (hand + side * 0.03 - 0.05j, 0.003)], shaded(colour, 0.7))
    corners = [-0.046 - 0.056j, 0.046 - 0.056j, 0.058 - 0.14j, -0.058 - 0.14j]
    pen.rounded([(hand + corner, 0.012) for corner in corners], colour)
