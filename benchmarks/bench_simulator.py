"""`ek.simulate` against eventcv's `simulate`: pictures in memory to ordered events in memory."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import eventkit as ek
from benchmarks.harness import SHARED, compare
from eventkit.simulation.settings import PRESETS

FPS = 10


def run(folder: Path, quick: bool) -> None:
    walker, video = SHARED / "simulator/walker.npz", SHARED / "people/walking.avi"
    if not (walker.exists() and video.exists()):
        print(f"skipped: needs {walker} and {video}")
        return
    for frames, size in ((np.load(walker)["frames"], (128, 256)), (_grey(video), (346, 260))):
        frames = frames[:3] if quick else frames
        method = cv2.INTER_AREA if size[0] < frames.shape[2] else cv2.INTER_LINEAR
        clip = np.stack([cv2.resize(frame, size, interpolation=method) for frame in frames])
        times_us = np.arange(len(clip)) * 1_000_000 // FPS
        for preset in PRESETS:
            compare(
                f"simulate {size[0]}x{size[1]} {preset}",
                partial(ek.simulate, clip, times_us, preset=preset, interpolate="none"),
                {"eventcv": partial(_eventcv, clip, preset)},
                agree=_similar_totals,
                amount=len(clip),
                unit="frames/s",
                goal=4,
                rounds=1 if quick else 7,
            )


def _grey(video: Path) -> NDArray:
    capture, frames = cv2.VideoCapture(str(video)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
    return np.stack(frames)


def _eventcv(clip: NDArray, preset: str) -> Any:
    import eventcv

    ours = asdict(PRESETS[preset])
    names = [
        "pos_thres",
        "neg_thres",
        "sigma_thres",
        "cutoff_hz",
        "leak_rate_hz",
        "shot_noise_rate_hz",
    ]
    return eventcv.simulate(
        clip,
        fps=FPS,
        upsample="off",
        refractory_us=round(ours["refractory_period_s"] * 1e6),
        **{name: ours[name] for name in names},
    )


def _similar_totals(ours: ek.Events, theirs: Any) -> bool:
    """eventcv takes the sRGB curve out first, so only the rough number of events can agree."""
    return 0.5 < len(theirs) / len(ours) < 2
