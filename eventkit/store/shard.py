"""A shard: an immutable HDF5 file of samples, with its rows of the index and a checksum."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Events
from eventkit.store.plan import SHARDS_NAME, Skipped, Spec
from eventkit.store.report import Report
from eventkit.store.sample import (
    FLOAT_KINDS,
    Content,
    Packed,
    open_hdf5,
    pack,
    read_events,
    write_sample,
)
from eventkit.store.seals import REPAIR, checksum, is_sound, write_sealed
from eventkit.store.small_objects import hdf5_in_memory

# Where a sample lies, so that it can be read and verified with three plain file reads.
PLACE = np.dtype(
    [
        ("shard", "<u4"),
        ("slot", "<u4"),  # the name of its HDF5 group
        ("offsets", "<u8", 3),  # of frames, edges_us and rgb
        ("lengths", "<u8", 3),
        ("checksum", "<u4"),  # CRC-32 of those three
        ("shape", "<u4", 4),
        ("itemsize", "u1"),
        ("kind", "S12"),
        ("span_us", "<i8", 2),  # the first and last edge
        ("n_pictures", "u1"),
        ("n_events", "<u8"),
        ("has_events", "u1"),
    ]
)


@dataclass(frozen=True)
class Shard:
    store: Path
    number: int
    plan_checksum: int

    @property
    def path(self) -> Path:
        return Path(shard_name(self.store, self.number))

    @property
    def _identity(self) -> str:
        return f"{self.plan_checksum} {self.number}"

    def write(self, made: Iterable[tuple[Spec, Content | Skipped]], settings: str) -> None:
        # Packing all first and then calling h5py in one stretch keeps both in the CPU's caches.
        samples, report = [], Report()
        for slot, (spec, content) in enumerate(made):
            if isinstance(content, Skipped):
                report.skipped.append(content)
            else:
                report.add(Report([], dict(content.removed), list(content.notes)))
                samples.append((slot, spec.source, pack(content)))
        # Built in memory, because HDF5 cannot close a file safely once the disk is full.
        with hdf5_in_memory(lambda image: write_sealed(self.path, image, self._identity)) as file:
            places = []
            for slot, source, packed in samples:
                group = file.create_group(str(slot))
                offsets = write_sample(group, packed, source=source, settings=settings)
                places.append(self._place(slot, offsets, packed))
            file["places"] = np.array(places, PLACE)
            file["report"] = report.to_json()

    def _place(self, slot: int, offsets: list[int], packed: Packed) -> tuple:
        parts = packed.deflated, packed.edges_us.tobytes(), packed.rgb.tobytes()
        return (
            self.number,
            slot,
            offsets,
            list(map(len, parts)),
            checksum(parts),
            packed.shape,
            packed.dtype.itemsize,
            packed.kind,
            packed.edges_us[[0, -1]],
            len(packed.rgb),
            packed.n_events,
            packed.events is not None,
        )

    def fault(self) -> str | None:
        """Read every byte, and say what is wrong: `missing`, `damaged` or None."""
        if not self.path.exists():
            return "missing"
        return None if is_sound(self.path, self._identity) else "damaged"

    def contents(self) -> tuple[NDArray, Report]:
        """The place of each sample that it holds, and what making them had to say."""
        with open_hdf5(self.path, REPAIR) as file:
            return file["places"][()], Report.from_json(file["report"][()])

    def fetch_events(self, place: np.void) -> Events | None:
        if not place["has_events"]:
            return None
        with open_hdf5(self.path, REPAIR) as file:
            return read_events(file[str(place["slot"])])


def shard_name(store: Path, number: int) -> str:
    return f"{store}{os.sep}{SHARDS_NAME}{os.sep}{number:05}.h5"


def fetch(store: Path, place: np.void) -> tuple[NDArray, NDArray[np.int64], NDArray[np.uint8], str]:
    """A sample's frames in their stored type, its edges, encoded pictures and kind, verified.

    No file stays open and HDF5 is not involved, so threads and forked workers may call this.
    """
    fields: Any = place.item()  # at once, which is quicker than by name
    number, _, offsets, lengths, expected, shape, itemsize, kind, _, n_pictures, *_ = fields
    name, parts = shard_name(store, number), []
    try:
        with FileIO(name) as file:
            for offset, length in zip(offsets.tolist(), lengths.tolist(), strict=True):
                file.seek(offset)
                parts.append(file.read(length))
    except OSError as error:
        raise EventkitError(f"{name}: {error.strerror}. {REPAIR}") from error
    if checksum(parts) != expected:
        raise EventkitError(f"{name} is damaged: a checksum is wrong. {REPAIR}")
    (deflated, edges, rgb), shape, kind = parts, shape.tolist(), kind.decode()
    inflated = isal_zlib.decompress(deflated, bufsize=math.prod(shape) * itemsize)
    return (
        np.ndarray(shape, f"<{'f' if kind in FLOAT_KINDS else 'u'}{itemsize}", inflated),
        np.frombuffer(edges, "<i8").copy(),
        np.ndarray((n_pictures, len(rgb) // max(n_pictures, 1)), np.uint8, rgb),
        kind,
    )
