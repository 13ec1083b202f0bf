"""Each `eventkit` command as a whole process: how soon it starts, and how it grows."""

import shutil
from functools import partial
from pathlib import Path

import eventkit as ek
from benchmarks import scenes
from benchmarks.harness import EVENTKIT, Process, best_costs, growth, record, timed

SENSOR = 640, 480
STREAMED = [
    "info {}",
    "frame {} --overwrite",
    "frame {} --window 50ms --overwrite",
    "frame {} --denoise 1ms --overwrite",
    "convert {} copy.aedat4 --overwrite",
    "show {} -o sheet.png --overwrite",
]
ON_THE_DEMO = [
    "demo . --overwrite",
    "simulate duke --overwrite",
    "check duke.store",
    "info duke.store",
    "show duke.store --overwrite",
]


def run(folder: Path, quick: bool) -> None:
    def process(line: str, **details: object) -> Process:
        return Process([EVENTKIT, *line.split()], folder, **details)

    ek.write(scenes.scene(5000, (346, 260)), folder / "small.aedat")
    small = "frame small.aedat --overwrite"
    timed("eventkit --help", process("--help"), rounds=10, most=0.15)
    timed("eventkit frame, 5,000 events", process(small), rounds=5, most=1)
    if quick:
        return
    cache = folder / "kernels"
    clear = partial(shutil.rmtree, cache, ignore_errors=True)
    first = process(small, environment={"NUMBA_CACHE_DIR": str(cache)}, before=clear)
    timed("eventkit frame, 5,000 events, the first run ever", first, most=10)

    for millions in (10, 100):
        ek.write(scenes.scene(millions * 10**6, SENSOR), folder / f"{millions}.raw")
    for line in STREAMED:
        few, many = best_costs({n: process(line.format(f"{n}.raw")) for n in (10, 100)}, 2).values()
        title = f"eventkit {_shortened(line)}"
        record(f"{title}, 100 M events", many.seconds, "s", megabytes=many.megabytes)
        growth(f"{title}, 100 M over 10 M", few, many)
    for line in ON_THE_DEMO:
        timed(f"eventkit {_shortened(line)}", process(line), rounds=2)


def _shortened(line: str) -> str:
    return line.replace(" {}", "").replace(" --overwrite", "")
