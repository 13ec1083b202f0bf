"""Reading recordings and framing them, in millions of events a second.

The peers' AEDAT 2 coordinates count as right whether mirrored or not.
"""

import os
import warnings
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import lz4.frame
import numpy as np

import eventkit as ek
from benchmarks import inputs, limits, peers
from benchmarks.harness import Limit, compare, repeated
from eventkit.formats.aedat4_container import Container
from eventkit.slicing import shares

SMALL_FILES = {
    "DAT, 2,009 events": "dat_atis_ncars.dat",
    "AEDAT 4, 50 events a packet": "aedat4_240x180_tactile_events_only.aedat4",
}

FILLING = (
    "A third to a half of the time goes to filling fresh memory, which the peers pay too, and "
    "eventkit also checks each event's order and coordinates."
)
UNPACKING = "LZ4 takes about 70% of the time, and the peers run it too."
OPENING = (
    "Python's cost for each file and each packet outweighs the decoding. eventkit also finds the "
    "format from the bytes, and checks the events."
)
WRITING = (
    "eventkit compresses the file, locks it and waits until the disk has it, which takes a few "
    "milliseconds. The peers do none of that."
)
COUNTING = (
    "Both sides run one compiled increment for each event into freshly zeroed memory, so the gain "
    "is little more than the second core's."
)


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    warnings.simplefilter("ignore", ek.EventkitWarning)
    for name, path in inputs.recordings(folder, 100_000 if quick else 20_000_000).items():
        is_packed, title = name == "AEDAT 4", f"{name} to 5 frames in HDF5"
        _reading(name, path, why=UNPACKING if is_packed else FILLING)
        limit, why = (_unpacking(path, 0), UNPACKING) if is_packed else (None, WRITING)
        file_to_frames(title, path, 5, goal=3, rounds=2, limit=limit, why=why)
    for name, file in SMALL_FILES.items():
        _reading(name, inputs.SPINNER.with_name(file), calls=1 if quick else 20, why=OPENING)
    for source in (inputs.SPINNER, inputs.DRIVING):
        events = inputs.repeated_events(source, 100_000 if quick else 10_000_000)
        for frames, goal in ((5, 2), (10 if quick else 300, 5)):
            title = f"events in memory to {frames} frames of {events.width}x{events.height}"
            memory_to_frames(title, events, frames, goal=goal, rounds=5 if frames == 5 else 2)


def columns_of(events: Any) -> list[np.ndarray]:
    """x, y, t and p from any peer's container."""
    if isinstance(events, np.ndarray):
        return [
            events[name] for name in ("x", "y", "t", "on" if "on" in events.dtype.names else "p")
        ]
    return (
        list(events.numpy().T) if hasattr(events, "numpy") else [getattr(events, c) for c in "xytp"]
    )


def same_events(ours: ek.Events, theirs: Any, mirrored: bool = False) -> bool:
    x, y, t, p = columns_of(theirs)
    return (
        np.array_equal(t, ours.t)
        and np.array_equal(p, ours.p)
        and all(
            np.array_equal(a, b) or (mirrored and np.array_equal(a, side - 1 - b))
            for a, b, side in ((x, ours.x, ours.width), (y, ours.y, ours.height))
        )
    )


def _unpacking(path: Path, written_bytes: int) -> Limit:
    def unpack(place: tuple[int, int]) -> bytes:
        with path.open("rb", buffering=0) as file:
            return lz4.frame.decompress(os.pread(file.fileno(), *place))

    return limits.codec(unpack, Container(path).packets[["size", "offset"]].tolist(), written_bytes)


def _reading(name: str, path: Path, *, calls: int = 1, why: str) -> None:
    recording = ek.open(path)
    readers = dict(peers.READ)
    if recording.format != "aedat2":
        readers["faery"] = peers.faery_read
    if recording.format in ("evt2", "evt3", "dat"):
        readers["expelliarmus"] = partial(peers.expelliarmus_read, encoding=recording.format)
    size = recording.width, recording.height
    bound = _unpacking if recording.format == "aedat4" else limits.reading
    compare(
        f"read {name}",
        repeated(lambda: ek.read(path, size=size), calls),
        {peer: repeated(partial(read, path, size), calls) for peer, read in readers.items()},
        agree=partial(same_events, mirrored=recording.format == "aedat2"),
        amount=calls * recording.n_events / 1e6,
        unit="M events/s",
        goal=2,
        rounds=3,
        limit=None if why == OPENING else bound(path, limits.EVENT_BYTES * recording.n_events),
        why=why,
    )


def _same_frames(ours: Any, theirs: Any, mirrored: bool = False) -> bool:
    flips = [(), (1,), (2,), (1, 2)] if mirrored else [()]
    return len(ours) == len(theirs) and all(
        any(np.array_equal(a, np.flip(b, axes)) for axes in flips)
        for a, b in zip(ours, theirs, strict=True)
    )


def same_files(ours: Path, theirs: Path, mirrored: bool = False) -> bool:
    """Of a long stack, a hundred frames are compared."""
    with h5py.File(ours) as first, h5py.File(theirs) as second:
        a, b = first["frames"], second["frames"]
        picks = range(0, len(a), -(-len(a) // 100))
        return a.shape == b.shape and all(_same_frames([a[k]], [b[k]], mirrored) for k in picks)


def edges_of(recording: ek.Recording, frames: int) -> np.ndarray:
    first_us, last_us, _ = recording.ends(sure=True)
    return first_us + shares(last_us + 1 - first_us, frames)


def file_to_frames(title: str, path: Path, frames: int, **details: Any) -> None:
    recording, folder = ek.open(path), path.parent
    size, edges = (recording.width, recording.height), edges_of(recording, frames)

    def ours() -> Path:
        ek.write_frames(ek.open(path), folder / "ours.h5", frames=frames, overwrite=True)
        return folder / "ours.h5"

    compare(
        title,
        ours,
        {
            name: partial(peers.file_to_file, name, path, size, edges, folder / "peer.h5")
            for name in peers.READ
            if _can_frame(name, frames, recording.n_events)
        },
        agree=partial(same_files, mirrored=recording.format == "aedat2"),
        amount=recording.n_events / 1e6,
        unit="M events/s",
        **details,
    )


def _can_frame(peer: str, frames: int, n_events: int) -> bool:
    """Whether it takes seconds and not minutes. eventcv scans all events for each frame."""
    return n_events * frames <= 2e8 if peer == "eventcv" else peer != "tonic" or n_events <= 1e6


def in_peer_form(events: ek.Events, names: Collection[str] = tuple(peers.FRAME)) -> dict[str, Any]:
    """The events as each of these peers holds them in memory. None for one that is absent."""
    forms: dict[str, Any] = dict.fromkeys(names)
    if "tonic" in names:
        forms["tonic"] = np.empty(len(events), [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")])
        for name in "xytp":
            forms["tonic"][name] = getattr(events, name)
    with suppress(ImportError):
        from evutils.types import EventArray

        forms["evutils"] = EventArray(*(getattr(events, name).copy() for name in "txyp"))
    if "eventcv" in names:
        with suppress(ImportError):
            import eventcv

            rows, size = np.column_stack(events.columns), (events.width, events.height)
            forms["eventcv"] = eventcv.from_numpy(rows, sensor_size=size, time_unit="us")
    return forms


def memory_to_frames(
    title: str, events: ek.Events, frames: int, *, calls: int = 1, why: str = "", **details: Any
) -> None:
    size, edges = (events.width, events.height), ek.to_frames(events, frames=frames).edges_us
    names = [name for name in peers.FRAME if _can_frame(name, frames, len(events))]
    forms = in_peer_form(events, names)

    def peer(name: str) -> list[np.ndarray]:
        return list(peers.FRAME[name](forms[name], edges, size))

    compare(
        title,
        repeated(lambda: ek.to_frames(events, frames=frames).frames, calls),
        {name: repeated(partial(peer, name), calls) for name in names},
        agree=_same_frames,
        amount=calls * len(events) / 1e6,
        unit="M events/s",
        limit=limits.zeroing(5 * len(events), 8 * frames * size[0] * size[1])
        if calls == 1
        else None,
        why=why or COUNTING,
        **details,
    )
