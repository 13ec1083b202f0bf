"""Spoils a picture the way poor light or motion spoils an ordinary camera's."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from eventkit.checks import check_choice
from eventkit.pictures import Picture
from eventkit.simulation.pictures import as_picture
from eventkit.simulation.settings import DEGRADATIONS, check_seed

_GAMMA = 2.2
_LIGHT_OF_LEVEL = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)
_DARK_STOPS = (4.0, 7.0)
_BRIGHT_STOPS = (1.5, 3.5)
_BLUR_SHARES = (0.06, 0.14)  # the streak's length, of the picture's longer side
_FULL_WELL = 2000  # electrons at white, for a small sensor at raised gain
_READ_NOISE = 2.0  # electrons

Light = NDArray[np.floating]  # linear, with white at 1


def degrade(picture: Picture, kind: str, *, seed: int = 0) -> Picture:
    """A new picture, `dark`, `bright` or `blur`red by an amount drawn from `seed`.

    `mixed` draws one of the three.
    """
    picture = as_picture(picture)
    check_choice("degradation", kind, DEGRADATIONS)
    check_seed(seed)
    random = np.random.default_rng(seed)
    if kind == "mixed":
        kind = str(random.choice(list(_SPOILERS)))
    light = _SPOILERS[kind](_LIGHT_OF_LEVEL[picture], random)
    return np.rint(255 * light.clip(0, 1) ** (1 / _GAMMA)).astype(np.uint8)


def _dark(light: Light, random: Generator) -> Light:
    electrons = light * (_FULL_WELL * 2 ** -random.uniform(*_DARK_STOPS))
    spread = np.sqrt(electrons + _READ_NOISE**2)  # photon noise and read noise together
    return (electrons + spread * random.standard_normal(light.shape, np.float32)) / _FULL_WELL


def _bright(light: Light, random: Generator) -> Light:
    return light * 2 ** random.uniform(*_BRIGHT_STOPS)


def _blur(light: Light, random: Generator) -> Light:
    reach = max(random.uniform(*_BLUR_SHARES) * max(light.shape[:2]) / 2, 1)
    angle = random.normal(0, math.pi / 6)  # people and cameras mostly move sideways
    offsets = np.linspace(-reach, reach, 8 * math.ceil(reach))
    pixel_edges = np.arange(-math.ceil(reach), math.ceil(reach) + 2) - 0.5
    streak, _, _ = np.histogram2d(
        offsets * math.sin(angle), offsets * math.cos(angle), [pixel_edges, pixel_edges]
    )
    blurred = cv2.filter2D(light, -1, streak / streak.sum(), borderType=cv2.BORDER_REFLECT)
    return np.asarray(blurred)


_SPOILERS = {"dark": _dark, "bright": _bright, "blur": _blur}
