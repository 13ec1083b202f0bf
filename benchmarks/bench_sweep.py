"""Framing at every size, through Python, the command line and a DataLoader, on generated scenes."""

import json
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import eventkit as ek
from benchmarks import peers, scenes
from benchmarks.bench_recordings import (
    WRITING,
    edges_of,
    file_to_frames,
    memory_to_frames,
    same_files,
)
from benchmarks.harness import EVENTKIT, Process, compare, preload_workers

FEW, MILLION, MANY = 5000, 1_000_000, 100_000_000
TINY, DAVIS, VGA, HD = (34, 34), (346, 260), (640, 480), (1280, 720)
SCRIPT = sys.executable, "-P", peers.__file__

CALLING = "The counting takes about 3 microseconds, and the rest of the call is Python's overhead."
ZEROING = "Nearly all the time goes to zeroing the frames, and tonic's are int16, half the size."
CHUNKING = "Python makes, compresses and writes each frame by itself, in about 25 microseconds."
STARTING = "Importing numba takes about half a second, and eventcv, in Rust, has no such cost."


class Case(NamedTuple):
    n_events: int
    size: tuple[int, int]
    frames: int
    kind: str = "busy"
    why: str = ""

    def __str__(self) -> str:
        count = (
            f"{self.n_events // MILLION} M" if self.n_events >= MILLION else f"{self.n_events:,}"
        )
        kind = "" if self.kind == "busy" else f", {self.kind}"
        return f"{count} events to {self.frames:,} frames of {self.size[0]}x{self.size[1]}{kind}"

    def shrunk(self) -> "Case":
        return self._replace(n_events=FEW, frames=min(self.frames, 7))

    def events(self) -> ek.Events:
        return scenes.scene(self.n_events, self.size, self.kind)

    def file(self, folder: Path) -> Path:
        """In EVT3."""
        path = folder / f"{self.n_events}-{self.size[0]}-{self.kind}.raw"
        if not path.exists():
            ek.write(self.events(), path)
        return path

    @property
    def calls(self) -> int:
        """So many are timed at once."""
        return 1 if self.n_events > FEW else 50 if self.size == TINY else 5

    @property
    def rounds(self) -> int:
        cells = self.frames * self.size[0] * self.size[1]
        return 1 if self.n_events == MANY or cells > 10**8 else 5


IN_MEMORY = [
    Case(FEW, TINY, 5, why=CALLING),
    Case(FEW, TINY, 300),
    Case(FEW, HD, 5, "sparse", why=ZEROING),
    Case(MILLION, DAVIS, 5),
    Case(MILLION, VGA, 5, "hot pixels"),
    Case(MILLION, DAVIS, 300, "sparse"),
    Case(MILLION, TINY, 10_000),
    Case(MANY, HD, 5),
    Case(MANY, DAVIS, 300, "hot pixels"),
    Case(MANY, TINY, 10_000),
]
FROM_A_FILE = [
    Case(FEW, TINY, 5),
    Case(MILLION, DAVIS, 5, "hot pixels"),
    Case(MILLION, HD, 300, "sparse"),
    Case(MILLION, TINY, 10_000, why=CHUNKING),
    Case(MILLION, (128, 128), 10_000, "sparse"),
    Case(MANY, HD, 300),
]
AS_A_COMMAND = [
    Case(FEW, TINY, 5),
    Case(MILLION, DAVIS, 300),
    Case(MANY, HD, 5),
]


def run(folder: Path, quick: bool) -> None:
    def chosen(cases: list[Case]) -> list[Case]:
        return [cases[-1].shrunk()] if quick else cases

    for case in chosen(IN_MEMORY):
        details = {"calls": case.calls, "rounds": max(case.rounds, 2)}
        title = f"to_frames: {case}"
        memory_to_frames(title, case.events(), case.frames, goal=2, why=case.why, **details)
    for case in chosen(FROM_A_FILE):
        title, path = f"write_frames: {case}", case.file(folder)
        file_to_frames(
            title, path, case.frames, goal=2, rounds=case.rounds, why=case.why or WRITING
        )
    for case in chosen(AS_A_COMMAND):
        _command(case, folder, ["eventcv"] if quick else peers.READ)
    paths = scenes.write_digits(folder / "digits", 20 if quick else 5000)
    os.sync()
    _small_files(folder, paths)
    _loaders(folder, paths, (0,) if quick else (0, 2))


def _command(case: Case, folder: Path, names: Iterable[str]) -> None:
    path, ours, theirs = case.file(folder), folder / "ours.h5", folder / "peer.h5"
    settings = json.dumps(case.size), json.dumps(edges_of(ek.open(path), case.frames).tolist())
    line = EVENTKIT, "frame", path, "--frames", case.frames, "-o", ours, "--overwrite"
    compare(
        f"eventkit frame: {case}",
        Process(line, folder, ours),
        {name: Process((*SCRIPT, name, path, theirs, *settings), folder, theirs) for name in names},
        agree=same_files,
        amount=case.n_events / 1e6,
        unit="M events/s",
        goal=2,
        rounds=min(case.rounds, 3),
        why=STARTING,
    )


def _small_files(folder: Path, paths: list[Path]) -> None:
    def process(output: Path, *line: object) -> Process:
        return Process((*line, output), folder, output, before=partial(_clear, output))

    names = [path.relative_to(folder / "digits").with_suffix(".h5") for path in paths[:20]]
    compare(
        f"eventkit frame: {len(paths):,} files of 5,000 events",
        process(folder / "ours", EVENTKIT, "frame", "digits", "--size", "34x34", "-o"),
        {"numpy + h5py": process(folder / "theirs", *SCRIPT, "numpy", "digits")},
        agree=lambda ours, theirs: all(same_files(ours / name, theirs / name) for name in names),
        amount=len(paths),
        unit="files/s",
        goal=2,
        rounds=1,
        why="Importing numba in the command and in its workers takes half of the script's whole "
        "time, and each file is a compressed one with attributes. `eventkit import` is the quick "
        "way: it puts the files in one store.",
    )


def _clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()


@dataclass
class Digits:
    """A dataset that frames each file as it is asked for."""

    paths: list[Path]
    frames_of: Callable[[Path], np.ndarray]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        path = self.paths[index]
        return self.frames_of(path).astype(np.float32), int(path.parent.name)


def _our_digit(path: Path) -> np.ndarray:
    return ek.to_frames(ek.read(path, size=TINY), frames=5).frames


def _loaders(folder: Path, paths: list[Path], worker_counts: tuple[int, ...]) -> None:
    """Workers persist, so starting them is in no side's time."""
    from torch.utils.data import DataLoader

    preload_workers()

    def epoch(dataset: object, workers: int) -> Callable[[], np.ndarray]:
        loader = DataLoader(dataset, 64, num_workers=workers, persistent_workers=workers > 0)
        return lambda: sum(frames.numpy().sum(0) for frames, _ in loader)

    with warnings.catch_warnings(action="ignore", category=ek.EventkitWarning):
        store = ek.import_dataset(folder / "digits", folder / "digits.store").store
    theirs = {"tonic": Digits(paths, peers.tonic_digit), "numpy": Digits(paths, peers.numpy_digit)}
    for workers in worker_counts:
        epochs = {name: epoch(dataset, workers) for name, dataset in theirs.items()}
        for name, ours in (("", Digits(paths, _our_digit)), (" in a store", store.dataset())):
            compare(
                f"DataLoader, {workers} workers: {len(paths):,} files of 5,000 events{name}",
                epoch(ours, workers),
                epochs,
                agree=np.array_equal,
                amount=len(paths),
                unit="samples/s",
                goal=2,
                rounds=2,
                why="The numpy script is five lines that know the format and the sensor and check "
                "nothing. For so few events, Python's cost for each call and the DataLoader's own "
                "work are most of either time.",
            )
