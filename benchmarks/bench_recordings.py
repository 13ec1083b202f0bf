"""Reading recordings and framing them, in millions of events a second.

The peers' AEDAT 2 coordinates count as right whether mirrored or not.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import eventkit as ek
from benchmarks import inputs, limits, peers
from benchmarks.harness import compare, repeated
from eventkit.slicing import shares


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    for name, path in inputs.recordings(folder, 100_000 if quick else 30_000_000).items():
        _reading(name, path)
        file_to_frames(f"{name} to 5 frames in HDF5", path, 5, goal=3, rounds=3)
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


def _reading(name: str, path: Path) -> None:
    recording = ek.open(path)
    readers = dict(peers.READ)
    if recording.format != "aedat2":
        readers["faery"] = peers.faery_read
    if recording.format in ("evt2", "evt3", "dat"):
        readers["expelliarmus"] = partial(peers.expelliarmus_read, encoding=recording.format)
    size = recording.width, recording.height
    compare(
        f"read {name}",
        lambda: ek.read(path),
        {peer: partial(read, path, size) for peer, read in readers.items()},
        agree=partial(same_events, mirrored=recording.format == "aedat2"),
        amount=recording.n_events / 1e6,
        unit="M events/s",
        goal=2,
        rounds=3,
        limit=limits.reading(path, limits.EVENT_BYTES * recording.n_events),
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
    return n_events * frames <= 2e8 if peer == "eventcv" else peer != "tonic" or n_events <= 1e7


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
    title: str, events: ek.Events, frames: int, *, calls: int = 1, **details: Any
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
        **details,
    )
