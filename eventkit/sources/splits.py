"""Puts every sample in a split, and every person in only one."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eventkit.errors import EventkitError, warn
from eventkit.store.plan import Skipped, Spec
from eventkit.store.sample import SPLITS


def with_splits(
    specs: Sequence[Spec], shares: Sequence[float] | None, seed: int
) -> tuple[list[Spec], list[Skipped]]:
    """Fill in the splits that the source leaves empty.

    A sample takes the split of its person. Where the source states none at all, whole persons are
    dealt out by `shares` of train, val and test, or all go to train.
    """
    known = {spec.group: spec.split for spec in specs if spec.split}
    groups = {spec.group for spec in specs}
    if known and shares:
        raise EventkitError("the data has its own splits, which are kept. Leave out --split.")
    if shares:
        known = _dealt(groups, shares, seed)
    elif specs and not known:
        warn(["the data states no splits, so all is train. --split 80/10/10 would divide it."])
        known = dict.fromkeys(groups, "train")
    reason = "it has no split, while others do. Put it in train, val or test."
    return (
        [replace(s, split=s.split or known[s.group]) for s in specs if s.group in known],
        [Skipped(spec.id, reason) for spec in specs if spec.group not in known],
    )


def _dealt(groups: set[str], shares: Sequence[float], seed: int) -> dict[str, str]:
    if len(shares) != len(SPLITS) or min(shares) < 0 or not 0 < sum(shares) < np.inf:
        raise EventkitError(f"split must be three shares such as 80/10/10, not {shares}.")
    order = sorted(groups, key=lambda group: hashlib.sha256(f"{seed} {group}".encode()).digest())
    ends = np.cumsum(shares) / sum(shares) * len(order)
    splits = np.searchsorted(ends, np.arange(len(order)) + 0.5)
    return {group: SPLITS[split] for group, split in zip(order, splits, strict=True)}
