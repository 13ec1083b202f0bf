"""The paper's weighted binary cross-entropy. A label of -1 is unknown and counts for nothing."""

import torch
from torch import Tensor
from torch.nn import functional


def positive_ratios(labels: Tensor) -> Tensor:
    """Each attribute's share of positives among its known labels: (samples, C) to (C,)."""
    return (labels == 1).sum(0) / (labels >= 0).sum(0).clamp(min=1)


def weighted_bce(logits: Tensor, labels: Tensor, ratios: Tensor, balance: float = 0) -> Tensor:
    """Summed over attributes and averaged over the batch. The rarer answer weighs more.

    `balance` hands that share of each attribute's prior odds to the loss, so the network does not
    learn them (logit adjustment; Menon et al., 2021). At 1 it takes both answers as equally common.
    """
    logits = logits + balance * ratios.logit(eps=1e-3)
    positive = labels == 1
    weights = torch.where(positive, 1 - ratios, ratios).exp() * (labels >= 0)
    total = functional.binary_cross_entropy_with_logits(
        logits, positive.to(logits.dtype), weights, reduction="sum"
    )
    return total / len(logits)
