"""Which samples of a store train the model, which pick its weights, and which score it."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from eventkit.errors import EventkitError, counted, warn
from eventkit.listing import listed
from eventkit.store.reading import Store
from vepar.config import Config

FEWEST_VALIDATION_PERSONS = 2


class Splits(NamedTuple):
    """Views that share no person. `val` and `test` may be empty."""

    train: Store
    val: Store
    test: Store


def labelled(store: Store) -> Store:
    """The samples with at least one known label."""
    return store.select((store.labels >= 0).any(1))


def split_store(store: Store, config: Config) -> Splits:
    """The store's own splits. Without a `val`, a seeded share of the training persons is one."""
    train, val, test = (labelled(store.split(name)) for name in ("train", "val", "test"))
    if len(val):
        return Splits(train, val, test)
    groups = train.table["group"]
    persons = groups.unique()
    count = int(len(persons) * config.validation_share)
    if count < FEWEST_VALIDATION_PERSONS:
        return Splits(train, val, test)
    chosen = np.random.default_rng(config.seed).choice(np.sort(persons), count, replace=False)
    held_out = groups.isin(chosen).to_numpy()
    return Splits(train.select(~held_out), train.select(held_out), test)


def check_trainable(store: Store, splits: Splits, config: Config) -> None:
    """Refuse a store that cannot train this model, and say what the run will have to do without."""
    if not (splits.train.labels == 1).any():
        raise EventkitError(
            f"{store.path} has no training sample with a positive label. "
            "Build it from a dataset with labels and a train split."
        )
    pictures = splits.train.table["n_pictures"].max()
    if pictures < config.rgb_frames:
        raise EventkitError(
            f"rgb_frames is {config.rgb_frames}, but the samples of {store.path} hold at most "
            f"{counted(pictures, 'RGB picture')}. Lower it, or build the store with more."
        )
    table = store.table
    if len(lengths := sorted(table["n_frames"].unique())) > 1:
        raise EventkitError(
            f"the samples have from {lengths[0]} to {lengths[-1]} event frames, and the model "
            "takes one number. Build the stores with the same --frames."
        )
    notes = _check_leaks(table) if len(store.paths) > 1 else []
    if not pictures:
        notes.append("there are no RGB pictures, so the events take their place")
    if unlabelled := len(store) - sum(map(len, splits)):
        notes.append(f"leaving out {counted(unlabelled, 'sample')} with no known label")
    if not len(splits.val):
        persons = counted(splits.train.table["group"].nunique(), "person")
        cause = f"too few persons ({persons})" if config.validation_share else "validation_share 0"
        notes.append(f"no validation split, for {cause}; the last epoch's weights are kept")
    if not len(splits.test):
        notes.append("there is no labelled test split, so the run ends without test scores")
    warn(notes, store.path.name)


def _check_leaks(table: pd.DataFrame) -> list[str]:
    """Between stores. A person's name may mean someone else in another store; a source does not."""
    splits = table.groupby(["group", "source"])["split"].nunique()
    if (splits > 1).any():
        group, source = splits.idxmax()
        raise EventkitError(
            f"{group} of {source} is in different splits of these stores, which would inflate "
            "scores. Build them with the same --split and --seed."
        )
    splits = table.groupby("group")["split"].nunique()
    if names := splits.index[splits > 1].tolist():
        return [
            f"persons {listed(names)} are in different splits of the stores; taken as namesakes"
        ]
    return []


def fingerprint(store: Store) -> int:
    """Changes with the store's samples, labels or splits, and not with its place on disk."""
    return zlib.crc32(store.table.to_csv().encode())
