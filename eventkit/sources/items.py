"""What a layout finds in a folder: items, their footage and their labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from eventkit.errors import EventkitError
from eventkit.sources.labels import Labels, read_labels
from eventkit.sources.options import USUAL_FPS
from eventkit.store.plan import Skipped, Spec


class Item(NamedTuple):
    """One still, tracklet or video."""

    id: str
    source: str  # its path below the dataset's folder
    name: str  # what a label table calls it: a path whose folders can be named too
    person: str = ""  # both empty where the folders do not say
    split: str = ""


class Footage(NamedTuple):
    """An item's files: one still, one video, or a tracklet's pictures in any order."""

    folder: Path
    names: Sequence[str]
    is_tracklet: bool = False


def labelled(item: Item, labels: Labels, label_file: Path | None) -> Spec | Skipped:
    """An item's spec, as yet without its files and recipe."""
    if (label := labels.by_name.get(item.name)) is None:
        return Skipped(item.id, f"it has no label in {label_file and label_file.name}.")
    # People often carve val out of a train folder. Anything else is a mistake.
    if (
        item.split
        and label.split not in ("", item.split)
        and (item.split, label.split) != ("train", "val")
    ):
        raise EventkitError(
            f"{label_file} puts {item.source} in {label.split}, but its folder says "
            f"{item.split}. Make them agree."
        )
    group = label.person or item.person or item.id
    return Spec(item.id, item.source, group, label.split or item.split, label.values)


def own_labels(path: Path, items: Sequence[Item]) -> Labels:
    return read_labels(path, [item.name for item in items])


@dataclass(frozen=True)
class Layout:
    name: str
    find: Callable[[Path], Iterator[tuple[Item, Footage]]]
    expects: str  # for the message when it finds nothing
    read_labels: Callable[[Path, Sequence[Item]], Labels] = own_labels
    label_files: tuple[str, ...] = ()  # looked for after labels.csv
    fps: float = USUAL_FPS  # of tracklets and of the motion given to stills
