"""Representations, filters and augmentations on `Events`, in millions of events a second.

Peers differ in small conventions, so they agree if they keep as many events, or as much weight.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

import eventkit as ek
from benchmarks import inputs
from benchmarks.bench_recordings import in_peer_form
from benchmarks.harness import compare, repeated


def run(folder: Path, quick: bool) -> None:
    if not inputs.present():
        return
    for events, calls in inputs.small_and_large(quick):
        for title, (ours, peers) in _jobs(events).items():
            compare(
                f"{title}, {len(events):,} events",
                repeated(partial(ours, events), calls),
                {name: repeated(job, calls) for name, job in peers.items()},
                agree=_alike,
                amount=calls * len(events) / 1e6,
                unit="M events/s",
                goal=2,
                rounds=3,
            )


def _alike(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, ek.Events):
        return abs(len(theirs) - len(ours)) <= 0.05 * len(ours)
    if isinstance(ours, ek.FrameStack):
        return ours.frames.size == np.size(theirs)
    if ours.dtype.kind == "i":
        return ours.sum() == theirs["count"].sum()
    if len(ours) == 2:
        return bool(np.isclose(ours.max(), np.abs(theirs).max(), atol=0.01))
    total = theirs["contribution"].sum() if hasattr(theirs, "columns") else theirs.sum(dtype=float)
    return bool(np.isclose(ours.sum(dtype=float), total, rtol=0.01, atol=5))


def _jobs(events: ek.Events) -> dict[str, tuple[Callable, dict[str, Callable]]]:
    forms, size = in_peer_form(events), (events.width, events.height)
    cv, array, sensor = forms["eventcv"], forms["evutils"], (*size, 2)
    span_us = int(events.t[-1] - events.t[0])
    x, y, width, height = box = size[0] // 4, size[1] // 4, size[0] // 2, size[1] // 2
    table = cache(partial(_polars, events))

    def evutils(name: str, *arguments: Any, **keywords: Any) -> dict[str, Callable]:
        made = cache(
            lambda: getattr(import_module("evutils.transforms"), name)(*arguments, **keywords)
        )
        return {"evutils": lambda: made()(array)}

    def dense(name: str, **keywords: Any) -> dict[str, Callable]:
        return {
            "evutils": lambda: getattr(import_module("evutils.dense"), name)(
                array, *size, **keywords
            )
        }

    def evlib(name: str, *arguments: Any) -> dict[str, Callable]:
        def job() -> Any:
            result = attrgetter(name)(import_module("evlib"))(table(), *arguments)
            return result.collect() if hasattr(result, "collect") else result

        return {"evlib": job}

    def eventcv(name: str, *arguments: Any, **keywords: Any) -> dict[str, Callable]:
        def job() -> Any:
            result = getattr(cv, name)(*arguments, **keywords)
            return result.numpy() if hasattr(result, "channel_names") else result

        return {"eventcv": job}

    return {
        "voxel grid": (
            ek.to_voxels,
            eventcv("voxel", bins=5, window_us=span_us)
            | evlib("create_voxel_grid", *size[::-1], 5),
        ),
        "stacked histogram": (
            ek.to_histogram,
            evlib("create_stacked_histogram", *size[::-1], 10, span_us / 1000 + 1),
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
            eventcv("crop", *box)
            | evlib("filtering.filter_by_roi", x, x + width - 1, y, y + height - 1),
        ),
        "polarity": (
            partial(ek.keep_polarity, polarity="on"),
            eventcv("filter_polarity", True) | evlib("filtering.filter_by_polarity", 1),
        ),
        "downsample": (
            partial(ek.downsample, factor=2),
            eventcv("resize", size[0] // 2, size[1] // 2),
        ),
        "flip": (ek.flip_x, eventcv("flip_x") | evutils("RandomFlipLR", sensor, 1)),
        "shift": (partial(ek.shift, right=3, down=-2), eventcv("translate", 3, -2)),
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
    columns = {"x": x.astype("i2"), "y": y.astype("i2"), "t": t.astype("m8[us]")}
    return pl.DataFrame(columns | {"polarity": 2 * p.astype("i1") - 1}).lazy()
