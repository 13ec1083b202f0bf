"""Batches from a store. Order and augmentation follow from the seed and the step alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from eventkit.errors import EventkitError
from eventkit.model_input import Move, model_pictures
from eventkit.store.reading import Store
from eventkit.store.sample import Sample
from eventkit.threads import core_count
from vepar.config import Config

MOST_WORKERS = 8


class Order(NamedTuple):
    """What one batch is made of."""

    indices: Sequence[int]
    moves: Sequence[Move] | None = None


class Batch(NamedTuple):
    rgb: Tensor  # (B, K, H, W, 3) uint8
    events: Tensor  # (B, F, H, W, 3) uint8
    labels: Tensor  # (B, C) int8


def training_orders(samples: int, config: Config, first_step: int = 0) -> Iterator[Order]:
    """The batches of all epochs from `first_step` on. Each epoch drops its last partial batch."""
    steps = samples // config.batch_size
    for epoch in range(first_step // steps, config.epochs):
        shuffled = np.random.default_rng([config.seed, 0, epoch]).permutation(samples)
        batches = shuffled[: steps * config.batch_size].reshape(steps, -1)
        for step in range(max(first_step, epoch * steps), (epoch + 1) * steps):
            rng = np.random.default_rng([config.seed, 1, step])
            indices = batches[step % steps].tolist()
            moves = [Move.drawn(rng, max_shift=config.max_shift, flip=config.flip) for _ in indices]
            yield Order(indices, moves)


def plain_orders(samples: int, config: Config) -> list[Order]:
    """Every sample once, in order and unaugmented, in batches that fit where training's do."""
    size = config.pass_size
    return [Order(range(start, min(start + size, samples))) for start in range(0, samples, size)]


@dataclass(frozen=True)
class Batches(Dataset[Batch | EventkitError]):
    samples: Store | Sequence[Sample]
    config: Config

    def __getitem__(self, order: Order) -> Batch | EventkitError:
        config = self.config
        try:
            samples = [self._read(index) for index in order.indices]
            pictures = model_pictures(
                samples,
                (config.width, config.height),
                rgb_frames=config.rgb_frames,
                moves=order.moves,
            )
        except EventkitError as error:
            return error  # raised in a worker, it would arrive with a traceback in its message
        labels = np.stack([sample.labels for sample in samples])
        return Batch(*map(torch.from_numpy, (*pictures, labels)))

    def _read(self, index: int) -> Sample:
        if isinstance(self.samples, Store):
            return self.samples.read(index, pictures=self.config.rgb_frames, lean=True)
        return self.samples[index]


def load_batches(
    samples: Store | Sequence[Sample], orders: Iterable[Order], config: Config, device: torch.device
) -> Iterator[Batch]:
    """Yield one batch for each order, on `device`."""
    workers = config.workers
    if workers == "auto":  # on a CPU, the model has a use for every core
        wanted = device.type != "cpu" and len(samples) > config.batch_size
        workers = min(MOST_WORKERS, core_count() - 1) if wanted else 0
    loader = DataLoader(
        Batches(samples, config),
        batch_size=None,
        sampler=orders,
        num_workers=workers,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),  # or it would draw from the generator that dropout uses
    )
    for batch in loader:
        if isinstance(batch, EventkitError):
            raise batch
        yield Batch(*(part.to(device, non_blocking=device.type == "cuda") for part in batch))
