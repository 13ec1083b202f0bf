"""EventPAR, as its authors' loader reads it: a folder of pictures and events for each sample."""

import json
import os
import random
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from eventkit.errors import EventkitError, about, warn
from eventkit.events import Columns, Events
from eventkit.filters.parts import crop
from eventkit.importing.pickles import read_inert
from eventkit.importing.recordings import Framer
from eventkit.pictures import (
    PICTURE_SUFFIXES,
    Picture,
    decode_picture,
    encode_losslessly,
    resized,
    spread,
)
from eventkit.recording import Recording
from eventkit.rows import in_time_order
from eventkit.sources.folders import is_hidden, natural_order, printable, read_file, subfolders
from eventkit.sources.labels import Label, Labels, read_labels, unused_rows
from eventkit.store.plan import Skipped, Spec
from eventkit.store.sample import Content

LABEL_FILES = (
    "reordered_all.json",
    "dataset_reorder.pkl",
    "annotation/reordered_all.json",
    "annotation/dataset_reorder.pkl",
)
ATTRIBUTES = (
    "Male,Female,Child,Adult,Elderly,Fat,Normal,Thin,LongHair,BlackHair,Glasses,Hat,Mask,Scarf,"
    "Headpones,Front,Back,Side,ShortSleeve,LongSleeve,Shirt,Coat,Cotton-padded coat,Walking,"
    "Running,Standing,sitting,Trousers,Shorts,LongSkirt,ShortSkirt,Jeans,Casual pants,Dress,"
    "Casual shoes,Other shoes,Backpack,SingleShoulderBag,HandBag,Umbrella,Cup,CellPhone,Smoking,"
    "Reading,Happy,Sad,Anger,Hate,Fear,Surprise"
)
PARTS = {
    "raw": "rgb_raw",
    "degraded": "rgb_degraded",
    "frames": "event_frames",
    "streams": "event_streams",
}
_FOLDERS_SEEN = 20


def find_parts(root: Path) -> tuple[Path, set[str]]:
    """The folder of samples, which is `root` or lies in it, and the `PARTS` that they have."""
    for place in (root, *islice(subfolders(root), _FOLDERS_SEEN)):
        samples = list(islice(subfolders(place), _FOLDERS_SEEN))
        found = {part for part, name in PARTS.items() if any((s / name).is_dir() for s in samples)}
        if found & {"frames", "streams"}:
            return place, found
    return root, set()


def eventpar_specs(
    root: Path, label_file: Path | None, rgb: str | None, events: str, pictures: int
) -> tuple[list[Spec], list[str], list[Skipped]]:
    folders = {
        printable(folder.name): folder
        for folder in sorted(subfolders(root.absolute()))
        if any((folder / name).is_dir() for name in PARTS.values())
    }
    labels = Labels([], dict.fromkeys(folders, Label()), [])
    if label_file:
        labels = _read_labels(label_file, list(folders))
        warn(labels.notes, label_file)
    specs, skipped = [], []
    for name, folder in folders.items():
        try:
            if (label := labels.by_name.get(name)) is None:
                raise EventkitError(f"it has no label in {label_file and label_file.name}.")
            stills = _files(folder / PARTS[rgb], PICTURE_SUFFIXES) if rgb and pictures else []
            stills = [stills[k] for k in spread(len(stills), pictures)]
            rest = _files(
                folder / PARTS[events], PICTURE_SUFFIXES if events == "frames" else {".npz"}
            )
        except EventkitError as error:
            skipped.append(Skipped(name, str(error)))
            continue
        group = label.person or name
        specs.append(
            Spec(name, name, group, label.split, label.values, (*stills, *rest), len(stills))
        )
    return specs, labels.attributes, skipped


def _files(folder: Path, suffixes: frozenset[str] | set[str]) -> list[str]:
    with about(folder):
        listing = os.listdir(folder)  # noqa: PTH208 (a Path for each is slow)
        names = [n for n in listing if n.lower().endswith(tuple(suffixes)) and not is_hidden(n)]
        if not names:
            raise EventkitError("this folder is empty. Unpack the dataset again.")
    return [f"{folder}{os.sep}{name}" for name in sorted(names, key=natural_order)]


@dataclass(frozen=True)
class EventparMaker:
    """A spec's recipe says how many of its files are RGB pictures. The rest are its events."""

    framer: Framer | None  # None for the published frames

    def __call__(self, spec: Spec) -> Content:
        stills, rest = spec.files[: spec.recipe], spec.files[spec.recipe :]
        pictures = [_read_picture(file) for file in stills]
        if self.framer:
            content = self.framer(self._stream(rest))
        else:
            frames = [_read_picture(file)[1] for file in rest]
            height, width = (pictures[len(pictures) // 2][1] if pictures else frames[0]).shape[:2]
            # The nearest pixel keeps the palette's three colours.
            sized = [
                cv2.resize(f, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
                for f in frames
            ]
            planes = np.array([cv2.split(frame) for frame in sized])
            content = Content(planes, np.arange(len(frames) + 1), kind="rendered")
        height, width = content.frames.shape[2:]
        fitted = [
            encoded
            if rgb.shape[:2] == (height, width)
            else encode_losslessly(resized(rgb, (width, height)))
            for encoded, rgb in pictures
        ]
        return content._replace(pictures=fitted)

    def _stream(self, files: tuple[str, ...]) -> Events:
        """Cut to the box that the events fill, since the person's own box is not published."""
        assert self.framer
        parts = [part for file in files for part in Recording(file, self.framer.reading).stream()]
        if not parts:
            raise EventkitError(f"{files[0]} holds no events. Unpack the dataset again.")
        columns = in_time_order(Columns.join(parts))
        (left, right), (top, bottom) = ((int(c.min()), int(c.max()) + 1) for c in columns[:2])
        return crop(Events.trusted(columns, right, bottom), left, top, right - left, bottom - top)


def _read_picture(file: str) -> tuple[bytes, Picture]:
    encoded = read_file(file)
    return encoded, decode_picture(encoded, file)


def _read_labels(path: Path, names: list[str]) -> Labels:
    if path.suffix.lower() not in (".json", ".pkl"):
        return read_labels(path, names)
    try:
        attributes, rows = (
            _from_json(path) if path.suffix.lower() == ".json" else _from_pickle(path)
        )
        if any(
            len(label.values) != len(attributes) or set(label.values) - {0, 1}
            for label in rows.values()
        ):
            raise ValueError(f"a sample does not have {len(attributes)} labels of 0 or 1")
    except EventkitError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, IndexError) as error:
        raise EventkitError(
            f"{path} is not EventPAR's label file ({error}). Download it again."
        ) from error
    present = set(names)
    used = {row for row, name in enumerate(rows) if name in present}
    return Labels(attributes, rows, unused_rows(path, rows, used, names[0]))


def _from_json(path: Path) -> tuple[list[str], dict[str, Label]]:
    items = list(json.loads(read_file(str(path))).items())
    shuffler = random.Random(0)  # the authors' split
    shuffler.shuffle(items)
    shuffler.shuffle(items)
    rows = {
        name: Label(tuple(values), "train" if rank < len(items) * 9 // 10 else "test")
        for rank, (name, values) in enumerate(items)
    }
    names, width = ATTRIBUTES.split(","), len(items[0][1])
    return names if width == len(names) else [f"attribute_{k}" for k in range(width)], rows


def _from_pickle(path: Path) -> tuple[list[str], dict[str, Label]]:
    found = read_inert(path)
    splits: dict[int, str] = {}
    for split, name in (
        ("train", "trainval"),
        ("train", "train"),
        ("val", "val"),
        ("test", "test"),
    ):
        splits |= dict.fromkeys(np.ravel(found["partition"].get(name, [])).tolist(), split)
    pairs = enumerate(zip(found["image_name"], np.asarray(found["label"]).tolist(), strict=True))
    rows = {str(name): Label(tuple(values), splits.get(row, "")) for row, (name, values) in pairs}
    return list(map(str, found["attr_name"])), rows
