"""Generated events of any number, sensor and kind of scene. They need no data from outside."""

from pathlib import Path

import numpy as np

import eventkit as ek
from eventkit.events import Columns

BLOCK = 2_000_000  # a longer stream repeats so many, with the times moved on
EVENTS_A_SECOND = {"busy": 2_000_000, "hot pixels": 2_000_000, "sparse": 2000}


def scene(n_events: int, size: tuple[int, int], kind: str = "busy", seed: int = 0) -> ek.Events:
    """Eight things cross the sensor, and a tenth of the events are noise anywhere on it.

    With "hot pixels", three pixels fire nine events in ten. A "sparse" scene is a thousand times
    slower, and has pauses as long as its bursts.
    """
    rng, n = np.random.default_rng(seed), min(n_events, BLOCK)
    gaps = rng.exponential(1e6 / EVENTS_A_SECOND[kind], n)
    if kind == "sparse":
        gaps[n // 10 :: n // 10] = gaps.sum() / 10
    t = gaps.cumsum().astype(np.int64)
    thing, (start, speed) = rng.integers(8, size=n), rng.random((2, 2, 8))
    places = start[:, thing] + (speed[:, thing] - 0.5) * t / t[-1] + rng.normal(0, 0.03, (2, n))
    places = np.where(rng.random(n) < 0.1, rng.random((2, n)), places % 1)
    p = rng.integers(2, size=n)
    if kind == "hot pixels":
        is_hot = rng.random(n) < 0.9
        places, p = np.where(is_hot, start[:, thing % 3], places), p | is_hot
    block = ek.Events(*(places.T * size).astype(int).T, t, p, *size)

    whole = Columns(*(np.resize(column, n_events) for column in block.columns))
    for copy, first in enumerate(range(0, n_events, n)):
        whole.t[first : first + n] += 1000 + copy * (t[-1] + 1)
    return ek.Events.trusted(whole, *size)


def write_digits(folder: Path, files: int) -> list[Path]:
    """A dataset laid out like N-MNIST, each file with 5,000 events on 34 x 34 pixels."""
    contents = []
    for seed in range(10):
        x, y, t, p = scene(5000, (34, 34), seed=seed).columns
        t = t * 100
        contents.append(np.column_stack([x, y, p << 7 | t >> 16, t >> 8, t]).astype(np.uint8))
        (folder / f"train/{seed}").mkdir(parents=True)
    paths = [folder / f"train/{k % 10}/{k}.bin" for k in range(files)]
    for k, path in enumerate(paths):
        path.write_bytes(contents[k % 10].data)
    return paths
