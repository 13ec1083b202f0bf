"""Jobs that do only what no program can avoid, on all cores, for `compare(limit=...)`."""

import os
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Limit
from eventkit.threads import core_count, thread_map

EVENT_BYTES = 13  # in `Events`
BLOCK_BYTES, PAGE_BYTES = 1 << 19, 1 << 12


def memory(read_bytes: int, written_bytes: int) -> Limit:
    """Read so many bytes of memory, and fill so many of fresh memory."""
    source = np.ones(read_bytes, np.uint8)

    def job() -> np.ndarray:
        thread_map(lambda part: source[part].max(initial=0), _parts(read_bytes))
        return _filled(written_bytes)

    return "memory", job


def zeroing(read_bytes: int, zeroed_bytes: int) -> Limit:
    """Read so many bytes of memory, and have the system supply so many of zeros."""
    _, read = memory(read_bytes, 0)

    def job() -> np.ndarray:
        read()
        zeros = np.zeros(zeroed_bytes, np.uint8)
        thread_map(lambda part: zeros[part][::PAGE_BYTES].fill(0), _parts(zeroed_bytes))
        return zeros

    return "memory", job


def reading(path: Path, written_bytes: int) -> Limit:
    """Read a file from the system's cache, and fill so many bytes of fresh memory."""

    def read(part: slice) -> None:
        block = bytearray(BLOCK_BYTES)
        with path.open("rb", buffering=0) as file:
            file.seek(part.start)
            for _ in range(part.start, part.stop, BLOCK_BYTES):
                file.readinto(block)

    def job() -> np.ndarray:
        thread_map(read, _parts(path.stat().st_size))
        return _filled(written_bytes)

    return "memory", job


def codec(function: Callable[[Any], Any], pieces: Iterable, written_bytes: int = 0) -> Limit:
    """Pack or unpack each piece, and fill so many bytes of fresh memory."""
    pieces = list(pieces)

    def job() -> np.ndarray:
        thread_map(lambda piece: function(piece) is None, pieces)
        return _filled(written_bytes)

    return "the codec", job


def disk(path: Path, n_bytes: int) -> Limit:
    """Write so many bytes to a file, and wait until the disk has them."""
    block = np.random.default_rng(0).bytes(BLOCK_BYTES)

    def job() -> None:
        with path.open("wb", buffering=0) as file:
            for start in range(0, n_bytes, BLOCK_BYTES):
                file.write(block[: n_bytes - start])
            os.fsync(file.fileno())

    return "the disk", job


def _parts(n_bytes: int) -> list[slice]:
    count = core_count() if n_bytes > 2 * BLOCK_BYTES else 1
    return [slice(*ends) for ends in pairwise(n_bytes * k // count for k in range(count + 1))]


def _filled(n_bytes: int) -> np.ndarray:
    fresh = np.empty(n_bytes, np.uint8)
    thread_map(lambda part: fresh[part].fill(1), _parts(n_bytes))
    return fresh
