"""Writing HDF5 quickly, and failing cleanly.

h5py applies the shuffle and gzip filters on one thread with zlib. Here they run on any thread
with isal, for `write_direct_chunk`, and the file is still one that plain h5py reads.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from eventkit.kernel import kernel

FILTERS = {"shuffle": True, "compression": 1}  # for `create_dataset`
BLOCK = 4096
ZLIB_HEADER, ADLER_MODULUS = b"\x78\x01", 65521


@contextmanager
def create_hdf5(path: Path) -> Iterator[h5py.File]:
    """A new file, on which a full disk is an OSError whichever call meets it."""
    # HDF5 crashes if a write fails while a dataset closes, so no data waits in its caches.
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 1, 0, 1.0)
    access.set_file_locking(False, False)  # network drives often refuse locks
    try:
        with h5py.File(h5py.h5f.create(os.fsencode(path), fapl=access)) as file:
            yield file
    except (RuntimeError, ValueError) as error:
        if number := re.search(r"errno = (\d+)", str(error)):
            raise OSError(int(number[1]), str(error)) from error
        raise


def shuffled(values: NDArray, *, trim: bool = False) -> NDArray[np.uint8]:
    """Contiguous numbers, a byte plane at a time. Upper bytes barely vary, so this packs well.

    `trim` leaves off the upper planes that are all zero, which for counts is usually three of four.
    """
    bits = values.reshape(-1).view(f"u{values.itemsize}")
    depth = (int(bits.max()).bit_length() + 7) // 8 if trim else values.itemsize
    planes = np.empty((depth, values.size), np.uint8)
    _shuffle(bits, planes)
    return planes


def deflate(planes: NDArray[np.uint8], *, zeros: int = 0) -> bytes:
    """The zlib stream of the planes and then so many zeros, which are compressed only once."""
    if not zeros:
        return isal_zlib.compress(planes.data, 1)
    data, packer = planes.reshape(-1).data, isal_zlib.compressobj(1, wbits=-15)
    head = packer.compress(data) + packer.flush(isal_zlib.Z_SYNC_FLUSH)
    # A zero leaves Adler-32's sum of bytes as it is, and adds that to its sum of sums.
    sums, total = divmod(isal_zlib.adler32(data), 1 << 16)
    adler = (sums + zeros * total) % ADLER_MODULUS << 16 | total
    return b"".join((ZLIB_HEADER, head, _closing_zeros(zeros), adler.to_bytes(4)))


@lru_cache(16)
def _closing_zeros(count: int) -> bytes:
    return isal_zlib.compress(bytes(count), 1, wbits=-15)


@kernel
def _shuffle(values: NDArray, planes: NDArray) -> None:
    for start in range(0, values.size, BLOCK):
        block = values[start : start + BLOCK]
        for byte in range(len(planes)):
            plane = planes[byte, start : start + BLOCK]
            for i in range(block.size):
                plane[i] = block[i] >> 8 * byte
