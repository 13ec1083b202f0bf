"""A store's samples, each as its RGB picture, its event frames and its labels."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from eventkit.aliases import Progress
from eventkit.errors import counted
from eventkit.pictures import Picture, spread
from eventkit.representations.choice import planes
from eventkit.store.reading import Store
from eventkit.store.sample import Sample
from eventkit.viewing import layout
from eventkit.viewing.shading import busy_count, shade, shrink

_CARD_FRAMES = 5
_CARD_TILE = (150, 200)  # width, height
_CARD_WIDTH = 620
_VIDEO_TILE = (400, 400)
_VIDEO_SIZE = (860, 580)


def samples_sheet(store: Store, title: str, subtitle: str) -> Picture:
    """A card for every sample. Choose a few with `store.select` first."""
    cards = [_card(sample, store.attributes) for sample in _samples(store)]
    return layout.page(layout.grid(cards, 2 if len(cards) <= 12 else 3, gap=20), title, subtitle)


def samples_video(store: Store, progress: Progress) -> Iterator[Picture]:
    """One picture for each event frame of each sample, beside the sample's RGB picture."""
    for done, sample in enumerate(_samples(store)):
        progress(done, len(store))
        still = [layout.fit(picture, *_VIDEO_TILE) for picture in sample.rgb]
        words = _words(sample, store.attributes, _VIDEO_SIZE[0] - 2 * layout.GAP)
        for tile in _tiles(sample, range(len(sample.frames)), _VIDEO_TILE):
            body = layout.column([layout.row([*still, tile]), words])
            yield layout.pad(layout.with_margin(body)[: _VIDEO_SIZE[1]], *_VIDEO_SIZE)


def _samples(store: Store) -> Iterator[Sample]:
    return (store.read(index, pictures=1, lean=True) for index in range(len(store)))


def _card(sample: Sample, attributes: Sequence[str]) -> Picture:
    shown = spread(len(sample.frames), _CARD_FRAMES)
    tiles = [layout.fit(picture, *_CARD_TILE) for picture in sample.rgb]
    strip = layout.row([*tiles, *_tiles(sample, shown, _CARD_TILE)], gap=4)
    words = _words(sample, attributes, max(strip.shape[1], _CARD_WIDTH))
    if len(shown) < len(sample.frames):
        note = layout.selection(len(shown), len(sample.frames), "frame")
        words = layout.column([words, layout.text(note, _CARD_WIDTH)], gap=0)
    return layout.column([strip, words], gap=4)


def _tiles(sample: Sample, shown: Sequence[int], box: tuple[int, int]) -> Iterator[Picture]:
    frames = [shrink(frame, *box) for frame in planes(sample.frames[list(shown)], sample.kind)]
    busy = busy_count(frames)
    return (layout.fit(shade(frame, busy), *box) for frame in frames)


def _words(sample: Sample, attributes: Sequence[str], width: int) -> Picture:
    """The sample's name and split, over the attributes that it has."""
    labels = list(compress(attributes, sample.labels == 1))
    if unknown := np.count_nonzero(sample.labels < 0):
        labels.append(f"({counted(int(unknown), 'label')} unknown)")
    name = layout.text(f"{sample.id}   {sample.split}", width, colour=layout.FAINT_INK)
    return layout.column([name, layout.paragraph(labels, width)], gap=0)
