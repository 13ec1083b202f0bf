"""MARS: a folder for each person, with the tracklet in each file's name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from eventkit.errors import counted, warn
from eventkit.sources import published
from eventkit.sources.folders import split_of, walk
from eventkit.sources.items import Footage, Item, Layout
from eventkit.sources.labels import Label, Labels, join_labels, read_label_table
from eventkit.sources.published import MOTIONS, POSES, choice, flag, whole_numbers

FRAME_NAME = re.compile(r"((\d{4}|00-1)C\dT\d{4})F\d+\.\w+")  # tracklet, person
_NOBODY = ("00-1", "0000")  # junk and distractors

_TOPS = "black purple green blue gray white yellow red complex"
_BOTTOMS = "white purple black green gray pink yellow blue brown complex"
# Second headers are those of the first release, which has no pose or motion.
_APPEARANCE: published.Codes = {
    ("top length", "Tops.l"): flag("short_sleeves"),
    ("bottom length", "Bottoms.l"): flag("short_bottom"),
    ("shoulder bag",): flag("shoulder_bag"),
    ("backpack",): flag("backpack"),
    ("hat",): flag("hat"),
    ("hand bag",): flag("handbag"),
    ("hair",): flag("long_hair"),
    ("gender",): flag("female"),
    ("bottom type", "Bottoms.t"): flag("trousers"),
    ("top color", "Tops.c"): choice("top", _TOPS.split()),
    ("bottom color", "Bottoms.c"): choice("bottom", _BOTTOMS.split()),
    ("age",): choice("age", ("young", "teenager", "adult", "old")),
}
_ACTION: published.Codes = {
    ("pose",): choice("pose", POSES),
    ("motion",): choice("motion", MOTIONS),
}


def _find(root: Path) -> Iterator[tuple[Item, Footage]]:
    nobodies = 0
    for folder in walk(root):
        tracklets = defaultdict(list)
        for match in filter(None, map(FRAME_NAME.fullmatch, folder.names)):
            tracklets[match[1], match[2]].append(match[0])
        for (name, person), names in tracklets.items():
            if person in _NOBODY:
                nobodies += 1
                continue
            item = Item(
                name, folder.source(name), f"{person}/{name}", person, split_of(folder.parts)
            )
            yield item, Footage(folder.path, names, is_tracklet=True)
    if nobodies:
        warn([f"left out {counted(nobodies, 'tracklet')} that MARS marks as no person."], root)


def _read_labels(path: Path, items: Sequence[Item]) -> Labels:
    table = read_label_table(path)
    if not (table.find("camera_id", "camera") and table.find("top color", "Tops.c")):
        return join_labels(table, [item.name for item in items])
    keys = (("person_id",), ("camera_id", "camera"), ("tracklets_id", "tracklet"))
    ids = zip(*(whole_numbers(table, *headers) for headers in keys), strict=True)
    names = [f"{person:04}C{camera}T{tracklet:04}" for person, camera, tracklet in ids]
    published.refuse_duplicates(table, names)
    codes = {**_APPEARANCE, **(_ACTION if table.find("pose") else {})}
    rows = dict(zip(names, map(Label, published.decode_columns(table, codes)), strict=True))
    keys_of_items = {item: item.id for item in items}
    return published.joined(path, published.attribute_names(codes), rows, keys_of_items)


MARS = Layout(
    "mars",
    _find,
    "files such as bbox_train/0001/0001C1T0001F001.jpg",
    _read_labels,
    ("mars_attributes.csv",),
)
