"""Any indexable dataset of (events, label), such as tonic's."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eventkit.checks import check_choice
from eventkit.errors import EventkitError
from eventkit.events import Events
from eventkit.importing.recordings import Framer
from eventkit.store.plan import Skipped, Spec
from eventkit.store.sample import SPLITS, Content
from eventkit.transforms.arrays import to_events

Dataset = Any  # with a length and items


@dataclass(frozen=True)
class Indexed:
    """Datasets by split. The one whose split is empty is yet to be dealt out."""

    datasets: Mapping[str, Dataset]
    framer: Framer

    def specs(self, names: Sequence[str] | None) -> tuple[list[Spec], list[str], list[Skipped]]:
        """One pass finds the labels, the common size, and a checksum that watches each item."""
        found, skipped = [], []
        width = height = 1
        for split, dataset in self.datasets.items():
            if split:
                check_choice("split", split, SPLITS)
            for index in range(len(dataset)):
                name = f"{split}/{index}".lstrip("/")
                try:
                    events, label = self._item(split, index)
                except EventkitError as error:
                    skipped.append(Skipped(name, str(error)))
                    continue
                width, height = max(width, events.width), max(height, events.height)
                mark = 0
                for column in events.columns:
                    mark = zlib.crc32(np.asarray(column).data, mark)
                found.append((name, split, index, mark, np.asarray(label)))
        attributes, rows = _attributes([item[-1] for item in found], names)
        specs = [
            Spec(name, name, name, split, row, recipe=(split, index, mark, width, height))
            for (name, split, index, mark, _), row in zip(found, rows, strict=True)
        ]
        return specs, attributes, skipped

    def make(self, spec: Spec) -> Content:
        split, index, _, width, height = spec.recipe
        events = self._item(split, index)[0]
        if events.width > width or events.height > height:
            raise EventkitError("it changes from one reading to the next. Take out its transform.")
        return self.framer(Events.trusted(events.columns, width, height))

    def _item(self, split: str, index: int) -> tuple[Events, Any]:
        dataset = self.datasets[split]
        events, label = dataset[index]
        size = self.framer.reading.size or getattr(dataset, "sensor_size", None)
        return events if isinstance(events, Events) else to_events(events, size), label


def _attributes(
    labels: Sequence[np.ndarray], names: Sequence[str] | None
) -> tuple[list[str], list[tuple[int, ...]]]:
    """Single labels are classes, and rows of 1, 0 and -1 are attributes."""
    shapes = {label.shape for label in labels}
    if shapes <= {()}:
        values = [label.item() for label in labels]
        classes = sorted(set(values))
        if names is not None and set(classes) <= set(range(len(names))):
            classes = list(range(len(names)))
        elif names is not None:
            raise EventkitError(f"with {len(names)} names, labels must be 0 to {len(names) - 1}.")
        rows = {value: tuple(int(value == other) for other in classes) for value in classes}
        return [f"class_{name}" for name in names or classes], [rows[value] for value in values]
    names = names or [f"attribute_{k}" for k in range(labels[0].size)]
    if shapes != {(len(names),)} or not np.isin(labels, (-1, 0, 1)).all():
        raise EventkitError(f"each label must be one class, or {len(names)} values of 1, 0 or -1.")
    return list(names), list(map(tuple, np.array(labels, int).tolist()))
