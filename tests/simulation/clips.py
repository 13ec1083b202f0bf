"""Clips and small measures that the simulator's tests share."""

import cv2
import numpy as np

import eventkit as ek
from tests.shared import shared

IDEAL = {"preset": "clean", "sigma_thres": 0}


def real_clip(name):
    clip = np.load(shared(f"simulator/{name}.npz"))
    return clip["frames"], np.rint(clip["timestamps"] * 1e6).astype(np.int64)


def flat_clip(grey, *, seconds, fps, side=64):
    count = round(seconds * fps) + 1
    return np.full((count, side, side), grey, np.uint8), np.arange(count) * 1_000_000 // fps


def flicker(count=6, height=70, width=90, seed=0):
    """Random pictures at uneven times: every pixel fires, often many times a step."""
    random = np.random.default_rng(seed)
    images = random.integers(0, 256, (count, height, width), np.uint8)
    return images, random.integers(500, 40_000, count).cumsum()


def texture(height, width, seed=0, grain=2.0):
    noise = np.random.default_rng(seed).standard_normal((height, width))
    smooth = cv2.GaussianBlur(noise, (0, 0), grain)
    return np.clip(128 + 50 * smooth / smooth.std(), 10, 255).astype(np.uint8)


def binned(events, edges_us):
    frame = np.searchsorted(edges_us, events.t, "right") - 1
    inside = (frame >= 0) & (frame < len(edges_us) - 1)
    counts = np.zeros((len(edges_us) - 1, 2, events.height, events.width), np.int32)
    np.add.at(counts, (frame[inside], events.p[inside], events.y[inside], events.x[inside]), 1)
    return counts


def event_total(pictures):
    return len(ek.simulate(pictures, np.arange(len(pictures)) * 200_000, preset="clean"))
