"""The memory banks: k-means centres of the starting ViT's features, attribute by attribute."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from torch import Tensor

from eventkit.aliases import Progress
from eventkit.store.reading import Store
from vepar.config import Config
from vepar.data import load_batches, plain_orders
from vepar.model import Network

FEWEST_DRAWN = 50
MOST_BOOST = 3  # a rare attribute may draw this many times `bank_samples`


def build_banks(
    network: Network, train: Store, config: Config, progress: Progress = lambda done, total: None
) -> dict[str, Tensor]:
    """A bank, (rows, D), for each of the config's modalities, from the training samples alone."""
    drawn = draw_positives(train.labels, config)
    needed = np.unique(np.concatenate(drawn))
    features = mean_tokens(network, train.select(needed), config, progress)
    banks = {}
    for modality, rows in features.items():
        parts = [centres(rows[needed.searchsorted(own)], config.bank_centres) for own in drawn]
        banks[modality] = torch.from_numpy(np.concatenate(parts))
    return banks


def draw_positives(labels: NDArray[np.int8], config: Config) -> list[NDArray[np.intp]]:
    """For each attribute, a seeded draw of its positive samples: more of a rare attribute's."""
    shuffled = np.random.default_rng(config.seed).permutation(len(labels))
    # One shuffle for all attributes makes their draws overlap, so fewer samples need features.
    positives = [shuffled[column] for column in (labels[shuffled] == 1).T]
    usual = np.mean([len(own) for own in positives])
    boosts = [min(MOST_BOOST, usual / max(len(own), 1)) for own in positives]
    return [
        own[: max(FEWEST_DRAWN, int(config.bank_samples * boost))]
        for own, boost in zip(positives, boosts, strict=True)
    ]


@torch.no_grad()
def mean_tokens(
    network: Network, samples: Store, config: Config, progress: Progress
) -> dict[str, NDArray[np.float32]]:
    """Each sample's mean patch token, (samples, D), with its pictures put straight into the ViT."""
    network.eval()
    orders = plain_orders(len(samples), config)
    features: dict[str, list[Tensor]] = {modality: [] for modality in config.modalities}
    for done, batch in enumerate(load_batches(samples, orders, config, network.device), start=1):
        for modality, found in features.items():
            pictures = batch.rgb if modality == "rgb" else batch.events
            found.append(network.backbone(network.normalise(pictures)).float().mean(1).cpu())
        progress(done, len(orders))
    return {modality: torch.cat(found).numpy() for modality, found in features.items()}


def centres(features: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """`count` k-means centres, or the distinct features themselves if there are no more."""
    features = features[np.isfinite(features).all(1)]  # the first training step names the cause
    distinct = np.unique(features, axis=0)
    if len(distinct) <= count:
        return distinct
    with threadpool_limits(1):  # threads add up their shares in any order, so runs would differ
        return KMeans(count, n_init=1, random_state=0).fit(features).cluster_centers_
