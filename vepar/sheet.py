"""Predictions as pictures: the surest attributes, as in the paper's Fig. 5, or their places."""

from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eventkit.model_input import event_pictures, still_pictures
from eventkit.pictures import Picture, resized, spread
from eventkit.store.sample import Sample
from eventkit.viewing import layout

SURE = 0.9
COLUMNS = 3
FAN_FRAMES = 5
FAN_RIGHT, FAN_UP = 36, 12  # from one card to the next
TILE = (110, 220)  # width, height
WORDS_WIDTH = 190
MOST_LOOKS = 9
DIMMEST = 0.2
RIGHT, WRONG = (20, 140, 50), (210, 30, 30)
COLOURS = {1: RIGHT, 0: WRONG, -1: layout.INK}  # by the true label


def prediction_sheet(
    samples: Sequence[Sample], probabilities: pd.DataFrame, labels: NDArray[np.int8], title: str
) -> Picture:
    """One cell for each sample. `labels` has the shape of `probabilities`, with -1 for unknown."""
    cells = [
        layout.captioned(layout.row([_fan(sample), _words(chances, truth)]), str(name))
        for sample, (name, chances), truth in zip(
            samples, probabilities.iterrows(), labels, strict=True
        )
    ]
    key = f"Attributes above {SURE}: green is right, red is wrong, black has no label"
    return layout.page(layout.grid(cells, COLUMNS, gap=20), title, key)


def attention_sheet(
    samples: Sequence[Sample],
    present: Sequence[pd.Series],
    looks: NDArray,
    attributes: list[str],
    title: str,
) -> Picture:
    """A row for each sample: its picture, then a spotlit copy for each attribute in `present`.

    `looks` holds the patches' weights, (samples, attributes, rows, columns).
    """
    rows = []
    for sample, chances, maps in zip(samples, present, looks, strict=True):
        pictures = still_pictures(sample, event_pictures(sample))
        picture = resized(pictures[len(pictures) // 2], TILE)
        cells = [layout.captioned(picture, sample.id)]
        for name, chance in chances.head(MOST_LOOKS).items():
            lit = _spotlit(picture, maps[attributes.index(name)])
            cells.append(layout.captioned(layout.captioned(lit, name), f"{chance:.2f}"))
        rows.append(layout.row(cells))
    key = "Each attribute that was found, surest first. The brighter a place, the more it counted."
    return layout.page(layout.column(rows), title, key)


def _spotlit(picture: Picture, weights: NDArray) -> Picture:
    light = cv2.resize(weights / weights.max(), TILE, interpolation=cv2.INTER_CUBIC).clip(0, 1)
    glow = cv2.applyColorMap((255 * light).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    shown = picture * (DIMMEST + (1 - DIMMEST) * light[..., None])
    return (0.7 * shown + 0.3 * glow).astype(np.uint8)


def _fan(sample: Sample) -> Picture:
    events = event_pictures(sample)
    rgb, frames = still_pictures(sample, events), events[spread(len(events), FAN_FRAMES)]
    cards = [rgb[len(rgb) // 2], *frames]
    width, height = layout.size_within((frames.shape[2], frames.shape[1]), *TILE)
    fan = layout.blank(TILE[0] + FAN_RIGHT * FAN_FRAMES, height + FAN_UP * FAN_FRAMES)
    for depth, card in reversed(list(enumerate(cards))):
        left, top = FAN_RIGHT * depth, FAN_UP * (FAN_FRAMES - depth)
        fan[top : top + height, left : left + width] = resized(card, (width, height))
        cv2.rectangle(fan, (left, top), (left + width - 1, top + height - 1), layout.FAINT_INK)
    return fan


def _words(chances: pd.Series, truth: NDArray[np.int8]) -> Picture:
    lines = [
        layout.text(f"{name} {chance:.2f}", WORDS_WIDTH, colour=COLOURS[label])
        for (name, chance), label in zip(chances.items(), truth.tolist(), strict=True)
        if chance > SURE
    ]
    nothing = layout.text(f"none above {SURE}", WORDS_WIDTH, colour=layout.FAINT_INK)
    return layout.column(lines or [nothing], gap=0)
