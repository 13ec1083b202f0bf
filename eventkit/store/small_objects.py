"""Small HDF5 attributes and datasets by h5py's low-level calls, in a third of the usual time."""

from functools import cache, lru_cache

import h5py
import numpy as np
from h5py import h5a, h5d, h5p, h5s, h5t
from h5py.h5g import GroupID
from numpy.typing import NDArray

_TEXT = h5py.string_dtype()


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
