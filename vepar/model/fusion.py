"""Bidirectional cross-attention between the two streams, and their merge into one."""

import torch
from torch import Tensor, nn

from vepar.config import Config
from vepar.model.backbone import apply_layer

LAYERS = 2
HEADS = 8


def mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, outputs)
    )


def sinusoid(length: int, dim: int) -> Tensor:
    """Fixed positions, (length, dim): sines on the even channels and cosines on the odd."""
    angles = torch.arange(length)[:, None] * 10_000 ** (-torch.arange(0, dim, 2) / dim)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class CrossAttention(nn.Module):
    """One stream reads the other, post-norm."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(dim, HEADS, dropout=dropout, batch_first=True)
        self.drop = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(dim)

    def forward(self, tokens: Tensor, other: Tensor, positions: Tensor) -> Tensor:
        # Declining the weights selects torch's fused attention.
        read, _ = self.attention(tokens + positions, other + positions, other, need_weights=False)
        return self.norm(tokens + self.drop(read))


class FusionLayer(nn.Module):
    def __init__(self, dim: int, config: Config) -> None:
        super().__init__()
        self.rgb_reads = CrossAttention(dim, config.dropout)
        self.event_reads = CrossAttention(dim, config.dropout)
        self.mlp = mlp(dim, config.fusion_hidden, dim, config.dropout)
        self.drop = nn.Dropout(config.dropout)
        self.rgb_norm = nn.LayerNorm(dim)
        self.event_norm = nn.LayerNorm(dim)

    def forward(self, rgb: Tensor, event: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        rgb = self.rgb_reads(rgb, event, positions)
        event = self.event_reads(event, rgb, positions)
        return (
            self.rgb_norm(rgb + self.drop(self.mlp(rgb))),
            self.event_norm(event + self.drop(self.mlp(event))),
        )


class Merge(nn.Module):
    """Weighs the streams, partly for the whole sample and partly token by token."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.sample_vote = mlp(2 * dim, dim // 2, 2, dropout)
        self.token_vote = mlp(2 * dim, dim // 2, 2, dropout)
        self.sample_share = nn.Parameter(torch.tensor(0.6))
        self.rgb_share = nn.Parameter(torch.tensor(0.1))
        self.mlp = mlp(dim, dim, dim, dropout)
        self.norm = nn.LayerNorm(dim)

    def forward(self, rgb: Tensor, event: Tensor) -> Tensor:
        both = torch.cat([rgb, event], dim=-1)
        for_sample = self.sample_vote(both.mean(1, keepdim=True)).softmax(-1)  # (B, 1, 2)
        for_token = self.token_vote(both).softmax(-1)  # (B, N, 2)
        share = self.sample_share.sigmoid()
        weights = share * for_sample + (1 - share) * for_token
        mixed = weights[..., :1] * rgb + weights[..., 1:] * event
        return self.norm(self.mlp(mixed) + self.rgb_share.sigmoid() * rgb)


class Fusion(nn.Module):
    """Two streams of (B, N, D) in, one out."""

    positions: Tensor

    def __init__(self, dim: int, patches: int, config: Config) -> None:
        super().__init__()
        self.register_buffer("positions", sinusoid(patches, dim), persistent=False)
        self.layers = nn.ModuleList(FusionLayer(dim, config) for _ in range(LAYERS))
        self.merge = Merge(dim, config.dropout)
        self.recompute = config.gradient_checkpointing

    def forward(self, rgb: Tensor, event: Tensor) -> Tensor:
        for layer in self.layers:
            rgb, event = apply_layer(layer, rgb, event, self.positions, recompute=self.recompute)
        return self.merge(rgb, event)
