"""`eventkit crop` beside a numpy script, and how crop and import grow with their input."""

import os
from functools import partial
from pathlib import Path

import h5py
import numpy as np

import eventkit as ek
from benchmarks import inputs, scenes
from benchmarks.harness import PLANNED, Cost, compare, growth, measured

TRACKS, STEP_US, BOX = 10, 40_000, (64, 128)


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    recording = inputs.repeated_raw(
        inputs.DRIVING, 1_000_000 if quick else 30_000_000, folder / "dense.raw"
    )
    boxes = _write_boxes(recording, folder / "dense.csv")
    compare(
        f"crop {len(boxes):,} boxes from {ek.open(recording).n_events:,} events",
        lambda: ek.crop_recordings(
            recording, folder / "out", boxes=folder / "dense.csv", split=(1, 0, 0), overwrite=True
        ),
        {"numpy": partial(_script, recording, boxes, folder / "script.h5")},
        agree=lambda build, totals: build.store.table["n_events"].tolist() == totals,
        amount=len(boxes),
        unit="samples/s",
        goal=10,
        rounds=2,
        why="The script decodes with eventkit too. Cropping decodes on one thread, and about half "
        "of its time goes to compressing, sealing and syncing the store, which the script skips.",
    )
    costs: dict[str, list[Cost]] = {"crop": [], "import": []}
    for samples in (100,) if quick else (1000, 10_000):
        sparse = inputs.repeated_events(inputs.SPINNER, 2000 * samples)
        t = np.arange(len(sparse)) * (STEP_US // TRACKS) // 2000
        ek.write(ek.Events(sparse.x, sparse.y, t, sparse.p, 640, 480), folder / f"{samples}.aedat4")
        _write_boxes(folder / f"{samples}.aedat4", folder / f"{samples}.csv")
        scenes.write_digits(folder / f"digits{samples}", samples)
        os.sync()
        for command, *line in (
            ("crop", f"{samples}.aedat4", "--boxes", f"{samples}.csv"),
            ("import", f"digits{samples}"),
        ):
            title = f"eventkit {command}, {samples:,} samples"
            costs[command].append(measured(title, folder, command, *line))
    for command, found in costs.items():
        growth(f"eventkit {command}, 10 times the samples", found[0], found[-1], why=PLANNED)


def _write_boxes(path: Path, table: Path) -> list[tuple[int, ...]]:
    facts, rng = ek.open(path).summary(), np.random.default_rng(0)
    rows = [
        (t, track, *rng.integers(np.subtract((facts.width, facts.height), BOX)).tolist(), *BOX)
        for t in range(facts.t_first_us, facts.t_last_us, STEP_US)
        for track in range(TRACKS)
    ]
    np.savetxt(table, rows, "%d", ",", header="t_us,track,x,y,w,h", comments="")
    return rows


def _script(recording: Path, boxes: list[tuple[int, ...]], output: Path) -> list[int]:
    """It reads with eventkit, the fastest reader here, and writes uncompressed HDF5."""
    events, totals = ek.read(recording), []
    with h5py.File(output, "w") as file:
        for number, (start, _, left, top, width, height) in enumerate(boxes):
            x, y, t, p = events.between(start, start + STEP_US).columns
            inside = (x >= left) & (x < left + width) & (y >= top) & (y < top + height)
            frames = np.zeros((5, 2, height, width), np.int32)
            np.add.at(
                frames,
                ((t[inside] - start) * 5 // STEP_US, p[inside], y[inside] - top, x[inside] - left),
                1,
            )
            file[str(number)] = frames
            totals.append(int(inside.sum()))
    return totals
