"""Opening HDF5 files to read them."""

from pathlib import Path

import h5py


def open_unlocked(path: Path) -> h5py.File:
    """Network drives often refuse locks. A file that this process has open keeps its setting."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
    return h5py.File(path, "r")
