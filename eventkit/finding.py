"""The recordings among files and folders, and a separate output name for each."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from eventkit.errors import EventkitError, UnknownFormat, counted, warn
from eventkit.formats import open_reader
from eventkit.listing import listed
from eventkit.options import CAMERA_SUFFIXES, ReadOptions
from eventkit.store.frame_file import is_frame_file


class Found(NamedTuple):
    path: Path
    relative: Path  # below the folder that was named, or just the file's name


def find_recordings(paths: Iterable[Path]) -> list[Found]:
    """Each named file, and the recordings at any depth in each named folder, once each."""
    found: dict[str, Found] = {}
    for path in paths:
        for item in _search(path) if path.is_dir() else [Found(path, Path(path.name))]:
            found.setdefault(os.path.realpath(item.path), item)
    return list(found.values())


def _search(folder: Path) -> list[Found]:
    found: list[Path] = []
    others: list[Path] = []
    for path in _visible_files(folder):
        if path.suffix.lower() in CAMERA_SUFFIXES:
            found.append(path)
        elif path.suffix.lower() != ".h5" or not is_frame_file(path):
            (found if is_recording(path) else others).append(path)
    if not found:
        raise EventkitError(f"{folder}: this folder holds no recordings. Name one that does.")
    if others:
        names = listed([path.name for path in others])
        warn([f"passed over {counted(len(others), 'other file')}: {names}"], folder)
    return [Found(path, path.relative_to(folder)) for path in found]


def _visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            yield from _visible_files(path, (*above, real)) if path.is_dir() else [path]


def is_recording(path: Path) -> bool:
    try:
        open_reader(path, ReadOptions())
    except UnknownFormat:
        return False
    except (EventkitError, OSError):
        pass  # a flawed one, whose error is reported when its turn comes
    return True


def output_names(inputs: Sequence[Found], folder: Path) -> list[Path]:
    """`folder/NAME.h5` for each input, told apart by their folders and then by their suffixes."""
    names = [item.relative for item in inputs]
    if clashing := _clashes([name.with_suffix("") for name in names]):
        places = {i: Path(os.path.normpath(inputs[i].path.absolute())) for i in clashing}
        common = os.path.commonpath([place.parent for place in places.values()])
        for i, place in places.items():
            names[i] = place.relative_to(common)
    stems = [name.with_suffix("") for name in names]
    for i in _clashes(stems):
        stems[i] = names[i]

    taken = {os.path.realpath(item.path).casefold() for item in inputs}
    outputs = []
    for stem in stems:
        output = folder / f"{stem}.h5"
        while (key := os.path.realpath(output).casefold()) in taken:
            output = output.with_suffix(".frames.h5")
        taken.add(key)
        outputs.append(output)
    return outputs


def _clashes(names: list[Path]) -> list[int]:
    keys = [str(name).casefold() for name in names]  # as some file systems compare them
    uses = Counter(keys)
    return [i for i, key in enumerate(keys) if uses[key] > 1]
