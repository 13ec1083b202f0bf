"""Store: a finished store as a sequence of samples."""

import copy
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.errors import EventkitError
from eventkit.pictures import spread
from eventkit.store.index import TEXT_COLUMNS, read_index
from eventkit.store.plan import Plan
from eventkit.store.plan import is_store as is_store
from eventkit.store.sample import SPLITS, Sample, decode_rows, widened
from eventkit.store.shard import Shard

if TYPE_CHECKING:
    import pandas as pd


class Store:
    """The samples of a store, by number.

    It holds no open file, so it pickles, and works in threads and in forked and spawned workers.

    >>> train = Store("duke.store").split("train")
    >>> train[0].frames.shape
    (5, 2, 256, 128)
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).absolute()
        plan = Plan.read(Path(path))
        self.attributes = plan.attributes
        self.settings = plan.settings
        self._format_version, self._plan_checksum = plan.format_version, plan.checksum
        self._index, self.skipped = read_index(Path(path), plan)

    def __len__(self) -> int:
        return len(self._index["id"])

    def __getitem__(self, index: int) -> Sample:
        return self.read(index)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.read, range(len(self)))

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r}, {len(self):,} samples)"

    def read(self, index: int, *, pictures: int | None = None, lean: bool = False) -> Sample:
        """`store[index]`, or less of it for a training loop.

        Only up to `pictures` pictures are decoded, evenly spread: 1 gives the middle one. With
        `lean`, counts are read-only and keep their stored type, usually uint8, and stored events
        are left out.
        """
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{self!r} has no sample {index}.")
        place = self._index["place"][index]
        shard = self._shard(place["shard"])
        frames, edges_us, rows = shard.fetch(place)
        if pictures is not None:
            rows = rows[spread(len(rows), pictures)]
        text = {name: self._index[name][index].decode() for name in TEXT_COLUMNS}
        return Sample(
            rgb=decode_rows(rows, frames, text["source"]),
            frames=frames if lean else np.require(widened(frames), requirements="W"),
            edges_us=edges_us,
            labels=self._index["labels"][index].copy(),
            events=None if lean else shard.fetch_events(place),
            **text,
        )

    def _shard(self, number: int) -> Shard:
        return Shard(self.path, int(number), self._plan_checksum)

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
            "n_frames": places["shape"][:, 0],
            **{name: places[name] for name in ("n_pictures", "n_events", "shard", "slot")},
            "checksum": places["checksum"],
        }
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
            "attributes": {
                name: yes / total if total else None
                for name, yes, total in zip(self.attributes, positive, known, strict=True)
            },
            "settings": self.settings,
        }
