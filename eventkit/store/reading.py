"""Store: a finished store as a sequence of samples."""

import copy
import math
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.errors import EventkitError
from eventkit.events import Events
from eventkit.pictures import spread
from eventkit.store.dataset import StoreDataset
from eventkit.store.index import TEXT_COLUMNS, Index, labels_by_name, read_index
from eventkit.store.plan import Plan
from eventkit.store.plan import is_store as is_store
from eventkit.store.report import Report
from eventkit.store.sample import SPLITS, Sample, decode_rows, widened
from eventkit.store.shard import Shard, fetch

if TYPE_CHECKING:
    import pandas as pd


class Store:
    """The samples of a store, or of several in a row, by number.

    Of several, attributes are matched by name, and are unknown where a store lacks them.
    It holds no open file, so it pickles, and works in threads and in forked and spawned workers.

    >>> train = Store("duke.store").split("train")
    >>> train[0].frames.shape
    (5, 2, 256, 128)
    """

    def __init__(self, path: Path | str, *more: Path | str) -> None:
        given = [Path(each) for each in (path, *more)]
        self.paths = [each.absolute() for each in given]
        plans = [Plan.read(each) for each in given]
        self.path, self.settings = self.paths[0], plans[0].settings
        self.attributes = list(dict.fromkeys(name for plan in plans for name in plan.attributes))
        self._format_version = plans[0].format_version
        self._plan_checksums = [plan.checksum for plan in plans]
        indices: list[Index] = []
        report = Report()
        for number, (folder, plan) in enumerate(zip(given, plans, strict=True)):
            index, own = read_index(folder, plan)
            index["labels"] = labels_by_name(index["labels"], plan.attributes, self.attributes)
            indices.append(index | {"store": np.full(len(index["id"]), number, np.uint16)})
            report.add(own)
        self._index = indices[0]
        if more:
            self._index = {key: np.concatenate([i[key] for i in indices]) for key in indices[0]}
        self.skipped, self.removed, self.notes = report.skipped, report.removed, report.notes

    def __len__(self) -> int:
        return len(self._index["id"])

    def __getitem__(self, index: int) -> Sample:
        return self.read(index)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.read, range(len(self)))

    def __repr__(self) -> str:
        return f"Store({', '.join(repr(str(path)) for path in self.paths)}, {len(self):,} samples)"

    def read(self, index: int, *, pictures: int | None = None, lean: bool = False) -> Sample:
        """`store[index]`, or less of it for a training loop.

        Only up to `pictures` pictures are decoded, evenly spread: 1 gives the middle one. With
        `lean`, counts are read-only and keep their stored type, usually uint8, and stored events
        are left out.
        """
        frames, edges_us, rows, kind = self.stored(index)
        box = self._index["box"][index].tolist()
        if pictures is not None:
            rows = rows[spread(len(rows), pictures)]
        text = {name: self._index[name][index].decode() for name in TEXT_COLUMNS}
        return Sample(
            rgb=decode_rows(rows, frames, text["source"]),
            frames=frames if lean else np.require(widened(frames, kind), requirements="W"),
            edges_us=edges_us,
            labels=self._index["labels"][index].copy(),
            events=None if lean else self._events(index),
            kind=kind,
            box=None if math.isnan(box[0]) else tuple(box),
            **text,
        )

    def stored(self, index: int) -> tuple[NDArray, NDArray[np.int64], NDArray[np.uint8], str]:
        """A sample's frames, edges, encoded pictures and kind, as they lie in its shard."""
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{self!r} has no sample {index}.")
        return fetch(self.paths[self._index["store"][index]], self._index["place"][index])

    def _events(self, index: int) -> Events | None:
        place, number = self._index["place"][index], self._index["store"][index]
        shard = Shard(self.paths[number], int(place["shard"]), self._plan_checksums[number])
        return shard.fetch_events(place)

    def dataset(self, **options: Any) -> StoreDataset:
        """(frames, label) pairs for a torch DataLoader. The keywords are `StoreDataset`'s."""
        return StoreDataset(self, **options)

    def select(self, indices: ArrayLike | slice) -> Self:
        """A view of some samples, chosen by numbers, a boolean mask or a slice."""
        rows = indices if isinstance(indices, slice) else np.atleast_1d(indices)
        if isinstance(rows, np.ndarray) and not rows.size:
            rows = slice(0)  # an empty list has no integer type
        view = copy.copy(self)
        view._index = {name: column[rows] for name, column in self._index.items()}
        return view

    def split(self, name: str) -> Self:
        """A view of `train`, `val` or `test`. It is empty if the store has no such samples."""
        if name not in SPLITS:
            raise EventkitError(f"there is no split {name!r}. Choose from {', '.join(SPLITS)}.")
        return self.select(self._index["split"] == name.encode())

    @property
    def splits(self) -> dict[str, int]:
        """The number of samples in each split that has any."""
        sizes = {name: int((self._index["split"] == name.encode()).sum()) for name in SPLITS}
        return {name: size for name, size in sizes.items() if size}

    @property
    def lengths(self) -> NDArray[np.int64]:
        """Each sample's number of frames."""
        return self._index["place"]["shape"][:, 0].astype(np.int64)

    @property
    def labels(self) -> NDArray[np.int8]:
        """(N, C): for each sample and attribute 1, 0, or -1 for unknown."""
        return self._index["labels"].copy()

    @property
    def table(self) -> "pd.DataFrame":
        """The index, with one row for each sample and the attributes as its last columns."""
        import pandas as pd  # slow to import, and training does without it

        places, box = self._index["place"], self._index["box"]
        columns: dict[str, Any] = {
            name: [value.decode() for value in self._index[name]] for name in TEXT_COLUMNS
        }
        columns |= {
            "width": places["shape"][:, 3],
            "height": places["shape"][:, 2],
            "n_frames": self.lengths,
            "start_us": places["span_us"][:, 0],
            "end_us": places["span_us"][:, 1],
            **{name: places[name] for name in ("n_pictures", "n_events", "shard", "slot")},
            "checksum": places["checksum"],
        }
        if len(self.paths) > 1:
            columns["store"] = self._index["store"]
        if not np.isnan(box).all():
            columns |= dict(zip(("box_x", "box_y", "box_width", "box_height"), box.T, strict=True))
        for name, labels in zip(self.attributes, self.labels.T, strict=True):
            columns[f"{name}_label" if name in columns else name] = labels
        return pd.DataFrame(columns)

    def describe(self) -> dict[str, Any]:
        """A summary that JSON can hold. An attribute's ratio is of the samples that state it."""
        labels = self._index["labels"]
        positive, known = (labels == 1).sum(0).tolist(), (labels >= 0).sum(0).tolist()
        return {
            "format": "store",
            "format_version": self._format_version,
            "samples": len(self),
            "splits": self.splits,
            "groups": len(np.unique(self._index["group"])),
            "n_events": int(self._index["place"]["n_events"].sum()),
            "skipped": len(self.skipped),
            "removed": self.removed,
            "attributes": {
                name: yes / total if total else None
                for name, yes, total in zip(self.attributes, positive, known, strict=True)
            },
            "settings": self.settings,
        }
