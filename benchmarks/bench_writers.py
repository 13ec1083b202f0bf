"""Writing each format from events in memory, and reading a window of a large indexed file."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import lz4.frame
import numpy as np

import eventkit as ek
from benchmarks import inputs, limits
from benchmarks.bench_recordings import in_peer_form
from benchmarks.harness import Limit, compare, timed
from eventkit.writers.aedat2 import CHIPS, HEADER
from eventkit.writers.aedat4 import PACKET_EVENTS

WHY_NPZ = "both copy the columns into a file; eventkit gains only on the zip's checksum"


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    warnings.simplefilter("ignore")
    events = inputs.repeated_events(inputs.SPINNER, 100_000 if quick else 10_000_000)
    forms, size, numbers = in_peer_form(events), (events.width, events.height), count()

    def anew(write: Callable[[Path], Any], suffix: str) -> Path:
        """Replacing a file would add the time that it takes to delete one."""
        write(path := folder / f"{next(numbers)}{suffix}")
        return path

    libraries = {
        name: partial(write, forms[name], size=size)
        for name, write in (("evutils", _evutils), ("eventcv", _eventcv))
    }
    for suffix, peers in {
        ".h5": libraries,
        ".aedat4": libraries,
        ".aedat": {"numpy": partial(_numpy_aedat, events)},
        ".raw": libraries,
        ".npz": libraries | {"numpy": partial(np.savez, **events.columns._asdict())},
        ".csv": {"eventcv": libraries["eventcv"], "polars": partial(_polars, events)},
    }.items():
        path = anew(partial(ek.write, events), suffix)
        copy = "the system's file cache", partial(anew, partial(_copy, path.read_bytes()), suffix)
        compare(
            f"write {suffix}",
            partial(anew, partial(ek.write, events), suffix),
            {name: partial(anew, write, suffix) for name, write in peers.items()},
            agree=lambda _, theirs: ek.open(theirs, time_unit="us").n_events == len(events),
            amount=len(events) / 1e6,
            unit="M events/s",
            goal=2,
            rounds=2 if suffix in (".h5", ".csv") else 3,
            limit=_lz4(events) if suffix == ".aedat4" else copy,
            why=WHY_NPZ if suffix == ".npz" else "encoding comes on top of writing the bytes",
        )
        if suffix in (".h5", ".aedat4"):
            start_us = int(events.t[len(events) // 2])
            window = partial(ek.read, path, start_us=start_us, end_us=start_us + 10_000)
            timed(f"read 10 ms from the middle of that {suffix}", window, rounds=3)
        for written in folder.iterdir():
            written.unlink()


def _copy(data: bytes, path: Path) -> None:
    with path.open("wb", buffering=0) as file:
        for start in range(0, len(data), limits.BLOCK_BYTES):
            file.write(memoryview(data)[start : start + limits.BLOCK_BYTES])


def _lz4(events: ek.Events) -> Limit:
    x, y, t, p = (column.astype(np.int64) for column in events.columns)
    records = np.column_stack([t, x | y << 16 | p << 32])
    packets = np.split(records, range(PACKET_EVENTS, len(events), PACKET_EVENTS))
    return limits.codec(partial(lz4.frame.compress, block_linked=False), packets)


def _numpy_aedat(events: ek.Events, path: Path) -> None:
    x, y, p = (column.astype(np.uint32) for column in (events.x, events.y, events.p))
    records = np.empty((len(events), 2), ">u4")
    records[:, 0] = (events.height - 1 - y) << 22 | (events.width - 1 - x) << 12 | p << 11
    records[:, 1] = events.t
    header = HEADER.format(chip=CHIPS[events.width, events.height], settings="")
    with path.open("wb") as file:
        file.write(header.replace("\n", "\r\n").encode())
        file.write(records.data)


def _polars(events: ek.Events, path: Path) -> None:
    import polars as pl

    pl.DataFrame(events.columns._asdict()).write_csv(path)


def _evutils(events: Any, path: Path, size: tuple[int, int]) -> None:
    from evutils.io import EventWriter

    with EventWriter(path, width=size[0], height=size[1]) as writer:
        writer.write(events)


def _eventcv(events: Any, path: Path, size: tuple[int, int]) -> None:
    import eventcv

    eventcv.save(events, str(path))
