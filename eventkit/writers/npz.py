"""NumPy's npz: the arrays x, y, t and p, and the scalars width, height and time_unit."""

import io
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from isal import isal_zlib

from eventkit.events import Columns

IN_MEMORY_BYTES = 64 * 2**20


def write(path: Path, pieces: Iterable[Columns], width: int, height: int, settings: str) -> None:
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
            header = io.BytesIO()
            fields = {"descr": column.dtype.str, "fortran_order": False, "shape": (n_events,)}
            np.lib.format.write_array_header_1_0(header, fields)
            _add(archive, f"{name}.npy", chain([header.getvalue()], blocks))
        facts = {"width": width, "height": height, "time_unit": "us"}
        for name, value in (facts | {"settings": settings} if settings else facts).items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.asarray(value))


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


def _add(archive: zipfile.ZipFile, name: str, blocks: Iterable) -> None:
    """`archive.open(name, "w")`, whose checksum takes longer than the writing. isal's does not."""
    file, member = cast(BinaryIO, archive.fp), zipfile.ZipInfo(name)
    member.header_offset, member.CRC, member.external_attr = file.tell(), 0, 0o644 << 16
    file.write(member.FileHeader(zip64=True))
    for block in blocks:
        member.CRC = isal_zlib.crc32(block, member.CRC)
        member.file_size += file.write(block)
    member.compress_size, archive.start_dir = member.file_size, file.tell()
    file.seek(member.header_offset)
    file.write(member.FileHeader(zip64=True))
    file.seek(archive.start_dir)
    archive.filelist.append(member)
