"""The parts put together: pictures in, one logit for each attribute out."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vepar.config import Config
from vepar.model.backbone import Backbone
from vepar.model.exposure import levelled
from vepar.model.fusion import CrossAttention, Fusion, FusionLayer, Merge
from vepar.model.head import Head
from vepar.model.memory import ExternalHopfield, InternalHopfield, Memory
from vepar.model.prompter import EventFilter
from vepar.model.restorer import Restorer


class Network(nn.Module):
    """PFM-VEPAR with random weights and empty banks, which training or a checkpoint then fills."""

    pixel_scale: Tensor
    pixel_offset: Tensor

    def __init__(self, config: Config, attributes: int) -> None:
        super().__init__()
        mean, std = torch.tensor(config.pixel_mean), torch.tensor(config.pixel_std)
        # As long as a row of pixels, since broadcasting over three channels is slow on a CPU.
        self.register_buffer("pixel_scale", (1 / (255 * std)).repeat(config.width), False)
        self.register_buffer("pixel_offset", (-mean / std).repeat(config.width), False)
        self.six_pass, self.level_exposure = config.six_pass, config.level_exposure
        self.backbone = Backbone(config)
        dim, patches = self.backbone.dim, self.backbone.patches
        self.event_filter = EventFilter(config) if config.prompter else None
        prompting = config.prompter and not config.six_pass
        self.to_prompts = nn.Linear(patches, config.prompts) if prompting else None
        restoring = prompting and config.restore and config.rgb_frames
        self.restorer = Restorer(config) if restoring else None
        self.memory = Memory(dim, attributes, config) if config.memory else None
        self.fusion = Fusion(dim, patches, config) if config.memory else None
        self.head = Head(dim, attributes, attends=config.head == "attention")
        self._scale_branches(config.branch_scale)

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def forward(self, rgb: Tensor, events: Tensor) -> Tensor:
        """uint8 pictures, (B, K, H, W, 3) and (B, F, H, W, 3), to logits, (B, attributes)."""
        return self.head(self.forward_features(rgb, events))

    def looks(self, rgb: Tensor, events: Tensor) -> Tensor:
        """Each patch's weight in each answer, (B, attributes, rows, columns)."""
        weights = self.head.looks(self.forward_features(rgb, events))
        return weights.mT.unflatten(-1, self.backbone.vit.patch_embed.grid_size)

    def forward_features(self, rgb: Tensor, events: Tensor) -> Tensor:
        """The tokens that the head reads, (B, N, D)."""
        if self.level_exposure:
            rgb = levelled(rgb)
        if self.restorer is not None:
            rgb = self.restorer(rgb, events)
        rgb = self.normalise(rgb)
        if self.six_pass:
            events = self.normalise(events)
            if self.event_filter is not None:
                events = self.event_filter(events, average=False)
            streams = self.backbone(rgb), self.backbone(events)
        else:
            tokens = self.backbone(rgb, self.prompts(events))
            streams = tokens, tokens
        if self.memory is None or self.fusion is None:
            return (streams[0] + streams[1]) / 2
        for _ in range(2 if self.six_pass else 1):
            streams = self.memory(*streams)
        return self.fusion(*streams)

    def prompts(self, events: Tensor) -> Tensor | None:
        """uint8 event pictures to prompt tokens, (B, prompts, D). None without a prompter."""
        if self.event_filter is None or self.to_prompts is None:
            return None
        patches = self.backbone.embed(self.event_filter(self.normalise(events), average=True))
        return self.to_prompts(patches.mT).mT

    def normalise(self, pictures: Tensor) -> Tensor:
        """uint8 (B, K, H, W, 3) to standardised floats, (B, K, 3, H, W)."""
        rows = (pictures.flatten(-2) * self.pixel_scale).add_(self.pixel_offset)
        return rows.unflatten(-1, (-1, 3)).permute(0, 1, 4, 2, 3)

    def set_banks(self, banks: Mapping[str, Tensor]) -> None:
        """Put in the frozen banks, each (rows, D), by modality."""
        for modality, bank in banks.items():
            self.get_submodule(f"memory.external.{modality}").bank = bank.to(self.device, copy=True)

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Load a whole state dict, whose banks may have any number of rows."""
        frozen = [name for name, _ in self.named_buffers() if name.endswith(".bank")]
        self.set_banks({name.split(".")[-2]: weights[name] for name in frozen if name in weights})
        self.load_state_dict(weights)

    @torch.no_grad()
    def _scale_branches(self, scale: float) -> None:
        """Scale the last layer of each new residual branch.

        At full size their random outputs bury the pretrained tokens, and a short training on a
        small dataset does not dig them out again.
        """
        for module in self.modules():
            last: nn.Module
            match module:
                case InternalHopfield():
                    last = module.norm
                case ExternalHopfield():
                    last = module.value
                case CrossAttention():
                    last = module.attention.out_proj
                case FusionLayer() | Merge():
                    last = module.mlp[-1]
                case _:
                    continue
            for parameter in last.parameters():
                parameter.mul_(scale)
