"""Batches from a store. Order and augmentation follow from the seed and the step alone."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, cycle
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from eventkit.errors import EventkitError
from eventkit.model_input import Move, Pictures, fill_pictures, mirrored_labels, without_events
from eventkit.store.reading import Store
from eventkit.store.sample import Sample
from eventkit.threads import core_count
from vepar.config import Config

MOST_WORKERS = 8
# Workers from a fork server take seconds to import torch, and would run an unguarded script again.
START_METHOD = "fork" if sys.platform == "linux" else None
PREFETCH = 2  # batches for each worker

# What the network gets of a sample. With "shuffled", the events are another sample's.
Inputs = Literal["both", "rgb", "events", "shuffled"]
INPUTS: tuple[Inputs, ...] = get_args(Inputs)


class Order(NamedTuple):
    """What one batch is made of."""

    indices: Sequence[int]
    inputs: Sequence[Inputs]
    moves: Sequence[Move] | None = None


class Batch(NamedTuple):
    rgb: Tensor  # (B, K, H, W, 3) uint8
    events: Tensor  # (B, F, H, W, 3) uint8
    labels: Tensor  # (B, C) int8


def training_orders(
    samples: int, config: Config, first_step: int = 0, share: slice = slice(None)
) -> Iterator[Order]:
    """A `share` of each batch from `first_step` on. Each epoch drops its last partial batch."""
    steps = samples // config.batch_size
    for epoch in range(first_step // steps, config.epochs):
        shuffled = np.random.default_rng([config.seed, 0, epoch]).permutation(samples)
        batches = shuffled[: steps * config.batch_size].reshape(steps, -1)
        for step in range(max(first_step, epoch * steps), (epoch + 1) * steps):
            rng = np.random.default_rng([config.seed, 1, step])
            indices = batches[step % steps].tolist()
            moves = [Move.drawn(rng, max_shift=config.max_shift, flip=config.flip) for _ in indices]
            inputs = [_drawn_inputs(rng, config) for _ in indices]
            yield Order(indices[share], inputs[share], moves[share])


def _drawn_inputs(rng: np.random.Generator, config: Config) -> Inputs:
    if not config.rgb_frames or rng.random() >= config.modality_dropout:
        return "both"
    return "rgb" if rng.random() < 0.5 else "events"


def plain_orders(samples: int, config: Config, inputs: Inputs = "both") -> list[Order]:
    """Every sample once, in order and unaugmented, in batches that fit where training's do."""
    batches = batched(range(samples), config.pass_size)
    return [Order(indices, [inputs] * len(indices)) for indices in batches]


class _Filler(Dataset[Tensor | EventkitError]):
    """Writes each batch's pictures into a slot of a ring, and returns only its labels.

    Workers that send batches in fresh shared memory spend as long on page faults as on pictures.
    """

    def __init__(self, samples: Store | Sequence[Sample], config: Config, slots: int) -> None:
        self.samples, self.rgb_frames = samples, config.rgb_frames
        rows, size = min(config.batch_size, len(samples)), (config.width, config.height)
        arrays = Pictures.empty(slots * rows, size, config.pictures, len(samples[0].frames))
        self.rings = [torch.from_numpy(array).unflatten(0, (slots, rows)) for array in arrays]

    def __getitem__(self, job: tuple[int, Order]) -> Tensor | EventkitError:
        slot, order = job
        try:
            samples = list(map(self._given, order.indices, order.inputs))
            out = Pictures(*(ring[slot].numpy() for ring in self.rings))
            fill_pictures(out, samples, order.moves)
        except EventkitError as error:
            return error  # raised in a worker, it would arrive with a traceback in its message
        labels = np.stack([sample.labels for sample in samples])
        for row, move in enumerate(order.moves or ()):
            if move.flip and isinstance(self.samples, Store):
                labels[row] = mirrored_labels(labels[row], self.samples.attributes)
        return torch.from_numpy(labels)

    def _given(self, index: int, inputs: Inputs) -> Sample:
        sample = self._read(index, 0 if inputs == "events" else self.rgb_frames)
        if inputs == "shuffled":  # from far away, since neighbours are often one person
            other = self._read((index + len(self.samples) // 2) % len(self.samples), 0)
            return replace(sample, frames=other.frames, kind=other.kind)
        return without_events(sample) if inputs == "rgb" else sample

    def _read(self, index: int, pictures: int) -> Sample:
        if isinstance(self.samples, Store):
            return self.samples.read(index, pictures=pictures, lean=True)
        sample = self.samples[index]
        return sample if pictures else replace(sample, rgb=sample.rgb[:0])


def load_batches(
    samples: Store | Sequence[Sample], orders: Iterable[Order], config: Config, device: torch.device
) -> Iterator[Batch]:
    """Yield one batch for each order, on `device`."""
    workers = config.workers
    if workers == "auto":  # on a CPU, the model has a use for every core
        wanted = device.type != "cpu" and len(samples) > config.batch_size
        workers = min(MOST_WORKERS, core_count() - 1) if wanted else 0
    slots = PREFETCH * workers + 1  # those on order, and the one that is being copied out
    filler = _Filler(samples, config, slots)
    if workers:
        _share(filler.rings)
    loader = DataLoader(
        filler,
        batch_size=None,
        sampler=zip(cycle(range(slots)), orders),
        num_workers=workers,
        prefetch_factor=PREFETCH if workers else None,
        multiprocessing_context=START_METHOD if workers else None,
        generator=torch.Generator(),  # or it would draw from the generator that dropout uses
    )
    for slot, labels in zip(cycle(range(slots)), loader):
        if isinstance(labels, EventkitError):
            raise labels
        rgb, events = (_copied(ring[slot, : len(labels)], device) for ring in filler.rings)
        yield Batch(rgb, events, labels.to(device))


def _copied(pictures: Tensor, device: torch.device) -> Tensor:
    if device.type == "cpu":  # torch's copy would set its threads spinning on the workers' cores
        return torch.from_numpy(pictures.numpy().copy())
    return pictures.to(device)


def _share(rings: Sequence[Tensor]) -> None:
    try:
        for ring in rings:
            ring.share_memory_()
    except RuntimeError as error:
        raise EventkitError(
            f"the loader's workers need {sum(ring.nbytes for ring in rings) / 2**20:.0f} MB of "
            "shared memory, and there is less. Enlarge /dev/shm, or use --set workers=0."
        ) from error
