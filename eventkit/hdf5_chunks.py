"""HDF5's shuffle and gzip filters, for chunks that go to `write_direct_chunk`.

h5py applies them on one thread with zlib. These run on any thread with isal, about four times as
fast, and the file is still one that plain h5py reads.
"""

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from eventkit.kernel import kernel

FILTERS = {"shuffle": True, "compression": 1}  # for `create_dataset`
BLOCK = 4096


def shuffled(values: NDArray) -> NDArray[np.uint8]:
    """Contiguous integers, a byte plane at a time. Upper bytes barely vary, so this packs well."""
    planes = np.empty((values.itemsize, values.size), np.uint8)
    _shuffle(values.reshape(-1), planes)
    return planes


def deflate(planes: NDArray[np.uint8]) -> bytes:
    return isal_zlib.compress(planes.data, 1)


@kernel
def _shuffle(values: NDArray, planes: NDArray) -> None:
    for start in range(0, values.size, BLOCK):
        block = values[start : start + BLOCK]
        for byte in range(len(planes)):
            plane = planes[byte, start : start + BLOCK]
            for i in range(block.size):
                plane[i] = block[i] >> 8 * byte
