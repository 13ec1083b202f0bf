"""A plain timm ViT that takes extra prompt tokens at chosen blocks."""

import difflib
from typing import Any

import timm
import torch
from timm.layers import PatchEmbed
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from eventkit.errors import EventkitError, warn
from vepar.config import Config


def create_vit(name: str, **options: Any) -> VisionTransformer:
    """timm's model without its classifier, so that every parameter shapes the patch tokens."""
    vit: Any = timm.create_model(name, num_classes=0, **options)
    if isinstance(vit.norm, nn.Identity):
        vit.norm = vit.fc_norm  # where a mean-pooled ViT keeps its last norm
    vit.fc_norm, vit.attn_pool = nn.Identity(), None
    return vit


def fit_to_backbone(config: Config) -> Config:
    """Check the settings against the ViT, and round the picture size to whole patches."""
    vit = _outline(config.backbone)
    if config.prompter and not config.six_pass and max(config.prompt_blocks) > len(vit.blocks):
        raise EventkitError(
            f"prompt_blocks is {list(config.prompt_blocks)}, but {config.backbone} has blocks "
            f"1 to {len(vit.blocks)}. Choose among those."
        )
    patch = vit.patch_embed.patch_size[0]
    height, width = (max(1, round(side / patch)) * patch for side in (config.height, config.width))
    if (height, width) != (config.height, config.width):
        warn([f"pictures will be {height} high and {width} wide, to fit {patch}-pixel patches"])
    return config.changed({"height": height, "width": width})


def _outline(name: str) -> VisionTransformer:
    """The architecture, with no memory behind its weights. Only timm's built-in names pass."""
    if ":" in name or not timm.is_model(name):
        close = difflib.get_close_matches(name.partition(".")[0], timm.list_models("vit_*"), n=1)
        hint = f"Did you mean {close[0]}?" if close else "A checkpoint's path goes in `weights`."
        raise EventkitError(f"timm has no backbone named {name!r}. {hint}")
    try:
        with torch.device("meta"):
            vit = timm.create_model(name)
    except RuntimeError as error:
        tags = ", ".join(timm.list_pretrained(f"{name.partition('.')[0]}.*"))
        raise EventkitError(f"backbone {name}: {error} timm knows {tags or 'no tags'}.") from None
    if type(vit) is not VisionTransformer or type(vit.patch_embed) is not PatchEmbed:
        raise EventkitError(
            f"the backbone {name} is not a plain ViT. Choose one such as vit_small_patch16_224."
        )
    return vit


class Backbone(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size = (config.height, config.width)
        self.vit = create_vit(config.backbone, img_size=size, drop_path_rate=config.drop_path)
        self.dim: int = self.vit.embed_dim
        self.patches: int = self.vit.patch_embed.num_patches
        self.prompt_blocks = config.prompt_blocks
        self.recompute = config.gradient_checkpointing

    def embed(self, pictures: Tensor) -> Tensor:
        """(B, 3, H, W) to patch embeddings without positions, (B, N, D)."""
        return self.vit.patch_embed(pictures).flatten(1, -2)

    def forward(self, pictures: Tensor, prompts: Tensor | None = None) -> Tensor:
        """(B, K, 3, H, W) to patch tokens, averaged over the K pictures: (B, N, D)."""
        vit, count = self.vit, pictures.shape[1]
        if prompts is not None:
            prompts = prompts[:, None].expand(-1, count, -1, -1).flatten(0, 1)
        tokens = vit.norm_pre(vit._pos_embed(vit.patch_embed(pictures.flatten(0, 1))))
        length = tokens.shape[1]
        for number, block in enumerate(vit.blocks, start=1):
            if prompts is not None and number in self.prompt_blocks:
                tokens = torch.cat([tokens, prompts], dim=1)
            tokens = apply_layer(block, tokens, recompute=self.recompute)
            if tokens.shape[1] > length:
                tokens = tokens[:, :length]
        tokens = vit.norm(tokens)[:, vit.num_prefix_tokens :]
        return tokens.unflatten(0, (-1, count)).mean(1)


def apply_layer(layer: nn.Module, *inputs: Tensor, recompute: bool) -> Any:
    """`layer(*inputs)`. With `recompute`, the backward pass runs it again to save memory."""
    if recompute and torch.is_grad_enabled():
        return checkpoint(layer, *inputs, use_reentrant=False)
    return layer(*inputs)
