"""Samples as a model's input: uint8 pictures of one size, augmented alike, in batches."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.pictures import Picture, resized, spread
from eventkit.representations.rendered import render
from eventkit.store.sample import Sample


class Move(NamedTuple):
    """One geometric augmentation, drawn once and applied to every picture of a sample.

    The shift equals padding with black and cropping at random. The flip comes after it.
    """

    right: int = 0
    down: int = 0
    flip: bool = False

    @classmethod
    def drawn(cls, rng: np.random.Generator, *, max_shift: int, flip: bool) -> Self:
        right, down = rng.integers(-max_shift, max_shift + 1, 2).tolist()
        return cls(right, down, flip and rng.random() < 0.5)


class Pictures(NamedTuple):
    rgb: NDArray[np.uint8]  # (B, K, H, W, 3)
    events: NDArray[np.uint8]  # (B, F, H, W, 3)


def model_pictures(
    samples: Sequence[Sample],
    size: tuple[int, int],
    *,
    rgb_frames: int = 1,
    moves: Sequence[Move] | None = None,
) -> Pictures:
    """The samples' RGB pictures and rendered event frames at `size` (width, height).

    `rgb_frames` pictures are taken evenly from each sample, so 1 is its middle one. A sample with
    fewer repeats them. Scaling to floats is left to the model, which keeps batches small.
    """
    width, height = size
    frames = len(samples[0].frames)
    rgb, events = (
        np.empty((len(samples), count, height, width, 3), np.uint8)
        for count in (rgb_frames, frames)
    )
    for row, (sample, move) in enumerate(
        zip(samples, moves or [Move()] * len(samples), strict=True)
    ):
        if not len(sample.rgb):
            raise EventkitError(f"{sample.id} has no RGB picture, and the model needs one.")
        if len(sample.frames) != frames:
            raise EventkitError(
                f"{samples[0].id} has {frames} event frames and {sample.id} has "
                f"{len(sample.frames)}. Make every sample with the same --frames."
            )
        chosen = spread(len(sample.rgb), rgb_frames)
        for slot, out in enumerate(rgb[row]):
            _place(sample.rgb[chosen[slot * len(chosen) // rgb_frames]], move, out)
        for picture, out in zip(render(sample.frames), events[row], strict=True):
            _place(picture, move, out)
    return Pictures(rgb, events)


def _place(picture: Picture, move: Move, out: Picture) -> None:
    height, width = out.shape[:2]
    picture, right = resized(picture, (width, height)), move.right
    if move.flip:
        picture, right = np.asarray(cv2.flip(picture, 1), np.uint8), -right
    (rows_to, rows_from), (columns_to, columns_from) = (
        _overlap(move.down, height),
        _overlap(right, width),
    )
    out[:] = 0
    out[rows_to, columns_to] = picture[rows_from, columns_from]


def _overlap(shift: int, length: int) -> tuple[slice, slice]:
    """Where the part that stays in view lands after a shift, and where it comes from."""
    kept = max(length - abs(shift), 0)
    to, source = max(shift, 0), max(-shift, 0)
    return slice(to, to + kept), slice(source, source + kept)
