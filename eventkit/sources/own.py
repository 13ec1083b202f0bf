"""Anyone's own data: a folder of pictures, of tracklet folders or of videos."""

import re
from collections.abc import Collection, Iterator
from itertools import dropwhile
from pathlib import Path

from eventkit.errors import counted, warn
from eventkit.listing import listed
from eventkit.pictures import PICTURE_SUFFIXES
from eventkit.sources.folders import CONTAINERS, VIDEO_SUFFIXES, Folder, split_named, split_of, walk
from eventkit.sources.items import Footage, Item, Layout
from eventkit.sources.naming import loose

_PERSON_FOLDER = re.compile(r"(?:p|id|person|subject)?[-_ ]?[0-9]+", re.IGNORECASE)


def is_tracklet(folder: Folder) -> bool:
    """Whether a folder has a name of its own, unlike `images` or `train/images`."""
    return any(part.lower() not in CONTAINERS and not split_named(part) for part in folder.parts)


def _item(source: str, folders_above: tuple[str, ...]) -> Item:
    *folders, last = source.split("/")
    short = "/".join([*dropwhile(lambda part: part.lower() in CONTAINERS, folders), last])
    parent = folders_above[-1] if folders_above else ""
    person = loose(parent) if _PERSON_FOLDER.fullmatch(parent) else ""
    return Item(short, source, source, person, split_of(folders_above))


def find_files(root: Path, suffixes: Collection[str]) -> Iterator[tuple[Item, Footage]]:
    for folder in walk(root, suffixes):
        for name in folder.names:
            yield _item(folder.source(name), folder.parts), Footage(folder.path, [name])


def _find_tracklets(root: Path) -> Iterator[tuple[Item, Footage]]:
    folders = walk(root)
    loose_folders = []
    found = False
    for folder in folders:
        if is_tracklet(folder):
            found = True
            yield (
                _item(folder.source(), folder.parts[:-1]),
                Footage(folder.path, folder.names, is_tracklet=True),
            )
        else:
            loose_folders.append(folder)
    if found and loose_folders:
        names = [folder.source(name) for folder in loose_folders for name in folder.names]
        warn([f"left out {counted(len(names), 'picture')} in no tracklet: {listed(names)}."], root)
    elif not found:  # asked for outright: the frames of a single tracklet
        for folder in loose_folders:
            source = folder.source() or folder.path.resolve().name
            yield _item(source, folder.parts), Footage(folder.path, folder.names, is_tracklet=True)


PICTURES = Layout("pictures", lambda root: find_files(root, PICTURE_SUFFIXES), "picture files")
TRACKLETS = Layout("tracklets", _find_tracklets, "a folder of numbered pictures for each tracklet")
VIDEOS = Layout("videos", lambda root: find_files(root, VIDEO_SUFFIXES), "video files")
