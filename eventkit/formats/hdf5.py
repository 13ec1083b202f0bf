"""HDF5 in any layout, MATLAB 7.3 included. Nothing outside the file is ever opened."""

from pathlib import Path
from posixpath import basename, join

import h5py
import numpy as np

from eventkit.errors import EventkitError, UnknownFormat
from eventkit.formats.hdf5_datasets import as_array, opened
from eventkit.formats.reader import Reader
from eventkit.formats.table_arrays import Loaded
from eventkit.formats.table_layouts import FACTS, MAX_FACT_BYTES, Contents
from eventkit.formats.table_meaning import role_in
from eventkit.formats.table_reader import ArrayTable
from eventkit.options import ReadOptions
from eventkit.store.sample import check_version

MAX_DEPTH = 5
CROWDED = 64  # in a larger group, such as one of pictures, only likely names are looked at


def open_reader(path: Path, options: ReadOptions) -> Reader:
    with path.open("rb") as raw:
        from_matlab = raw.read(6) == b"MATLAB"
    with opened(path) as file:
        walk = _Walk(path, from_matlab)
        walk.visit(file, "")
        if isinstance(version := file.attrs.get("format_version"), np.integer):
            check_version(int(version), path)
            walk.contents.facts.setdefault("time_unit", "us")
        members = set(file)
        if {"frames", "edges_us"} <= members and "events" not in members:
            raise UnknownFormat(
                "this file holds frames, not events. Name the recording that it was made from."
            )
        try:
            return ArrayTable(path, options, "mat73" if from_matlab else "hdf5", walk.contents)
        except UnknownFormat:
            if not walk.links:
                raise
            raise EventkitError(
                f"{walk.links[0]} is a link to another file, which eventkit does not follow. "
                "Name that file instead."
            ) from None


class _Walk:
    """Lists a file's arrays. What a soft link points to is found under its own name."""

    def __init__(self, path: Path, from_matlab: bool) -> None:
        self.path, self.from_matlab = path, from_matlab
        self.contents = Contents()
        self.links: list[str] = []
        self._seen: set[h5py.Group] = set()

    def visit(self, group: h5py.Group, place: str) -> None:
        if place.count("/") > MAX_DEPTH:
            return
        self._seen.add(group)
        self._attributes(group, place)
        names = [name for name in group if isinstance(name, str) and not name.startswith("#")]
        for name in names if len(names) <= CROWDED else filter(_is_likely, names):
            link = group.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                self.links.append(join(place, name))
            elif isinstance(link, h5py.HardLink):
                item = group[name]
                if isinstance(item, h5py.Dataset):
                    self._dataset(item, join(place, name))
                elif isinstance(item, h5py.Group) and item not in self._seen:
                    self.visit(item, join(place, name))

    def _dataset(self, dataset: h5py.Dataset, place: str) -> None:
        if dataset.shape is None:
            return
        if basename(place) in FACTS:
            if dataset.nbytes <= MAX_FACT_BYTES and not (dataset.external or dataset.is_virtual):
                value = dataset[()]
                if self.from_matlab and dataset.attrs.get("MATLAB_class") == b"char":
                    value = value.tobytes().replace(b"\0", b"")
                self.contents.facts[place] = value
        elif self.from_matlab and "MATLAB_empty" in dataset.attrs:  # it holds the shape instead
            self.contents.arrays[place] = Loaded(np.empty(0))
        elif dataset.ndim in (1, 2):
            self.contents.arrays[place] = as_array(self.path, dataset, transposed=self.from_matlab)
            self._attributes(dataset, place)

    def _attributes(self, item: h5py.HLObject, place: str) -> None:
        for name in FACTS.intersection(item.attrs):
            self.contents.facts[join(place, name)] = item.attrs[name]


def _is_likely(name: str) -> bool:
    return name in FACTS or "event" in name.lower() or role_in(name) is not None
