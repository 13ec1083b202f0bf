"""The rows of an HDF5 dataset, read past the library's lock where the storage is simple."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from math import prod
from pathlib import Path

import h5py
import numpy as np
from h5py import h5t, h5z
from isal import igzip_lib
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.formats.table_arrays import Array, Fetch, Flat
from eventkit.formats.table_sources import InflateError, Source, damaged
from eventkit.hdf5_reading import open_unlocked
from eventkit.kernel import kernel
from eventkit.limits import MAX_PACKET_BYTES

ECF = 0x8ECF
SHUFFLE, GZIP = h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE
BLOSC = 32001


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """Whatever h5py finds wrong inside the block is an EventkitError."""
    try:
        with open_unlocked(path) as file:
            yield file
    except EventkitError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError, OverflowError) as error:
        raise damaged(f"the HDF5 data ({error})") from error


class Dataset(Array):
    """MATLAB stores its matrices `transposed`."""

    def __init__(self, path: Path, dataset: h5py.Dataset, *, transposed: bool) -> None:
        super().__init__(dataset.shape[::-1] if transposed else dataset.shape, dataset.dtype)
        self.path, self.name, self.transposed = path, dataset.name, transposed
        self._checked = False

    @contextmanager
    def open(self, axis: int) -> Iterator[Fetch]:
        axis = len(self.shape) - 1 - axis if self.transposed else axis
        with opened(self.path) as file:
            dataset = file[self.name]
            settings = dataset.id.get_create_plist()
            filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
            if not self._checked:
                _check_storage(dataset)
                _check_filters(filters)
                self._checked = True
            is_own = filters in ([GZIP], [SHUFFLE, GZIP]) or (filters == [BLOSC] and _blosc())
            if dataset.chunks and is_own and _is_as_in_numpy(dataset):
                yield _Inflater(dataset, axis, filters).fetch
            else:
                yield partial(_through_library, dataset, axis)


def as_array(path: Path, dataset: h5py.Dataset, *, transposed: bool) -> Array:
    """A dataset that lies in one piece needs no HDF5 from here on."""
    offset, file = dataset.id.get_offset(), Source.whole(path)
    whole = offset and 0 < dataset.nbytes == dataset.id.get_storage_size() <= file.length - offset
    if not whole or dataset.external or not _is_as_in_numpy(dataset):
        return Dataset(path, dataset, transposed=transposed)
    shape = dataset.shape[::-1] if transposed else dataset.shape
    return Flat(file, offset, shape, dataset.dtype, fortran=transposed)


def _is_as_in_numpy(dataset: h5py.Dataset) -> bool:
    dtype = dataset.dtype
    plain = not (dtype.hasobject or dtype.shape)
    return plain and dataset.id.get_type() == h5t.py_create(dtype, logical=True)


def _through_library(
    dataset: h5py.Dataset, axis: int, start: int, stop: int, _: object = None
) -> NDArray:
    return dataset[:, start:stop].T if axis else dataset[start:stop]


def _check_storage(dataset: h5py.Dataset) -> None:
    name = f"the dataset {dataset.name} of shape {dataset.shape}"
    if dataset.external or dataset.is_virtual:
        raise EventkitError(
            f"{name} keeps its data in other files, which eventkit does not open. "
            "Gather it with h5repack."
        )
    if dataset.chunks:
        if prod(dataset.chunks) * dataset.dtype.itemsize > MAX_PACKET_BYTES:
            raise EventkitError(
                f"{name} has chunks of over {MAX_PACKET_BYTES >> 20} MiB. "
                "Give it smaller ones with h5repack."
            )
        grid = (-(-side // step) for side, step in zip(dataset.shape, dataset.chunks, strict=True))
        whole = dataset.id.get_num_chunks() >= prod(grid)
    else:
        whole = dataset.nbytes <= dataset.id.get_storage_size() <= dataset.file.id.get_filesize()
    if not whole:  # HDF5 would make up zeros for the rest
        raise EventkitError(f"{name} was never written in full. Export the recording again.")


def _check_filters(filters: list[int]) -> None:
    if not all(map(h5z.filter_avail, filters)):
        import hdf5plugin  # noqa: F401  (registers Blosc, Zstandard, LZ4 and more)
    for code in filters:
        if code == ECF and not h5z.filter_avail(code):
            raise EventkitError(
                "it is compressed with Prophesee's ECF codec, whose HDF5 plug-in is not "
                "installed. Install it (Metavision SDK, or hdf5_ecf on GitHub) and set "
                "HDF5_PLUGIN_PATH to its folder, or use the RAW recording."
            )
        if not h5z.filter_avail(code):
            raise EventkitError(
                f"it is compressed with HDF5 filter {code}, which is not installed. "
                "Set HDF5_PLUGIN_PATH to the folder of its plug-in."
            )


@cache
def _blosc() -> ctypes.CDLL | None:
    """The Blosc library inside hdf5plugin's filter, where that exports its functions."""
    import hdf5plugin

    try:
        library = ctypes.CDLL(hdf5plugin.get_config().registered_filters["blosc"])
        address, size = ctypes.c_void_p, ctypes.c_size_t
        library.blosc_cbuffer_validate.argtypes = address, size, ctypes.POINTER(size)
        library.blosc_decompress_ctx.argtypes = address, address, size, ctypes.c_int
    except (KeyError, OSError, AttributeError):
        return None
    return library


def unblosc(data: bytes, size: int) -> NDArray[np.uint8]:
    """No bytes if the data is damaged, or would not give `size` of them."""
    library, stated, out = _blosc(), ctypes.c_size_t(), np.empty(size, np.uint8)
    assert library
    if library.blosc_cbuffer_validate(data, len(data), stated) or stated.value != size:
        return out[:0]
    return out[: max(library.blosc_decompress_ctx(data, out.ctypes.data, size, 1), 0)]


class _Inflater:
    """Undoes gzip, shuffle and Blosc without the GIL. h5py does it on one thread."""

    def __init__(self, dataset: h5py.Dataset, axis: int, filters: list[int]) -> None:
        self._read, self._axis, self._filters = dataset.id.read_direct_chunk, axis, filters
        self._dtype, self._chunk = dataset.dtype, dataset.chunks
        self._across = dataset.shape[:axis] + dataset.shape[axis + 1 :]
        self._band = lru_cache(maxsize=1)(self._read_band)  # blocks seldom end where chunks do

    def fetch(self, start: int, stop: int, room: NDArray | None = None) -> NDArray:
        step = self._chunk[self._axis]
        parts = [
            self._band(first)[max(start - first, 0) : stop - first]
            for first in range(start - start % step, stop, step)
        ]
        if not parts:
            return np.empty((0, *self._across), self._dtype)
        if len(parts) == 1:
            return parts[0]
        fits = room is not None and not self._across and room.dtype == self._dtype
        return np.concatenate(parts, out=room if fits else None)

    def _read_band(self, row: int) -> NDArray:
        """The chunks that lie side by side from this row on."""
        if not self._across:
            return self._read_chunk((row,))
        columns = range(0, self._across[0], self._chunk[1 - self._axis])
        if self._axis:
            return np.vstack([self._read_chunk((c, row)) for c in columns])[: self._across[0]].T
        return np.vstack([self._read_chunk((row, c)).T for c in columns])[: self._across[0]].T

    def _read_chunk(self, corner: tuple[int, ...]) -> NDArray:
        skipped, data = self._read(corner)
        applied = [code for bit, code in enumerate(self._filters) if not skipped >> bit & 1]
        width, size = self._dtype.itemsize, prod(self._chunk) * self._dtype.itemsize
        whole = True
        if BLOSC in applied:
            data = unblosc(data, size)
        if GZIP in applied:
            inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
            try:
                data = inflater.decompress(data, size + 1)
            except InflateError:
                whole = False
            whole &= inflater.eof
        if not whole or len(data) != size:
            raise damaged(f"the chunk at {corner}")
        values = np.frombuffer(data, np.uint8)
        if SHUFFLE in applied and width > 1:
            planes, values = values, np.empty(size, np.uint8)
            _unshuffle(planes, (0,) * width, values)
        return values.view(self._dtype).reshape(self._chunk)


@kernel
def _unshuffle(planes: NDArray, item: tuple[int, ...], out: NDArray) -> None:
    """`item` has a value's width. A tuple's length is a constant, so this vectorises."""
    count = out.size // len(item)
    for i in range(count):
        for byte in range(len(item)):
            out[np.uint64(i * len(item) + byte)] = planes[np.uint64(byte * count + i)]
