"""Writing each format from events in memory, and reading a window of a large indexed file."""

from functools import partial
from pathlib import Path
from typing import Any

import eventkit as ek
from benchmarks import inputs
from benchmarks.bench_recordings import in_peer_form
from benchmarks.harness import compare, seconds


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    events = inputs.repeated_events(inputs.SPINNER, 100_000 if quick else 10_000_000)
    forms, size = in_peer_form(events), (events.width, events.height)
    for suffix in (".h5", ".aedat4", ".aedat", ".raw", ".npz", ".csv"):
        compare(
            f"write {suffix}",
            partial(ek.write, events, folder / f"ours{suffix}", overwrite=True),
            {
                name: partial(write, forms[name], folder / f"{name}{suffix}", size)
                for name, write in (("evutils", _evutils), ("eventcv", _eventcv))
            },
            agree=lambda n_events, path: ek.open(path, time_unit="us").n_events == n_events,
            amount=len(events) / 1e6,
            unit="M events/s",
            goal=2,
            rounds=2,
        )
    middle_us = int(events.t[len(events) // 2])
    for path in (folder / "ours.h5", folder / "ours.aedat4"):
        window = partial(ek.read, path, start_us=middle_us, end_us=middle_us + 10_000)
        part, whole = (
            min(seconds(job) for _ in range(3)) for job in (window, partial(ek.read, path))
        )
        print(f"10 ms of {path.suffix}: {part * 1000:.1f} ms, and all of it {whole * 1000:.0f} ms")


def _evutils(events: Any, path: Path, size: tuple[int, int]) -> Path:
    from evutils.io import EventWriter

    with EventWriter(path, width=size[0], height=size[1]) as writer:
        writer.write(events)
    return path


def _eventcv(events: Any, path: Path, size: tuple[int, int]) -> Path:
    import eventcv

    eventcv.save(events, str(path))
    return path
