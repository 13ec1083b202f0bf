"""DukeMTMC-VideoReID, original or flattened, and the still crops of DukeMTMC-reID."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from eventkit.errors import EventkitError, counted, warn
from eventkit.listing import listed
from eventkit.sources import published
from eventkit.sources.attributes import UNKNOWN
from eventkit.sources.folders import find_beside, split_of, walk
from eventkit.sources.items import Footage, Item, Layout
from eventkit.sources.labels import Label, Labels, join_labels, read_label_table
from eventkit.sources.published import MOTIONS, POSES, choice, flag, whole_numbers
from eventkit.tables import Table, read_table

FRAME_NAME = re.compile(r"\d{4}_?C\d_?F\d{4}_?X\d+\.\w+", re.IGNORECASE)
STILL_NAME = re.compile(r"(\d{4})_c\d_f\d{7}\.\w+", re.IGNORECASE)
TRACKLET_FOLDER = re.compile(r"(?:^|/)(\d{4})/?(\d{4})$")  # person, tracklet
LAST_TRAIN_TRACKLET = 2196  # the published numbering runs through train first

_TOPS = ("black", "white", "red", "purple", "gray", "blue", "green", "brown")
_BOTTOMS = tuple(colour for colour in _TOPS if colour != "purple")
_FLAGS = {
    "backpack": "backpack",
    "bag": "shoulder_bag",
    "handbag": "handbag",
    "boots": "boots",
    "gender": "female",
    "hat": "hat",
    "shoes": "light_shoes",
    "top": "long_top",
}
_CODES: published.Codes = {
    **{(header,): flag(name) for header, name in _FLAGS.items()},
    ("pose",): choice("pose", POSES),
    ("motion",): choice("motion", MOTIONS),
    ("top color",): choice("top", (*_TOPS, "complex")),
    ("bottom color",): choice("bottom", (*_BOTTOMS, "complex")),
}
ATTRIBUTES = published.attribute_names(_CODES)  # the paper's 36, in its order
_MATLAB_FIELDS = {
    **_FLAGS,
    **{f"up{colour}": f"top_{colour}" for colour in _TOPS},
    **{f"down{colour}": f"bottom_{colour}" for colour in _BOTTOMS},
}


def _find_tracklets(root: Path) -> Iterator[tuple[Item, Footage]]:
    listed_splits = _listed_splits(root)
    seen, strays = set(), []
    for folder in walk(root):
        if not (match := TRACKLET_FOLDER.search(folder.path.as_posix())):
            strays += [folder.source(name) for name in folder.names]
            continue
        person, name = match[1], match[1] + match[2]
        split = split_of(folder.parts) or listed_splits.get(name, "")
        if (name, split) not in seen:  # a query tracklet recurs in the gallery
            seen.add((name, split))
            item = Item(name, folder.source(), f"{person}/{name}", person, split)
            yield item, Footage(folder.path, folder.names, is_tracklet=True)
    if seen and strays:
        warn(
            [f"left out {counted(len(strays), 'picture')} in no tracklet: {listed(strays)}."], root
        )


def _listed_splits(root: Path) -> dict[str, str]:
    """The flattened layout has no split folders, but lists of names."""
    splits: dict[str, str] = {}
    for file, split in (("trainval_name.txt", "train"), ("test_name.txt", "test")):
        if path := find_beside(root, file):
            for name in re.findall(rb"\d+", path.read_bytes()):
                if splits.setdefault(f"{int(name):08}", split) != split:
                    raise EventkitError(f"{path}: {name.decode()} is listed for training too.")
    return splits


def _find_stills(root: Path) -> Iterator[tuple[Item, Footage]]:
    seen = set()
    for folder in walk(root):
        split = split_of(folder.parts)
        for name in folder.names:
            if (match := STILL_NAME.fullmatch(name)) and (name, split) not in seen:
                seen.add((name, split))
                item = Item(name, folder.source(name), f"{match[1]}/{name}", match[1], split)
                yield item, Footage(folder.path, [name])


def _read_labels(path: Path, items: Sequence[Item]) -> Labels:
    if path.suffix.lower() == ".mat":
        by_person = {item: item.person for item in items}
        return published.joined(path, list(_MATLAB_FIELDS.values()), _matlab_rows(path), by_person)
    if path.name.startswith("new_encoded"):
        table = read_table(path)
        names, values = _encoded_rows(table)
    elif (table := read_label_table(path)).find("tracklets_id") and table.find("top color"):
        ids = zip(
            *(whole_numbers(table, key) for key in ("person_id", "tracklets_id")), strict=True
        )
        names = [f"{person:04}{tracklet:04}" for person, tracklet in ids]
        values = published.decode_columns(table, _CODES)
    else:
        return join_labels(table, [item.name for item in items])
    published.refuse_duplicates(table, names)
    rows = {
        name: Label(row, "train" if int(name[4:]) <= LAST_TRAIN_TRACKLET else "test")
        for name, row in zip(names, values, strict=True)
    }
    return published.joined(path, ATTRIBUTES, rows, {item: item.id for item in items})


def _encoded_rows(table: Table) -> tuple[list[str], list[tuple[int, ...]]]:
    """new_encoded.csv: a tracklet's name, then the attributes by position."""
    key, *headers = table.columns
    if len(headers) != len(ATTRIBUTES):
        raise EventkitError(
            f"{table.path} has {len(headers)} columns after the name, not Duke's "
            f"{len(ATTRIBUTES)}. Rename it to labels.csv if it is a table of your own."
        )
    columns = [whole_numbers(table, header, below=2) for header in headers]
    return [f"{name:08}" for name in whole_numbers(table, key)], list(zip(*columns, strict=True))


def _matlab_rows(path: Path) -> dict[str, Label]:
    """duke_attribute.mat, by person. Its fields are in another order for each split."""
    contents, rows = published.read_matlab(path), {}
    meaning = {1: 0, 2: 1}  # two persons have a 0, which means nothing
    try:
        for split in ("train", "test"):
            fields = contents["duke_attribute"][split]
            columns = [np.atleast_1d(fields[name]) for name in ("image_index", *_MATLAB_FIELDS)]
            for person, *codes in zip(*columns, strict=True):
                values = tuple(meaning.get(code, UNKNOWN) for code in codes)
                rows[f"{int(person):04}"] = Label(values, split)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise EventkitError(f"{path} is not laid out like duke_attribute.mat.") from error
    return rows


DUKE = Layout(
    "duke",
    _find_tracklets,
    "folders such as train/0001/0002/ or 00010002/",
    _read_labels,
    ("new_encoded.csv", "duke_attributes.csv", "duke_attribute.mat"),
    fps=5.0,
)
DUKE_STILLS = Layout(
    "duke-stills",
    _find_stills,
    "files such as bounding_box_train/0001_c2_f0046182.jpg",
    _read_labels,
    ("duke_attribute.mat",),
)
