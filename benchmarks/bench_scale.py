"""A store of 100,000 samples, a recording of 10 GB, and how soon Ctrl-C ends a command."""

import signal
import subprocess
import time
from pathlib import Path

import numpy as np

import eventkit as ek
from benchmarks import inputs
from benchmarks.harness import EVENTKIT, measured, record, seconds, timed
from eventkit.store.building import OneByOne, build_store
from eventkit.store.plan import Spec
from eventkit.store.sample import Content

READS = 2000


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    _store(folder / "large.store", 100 if quick else 100_000)
    path = inputs.repeated_raw(
        inputs.SPINNER, 1_000_000 if quick else 2_500_000_000, folder / "long.raw"
    )
    title = f"eventkit frame, {path.stat().st_size / 1e9:.1f} GB of EVT2"
    measured(f"{title} to 100 ms frames", folder, "frame", path, "--window", "100ms")
    if quick:
        return  # the commands would end before the signal
    for line in (
        ("frame", path, "--denoise", "1ms", "-o", "cut.h5"),
        ("convert", path, "cut.aedat4"),
    ):
        with subprocess.Popen(
            [EVENTKIT, *line], cwd=folder, stderr=subprocess.DEVNULL, preexec_fn=_heed_ctrl_c
        ) as process:
            time.sleep(3)
            process.send_signal(signal.SIGINT)
            timed(f"Ctrl-C ends eventkit {line[0]}", process.wait, most=2)


def _heed_ctrl_c() -> None:
    """A shell's background jobs, and all that they start, would ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _content(spec: Spec) -> Content:
    """Five frames of 64 x 128 with 3,000 events."""
    frames = np.zeros((5, 2, 128, 64), np.uint8)
    frames.flat[np.random.default_rng(spec.seed(0)).integers(frames.size, size=3000)] = 1
    return Content(frames, np.arange(6))


def _store(path: Path, samples: int) -> None:
    specs = [Spec(str(k), str(k), str(k), labels=(k % 2,) * 50) for k in range(samples)]
    names = [f"attribute {k}" for k in range(50)]
    title = f"a store of {samples:,} samples"
    maker = OneByOne(_content)
    timed(f"build {title}", lambda: build_store(path, specs, maker, attributes=names, settings={}))
    timed(f"open {title}", lambda: ek.Store(path), rounds=3)
    store, order = ek.Store(path), np.random.default_rng(0).integers(samples, size=READS).tolist()
    read = min(seconds(lambda: all(store[k] for k in order)) for _ in range(3))
    record(f"a random read from {title}", read / READS * 1000, "ms")
