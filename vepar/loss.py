"""The paper's weighted binary cross-entropy. A label of -1 is unknown and counts for nothing."""

import torch
from torch import Tensor
from torch.nn import functional

from vepar.config import Config
from vepar.metrics import THRESHOLD

RAREST = 1e-3  # keeps the odds of an attribute with one answer finite


def positive_ratios(labels: Tensor) -> Tensor:
    """Each attribute's share of positives among its known labels: (samples, C) to (C,)."""
    return (labels == 1).sum(0) / (labels >= 0).sum(0).clamp(min=1)


def weighted_bce(logits: Tensor, labels: Tensor, ratios: Tensor, balance: float = 0) -> Tensor:
    """Summed over attributes and averaged over the batch. The rarer answer weighs more.

    `balance` hands that share of each attribute's prior odds to the loss, so the network does not
    learn them (logit adjustment; Menon et al., 2021). At 1 it takes both answers as equally common.
    """
    logits = logits + balance * ratios.logit(eps=RAREST)
    positive = labels == 1
    weights = torch.where(positive, 1 - ratios, ratios).exp() * (labels >= 0)
    total = functional.binary_cross_entropy_with_logits(
        logits, positive.to(logits.dtype), weights, reduction="sum"
    )
    return total / len(logits)


def decision_thresholds(ratios: Tensor, config: Config) -> Tensor:
    """For each attribute, the probability above which the answer is yes.

    `prior` takes out the prior odds that `balance` left in, so both answers count as equally
    common, as they do in mA. Undoing the loss's weights as well did worse on validation data.
    """
    if config.thresholds == "half":
        return torch.full_like(ratios, THRESHOLD)
    return ((1 - config.balance) * ratios.logit(eps=RAREST)).sigmoid()
