"""Representations, filters and augmentations on `Events`, in millions of events a second.

Peers differ in small conventions, so they agree if they keep as many events, or as much weight.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import eventkit as ek
from benchmarks import inputs, limits
from benchmarks.bench_recordings import in_peer_form
from benchmarks.harness import Limit, best_costs, compare, record, repeated

# The jobs that keep a table of the sensor, and the bytes of each event that they have to read.
BY_PIXEL = {
    "voxel grid": 13,
    "stacked histogram": 5,
    "time surface": 13,
    "rendered frame": 5,
    "denoise": 13,
    "refractory": 13,
    "hot pixels": 4,
}
FEW = 5000
WHY_FEW = "a call takes microseconds, and Python's share of them outweighs what the kernel gains"
WHY_SPARSE = "few events on a large sensor: the time goes into passes over the whole frame"
WHY_SCATTER = "each event touches its own place in a table, at much the same cost as in the peer"
WHY_SELECT = "a pass marks the rows to keep before another copies them into fresh memory"


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    for scene, events, calls, by_pixel_only in _scenes(quick):
        for title, (ours, peers) in _jobs(events).items():
            if by_pixel_only and title not in BY_PIXEL:
                continue
            limit = _limit(title, events, ours(events))
            compare(
                f"{title}, {len(events):,} events{scene}",
                repeated(partial(ours, events), calls),
                {name: repeated(job, calls) for name, job in peers.items()},
                agree=_alike,
                amount=calls * len(events) / 1e6,
                unit="M events/s",
                goal=2,
                rounds=7 if len(events) <= FEW else 3,
                limit=(limit[0], repeated(limit[1], calls)) if calls <= 10 else None,
                why=_why(title, events),
            )
    _growth(20_000 if quick else 100_000_000)


def _scenes(quick: bool) -> Iterator[tuple[str, ek.Events, int, bool]]:
    """A name, the events, how many calls to time at once, and whether only `BY_PIXEL` differs."""
    for events, calls in inputs.small_and_large(quick):
        yield "", events, calls, False
    road = inputs.repeated_events(inputs.DRIVING, 20_000 if quick else 1_000_000)
    yield " on 1280x720", road[:FEW], 1 if quick else 10, True
    x, y = road.x.copy(), road.y.copy()
    is_hot = np.random.default_rng(0).random(len(road)) < 0.3
    x[is_hot], y[is_hot] = 700, 300
    yield " on 1280x720, a hot pixel", ek.Events(x, y, road.t, road.p, 1280, 720), 1, True


def _why(title: str, events: ek.Events) -> str:
    if len(events) <= FEW:
        return WHY_SPARSE if events.width * events.height > FEW else WHY_FEW
    if title in BY_PIXEL:
        return WHY_SCATTER
    return WHY_SELECT if title in ("crop", "polarity", "shift", "drop events") else ""


def _limit(title: str, events: ek.Events, result: Any) -> Limit:
    """Reading the columns that the job needs, and writing what it returns and does not share."""
    least_read = BY_PIXEL.get(title, 0) * len(events)
    if not isinstance(result, ek.Events):
        return limits.memory(least_read, getattr(result, "frames", result).nbytes)
    pairs = zip(events.columns, result.columns, strict=True)
    changed = [(old, new) for old, new in pairs if not np.may_share_memory(old, new)]
    read = max(least_read, sum(old.nbytes for old, _ in changed))
    return limits.memory(read, sum(new.nbytes for _, new in changed))


def _growth(n_events: int) -> None:
    events = inputs.repeated_events(inputs.SPINNER, n_events)
    for title, job in {
        "voxel grid": ek.to_voxels,
        "denoise": partial(ek.denoise, window_us=10_000),
        "time jitter": partial(ek.jitter_time, std_us=100, seed=0),
    }.items():
        jobs = {n: partial(job, events[:n]) for n in (n_events // 10, n_events)}
        small, large = best_costs(jobs, 2).values()
        title = f"{title}, from {n_events // 10:,} events to ten times as many: time"
        record(title, large.seconds / small.seconds, "times", most=11)


def _alike(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, ek.Events):
        return abs(len(theirs) - len(ours)) <= 0.05 * len(ours)
    if isinstance(ours, ek.FrameStack):
        return ours.frames.size == np.size(theirs)
    if ours.dtype.kind == "i":
        return ours.sum() == theirs.sum()
    if len(ours) == 2:
        return bool(np.isclose(ours.max(), np.abs(theirs).max(), atol=0.01))
    return bool(np.isclose(ours.sum(dtype=float), theirs.sum(dtype=float), rtol=0.01, atol=5))


def _jobs(events: ek.Events) -> dict[str, tuple[Callable, dict[str, Callable]]]:
    forms, size = in_peer_form(events), (events.width, events.height)
    cv, array, sensor = forms["eventcv"], forms["evutils"], (*size, 2)
    first_us, span_us = int(events.t[0]), int(events.t[-1] - events.t[0])
    box = size[0] // 4, size[1] // 4, size[0] // 2, size[1] // 2
    table = cache(partial(_polars, events))

    def evutils(name: str, *arguments: Any, **keywords: Any) -> dict[str, Callable]:
        made = cache(
            lambda: getattr(import_module("evutils.transforms"), name)(*arguments, **keywords)
        )
        is_slow = "Jitter" in name and len(events) > FEW  # seconds a call, far behind eventcv
        return {} if is_slow else {"evutils": lambda: made()(array)}

    def dense(name: str, **keywords: Any) -> dict[str, Callable]:
        return {
            "evutils": lambda: getattr(import_module("evutils.dense"), name)(
                array, *size, **keywords
            )
        }

    def polars(query: Callable[[Any, Any], Any]) -> dict[str, Callable]:
        made = cache(lambda: query(table(), import_module("polars").col))
        return {
            f"polars {engine}": lambda engine=engine: made().collect(engine=engine)
            for engine in ("in-memory", "streaming")
        }

    def within(rows: Any, col: Any, left: int, top: int, across: int, down: int) -> Any:
        kept = rows.filter(
            col("x").is_between(left, left + across - 1), col("y").is_between(top, top + down - 1)
        )
        return kept.with_columns(col("x") - left, col("y") - top)

    def bin_of(t: Any) -> Any:
        return (t - first_us) * 10 // (span_us + 1)

    def bincount() -> Any:
        channel = bin_of(events.t) + 10 * events.p
        cells = (channel * size[1] + events.y) * size[0] + events.x
        return np.bincount(cells, minlength=20 * size[0] * size[1])

    def scattered(job: Callable) -> Any:
        groups, grid = job(), np.zeros((2, 10, *size[::-1]), np.int32)
        grid[tuple(groups[name].to_numpy() for name in "ptyx")] = groups["len"].to_numpy()
        return grid

    grouped = polars(lambda rows, col: rows.group_by(bin_of(col("t")), "p", "y", "x").len())

    def eventcv(name: str, *arguments: Any, **keywords: Any) -> dict[str, Callable]:
        def job() -> Any:
            result = getattr(cv, name)(*arguments, **keywords)
            return result.numpy() if hasattr(result, "channel_names") else result

        return {"eventcv": job}

    return {
        "voxel grid": (ek.to_voxels, eventcv("voxel", bins=5, window_us=span_us)),
        "stacked histogram": (
            ek.to_histogram,
            {"numpy": bincount} | {name: partial(scattered, job) for name, job in grouped.items()},
        ),
        "time surface": (
            ek.to_time_surface,
            eventcv("tsurf", tau_us=30_000) | dense("timesurface", tau=30_000),
        ),
        "rendered frame": (
            partial(ek.to_frames, frames=1, representation="rendered"),
            dense("frame_rgb"),
        ),
        "denoise": (
            partial(ek.denoise, window_us=10_000),
            eventcv("background_activity_filter", 10_000),
        ),
        "refractory": (partial(ek.refractory, period_us=1000), eventcv("refractory_filter", 1000)),
        "hot pixels": (ek.drop_hot_pixels, eventcv("hot_pixel_filter", 20)),
        "crop": (
            lambda e: ek.crop(e, *box),
            eventcv("crop", *box) | polars(lambda rows, col: within(rows, col, *box)),
        ),
        "polarity": (
            partial(ek.keep_polarity, polarity="on"),
            eventcv("filter_polarity", True) | polars(lambda rows, col: rows.filter(col("p") == 1)),
        ),
        "downsample": (
            partial(ek.downsample, factor=2),
            eventcv("resize", size[0] // 2, size[1] // 2)
            | polars(lambda rows, col: rows.with_columns(col("x", "y") // 2)),
        ),
        "flip": (
            ek.flip_x,
            eventcv("flip_x")
            | evutils("RandomFlipLR", sensor, 1)
            | polars(lambda rows, col: rows.with_columns(x=size[0] - 1 - col("x"))),
        ),
        "shift": (
            partial(ek.shift, right=3, down=-2),
            eventcv("translate", 3, -2) | polars(lambda rows, col: within(rows, col, -3, 2, *size)),
        ),
        "spatial jitter": (
            partial(ek.jitter_space, std=1, seed=0),
            eventcv("spatial_jitter", 1.0) | evutils("SpatialJitter", sensor, clip_outliers=True),
        ),
        "time reversal": (ek.reverse_time, eventcv("time_reversal", 1.0)),
        "time skew": (
            partial(ek.skew_time, factor=1.1),
            eventcv("time_scale", 1.1) | evutils("TimeSkew", 1.1),
        ),
        "time jitter": (
            partial(ek.jitter_time, std_us=100, seed=0),
            eventcv("time_jitter", sigma_us=100) | evutils("TimeJitter", 100, sort_timestamps=True),
        ),
        "drop events": (
            partial(ek.drop_events, share=0.2, seed=0),
            eventcv("event_drop", 0.2) | evutils("DropEvent", 0.2),
        ),
    }


def _polars(events: ek.Events) -> Any:
    import polars as pl

    x, y, t, p = events.columns
    return pl.DataFrame({"x": x.astype("i2"), "y": y.astype("i2"), "t": t, "p": p}).lazy()
