"""The network's answers for many samples."""

from collections.abc import Sequence

import torch
from torch import Tensor

from eventkit.aliases import Progress
from eventkit.store.reading import Store
from eventkit.store.sample import Sample
from vepar.config import Config
from vepar.data import Inputs, load_batches, plain_orders
from vepar.model import Network
from vepar.team import Team


@torch.no_grad()
def infer_logits(
    network: Network,
    samples: Store | Sequence[Sample],
    config: Config,
    progress: Progress = lambda done, total: None,
    inputs: Inputs = "both",
) -> Tensor:
    """Logits, (samples, attributes), on the CPU."""
    network.eval()
    orders, logits = plain_orders(len(samples), config, inputs), []
    for batch in load_batches(samples, orders, config, network.device):
        logits.append(network(batch.rgb, batch.events).float().cpu())
        progress(len(logits), len(orders))
    return torch.cat(logits)


@torch.no_grad()
def infer_looks(network: Network, samples: Sequence[Sample], config: Config) -> Tensor:
    """Each patch's weight in each answer, (samples, attributes, rows, columns), on the CPU."""
    batches = load_batches(samples, plain_orders(len(samples), config), config, network.device)
    return torch.cat([network.eval().looks(batch.rgb, batch.events).cpu() for batch in batches])


def infer_together(
    network: Network,
    samples: Store,
    config: Config,
    team: Team,
    progress: Progress = lambda done, total: None,
) -> Tensor:
    """The same on every process, of which exactly one has looked at each sample."""
    logits = torch.empty(len(samples), len(samples.attributes))
    own = samples.select(team.share)
    parts = team.gathered(infer_logits(network, own, config, progress) if len(own) else logits[:0])
    for rank, part in enumerate(parts):
        logits[rank :: team.size] = part
    return logits
