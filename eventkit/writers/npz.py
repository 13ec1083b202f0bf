"""NumPy's npz: the arrays x, y, t and p, and the scalars width, height and time_unit."""

import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from eventkit.events import Columns

IN_MEMORY_BYTES = 64 * 2**20


def write(path: Path, pieces: Iterable[Columns], width: int, height: int) -> None:
    with ExitStack() as stack:
        # A zip takes one array after another, each with its length first.
        if isinstance(pieces, Sequence):
            n_events = sum(piece.size for piece in pieces)
            columns: list[Iterable] = [
                [getattr(piece, name).data for piece in pieces] for name in Columns._fields
            ]
        else:
            n_events, columns = _spooled(pieces, path.parent, stack)
        archive = stack.enter_context(zipfile.ZipFile(path, "w"))
        for blocks, (name, column) in zip(columns, Columns.empty(0)._asdict().items(), strict=True):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": column.dtype.str, "fortran_order": False, "shape": (n_events,)}
                np.lib.format.write_array_header_1_0(member, header)
                for block in blocks:
                    member.write(block)
        for name, value in (("width", width), ("height", height), ("time_unit", "us")):
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, value)


def _spooled(
    pieces: Iterable[Columns], folder: Path, stack: ExitStack
) -> tuple[int, list[Iterable]]:
    """The number of a stream's events, and each column's bytes, which wait in `folder`."""
    spools = [
        stack.enter_context(tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(folder)))  # noqa: SIM115
        for _ in Columns._fields
    ]
    n_events = 0
    for piece in pieces:
        n_events += piece.size
        for spool, column in zip(spools, piece, strict=True):
            spool.write(np.asarray(column).data)
    for spool in spools:
        spool.seek(0)
    return n_events, [iter(partial(spool.read, 2**20), b"") for spool in spools]


def add_settings(path: Path, settings: str) -> None:
    with zipfile.ZipFile(path, "a") as archive, archive.open("settings.npy", "w") as member:
        np.save(member, settings)
