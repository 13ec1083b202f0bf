"""Small pictures, tracklets and videos whose events are known."""

import cv2
import numpy as np

from eventkit.sources.datasets import simulate_dataset

IDEAL = {"preset": "clean", "sigma_thres": 0}


def texture(seed=0, size=(32, 64)):
    """A smooth, colourful picture in OpenCV's channel order."""
    coarse = np.random.default_rng(seed).integers(30, 256, (10, 6, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def write(path, picture=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, texture() if picture is None else picture)[1])
    return path


def bar(position):
    """A bright column on grey. Moving it makes 9 ON events where it arrives."""
    picture = np.full((24, 64, 3), 30, np.uint8)
    picture[:, position] = 200
    return picture


def tracklet(folder, numbers=range(6), name="{}.png"):
    for number in numbers:
        write(folder / name.format(number), bar(number % 64))


def video(path, frames=12, fps=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), fps, (64, 24))
    for number in range(frames):
        writer.write(bar(number))
    writer.release()
    return path


def arrivals(sample):
    """For each event frame, the columns that the bar reached."""
    return [np.flatnonzero(frame[1, 0]).tolist() for frame in sample.frames]


def simulated(source, name="out", **options):
    return simulate_dataset(source, source.parent / f"{name}.store", **options).store


def positives(store, index):
    return {
        name
        for name, value in zip(store.attributes, store.labels[index], strict=True)
        if value == 1
    }
