"""Samples as a model's input: uint8 pictures of one size, augmented alike, in batches."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.pictures import Picture, resized, spread
from eventkit.representations.choice import planes
from eventkit.representations.rendered import render
from eventkit.store.sample import Sample

WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]")
OTHER_SIDE = {"left": "right", "right": "left"}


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


def mirrored_labels(labels: NDArray[np.int8], attributes: Sequence[str]) -> NDArray[np.int8]:
    """A flipped sample's labels: `moves_left` and `moves_right` trade theirs.

    An attribute with the word left or right in its name, and no such partner, becomes unknown.
    """
    return np.append(labels, np.int8(-1))[_mirror_places(tuple(attributes))]


@cache
def _mirror_places(attributes: tuple[str, ...]) -> list[int]:
    names = [[word.lower() for word in WORD.findall(name)] for name in attributes]
    places = []
    for place, words in enumerate(names):
        mirrored = [OTHER_SIDE.get(word, word) for word in words]
        is_sided, has_partner = mirrored != words, mirrored in names
        places.append(place if not is_sided else names.index(mirrored) if has_partner else -1)
    return places


class Pictures(NamedTuple):
    rgb: NDArray[np.uint8]  # (B, K, H, W, 3)
    events: NDArray[np.uint8]  # (B, F, H, W, 3)

    @classmethod
    def empty(cls, samples: int, size: tuple[int, int], rgb_frames: int, event_frames: int) -> Self:
        counts, (width, height) = (rgb_frames, event_frames), size
        return cls(*(np.empty((samples, count, height, width, 3), np.uint8) for count in counts))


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
    pictures = Pictures.empty(len(samples), size, rgb_frames, len(samples[0].frames))
    fill_pictures(pictures, samples, moves)
    return pictures


def fill_pictures(out: Pictures, samples: Sequence[Sample], moves: Sequence[Move] | None) -> None:
    """`model_pictures` into the first rows of arrays that the caller may reuse."""
    rgb_frames, event_frames = out.rgb.shape[1], out.events.shape[1]
    for row, sample in enumerate(samples):
        check_sample(sample, event_frames)
        events = event_pictures(sample)
        rgb = still_pictures(sample, events)
        move, chosen = moves[row] if moves else Move(), spread(len(rgb), rgb_frames)
        for slot, place in enumerate(out.rgb[row]):
            _place(rgb[chosen[slot * len(chosen) // rgb_frames]], move, place)
        for picture, place in zip(events, out.events[row], strict=True):
            _place(picture, move, place)


def event_pictures(sample: Sample) -> NDArray[np.uint8]:
    """(T, H, W, 3), from frames of any kind."""
    return render(planes(sample.frames, sample.kind))


def still_pictures(sample: Sample, events: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The RGB pictures, or in their place the sample's event pictures laid over each other."""
    return sample.rgb if len(sample.rgb) else events.min(0, keepdims=True)


def without_events(sample: Sample) -> Sample:
    """The sample as it would be if no event had fallen."""
    count, _, height, width = sample.frames.shape
    return replace(sample, frames=np.zeros((count, 2, height, width), np.uint8), kind="counts")


def check_sample(sample: Sample, event_frames: int) -> None:
    if len(sample.frames) != event_frames:
        raise EventkitError(
            f"{sample.id} has {len(sample.frames)} event frames, and the model takes "
            f"{event_frames}. Make it again with --frames {event_frames}."
        )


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
