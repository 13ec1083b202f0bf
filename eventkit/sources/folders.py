"""Walks a dataset's folders, and knows the names that people give them."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from eventkit.aliases import PathLike
from eventkit.errors import EventkitError
from eventkit.options import RECORDING_SUFFIXES
from eventkit.pictures import PICTURE_SUFFIXES
from eventkit.store.plan import PLAN_NAME, is_store

VIDEO_SUFFIXES = frozenset(
    {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"}
)
MEDIA_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES
FILE_SUFFIXES = MEDIA_SUFFIXES | RECORDING_SUFFIXES

_SPLIT_NAMES = {
    "train": "train training trainval bbox_train bounding_box_train",
    "val": "val valid validation dev",
    "test": "test testing query gallery bbox_test bounding_box_test",
}
_SPLITS = {name: split for split, names in _SPLIT_NAMES.items() for name in names.split()}
# Folders that only hold things, and say nothing about them.
CONTAINERS = frozenset(
    {"data", "release_data", "crops", "images", "img", "imgs", "photos", "pictures"}
    | {"clips", "frames", "tracklets", "videos"}
)


class Folder(NamedTuple):
    path: Path
    parts: tuple[str, ...]  # of its path below the dataset's folder
    names: list[str]  # of the files in it that were asked for, sorted

    def source(self, *name: str) -> str:
        """Its relative path, or that of a file in it."""
        return printable("/".join(self.parts + name))


def printable(path: str) -> str:
    """File names need not be valid Unicode, but ids must be."""
    return os.fsencode(path).decode(errors="backslashreplace")


def walk(root: Path, suffixes: Iterable[str] = PICTURE_SUFFIXES) -> Iterator[Folder]:
    """Each folder that has such files, in order of name. Links are followed, but not in circles."""
    return _walk(root.absolute(), (), tuple(suffixes), frozenset())


def _walk(
    path: Path, parts: tuple[str, ...], suffixes: tuple[str, ...], above: frozenset[tuple[int, int]]
) -> Iterator[Folder]:
    try:
        status = path.stat()
        with os.scandir(path) as listing:
            is_folder = {e.name: e.is_dir() for e in listing if not is_hidden(e.name)}
    except OSError as error:
        raise EventkitError(f"{path} cannot be listed: {error.strerror}.") from error
    identity = status.st_dev, status.st_ino
    if identity in above or (PLAN_NAME in is_folder and is_store(path)):
        return
    names = sorted(is_folder)
    if files := [n for n in names if not is_folder[n] and n.lower().endswith(suffixes)]:
        yield Folder(path, parts, files)
    for name in filter(is_folder.get, names):
        yield from _walk(path / name, (*parts, name), suffixes, above | {identity})


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def subfolders(root: Path) -> Iterator[Path]:
    """Those that are not hidden, in no order."""
    with os.scandir(root) as listing:
        yield from (Path(e.path) for e in listing if e.is_dir() and not is_hidden(e.name))


def find_beside(root: Path, *names: str) -> Path | None:
    """The first of these files that lies in `root`, one folder down, or beside `root`."""
    root = Path(os.path.normpath(root.absolute()))
    below = sorted(subfolders(root))
    for name in names:
        places = [root, *(below if len(below) <= 20 else [])]
        # A neighbouring labels.csv may be another dataset's, unless `root` is plainly a part.
        if (
            name.lower() != "labels.csv"
            or root.name.lower() in CONTAINERS
            or split_named(root.name)
        ):
            places.append(root.parent)
        for place in places:
            if (path := Path(place, name)).is_file():
                return path
    return None


def find_labels(
    root: Path, labels: PathLike | Literal[False] | None, *published: str
) -> Path | None:
    """The label file that the user has named or refused, or else one beside the data."""
    if labels is None:
        return find_beside(root, "labels.csv", "Labels.csv", "LABELS.CSV", *published)
    if labels and not Path(labels).is_file():
        raise EventkitError(f"{labels} is not an existing file. Check --labels.")
    return Path(labels) if labels else None


def store_name(root: Path) -> str:
    return f"{Path(os.path.normpath(root.absolute())).name}.store"


def read_file(path: str) -> bytes:
    try:
        with io.FileIO(path) as file:
            return file.readall()
    except OSError as error:
        raise EventkitError(f"{path} cannot be read: {error.strerror}.") from error


def split_named(name: str) -> str:
    """`train`, `val` or `test` for any of their usual names, else empty."""
    return _SPLITS.get(name.casefold(), "")


def split_of(parts: Iterable[str]) -> str:
    """The split that the innermost of these folders names, or empty."""
    return next(filter(None, map(split_named, reversed(tuple(parts)))), "")


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `2.jpg` before `10.jpg`."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split("([0-9]+)", name))]
