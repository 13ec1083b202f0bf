"""PA-100K: a folder of stills, with names, splits and labels in annotation.mat."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eventkit.errors import EventkitError
from eventkit.sources import published
from eventkit.sources.items import Item, own_labels
from eventkit.sources.labels import Label, Labels
from eventkit.sources.own import PICTURES
from eventkit.store.sample import SPLITS


def _read_labels(path: Path, items: Sequence[Item]) -> Labels:
    if path.suffix.lower() != ".mat":
        return own_labels(path, items)
    contents, rows = published.read_matlab(path), {}
    try:
        attributes = [str(name) for name in np.atleast_1d(contents["attributes"])]
        for split in SPLITS:
            names = np.atleast_1d(contents[f"{split}_images_name"])
            labels = np.reshape(contents[f"{split}_label"], (len(names), len(attributes)))
            if not np.isin(labels, (0, 1)).all():
                raise ValueError("labels other than 0 and 1")
            for name, values in zip(names, labels.astype(int).tolist(), strict=True):
                if str(name) in rows:
                    raise ValueError(f"{name} is listed twice")
                rows[str(name)] = Label(tuple(values), split)
    except (KeyError, TypeError, ValueError) as error:
        raise EventkitError(
            f"{path} is not laid out like PA-100K's annotation.mat ({error})."
        ) from error
    by_file = {item: item.source.rpartition("/")[2] for item in items}
    return published.joined(path, attributes, rows, by_file)


PA100K = replace(PICTURES, name="pa100k", read_labels=_read_labels, label_files=("annotation.mat",))
