"""A sensor of simulated pixels: sets them up, runs them on threads and reads their events out."""

import math
from functools import cache
from itertools import accumulate
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.simulation.pictures import GREY_STEP, Grey
from eventkit.simulation.pixels import (
    PLACE_MASK,
    QUANTILES,
    TILE,
    TIME_SHIFT,
    Model,
    Pixels,
    advance,
    wake,
)
from eventkit.simulation.settings import MIN_THRESHOLD, PixelSettings
from eventkit.threads import thread_count, thread_map

_LINEAR_BELOW = 20  # grey level
_FIRST_KEYS = 2**21  # costs nothing until it is written to, unlike growing
_MIN_THREAD_WORK = 2**16  # pixel steps; less is done before a thread has woken


class Step(NamedTuple):
    """One step's events as unsorted keys, which are valid until the sensor runs again."""

    start_us: int
    end_us: int
    parts: list[NDArray[np.int64]]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


class Sensor:
    """Pixels at rest on the picture `grey` at `time_us`."""

    def __init__(self, settings: PixelSettings, seed: int, grey: Grey, time_us: int) -> None:
        log_of_grey, normal, exponential = _tables()
        self._model = Model(
            log_of_grey,
            normal,
            exponential,
            seed=int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]) >> 1,
            pos_thres=settings.pos_thres,
            neg_thres=settings.neg_thres,
            cutoff_per_us=2 * math.pi * settings.cutoff_hz / 1e6,
            leaks=settings.leak_rate_hz > 0,
            leak_jitter=settings.leak_jitter_fraction,
            shots_per_us=settings.shot_noise_rate_hz / 1e6,
            shot_dimming=1 - settings.shot_noise_bright_fraction,
            refractory_us=math.ceil(round(settings.refractory_period_s * 1e6, 6)),
        )
        types: list[DTypeLike] = [*[np.float32] * 5, np.float64, np.float64, np.int64]
        self._pixels = Pixels(*(np.empty(grey.size, dtype) for dtype in types))
        self._origin_us = self._time_us = time_us
        self._keys: dict[int, NDArray[np.int64]] = {}  # each thread's buffer, used again
        spread = np.exp(math.log(10) * settings.noise_rate_cov_decades * normal)
        leak_rates = settings.leak_rate_hz / 1e6 * spread
        wake(
            self._pixels, self._model, grey.ravel(), settings.sigma_thres, MIN_THRESHOLD, leak_rates
        )

    def run(self, greys: NDArray[np.uint16], ends_us: list[int]) -> list[Step]:
        """Take one step to each of `greys` (steps, H, W), which are due at `ends_us`."""
        times_us = [self._time_us, *ends_us]
        clip_times_us = np.array(times_us, np.int64) - self._origin_us
        greys = greys.reshape(len(ends_us), -1)
        size = greys.shape[1]
        jobs = max(min(thread_count(), greys.size // _MIN_THREAD_WORK, size // TILE), 1)

        def run_tiles(job: int) -> list[NDArray[np.int64]]:
            tiles = np.arange(job * TILE, size, jobs * TILE)  # interleaved, as motion is local
            room = self._keys[job] if job in self._keys else np.empty(_FIRST_KEYS, np.int64)
            keys, ends = advance(self._model, self._pixels, tiles, greys, clip_times_us, room)
            self._keys[job] = keys
            return np.split(keys, ends)[:-1]

        parts = zip(*thread_map(run_tiles, range(jobs)), strict=True)
        self._time_us = ends_us[-1]
        return list(map(Step, times_us, ends_us, map(list, parts)))


def write_events(steps: list[Step], columns: Columns, width: int) -> None:
    """Fill `columns`, which must fit exactly, ordered by time, row and column."""
    bounds = [0, *accumulate(step.size for step in steps)]

    def write(k: int) -> None:
        rows = columns.take(slice(bounds[k], bounds[k + 1]))
        np.concatenate(steps[k].parts, out=rows.t).sort()
        _unpack(steps[k].start_us, width, *rows)

    thread_map(write, range(len(steps)))


def count_events(steps: list[Step], edges_us: NDArray[np.int64], counts: NDArray[np.int32]) -> None:
    """Add the events to `counts` (frames, 2, pixels)."""
    for step in steps:
        first = max(int(edges_us.searchsorted(step.start_us, "right")) - 1, 0)
        last = min(int(edges_us.searchsorted(step.end_us)), len(counts))
        for keys in step.parts if first < last else ():
            _count(keys, edges_us[first : last + 1] - step.start_us, counts[first:last])


@cache
def _tables() -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
    """The lin-log of every 16-bit grey, and the normal and exponential quantiles."""
    grey = np.arange(2**16) / GREY_STEP
    lin_log = np.log(np.maximum(grey, _LINEAR_BELOW)) * np.minimum(grey / _LINEAR_BELOW, 1)
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    normal = np.random.default_rng(0).permutation(list(map(NormalDist().inv_cdf, shares.tolist())))
    return (
        lin_log.round(8).astype(np.float32),
        normal.astype(np.float32),
        -np.log(shares).astype(np.float32),
    )


@kernel
def _unpack(start_us: int, width: int, x: NDArray, y: NDArray, t: NDArray, p: NDArray) -> None:
    """Turn the keys in `t` into events."""
    per_row = 1 / width
    for i in range(t.size):
        pixel = (t[i] & PLACE_MASK) >> 1
        row = int((pixel + 0.5) * per_row)  # vectorises, unlike a division of integers
        x[i], y[i], p[i] = pixel - row * width, row, t[i] & 1
        t[i] = start_us + (t[i] >> TIME_SHIFT)


@kernel
def _count(keys: NDArray, edges_us: NDArray, counts: NDArray) -> None:
    start_us, end_us, frame = edges_us[0], edges_us[-1], 0
    for key in keys:
        time_us = key >> TIME_SHIFT
        if start_us <= time_us < end_us:
            if edges_us.size > 2:
                frame = int(np.searchsorted(edges_us, time_us, "right")) - 1
            counts[np.uint64(frame), np.uint64(key & 1), np.uint64((key & PLACE_MASK) >> 1)] += 1
