"""Synthetic motion that lets a still picture make events."""

import math

import cv2
import numpy as np

from eventkit.errors import EventkitError
from eventkit.pictures import Picture
from eventkit.simulation.pictures import as_picture
from eventkit.simulation.settings import check_seed

RUN_IN = 2  # steps before the first counted one, as pixels at rest are slow to fire
_STEP_SHARE = 2 / 256  # of the longer side; much less leaves the outline of a person in pieces
_TURN = math.pi  # over the counted steps, so that edges in every direction fire


def move_still(picture: Picture, *, steps: int = 5, seed: int = 0) -> tuple[list[Picture], int]:
    """Slide a picture along an arc whose direction and pace come from `seed`.

    Returns the pictures and the length of their run-in. `images[run_in:]` are `steps + 1`
    pictures, and half-way through them the picture is where it was.
    """
    picture = as_picture(picture)
    check_seed(seed)
    if steps < 1:
        raise EventkitError(f"a still needs at least one step of motion, not {steps}.")
    height, width = picture.shape[:2]
    random = np.random.default_rng(seed)
    heading = np.exp(2j * math.pi * random.random())
    turn = random.choice([-1, 1]) * _TURN / max(steps, 2)
    pace = random.uniform(0.8, 1.2) * _STEP_SHARE * max(height, width)
    # Places are complex numbers, x + iy, on a circle through 0.
    angles = turn * (np.arange(-RUN_IN, steps + 1) - steps / 2)
    places = pace * heading * (np.exp(1j * angles) - 1) / turn
    moves = (np.array([[1, 0, place.real], [0, 1, place.imag]]) for place in places)
    images = [
        as_picture(cv2.warpAffine(picture, move, (width, height), borderMode=cv2.BORDER_REFLECT))
        for move in moves
    ]
    return images, RUN_IN
