"""Training batches from a store against a PIL loader over the same six pictures as files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import functional

from benchmarks.harness import SHARED, compare
from eventkit.demo.figures import draw_dataset
from eventkit.model_input import Move
from eventkit.representations.rendered import render
from eventkit.sources.datasets import simulate_dataset
from eventkit.store.reading import Store
from vepar.config import Config
from vepar.data import START_METHOD, load_batches, training_orders

SAMPLES = 320
EPOCHS = 5


@dataclass
class PilPictures(Dataset):
    """As EventPAR is published: a folder of bitmaps for each sample."""

    folder: Path
    config: Config
    as_floats: bool

    def __getitem__(self, key: tuple[int, Move]) -> torch.Tensor:
        (index, move), config = key, self.config
        left, top = config.max_shift - move.right, config.max_shift - move.down
        tensors = []
        for path in sorted((self.folder / str(index)).iterdir()):
            picture = Image.open(path).resize((config.width, config.height), Image.BILINEAR)
            picture = ImageOps.expand(picture, config.max_shift)
            picture = picture.crop((left, top, left + config.width, top + config.height))
            picture = ImageOps.mirror(picture) if move.flip else picture
            if self.as_floats:
                floats = functional.to_tensor(picture)
                tensors.append(functional.normalize(floats, config.pixel_mean, config.pixel_std))
            else:
                tensors.append(torch.from_numpy(np.array(picture)))
        return torch.stack(tensors)


def _dataset(folder: Path, quick: bool) -> tuple[str, Store]:
    source = SHARED / "people" / "pa100k"
    if quick or not source.exists():
        source = draw_dataset(folder / "drawn figures", persons=20 if quick else SAMPLES)
    store = simulate_dataset(source, folder / "bench.store").store.select(slice(SAMPLES))
    for index, sample in enumerate(store):
        (folder / str(index)).mkdir()
        for number, picture in enumerate([*sample.rgb, *render(sample.frames)]):
            Image.fromarray(picture).save(folder / str(index) / f"{number}.bmp")
    return source.name, store


def _last(batches: Iterable):
    for batch in batches:  # noqa: B007
        pass
    return batch


def _race(name: str, store: Store, folder: Path, config: Config) -> None:
    orders = list(training_orders(len(store), config))
    keys = [list(zip(order.indices, order.moves, strict=True)) for order in orders]

    def ours() -> torch.Tensor:
        return torch.cat(_last(load_batches(store, orders, config, torch.device("cpu")))[:2], 1)

    def pil(as_floats: bool) -> torch.Tensor:
        pictures = PilPictures(folder, config, as_floats)
        start = {"multiprocessing_context": START_METHOD} if config.workers else {}
        return _last(DataLoader(pictures, batch_sampler=keys, num_workers=config.workers, **start))

    def agree(our: torch.Tensor, their: torch.Tensor) -> bool:
        if their.is_floating_point():
            mean, std = torch.tensor(config.pixel_mean), torch.tensor(config.pixel_std)
            their = 255 * (their.movedim(2, -1) * std + mean)
        return (our.float() - their).abs().mean().item() < 3  # PIL smooths more as it shrinks

    compare(
        f"loader, {name}, {config.workers} workers",
        ours,
        {"PIL": lambda: pil(as_floats=True), "PIL left as uint8": lambda: pil(as_floats=False)},
        agree=agree,
        amount=len(orders) * config.batch_size,
        unit="samples/s",
        goal=3,
        rounds=2,
        why="Both sides decode or copy, resize and shift six pictures for each sample, and "
        "eventkit also verifies, inflates and renders the counts.",
    )


def run(folder: Path, quick: bool) -> None:
    name, store = _dataset(folder, quick)
    for workers in (0,) if quick else (0, 2):
        _race(name, store, folder, Config(epochs=1 if quick else EPOCHS, workers=workers))
