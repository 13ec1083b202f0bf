"""Networks and stores small enough to train in a second."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import torch

from eventkit.pictures import encode_picture
from eventkit.store.building import OneByOne, build_store
from eventkit.store.plan import Spec
from eventkit.store.sample import Content
from vepar.config import load_config
from vepar.model import Network

SIZE = {"height": 48, "width": 32}
SETTINGS = {**SIZE, "epochs": 2, "batch_size": 8, "dropout": 0.1, "device": "cpu"}
SET_OPTIONS = ["--config", "demo", *(f"--set={key}={value}" for key, value in SETTINGS.items())]
ATTRIBUTES = ["red", "green", "busy"]


def toy_config(**changes):
    return load_config("demo").changed({**SETTINGS, "precision": "fp32", **changes})


def toy_network(**changes):
    torch.manual_seed(0)
    config = toy_config(**{"branch_scale": 1.0, **changes})
    network = Network(config, len(ATTRIBUTES))
    network.set_banks({name: torch.randn(7, network.backbone.dim) for name in config.frozen_banks})
    return network.eval()


def papers_network(**changes):
    return toy_network(level_exposure=False, restore=False, **changes)


@contextmanager
def outline(config):
    """A full-size network for 50 attributes and its two inputs, with no memory behind them."""
    with torch.device("meta"), mock.patch("torch.autocast"):  # which knows no meta device
        network = Network(config, 50)
        bank = torch.empty(50 * config.bank_centres, network.backbone.dim)
        network.set_banks(dict.fromkeys(config.frozen_banks, bank))
        shapes = [(1, count, config.height, config.width, 3) for count in (config.pictures, 5)]
        yield network, *(torch.empty(shape, dtype=torch.uint8) for shape in shapes)


def noise(batch, count, seed=0, height=SIZE["height"], width=SIZE["width"]):
    shape = (batch, count, height, width, 3)
    return torch.from_numpy(np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8))


def _content(spec):
    (red, green, busy), seed = spec.recipe
    rng = np.random.default_rng(seed)
    picture = rng.integers(60, size=(40, 20, 3)) + 180 * np.array([red, green, 0])
    frames = (rng.random((5, 2, 40, 20)) < (0.5 if busy else 0.02)).astype(np.uint8)
    return Content(frames, np.arange(6), [encode_picture(picture.astype(np.uint8))])


def toy_store(path, *, train=24, val=8, test=8, per_person=1, attributes=ATTRIBUTES, edit=None):
    """`red` and `green` show in the picture and `busy` in the events alone.

    `edit(split, labels)` gives a sample other labels, and a look to match where they are known.
    """
    specs = []
    for split, count in {"train": train, "val": val, "test": test}.items():
        for number in range(count):
            labels = tuple(number >> bit & 1 for bit in range(3))
            labels = edit(split, labels) if edit else labels
            name, person = f"{split}{number}", f"{split}{number // per_person}"
            look = tuple(label == 1 for label in labels)
            specs.append(Spec(name, name, person, split, labels, recipe=(look, len(specs))))
    return build_store(path, specs, OneByOne(_content), attributes=attributes, settings={}).store
