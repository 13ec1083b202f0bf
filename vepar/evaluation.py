"""What to score: a store's samples, and its attributes matched by name to the model's."""

from collections.abc import Collection
from pathlib import Path

from numpy.typing import NDArray

from eventkit.errors import EventkitError, warn
from eventkit.store.index import labels_by_name
from eventkit.store.reading import Store
from vepar.checkpoint import Card
from vepar.metrics import Scores
from vepar.splits import fingerprint, labelled, split_store


def training_store(model_path: Path, card: Card) -> Store:
    paths = [(model_path.resolve().parent / place).resolve() for place in card.stores]
    if gone := [path for path in paths if not path.is_dir()]:
        raise EventkitError(f"the run's store is no longer at {gone[0]}. Name a store.")
    return Store(*paths)


def samples_to_score(store: Store, split: str, card: Card) -> Store:
    """The labelled samples of a split, or of `all`.

    In the run's own store, persons that the run held out count as `val` and not as `train`.
    """
    parts = {"all": store}
    if fingerprint(store) == card.store_fingerprint:
        parts |= split_store(store, card.config)._asdict()
    samples = labelled(parts[split] if split in parts else store.split(split))
    if not len(samples):
        raise EventkitError(
            f"{store.path} has no labelled sample in the split {split!r}. "
            f"Its splits are {', '.join(store.splits)}; choose with --split."
        )
    return samples


def check_ignored(ignore: Collection[str], attributes: list[str]) -> None:
    if strange := [name for name in ignore if name not in attributes]:
        raise EventkitError(
            f"the model has no attribute {strange[0]!r} to ignore. It has {_quoted(attributes)}."
        )
    if set(ignore) == set(attributes):
        raise EventkitError("every attribute is ignored. Leave at least one to score.")


def labels_to_score(samples: Store, attributes: list[str], ignore: Collection[str]) -> NDArray:
    """The samples' labels for the model's `attributes`, with a note on those that do not match."""
    check_ignored(ignore, attributes)
    labels = labels_by_name(samples.labels, samples.attributes, attributes)
    labels[:, [name in ignore for name in attributes]] = -1
    if not (labels >= 0).any():
        raise EventkitError(
            f"{samples.path} has labels for none of the attributes to score. Names must match "
            f"exactly, and the model's are {_quoted(attributes)}."
        )
    unscored = [n for n, c in zip(attributes, labels.T, strict=True) if (c < 0).all()]
    faults = {
        "not scored, as the model lacks them": [
            n for n in samples.attributes if n not in attributes
        ],
        "not scored, as these samples have no labels for them": [
            name for name in unscored if name not in ignore
        ],
    }
    warn(f"{fault}: {_quoted(names)}" for fault, names in faults.items() if names)
    return labels


def note_one_sided(scores: Scores) -> None:
    """Say which attributes have one answer only, since the field's mA caps those at a half."""
    table = scores.by_attribute
    warn(
        f"no {side} in this split, so an mA of at most 50%, for {_quoted(names)}"
        for side in ("positives", "negatives")
        if (names := table.index[table[side] == 0].tolist())
    )


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))
