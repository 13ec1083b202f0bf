"""The default form against the released six-pass form, at ViT-B with full-size banks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks.harness import compare
from vepar.config import Config, load_config
from vepar.data import Batch
from vepar.device import choose_device, choose_dtype
from vepar.model import Network
from vepar.trainer import Trainer

ATTRIBUTES = 50  # EventPAR's
EVENT_FRAMES = 5
CPU_BATCH_SIZE = 4  # the paper's 16 would take a quarter of an hour


def _jobs(config: Config, device: torch.device) -> dict[str, Callable[[], torch.Tensor]]:
    """Random weights and pictures, which cost the same as real ones."""
    torch.manual_seed(0)
    network = Network(config, ATTRIBUTES).to(device)
    shape = (ATTRIBUTES * config.bank_centres, network.backbone.dim)
    network.set_banks({modality: torch.randn(shape) for modality in config.modalities})
    trainer = Trainer(network, config, torch.full([ATTRIBUTES], 0.5), steps_per_epoch=100)
    random = partial(torch.randint, device=device)
    rgb, events = (
        random(256, (config.batch_size, count, config.height, config.width, 3), dtype=torch.uint8)
        for count in (1, EVENT_FRAMES)
    )
    batch = Batch(rgb, events, random(2, (config.batch_size, ATTRIBUTES)))

    @torch.no_grad()
    def infer() -> torch.Tensor:
        return trainer.average(rgb, events).cpu()

    def step() -> torch.Tensor:
        trainer.step(batch)
        return trainer.average.head.bias.cpu()  # which waits for a GPU to finish

    return {"inference": infer, "training step": step}


def _both_finite(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    """The forms are different functions, so their values cannot be compared."""
    return ours.shape == theirs.shape and bool(ours.isfinite().all() and theirs.isfinite().all())


def run(folder: Path, quick: bool) -> None:
    device = choose_device("auto")
    config = load_config("demo") if quick else Config()
    if device.type == "cpu":
        config = config.changed({"batch_size": CPU_BATCH_SIZE})
    released = config.changed({"six_pass": True, "level_exposure": False})
    ours, six_pass = _jobs(config, device), _jobs(released, device)
    training_dtype = choose_dtype(config.precision, device)
    for job, dtype, goal in [
        ("inference", torch.float32, 4),
        ("training step", training_dtype, 3.5),
    ]:
        compare(
            f"{job}, batch {config.batch_size}, {device} {str(dtype).removeprefix('torch.')}",
            ours[job],
            {"six passes": six_pass[job]},
            agree=_both_finite,
            amount=config.batch_size,
            unit="samples/s",
            goal=goal,
            rounds=3,
        )
