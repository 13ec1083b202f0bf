"""Every setting of the model and its training.

The defaults are the paper's, but for `level_exposure` and `restore`.
"""

import difflib
import math
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from eventkit.errors import EventkitError

PRESETS = dict(sorted((p.stem, p) for p in Path(__file__).with_name("presets").glob("*.toml")))

# These say how a machine does the work, so a run may resume with other values.
MACHINE_SETTINGS = frozenset(
    {"device", "precision", "workers", "accumulate", "gradient_checkpointing"}
)
# Runs of checkpoint format 1 do not name these switches, and were trained with them off.
LATER_SETTINGS = ("level_exposure",)


def _as_list(value: object) -> object:
    """Let `8` and `6,8` stand for `[8]` and `[6, 8]`."""
    if isinstance(value, str):
        return value.split(",")
    return [value] if isinstance(value, int) else value


Share = Annotated[float, Field(ge=0, lt=1)]
Side = Annotated[int, Field(ge=16, le=2048)]
Numbers = Annotated[tuple[PositiveInt, ...], BeforeValidator(_as_list)]


class Config(BaseModel):
    """One flat, checked table of settings. docs/training.md says what each one does."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Input
    height: Side = 256
    width: Side = 192
    rgb_frames: int = Field(default=1, ge=0, le=5)  # 0 puts the events in the picture's place
    level_exposure: bool = True
    pixel_mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    pixel_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)

    # Backbone
    backbone: str = "vit_base_patch16_224.augreg2_in21k_ft_in1k"
    weights: str = "pretrained"  # or "random", or a checkpoint's path
    weights_grid: Annotated[Numbers, Field(max_length=2)] = ()
    drop_path: Share = 0.0

    # Event Prompter
    prompter: bool = True
    frequency_filter: Literal["dct", "dft"] = "dct"
    prompt_blocks: Annotated[Numbers, Field(min_length=1)] = (8, 10)  # counted from 1
    prompts: PositiveInt = 12
    stem_channels: int = Field(default=96, ge=2)
    restore: bool = True
    six_pass: bool = False

    # Memory and fusion
    memory: bool = True
    banks: Literal["both", "rgb", "event"] = "both"
    learned_banks: bool = False
    bank_centres: PositiveInt = 100
    bank_samples: PositiveInt = 1000
    patterns: PositiveInt = 1000
    fusion_hidden: PositiveInt = 2048
    dropout: Share = 0.1
    branch_scale: PositiveFloat = 1.0
    head: Literal["mean", "attention"] = "mean"

    # Recipe
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 16
    seed: int = Field(default=605, ge=0, lt=2**63)
    learning_rate: PositiveFloat = 1.5e-4
    new_layer_boost: PositiveFloat = 1.0
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    warmup_epochs: NonNegativeInt = 3
    warmup_share: Share = 2 / 3
    final_share: Share = 1 / 15
    schedule_by: Literal["epoch", "step"] = "epoch"
    weight_decay: NonNegativeFloat = 5e-4
    balance: float = Field(default=0.0, ge=0, le=1)
    thresholds: Literal["half", "prior"] = "half"
    clip_norm: PositiveFloat = 10.0
    ema_decay: Share = 0.9998
    max_shift: NonNegativeInt = 10
    flip: bool = True
    modality_dropout: Share = 0.0
    validation_share: Share = 0.1

    # Machine
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    workers: NonNegativeInt | Literal["auto"] = "auto"
    accumulate: PositiveInt = 1
    gradient_checkpointing: bool = False

    @property
    def modalities(self) -> tuple[str, ...]:
        """The banks that the model holds."""
        if not self.memory:
            return ()
        return ("rgb", "event") if self.banks == "both" else (self.banks,)

    @property
    def frozen_banks(self) -> tuple[str, ...]:
        """Those that k-means makes before training."""
        return () if self.learned_banks else self.modalities

    @property
    def pictures(self) -> int:
        """How many pictures the ViT takes."""
        return max(self.rgb_frames, 1)

    @property
    def pass_size(self) -> int:
        """The samples in one pass through the network."""
        return math.ceil(self.batch_size / self.accumulate)

    def changed(self, changes: Mapping[str, Any], *, origin: object = "config") -> Self:
        """A checked copy with other values. Errors name `origin` as the place of the mistake."""
        for key, value in changes.items():
            if key not in type(self).model_fields:
                raise EventkitError(f"{origin}: {_unknown_key(key, value)}")
        try:
            return self.model_validate({**self.model_dump(), **changes})
        except ValidationError as error:
            problem = error.errors()[0]
            key = str(problem["loc"][0])
            reason = problem["msg"].removeprefix("Input ").split(", unable")[0]
            raise EventkitError(
                f"{origin}: {key} cannot be {changes[key]!r}: {reason[0].lower()}{reason[1:]}."
            ) from None

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump())


def load_config(*sources: str | Path, assignments: Iterable[str] = ()) -> Config:
    """The defaults, changed by each preset or TOML file in turn, then by `key=value` texts.

    >>> load_config("tiny", assignments=["epochs=3"]).epochs
    3
    """
    config = Config()
    for source in sources:
        config = config.changed(read_toml(PRESETS.get(str(source), Path(source))), origin=source)
    return config.changed(dict(map(_parse_assignment, assignments)), origin="--set")


def read_toml(path: Path) -> dict[str, Any]:
    if not path.exists() or path.is_dir():
        raise EventkitError(f"{path} is neither a TOML file nor a preset ({', '.join(PRESETS)}).")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise EventkitError(f"{path} is not UTF-8 text, as TOML must be. Save it so.") from None
    except tomllib.TOMLDecodeError as error:
        raise EventkitError(
            f'{path} is not valid TOML: {error}. Write lines such as epochs = 10 or banks = "rgb".'
        ) from None


def _parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise EventkitError(f"--set {text!r} has no value. Write KEY=VALUE, such as epochs=10.")
    key = key.replace("-", "_")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value  # a bare word or a path


def _unknown_key(key: str, value: object) -> str:
    if isinstance(value, dict):
        return f"settings have no sections. Remove the heading {key!r} and keep its lines."
    names = list(Config.model_fields)
    close = difflib.get_close_matches(key.lower(), names, n=1)
    close += [name for name in names if key.lower() == "".join(w[0] for w in name.split("_"))]
    hint = f"Did you mean {close[0]}?" if close else f"The settings are {', '.join(names)}."
    return f"there is no setting {key!r}. {hint}"
