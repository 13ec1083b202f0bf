"""One step of training, and the state that the next one needs."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from timm.utils import ModelEmaV3
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from eventkit.errors import EventkitError
from vepar.config import Config
from vepar.data import Batch
from vepar.device import choose_dtype, fastest_attention, mixed_precision
from vepar.loss import weighted_bce
from vepar.model import Network
from vepar.team import ALONE, Team


def learning_rate(config: Config, epochs_done: float) -> float:
    """A linear warm-up, then a cosine that is timed from the start of the run."""
    time = math.floor(epochs_done) if config.schedule_by == "epoch" else epochs_done
    if time < config.warmup_epochs:
        lowest, height = config.warmup_share, time / config.warmup_epochs
    else:
        lowest, height = config.final_share, (1 + math.cos(math.pi * time / config.epochs)) / 2
    return config.learning_rate * (lowest + (1 - lowest) * height)


def _parameter_groups(network: Network, config: Config) -> list[dict[str, Any]]:
    """Parameters by their multiple of the learning rate, which may shrink towards the input."""
    vit = network.backbone.vit
    boosts = dict.fromkeys(network.parameters(), config.new_layer_boost)
    boosts |= dict.fromkeys(vit.parameters(), config.layer_decay ** (len(vit.blocks) + 1))
    for depth, layer in enumerate([vit.norm, *reversed(vit.blocks)]):
        boosts |= dict.fromkeys(layer.parameters(), config.layer_decay**depth)
    return [
        {"params": [parameter for parameter, own in boosts.items() if own == boost], "boost": boost}
        for boost in sorted(set(boosts.values()))
    ]


class Trainer:
    """The network, its moving average and its optimiser."""

    def __init__(
        self,
        network: Network,
        config: Config,
        positive_ratios: Tensor,
        steps_per_epoch: int,
        team: Team = ALONE,
    ) -> None:
        self.network, self.config, self.steps_per_epoch = network, config, steps_per_epoch
        self.ratios = positive_ratios.to(network.device)
        self.dtype = choose_dtype(config.precision, network.device)
        self.scaler = torch.amp.GradScaler(network.device.type, enabled=self.dtype == torch.float16)
        self.ema = ModelEmaV3(network)
        self.team = team
        # The buffers agree without a broadcast, and the banks among them are large.
        self.shared = (
            DistributedDataParallel(network, broadcast_buffers=False) if team.size > 1 else None
        )
        self.optimiser = torch.optim.AdamW(
            _parameter_groups(network, config), weight_decay=config.weight_decay, fused=True
        )
        self.steps_done = 0
        self.epoch_loss = 0.0  # the mean over the steps that the latest epoch has taken

    @property
    def average(self) -> Network:
        """The moving average of the weights, which is what gets scored and saved."""
        return self.ema.module

    @property
    def rate(self) -> float:
        """The learning rate of the next step, before each layer's own multiple."""
        return learning_rate(self.config, self.steps_done / self.steps_per_epoch)

    def autocast(self) -> torch.autocast:
        return mixed_precision(self.network.device, self.dtype)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        ratios = self.ratios.to(logits.device)
        return weighted_bce(logits.float(), labels, ratios, self.config.balance)

    def step(self, batch: Batch) -> None:
        """Learn from one batch, of which this is this process's share."""
        config, step = self.config, self.steps_done
        # With dropout seeded by the step, a resumed run needs no generator's state.
        seeds = np.random.default_rng([config.seed, 2, step]).integers(2**63, size=self.team.size)
        torch.manual_seed(int(seeds[self.team.rank]))
        self.network.train()
        self.optimiser.zero_grad()
        parts, size = self._parts(batch), sum(self.team.gathered(len(batch.labels)))
        with fastest_attention(self.network.device, self.dtype):
            losses = [self._add_gradients(part, size, is_last=part is parts[-1]) for part in parts]
        loss = sum(self.team.gathered(sum(losses)))

        self.scaler.unscale_(self.optimiser)
        norm = torch.nn.utils.clip_grad_norm_(
            self.network.parameters(), config.clip_norm, foreach=self.network.device.type != "mps"
        )
        # fp16 gradients overflow now and then by design, and the scaler skips those steps.
        if not (math.isfinite(loss) and (self.scaler.is_enabled() or norm.isfinite())):
            raise self._divergence(batch, loss)
        for group in self.optimiser.param_groups:
            group["lr"] = self.rate * group["boost"]
        self.scaler.step(self.optimiser)
        self.scaler.update()

        self.ema.decay = min(config.ema_decay, (1 + step) / (10 + step))
        self.ema.update(self.network)
        self.epoch_loss += (loss - self.epoch_loss) / (step % self.steps_per_epoch + 1)
        self.steps_done += 1

    def _parts(self, batch: Batch) -> list[Batch]:
        """Every process makes as many passes, since they normalise each one together."""
        size = self.config.batch_size
        passes = min(
            math.ceil(size / self.config.pass_size), size // self.team.size, len(batch.labels)
        )
        return list(map(Batch, *(tensor.tensor_split(passes) for tensor in batch)))

    def _add_gradients(self, part: Batch, batch_size: int, *, is_last: bool) -> float:
        with self.shared.no_sync() if self.shared and not is_last else nullcontext():
            with self.autocast():
                logits = (self.shared or self.network)(part.rgb, part.events)
            loss = self.loss(logits, part.labels) * len(logits) / batch_size
            self.scaler.scale(loss * self.team.size).backward()  # the processes' mean is taken
        return loss.item()

    def _divergence(self, batch: Batch, loss: float) -> EventkitError:
        epoch, step = divmod(self.steps_done, self.steps_per_epoch)
        what = "a gradient is not finite" if math.isfinite(loss) else f"the loss is {loss}"
        layer = self._first_broken_layer(batch)
        cause = f", beginning in the layer {layer}" if layer else ""
        advice = "Check the starting weights"
        if self.steps_done:
            advice = f"Start again with a learning_rate below {self.config.learning_rate:g}"
        if self.dtype == torch.float16:
            advice += ", or avoid fp16's narrow range with --set precision=fp32"
        return EventkitError(
            f"training stopped in step {step + 1} of epoch {epoch + 1}: {what}{cause}. {advice}."
        )

    @torch.no_grad()
    def _first_broken_layer(self, batch: Batch) -> str | None:
        names = {layer: name for name, layer in self.network.named_modules()}
        broken = []

        def watch(layer: torch.nn.Module, _: object, output: object) -> None:
            if isinstance(output, Tensor) and not output.isfinite().all():
                broken.append(names[layer])

        with torch.nn.modules.module.register_module_forward_hook(watch), self.autocast():
            for part in self._parts(batch):
                self.network(part.rgb, part.events)
        return broken[0] if broken else None

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs, as named tensors."""
        groups = {"network": self.network.state_dict(), "average": self.average.state_dict()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            groups[f"optimiser {number}"] = moments
        groups["scaler"] = _as_tensors(self.scaler.state_dict())
        groups["progress"] = _as_tensors({"steps": self.steps_done, "loss": self.epoch_loss})
        return {f"{group}/{name}": t for group in groups for name, t in groups[group].items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        self.network.load_weights(groups.pop("network"))
        self.average.load_weights(groups.pop("average"))
        progress = groups.pop("progress")
        self.steps_done, self.epoch_loss = int(progress["steps"]), float(progress["loss"])
        if scaler := groups.pop("scaler", None):
            self.scaler.load_state_dict({name: value.item() for name, value in scaler.items()})
        moments = {int(group.removeprefix("optimiser ")): found for group, found in groups.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})


def _as_tensors(numbers: Mapping[str, float]) -> dict[str, Tensor]:
    """By way of numpy, whose floats keep all 64 bits."""
    return {name: torch.from_numpy(np.array(value)) for name, value in numbers.items()}
