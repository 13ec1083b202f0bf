"""NumPy's npz: the arrays x, y, t and p, and the scalars width, height and time_unit."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from eventkit.events import Columns

IN_MEMORY_BYTES = 64 * 2**20


def write(path: Path, pieces: Iterable[Columns], width: int, height: int) -> None:
    with ExitStack() as stack:
        # A zip takes one array after another, each with its length first, so the columns wait.
        folder = str(path.parent)
        spools = [
            stack.enter_context(tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, dir=folder))
            for _ in Columns._fields
        ]
        n_events = 0
        for piece in pieces:
            n_events += piece.size
            for spool, column in zip(spools, piece, strict=True):
                spool.write(np.asarray(column).data)

        archive = stack.enter_context(zipfile.ZipFile(path, "w"))
        for spool, (name, column) in zip(spools, Columns.empty(0)._asdict().items(), strict=True):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": column.dtype.str, "fortran_order": False, "shape": (n_events,)}
                np.lib.format.write_array_header_1_0(member, header)
                spool.seek(0)
                shutil.copyfileobj(spool, member, 2**20)
        for name, value in (("width", width), ("height", height), ("time_unit", "us")):
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, value)


def add_settings(path: Path, settings: str) -> None:
    with zipfile.ZipFile(path, "a") as archive, archive.open("settings.npy", "w") as member:
        np.save(member, settings)
