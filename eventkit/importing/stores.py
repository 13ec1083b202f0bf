"""From a dataset with events to a store."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from eventkit.aliases import PathLike, Progress
from eventkit.checks import check_choice, whole
from eventkit.errors import EventkitError, warn
from eventkit.importing import eventpar
from eventkit.importing.indexable import Dataset, Indexed
from eventkit.importing.recordings import Framer, recording_specs
from eventkit.options import EVENTPAR_EVENTS, EVENTPAR_RGB, Filters, ReadOptions, chosen
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS, representation_of
from eventkit.slicing import Slicing
from eventkit.sources.folders import find_labels, store_name
from eventkit.sources.splits import with_splits
from eventkit.store import MAX_PICTURES
from eventkit.store.building import Build, OneByOne, build_store


def import_dataset(
    source: PathLike | Dataset | Mapping[str, Dataset],
    output: PathLike | None = None,
    *,
    labels: PathLike | Literal[False] | None = None,
    names: Sequence[str] | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
    rgb: str | None = None,
    events: str | None = None,
    pictures: int = 1,
    size: tuple[int, int] | None = None,
    reading: ReadOptions | None = None,
    filters: Filters | None = None,
    representation: str | Representation = COUNTS,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
    **slicing: Any,
) -> Build:
    """Build a store from data that has events, or resume building it.

    `source` is EventPAR's folder, a folder of recordings or frame files, an indexable dataset of
    (events, label), or such datasets by split. `names` names a dataset's classes or attributes.
    `rgb`, `events` and `pictures` choose among EventPAR's files. The other keywords are
    `Slicing`'s, and `simulate_dataset` explains the rest.

    >>> import_dataset("N-MNIST", frames=10, filters=ek.Filters(denoise_us=10_000))
    >>> import_dataset({"train": train_set, "test": test_set}, "gestures.store")
    """
    reading = reading or ReadOptions()
    reading = replace(reading, size=size or reading.size)
    framer = Framer(
        Slicing(**slicing), reading, filters or Filters(), representation_of(representation)
    )
    settings = {
        **framer.slicing.settings(),
        **framer.representation.settings(),
        "filters": chosen(framer.filters),
        "reading": chosen(reading),
    }
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            root, output = Path(source), output or store_name(Path(source))
            if not root.is_dir():
                raise EventkitError(f"{root} is not an existing folder. Name a dataset's folder.")
            samples, parts = eventpar.find_parts(root)
            label_file = find_labels(root, labels, *(eventpar.LABEL_FILES if parts else ()))
            if parts:
                rgb, events = _choose_parts(samples, parts, rgb, events, framer)
                pictures = whole("pictures", pictures, 0, MAX_PICTURES)
                found = eventpar.eventpar_specs(samples, label_file, rgb, events, pictures)
                maker = OneByOne(eventpar.EventparMaker(framer if events == "streams" else None))
                if events == "frames":
                    settings = {"representation": "rendered"}
                settings = {
                    "layout": "eventpar",
                    "rgb": rgb,
                    "events": events,
                    "pictures": pictures,
                    **settings,
                }
            elif rgb or events:
                raise EventkitError(f"{root} is not EventPAR, which --rgb and --events are for.")
            else:
                found = recording_specs(root, label_file, reading, classes=labels is not False)
                maker, settings = OneByOne(framer.make), {"layout": "recordings", **settings}
            settings["labels"] = (
                label_file.name if label_file else "its folders" if found[1] else None
            )
        else:
            if output is None:
                raise EventkitError("a dataset has no name. Say where its store is to go.")
            indexed = Indexed(source if isinstance(source, Mapping) else {"": source}, framer)
            found, maker = indexed.specs(names), OneByOne(indexed.make)
            settings = {"layout": "dataset", **settings}
            # A dataset need not pickle, nor be safe on several threads.
            executor = executor or stack.enter_context(ThreadPoolExecutor(1))
        specs, attributes, skipped = found
        specs, unsplit = with_splits(specs, split, seed)
        return build_store(
            output,
            specs,
            maker,
            attributes=attributes,
            settings=settings | {"split": split and [float(share) for share in split]},
            skipped=skipped + unsplit,
            executor=executor,
            overwrite=overwrite,
            progress=progress,
        )


def _choose_parts(
    root: Path, parts: set[str], rgb: str | None, events: str | None, framer: Framer
) -> tuple[str | None, str]:
    """By default what the paper trains on, or else what there is."""
    for name, given, choices in (("rgb", rgb, EVENTPAR_RGB), ("events", events, EVENTPAR_EVENTS)):
        if given:
            check_choice(name, given, choices)
            if given not in parts:
                raise EventkitError(
                    f"{root} has no {eventpar.PARTS[given]} folders. Check --{name}."
                )
    rgb = rgb or next((part for part in EVENTPAR_RGB if part in parts), None)
    events = events or next(part for part in EVENTPAR_EVENTS if part in parts)
    if events == "streams":
        warn(
            ["streams are cut to their own extent, so they may not line up with the pictures."],
            root,
        )
    elif not framer.is_plain:
        raise EventkitError(f"{root}: event_frames are pictures. To frame anew: --events streams.")
    return rgb, events
