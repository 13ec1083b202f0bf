"""A folder to a finished store, memory as stores grow, and random reads from one."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import h5py
import numpy as np

import eventkit as ek
from benchmarks.harness import PLANNED, compare, growth, measured
from eventkit.demo.figures import draw_dataset
from eventkit.representations.rendered import render
from eventkit.simulation.settings import PRESETS
from eventkit.sources.datasets import simulate_dataset
from eventkit.threads import core_count

DUKE_TRACKLETS, DUKE_LENGTH = 4832, 168  # tracklets, and pictures in each on average
HEIGHT = 256  # of a crop, give or take the tracker's jitter
FPS = 5
# eventcv undoes the sRGB curve, and so makes three times our events from these figures. Given
# pictures with the curve applied once more it makes the same events, and is faster.
_LEVELS = np.arange(256) / 255
SRGB = np.rint(
    255 * np.where(_LEVELS > 0.0031, 1.055 * _LEVELS ** (1 / 2.4) - 0.055, 12.92 * _LEVELS)
).astype(np.uint8)


def run(folder: Path, quick: bool) -> None:
    drawn = draw_crops(folder / "drawn", persons=2 if quick else 40)
    build_speed(folder, drawn, 4 if quick else 2000, (True,) if quick else (False, True))
    read_speed(folder, drawn, 4 if quick else 1000)
    costs = []
    for tracklets, length in (
        [(4, 8)] if quick else [(500, 6), (5000, 6), (DUKE_TRACKLETS, DUKE_LENGTH)]
    ):
        root = duke_shaped(folder, drawn, tracklets, length)
        title = f"eventkit simulate, {tracklets:,} tracklets of {length} pictures"
        costs.append(measured(title, folder, "simulate", root, "--overwrite"))
    if not quick:
        growth("eventkit simulate, 10 times the tracklets", *costs[:2], why=PLANNED)


def draw_crops(folder: Path, persons: int) -> list[list[Path]]:
    """Tracklets of walking figures, enlarged to about 128 x 256."""
    tracklets = [
        sorted(path.iterdir())
        for path in sorted(draw_dataset(folder, persons=persons).glob("*/*/*"))
    ]
    for files in tracklets:
        crops = [cv2.imread(str(file)) for file in files]
        scale = HEIGHT / len(crops[0])
        for file, crop in zip(files, crops, strict=True):
            cv2.imwrite(str(file), cv2.resize(crop, None, fx=scale, fy=scale))
    return tracklets


def duke_shaped(folder: Path, drawn: list[list[Path]], tracklets: int, length: int = 6) -> Path:
    """A dataset of any size, from links to the drawn crops."""
    root = folder / f"duke-{tracklets}-{length}"
    if root.exists():
        return root
    rows = ["tracklet,hat"]
    for number in range(tracklets):
        person, files = f"{number // 4:04}", drawn[number % len(drawn)]
        tracklet = root / ("train" if number // 4 % 2 else "gallery") / person / f"{number:04}"
        tracklet.mkdir(parents=True)
        for k in range(length):
            name = f"{person}_C1_F{k + 1:04}_X{12 * k:05}.jpg"
            os.link(files[(k - (length - 6) // 2) % 6], f"{tracklet}/{name}")
        rows.append(f"{person}{number:04},{number % 2}")
    (root / "labels.csv").write_text("\n".join(rows))
    return root


def build_speed(folder: Path, drawn: list[list[Path]], tracklets: int, steadied: tuple) -> None:
    root = duke_shaped(folder, drawn, tracklets)

    def ours(steady: bool) -> int:
        store = simulate_dataset(root, folder / "ours.store", steady=steady, overwrite=True).store
        return store.describe()["n_events"]

    for steady in steadied:
        compare(
            f"folder to store, {'steadied' if steady else 'not steadied'}",
            partial(ours, steady),
            {"OpenCV + eventcv + h5py": partial(script, root, folder / "script", steady)},
            agree=lambda ours, theirs: abs(theirs / ours - 1) < 0.05,
            amount=tracklets,
            unit="samples/s",
            goal=5,
            rounds=1,
            why="Only the simulator is faster than the script's, and it is under half of a "
            "sample's time. Both decode, resize and steady with the same OpenCV calls.",
        )


def script(root: Path, output: Path, steady: bool) -> int:
    """What a careful user would write: a process for each core, each with its own files."""
    import eventcv  # noqa: F401 (fail here if it is absent)

    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    labels = dict(row.split(",") for row in (root / "labels.csv").read_text().split()[1:])
    jobs = [(path, int(labels[path.parent.name + path.name])) for path in root.glob("*/*/*")]
    parts = {output / f"{k}.h5": jobs[k : k + 64] for k in range(0, len(jobs), 64)}
    with ProcessPoolExecutor(core_count(), multiprocessing.get_context("spawn")) as pool:
        return sum(pool.map(partial(script_part, steady=steady), parts, parts.values()))


def script_part(path: Path, jobs: list[tuple[Path, int]], steady: bool) -> int:
    os.environ["RAYON_NUM_THREADS"] = "1"
    cv2.setNumThreads(1)
    import eventcv

    from eventkit.simulation import steadying  # the script borrows ours, which is OpenCV's calls

    pixel, step_us, n_events = PRESETS["default"], 10**6 // FPS, 0
    names = "pos_thres neg_thres sigma_thres cutoff_hz leak_rate_hz shot_noise_rate_hz"
    settings = {name: getattr(pixel, name) for name in names.split()}
    settings["refractory_us"] = round(pixel.refractory_period_s * 1e6)
    with h5py.File(path, "w") as file:
        for tracklet, label in jobs:
            files = sorted(tracklet.iterdir())
            greys = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
            greys = [cv2.resize(grey, greys[3].shape[::-1]) for grey in greys]
            clip = np.stack(
                [cv2.LUT(g, SRGB) for g in (steadying.steady(greys) if steady else greys)]
            )
            events = eventcv.simulate(clip, fps=FPS, upsample="off", **settings)
            spans = (events.time_window(k * step_us, (k + 1) * step_us) for k in range(5))
            frames = [span.flatten(normalize=False).numpy().astype(np.uint8) for span in spans]
            group = file.create_group(tracklet.name)
            counts = np.stack(frames)
            group.create_dataset("frames", data=counts, chunks=counts.shape, compression=1)
            group["rgb"] = np.fromfile(files[3], np.uint8)
            group["edges_us"] = np.arange(6) * step_us
            group.attrs["label"] = label
            n_events += len(events)
    return n_events


def read_speed(folder: Path, drawn: list[list[Path]], samples: int) -> None:
    store = simulate_dataset(duke_shaped(folder, drawn, samples), folder / "read.store").store
    loose = folder / "loose"
    loose.mkdir()
    for i, sample in enumerate(store):
        cv2.imwrite(f"{loose}/{i}.jpg", sample.rgb[0, ..., ::-1])
        for k, picture in enumerate(render(sample.frames)):
            cv2.imwrite(f"{loose}/{i}-{k}.png", picture[..., ::-1])
    order = np.random.default_rng(0).permutation(samples).tolist()

    def from_files() -> np.ndarray:
        for i in order:
            names = [f"{loose}/{i}.jpg", *(f"{loose}/{i}-{k}.png" for k in range(5))]
            pictures = [cv2.imread(name, cv2.IMREAD_COLOR_RGB) for name in names]
        return np.stack(pictures[1:])

    def from_store(store: ek.Store, lean: bool) -> np.ndarray:
        for i in order:
            sample = store.read(i, lean=lean)
        return sample.frames

    for lean in (False, True):
        compare(
            "random reads, lean" if lean else "random reads, store[i]",
            partial(from_store, store, lean),
            {"a JPEG and five PNG files": from_files},
            agree=lambda frames, pictures: np.array_equal(render(frames), pictures),
            amount=samples,
            unit="samples/s",
            goal=2,
            rounds=3,
        )
