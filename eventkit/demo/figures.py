"""A small labelled dataset of drawn walkers, laid out like DukeMTMC-VideoReID."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from eventkit.aliases import PathLike
from eventkit.demo.pen import Pen, shaded
from eventkit.demo.street import draw_street
from eventkit.demo.walker import STRIDE, Look, draw_walker
from eventkit.errors import EventkitError
from eventkit.pictures import Colour, Picture, encode_picture

TOPS: dict[str, Colour] = {
    "top_red": (205, 45, 45),
    "top_green": (45, 150, 75),
    "top_blue": (45, 100, 205),
    "top_yellow": (238, 200, 45),
}
BOTTOMS: dict[str, Colour] = {
    "bottom_black": (40, 40, 44),
    "bottom_white": (240, 240, 236),
    "bottom_blue": (50, 80, 150),
}
FEATURES = ("hat", "backpack", "handbag", "long_hair", "short_sleeves", "shorts")
ATTRIBUTES = (*FEATURES, *TOPS, *BOTTOMS)
_HEADER = ("tracklet", *ATTRIBUTES)

PERSONS = 200
FRAMES_PER_TRACKLET = 6  # five intervals, one for each of the model's event frames
_MAX_PERSONS = 9999  # Duke's names give a person four digits
_VIDEO_FRAMES_APART = 12  # Duke keeps every 12th frame of a 60 fps video

_SKINS: list[Colour] = [(244, 200, 168), (222, 166, 124), (176, 120, 84), (124, 82, 58)]
_HAIRS: list[Colour] = [(34, 28, 28), (72, 46, 30), (120, 62, 30)]
_SHOES: list[Colour] = [(36, 36, 40), (232, 232, 232), (96, 60, 36)]
_HATS: list[Colour] = [(250, 130, 20), (225, 60, 150)]
_BACKPACKS: list[Colour] = [(104, 52, 140), (20, 96, 104)]
_HANDBAGS: list[Colour] = [(140, 72, 24), (140, 24, 72)]


def draw_dataset(folder: PathLike, *, persons: int = PERSONS, seed: int = 0) -> Path:
    """Write `train/`, `gallery/` and `labels.csv` into `folder`, and return it.

    A quarter of the persons go to the gallery, and every fifth has a second tracklet. Within each
    split every feature is shown by half of the persons and the colours are shared out evenly.
    """
    folder = Path(folder)
    if not 2 <= persons <= _MAX_PERSONS:
        raise EventkitError(f"persons must be from 2 to {_MAX_PERSONS}, not {persons}.")
    for name in ("train", "gallery", "labels.csv"):
        if (folder / name).exists():
            raise EventkitError(f"{folder / name} already exists. Draw into another folder.")

    rng = np.random.default_rng(seed)
    gallery = max(1, persons // 4)
    splits = ["train"] * (persons - gallery) + ["gallery"] * gallery
    outfits = _outfits(persons - gallery, rng) + _outfits(gallery, rng)
    rows = []
    for person, (split, outfit) in enumerate(zip(splits, outfits, strict=True), start=1):
        look = _look(outfit, rng)
        for tracklet in (1, 2) if person % 5 == 0 else (1,):
            _write_tracklet(folder / split / f"{person:04}" / f"{tracklet:04}", look, rng)
            rows.append([f"{person:04}{tracklet:04}", *(int(a in outfit) for a in ATTRIBUTES)])
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([_HEADER, *rows])
    return folder


def is_drawn_dataset(folder: Path) -> bool:
    """Whether `draw_dataset` made this folder, going by the columns of its labels."""
    labels = folder / "labels.csv"
    return labels.is_file() and labels.read_bytes().startswith(",".join(_HEADER).encode())


def _outfits(count: int, rng: np.random.Generator) -> list[set[str]]:
    """Each person's attributes, dealt like cards so that even a small split is balanced."""
    decks: list[Sequence[str]] = [list(TOPS), list(BOTTOMS), *([name, ""] for name in FEATURES)]
    dealt = [rng.permutation(np.resize(rng.permutation(deck), count)).tolist() for deck in decks]
    return [set(hand) - {""} for hand in zip(*dealt, strict=True)]


def _look(outfit: set[str], rng: np.random.Generator) -> Look:
    def any_of(colours: Sequence[Colour]) -> Colour:
        return shaded(colours[int(rng.integers(len(colours)))], rng.uniform(0.9, 1.06))

    def named(colours: Mapping[str, Colour]) -> Colour:
        return any_of([colour for name, colour in colours.items() if name in outfit])

    return Look(
        top=named(TOPS),
        bottom=named(BOTTOMS),
        skin=any_of(_SKINS),
        hair=any_of(_HAIRS),
        shoes=any_of(_SHOES),
        hat=any_of(_HATS) if "hat" in outfit else None,
        backpack=any_of(_BACKPACKS) if "backpack" in outfit else None,
        handbag=any_of(_HANDBAGS) if "handbag" in outfit else None,
        long_hair="long_hair" in outfit,
        short_sleeves="short_sleeves" in outfit,
        shorts="shorts" in outfit,
        build=rng.uniform(0.92, 1.15),
    )


def _write_tracklet(folder: Path, look: Look, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True)
    camera, start = rng.integers(1, 9), rng.integers(10_000, 90_000)
    for index, crop in enumerate(_crops(look, rng)):
        video_frame = start + index * _VIDEO_FRAMES_APART
        name = f"{folder.parent.name}_C{camera}_F{index + 1:04}_X{video_frame}.jpg"
        (folder / name).write_bytes(encode_picture(crop))


def _crops(look: Look, rng: np.random.Generator) -> Iterator[Picture]:
    """What a tracker cuts from a fixed camera: the street slides by and the box trembles."""
    unit = rng.uniform(150, 180)  # the person's height in pixels
    facing = int(rng.choice([-1, 1]))
    first_cycle, cycles_a_frame = rng.random(), rng.uniform(0.06, 0.08)

    street = np.empty((round(1.3 * unit), round(2 * unit), 3), np.uint8)
    ground = 1.18 * unit
    draw_street(Pen(street, 0, ground, unit), 2, rng)
    for index in range(FRAMES_PER_TRACKLET):
        walked = index * cycles_a_frame
        x = unit * (1 + facing * walked * STRIDE)
        box = [x - 0.28 * unit, ground - 1.07 * unit, x + 0.28 * unit, ground + 0.05 * unit]
        left, top, right, bottom = np.rint(box + rng.uniform(-1.5, 1.5, 4)).astype(int)
        crop = street[top:bottom, left:right].copy()
        draw_walker(Pen(crop, x - left, ground - top, unit, facing), look, first_cycle + walked)
        yield crop
