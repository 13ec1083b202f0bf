"""Associative memory: learned patterns, retrieval from frozen banks, and the consistency gate."""

import torch
from torch import Tensor, nn

from vepar.config import Config

GATE_HIDDEN = 256


class InternalHopfield(nn.Module):
    """Adds to each token a blend of the learned patterns that it resembles."""

    def __init__(self, dim: int, config: Config) -> None:
        super().__init__()
        self.match = nn.Linear(dim, config.patterns, bias=False)
        self.recall = nn.Linear(config.patterns, dim, bias=False)
        self.norm = nn.LayerNorm(dim)
        self.drop = nn.Dropout(config.dropout)
        self.beta = dim**-0.5
        nn.init.xavier_uniform_(self.match.weight)
        nn.init.xavier_uniform_(self.recall.weight)

    def forward(self, tokens: Tensor) -> Tensor:
        recalled = self.recall(self.match(self.beta * tokens).softmax(-1))
        return tokens + self.drop(self.norm(recalled))


class ExternalHopfield(nn.Module):
    """One head of attention from the tokens to the rows of a bank, frozen or learned."""

    bank: Tensor

    def __init__(self, dim: int, attributes: int, config: Config) -> None:
        super().__init__()
        if config.learned_banks:
            self.bank = nn.Parameter(torch.randn(attributes * config.bank_centres, dim))
        else:
            self.register_buffer("bank", torch.empty(0, dim))
        self.query = nn.Linear(dim, dim, bias=False)
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim, bias=False)
        self.drop = nn.Dropout(config.dropout)
        self.beta = dim**-0.5

    def forward(self, tokens: Tensor) -> Tensor:
        # The key and value projections are moved from the bank's side of each product to the
        # tokens' side. The result is the same, but thousands of rows need no projection, no
        # gradient and no cache.
        probes = self.query(self.beta * tokens) @ self.key.weight
        return self.drop(self.value((probes @ self.bank.T).softmax(-1) @ self.bank))


class ConsistencyGate(nn.Module):
    """How much of its own retrieval each branch keeps: alpha, (B, 1, 1)."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.score = nn.Sequential(
            nn.Linear(2 * dim, GATE_HIDDEN), nn.ReLU(), nn.Linear(GATE_HIDDEN, 1), nn.Sigmoid()
        )
        self.weight = nn.Parameter(torch.tensor(0.5))

    def forward(self, rgb: Tensor, event: Tensor) -> Tensor:
        return self.weight * self.score(torch.cat([rgb.mean(1), event.mean(1)], dim=-1))[:, None]


class Memory(nn.Module):
    """An RGB branch and an event branch, which share no weights. All tokens are (B, N, D)."""

    def __init__(self, dim: int, attributes: int, config: Config) -> None:
        super().__init__()
        self.internal = nn.ModuleDict(
            {modality: InternalHopfield(dim, config) for modality in ("rgb", "event")}
        )
        self.external = nn.ModuleDict(
            {modality: ExternalHopfield(dim, attributes, config) for modality in config.modalities}
        )
        self.gate = ConsistencyGate(dim) if len(self.external) == 2 else None

    def forward(self, rgb: Tensor, event: Tensor) -> tuple[Tensor, Tensor]:
        rgb, event = self.internal["rgb"](rgb), self.internal["event"](event)
        if self.gate is None:
            if "rgb" in self.external:
                return rgb + self.external["rgb"](rgb), event
            return rgb, event + self.external["event"](event)
        from_rgb, from_event = self.external["rgb"](rgb), self.external["event"](event)
        alpha = self.gate(from_rgb, from_event)
        return (
            rgb + alpha * from_rgb + (1 - alpha) * from_event,
            event + (1 - alpha) * from_rgb + alpha * from_event,
        )
