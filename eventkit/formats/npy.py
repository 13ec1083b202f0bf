"""NumPy's npy and npz. Only the header goes through numpy, so no pickle is ever loaded."""

import io
import warnings
from math import prod
from pathlib import Path
from posixpath import basename
from tokenize import TokenError

import numpy as np

from eventkit.errors import EventkitError
from eventkit.formats.reader import Reader
from eventkit.formats.table_arrays import Flat, read_exactly
from eventkit.formats.table_layouts import FACTS, MAX_COLUMNS, MAX_FACT_BYTES, Contents
from eventkit.formats.table_reader import ArrayTable
from eventkit.formats.table_sources import Source, damaged, zip_members
from eventkit.options import ReadOptions

HEADER_BYTES = 1 << 14
PLAUSIBLE_LOSS_BYTES = 1 << 30  # a cut file may lack this much, or 999 parts in 1000


def open_reader(path: Path, options: ReadOptions) -> Reader | None:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\x93NUM":
        return _open_npy(path, options)
    members = zip_members(path) if magic == b"PK\x03\x04" else {}
    arrays = {name[:-4]: source for name, source in members.items() if name.endswith(".npy")}
    return _open_npz(path, options, arrays) if arrays else None


def _open_npy(path: Path, options: ReadOptions) -> Reader:
    array = _array(Source.whole(path))
    if array.dtype.hasobject:
        raise _pickled("it")
    held, claimed = array.source.length - array.offset, _bytes(array)
    if held < claimed:
        if claimed > max(PLAUSIBLE_LOSS_BYTES, 1000 * held):
            raise damaged(f"the array of shape {array.shape} in {held:,} bytes")
        if (array.fortran and len(array.shape) > 1) or not _is_long(array.shape):
            raise damaged("the array, which is stored column by column,")
        array.shape = (held * array.shape[0] // claimed, *array.shape[1:])
    reader = ArrayTable(path, options, "npy", Contents({"": array} if _is_table(array) else {}))
    if held < claimed:
        reader.note_cut(f"after {array.shape[0]:,} rows")
    return reader


def _open_npz(path: Path, options: ReadOptions, members: dict[str, Source]) -> Reader:
    contents, pickled = Contents(), []
    for name, source in members.items():
        array = _array(source)
        if array.dtype.hasobject:
            pickled.append(name)
            continue
        if source.checksum and array.offset + _bytes(array) > source.checksum.size:
            raise damaged(f"the array {name} of shape {array.shape}")
        if basename(name) in FACTS and 0 < _bytes(array) <= MAX_FACT_BYTES:
            with source.open() as stream:
                whole = read_exactly(stream, np.empty(array.offset + _bytes(array), np.uint8))
            contents.facts[name] = whole[array.offset :].view(array.dtype)
        elif _is_table(array):
            contents.arrays[name] = array
    if pickled and not contents.arrays:
        raise _pickled(pickled[0])
    return ArrayTable(path, options, "npz", contents)


def _array(source: Source) -> Flat:
    with source.open() as stream:
        head = io.BytesIO(stream.read(HEADER_BYTES))
    headers = np.lib.format
    try:
        with warnings.catch_warnings(action="ignore"):  # about files from Python 2
            old = headers.read_magic(head) == (1, 0)
            read = headers.read_array_header_1_0 if old else headers.read_array_header_2_0
            shape, fortran, dtype = read(head)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, RecursionError):
        raise damaged("an array's header") from None
    if min(shape, default=0) < 0 or dtype.shape:
        raise damaged("an array's header")
    return Flat(source, head.tell(), shape, dtype, fortran)


def _bytes(array: Flat) -> int:
    return prod(array.shape) * array.dtype.itemsize


def _is_table(array: Flat) -> bool:
    return len(array.shape) in (1, 2) and array.dtype.itemsize > 0


def _is_long(shape: tuple[int, ...]) -> bool:
    return len(shape) == 1 or (len(shape) == 2 and shape[1] <= min(shape[0], MAX_COLUMNS))


def _pickled(name: str) -> EventkitError:
    return EventkitError(
        f"{name} holds pickled Python objects, which could run code, so eventkit does not load "
        "them. Save plain arrays: np.savez(path, x=x, y=y, t=t, p=p)."
    )
