"""Small HDF5 files, attributes and datasets by low-level calls, in a third of the usual time."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import h5py
import numpy as np
from h5py import h5a, h5d, h5f, h5p, h5s, h5t
from h5py.h5g import GroupID
from numpy.typing import NDArray

_TEXT = h5py.string_dtype()


@contextmanager
def hdf5_in_memory(keep: Callable[[bytes], object]) -> Iterator[h5py.File]:
    """A new file whose bytes go to `keep` if the block ends without an error."""
    with h5py.File(h5f.create(secrets.token_hex().encode(), *_in_memory())) as file:
        yield file
        file.flush()
        image = file.id.get_file_image()
    keep(image)


@cache
def _in_memory() -> tuple[int, h5p.PropFCID, h5p.PropFAID]:
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    creation.set_obj_track_times(False)  # the same content gives the same bytes
    access.set_fapl_core(backing_store=False)
    access.set_libver_bounds(h5f.LIBVER_V110, h5f.LIBVER_V110)
    return h5f.ACC_EXCL, creation, access


def set_attributes(group: GroupID, **values: int | str) -> None:
    for name, value in values.items():
        array = np.array(value, _TEXT if isinstance(value, str) else np.int64)
        attribute = h5a.create(group, name.encode(), _type(array.dtype, logical=True), _space(()))
        attribute.write(array, _type(array.dtype, logical=False))
        attribute.close()


def write_plain(group: GroupID, name: str, values: NDArray) -> int:
    """Returns its offset in the file."""
    kind = _type(values.dtype, logical=True)
    dataset = h5d.create(group, name.encode(), kind, _space(values.shape), _layout(None))
    dataset.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values), kind)
    return dataset.get_offset()


def write_deflated(
    group: GroupID, name: str, shape: tuple[int, ...], dtype: np.dtype, deflated: bytes
) -> int:
    """A dataset of one gzip chunk. Returns its offset in the file."""
    kind = _type(dtype, logical=True)
    dataset = h5d.create(group, name.encode(), kind, _space(shape), _layout(shape))
    dataset.write_direct_chunk((0,) * len(shape), deflated)
    return dataset.get_chunk_info(0).byte_offset


def create_stack(
    group: GroupID, name: str, shape: tuple[int, ...], dtype: np.dtype, ground: int
) -> h5d.DatasetID:
    """A dataset that can grow, with a shuffled gzip chunk for each entry of its first axis."""
    space = h5s.create_simple(shape, (h5s.UNLIMITED, *shape[1:]))
    layout = _stack_layout((1, *shape[1:]), dtype, ground)
    return h5d.create(group, name.encode(), _type(dtype, logical=True), space, layout)


@cache
def _type(dtype: np.dtype, *, logical: bool) -> h5t.TypeID:
    return h5t.py_create(dtype, logical=logical)


@lru_cache(16)
def _space(shape: tuple[int, ...]) -> h5s.SpaceID:
    return h5s.create_simple(shape) if shape else h5s.create(h5s.SCALAR)


@lru_cache(16)
def _layout(chunk: tuple[int, ...] | None) -> h5p.PropDCID:
    layout = h5p.create(h5p.DATASET_CREATE)
    layout.set_obj_track_times(False)  # the same content gives the same bytes
    if chunk:
        layout.set_chunk(chunk)
        layout.set_deflate(1)
    return layout


@lru_cache(16)
def _stack_layout(chunk: tuple[int, ...], dtype: np.dtype, ground: int) -> h5p.PropDCID:
    layout = _layout(None).copy()
    layout.set_chunk(chunk)
    layout.set_shuffle()
    layout.set_deflate(1)
    layout.set_fill_value(np.array(ground, dtype))
    return layout
