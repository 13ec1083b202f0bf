"""Safetensors files that describe themselves. Loading one needs no network and runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError, model_validator
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from eventkit.errors import EventkitError
from eventkit.output import whole_file
from vepar.config import LATER_SETTINGS, Config
from vepar.model import Network
from vepar.model.backbone import fit_to_backbone

FORMAT_VERSION = 2
MODEL_NAME = "model.safetensors"
CARD_KEY = "vepar"


class Card(BaseModel):
    """What the weights are, and how their input is made. Stored as JSON in the file's header."""

    format_version: int = FORMAT_VERSION
    config: Config
    attributes: list[str]
    thresholds: list[float]  # for each attribute, the probability above which it is a yes
    event_frames: int
    stores: list[str]  # relative to the run folder
    store_fingerprint: int
    store_settings: dict[str, Any]
    history: list[dict[str, float]] = []  # one row for each epoch behind these weights

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.thresholds) != len(self.attributes):
            raise ValueError("each attribute needs a threshold")
        return self


def save(path: Path, card: Card, tensors: Mapping[str, Tensor]) -> None:
    with whole_file(path, overwrite=True) as partial:
        mode = partial.stat().st_mode
        try:
            save_file(dict(tensors), partial, metadata={CARD_KEY: card.model_dump_json()})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        partial.chmod(mode)  # safetensors makes a file that only its owner can read


def read_card(path: Path) -> Card:
    with _opened(path) as file:
        text = (file.metadata() or {}).get(CARD_KEY)
    if text is None:
        raise EventkitError(f"{path} is not a vepar checkpoint. Name a run of `vepar train`.")
    try:
        fields = json.loads(text)
        if (version := int(fields["format_version"])) <= FORMAT_VERSION:
            return Card.model_validate(_migrated(fields, version))
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path) from error
    raise EventkitError(
        f"{path} has format version {version}, and this vepar reads up to version "
        f"{FORMAT_VERSION}. Upgrade to open it."
    )


def _migrated(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """A card of any earlier version, in today's form."""
    if version == 1:
        fields["config"] = dict.fromkeys(LATER_SETTINGS, False) | fields["config"]
    return fields | {"format_version": FORMAT_VERSION}


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _opened(path) as file:
        # Copies, since the file's pages stay mapped behind the originals.
        return {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118


def find_model(run: Path | str) -> Path:
    """The checkpoint that a run folder, or the checkpoint's own path, names."""
    path = Path(run) / MODEL_NAME if Path(run).is_dir() else Path(run)
    if not path.is_file():
        raise EventkitError(
            f"there is no trained model at {run}. Name a folder in which `vepar train` has "
            f"finished an epoch, or its {MODEL_NAME}."
        )
    return path


def load_network(path: Path, card: Card) -> Network:
    network = Network(fit_to_backbone(card.config), len(card.attributes))
    try:
        network.load_weights(read_tensors(path))
    except (RuntimeError, AttributeError) as error:
        raise _damaged(path) from error
    return network.eval()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except SafetensorError as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> EventkitError:
    return EventkitError(
        f"{path} is damaged or is no vepar checkpoint. Copy it again, or train it anew."
    )
