"""What the examples take for granted, by name. Each is drawn once, when first named."""

import shutil
from pathlib import Path

import cv2
import numpy as np

import eventkit as ek
from eventkit.demo.camera import record_walker
from eventkit.demo.figures import draw_dataset
from eventkit.viewing.saving import save_video
from tests.datasets.eventpar import write_eventpar
from tests.encoders import random_events
from tests.model_tests.toys import toy_config
from vepar.training import train


class Inputs:
    def __init__(self, folder):
        self.folder = folder

    def __getitem__(self, name):
        path = self.folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            MAKERS[name](path, self)
        return path

    def supply(self, name):
        """Put the input of this name into the current folder, unless an example has made it."""
        if name in MAKERS and not Path(name).exists():
            _copy(self[name], Path(name))
            if name.endswith(".run"):
                self.supply(name.replace(".run", ".store"))


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def _same_as(name):
    return lambda path, inputs: _copy(inputs[name], path)


def _text(*lines):
    return lambda path, inputs: path.write_text("\n".join(lines))


def _converted(path, inputs):
    """The demo's walker, slowed to six seconds."""
    ek.write(ek.skew_time(ek.read(inputs["raw.aedat"]), 3), path)


def _recordings(path, inputs):
    for number, place in enumerate(["Train/0", "Train/1", "Test/0", "Test/1"]):
        ek.write(random_events(500, size=(34, 34), seed=number), path / place / f"{number}.npz")


def _takes(path, inputs):
    for name in ("first", "second"):
        _copy(inputs["walk.aedat4"], path / f"{name}.aedat4")
        _copy(inputs["boxes.csv"], path / f"{name}.txt")


def _crops(inputs):
    """One picture of each person."""
    return sorted(inputs["duke"].glob("*/*/0001/*F0001*"))


def _photos(path, inputs):
    for number, crop in enumerate(_crops(inputs), 1):
        _copy(crop, path / f"{number}.jpg")


def _labelled_photos(path, inputs):
    _photos(path, inputs)
    rows = [f"{k}.jpg,{('train', 'train', 'val', 'test')[k % 4]},{k // 4 % 2}" for k in PERSONS]
    heading = "file,split,hat,AgeOver60,HoldObjectsInFront,LowerStripe,boots"
    (path / "labels.csv").write_text("\n".join([heading, *(f"{row},0,1,0,1" for row in rows)]))


def _eventpar(path, inputs):
    pictures = [cv2.imread(crop)[::2, ::2].copy() for crop in _crops(inputs)]
    write_eventpar(path, pictures, np.eye(len(pictures), dtype=int).tolist())


def _video(path, inputs):
    pictures = [cv2.imread(file) for file in sorted(inputs["tracklet"].iterdir())]
    save_video(path, [cv2.resize(picture, (64, 128)) for picture in pictures], fps=10)


def _store(path, inputs):
    ek.simulate_dataset(inputs["duke"], path)


def _cropped_store(path, inputs):
    files = {"boxes": inputs["boxes.csv"], "attributes": inputs["people.csv"]}
    ek.crop_recordings(inputs["walk.aedat4"], path, every=5, split=(2, 1, 1), **files)


def _run(path, inputs):
    train(ek.Store(inputs[f"{path.stem}.store"]), path, toy_config(epochs=1))


PERSONS = range(1, 29)  # enough to hold some out for validation
MAKERS = {
    "raw.aedat": lambda path, inputs: ek.write(record_walker(), path),
    "raw.h5": lambda path, inputs: ek.write_frames(ek.open(inputs["raw.aedat"]), path),
    "person.aedat": _same_as("raw.aedat"),
    **dict.fromkeys(["raw.aedat4", "walk.aedat4", "other.aedat4"], _converted),
    **dict.fromkeys(["drive.raw", "long.raw"], _converted),
    **dict.fromkeys(["recordings", "N-MNIST"], _recordings),
    "takes": _takes,
    "boxes.csv": _text(
        "t_us,track,left,top,width,height",
        *(f"{k * 500_000},{n},{10 * n},60,60,150" for k in range(1, 4) for n in PERSONS),
    ),
    "other.csv": _same_as("boxes.csv"),
    "people.csv": _text("id,hat", *(f"{n},{n % 2}" for n in PERSONS)),
    "duke": lambda path, inputs: draw_dataset(path, persons=len(PERSONS)),
    "tracklet": lambda path, inputs: _copy(_crops(inputs)[0].parent, path),
    "person.jpg": lambda path, inputs: _copy(_crops(inputs)[0], path),
    "photos": _photos,
    "pa100k": _labelled_photos,
    "EventPAR": _eventpar,
    "walk.mp4": _video,
    **dict.fromkeys(["duke.store", "pa100k.store", "a.store"], _store),
    "b.store": lambda path, inputs: ek.simulate_dataset(inputs["pa100k"], path),
    "walk.store": _cropped_store,
    **dict.fromkeys(["duke.run", "walk.run"], _run),
    "data/duke": _same_as("duke"),
    "data/EventPAR": _same_as("EventPAR"),
}
