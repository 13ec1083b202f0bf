"""HDF5 in DSEC's layout, with gzip in place of Blosc so that plain h5py reads it.

An event's time is `events/t + t_offset`, and `ms_to_idx[k]` is the first row with t >= 1000 k.
"""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import DTypeLike

from eventkit.events import Columns
from eventkit.hdf5_writing import FILTERS, create_hdf5, deflate, shuffled
from eventkit.store.sample import FORMAT_VERSION
from eventkit.threads import thread_stream
from eventkit.writers import PIECE_EVENTS

LONGEST_INDEX_MS = 2**27  # 37 hours; a longer recording has no `ms_to_idx`
LATEST_PLAIN_START_US = 600 * 10**6  # up to here `t_offset` is 0, so `events/t` is the time itself
INDEX_STEP = 1 << 16


def write(path: Path, pieces: Iterable[Columns], width: int, height: int, settings: str) -> None:
    pieces = iter(pieces)
    first = next(pieces, Columns.empty(0))
    start_us = int(first.t[0]) if first.size else 0
    offset_us = 0 if 0 <= start_us <= LATEST_PLAIN_START_US else start_us
    rows = min(max(first.size, 1), PIECE_EVENTS)

    def encode(piece: Columns) -> tuple[Columns, list[bytes]]:
        piece = whole = piece._replace(t=piece.t - offset_us) if offset_us else piece
        if piece.size < rows:
            whole = Columns._make(np.pad(column, (0, rows - piece.size)) for column in piece)
        return piece, [deflate(shuffled(column)) for column in whole]

    with create_hdf5(path) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        if settings:
            file.attrs["settings"] = settings
        file["t_offset"] = np.int64(offset_us)
        group = file.create_group("events")
        group.attrs.update(width=width, height=height)
        datasets = [_growing(group, name, c.dtype, rows) for name, c in first._asdict().items()]
        group["t"].attrs["unit"] = "us"
        index = _growing(file, "ms_to_idx", np.uint64, 4096)
        row, indexed = 0, True
        for piece, chunks in thread_stream(encode, chain([first] if first.size else [], pieces)):
            for dataset, chunk in zip(datasets, chunks, strict=True):
                dataset.id.set_extent((row + piece.size,))
                dataset.id.write_direct_chunk((row,), chunk)
            indexed = indexed and _extend_index(index, piece, row)
            row += piece.size
        if not indexed:
            del file["ms_to_idx"]


def _growing(group: h5py.Group, name: str, dtype: DTypeLike, rows: int) -> h5py.Dataset:
    return group.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=(rows,), **FILTERS)


def _extend_index(index: h5py.Dataset, piece: Columns, row: int) -> bool:
    known, needed = len(index), int(piece.t[-1]) // 1000 + 1
    if needed > LONGEST_INDEX_MS:
        return False
    index.resize((needed,))
    # Before the first event the index is 0, as unwritten rows are.
    for start in range(known or int(piece.t[0]) // 1000, needed, INDEX_STEP):
        stop = min(start + INDEX_STEP, needed)
        index[start:stop] = row + piece.t.searchsorted(np.arange(start, stop) * 1000)
    return True
