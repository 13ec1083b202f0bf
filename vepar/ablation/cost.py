"""What a network costs to run: parameters, operations and time."""

import time
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from vepar.model import Network
from vepar.trained import Model

TIMED_PASSES = 3


class Cost(NamedTuple):
    parameters: int
    flops: int
    samples_per_second: float


def measure_cost(model: Model) -> Cost:
    """The speed is the network's alone, in full precision, at the training's batch size."""
    network, config = model.network, model.config
    rgb, events = (
        torch.zeros(config.pass_size, count, config.height, config.width, 3, dtype=torch.uint8)
        for count in (config.pictures, model.card.event_frames)
    )
    rgb, events = rgb.to(network.device), events.to(network.device)
    seconds = min(_timed(network, rgb, events) for _ in range(1 + TIMED_PASSES))
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Cost(parameters, count_flops(network, rgb[:1], events[:1]), len(rgb) / seconds)


def count_flops(network: Network, rgb: Tensor, events: Tensor) -> int:
    """In matrix products and convolutions. As in the paper, a multiply-add counts once."""
    # The counter cannot see into fused attention, which torch picks where it needs no gradient.
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as mode:
        network(rgb, events)
    return mode.get_total_flops() // 2


@torch.no_grad()
def _timed(network: Network, rgb: Tensor, events: Tensor) -> float:
    start = time.perf_counter()
    network(rgb, events).cpu()  # which waits for a GPU to finish
    return time.perf_counter() - start
