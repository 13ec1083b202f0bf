"""Verifies every byte of a store."""

from pathlib import Path
from typing import NamedTuple

from eventkit.errors import EventkitError
from eventkit.store.index import read_index
from eventkit.store.plan import Plan
from eventkit.store.shard import Shard
from eventkit.threads import thread_map


class Checked(NamedTuple):
    shards: int
    faults: list[str]  # empty for a sound and finished store


def check_store(path: Path | str) -> Checked:
    """Compare each shard and the index with its checksum."""
    path = Path(path)
    plan = Plan.read(path)
    checksum = plan.checksum
    shards = [Shard(path, number, checksum) for number in range(len(plan.shards))]
    faults = [
        f"{shard.path} is {fault}."
        for shard, fault in zip(shards, thread_map(Shard.fault, shards), strict=True)
        if fault
    ]
    try:
        read_index(path, plan)
    except EventkitError as error:
        faults.append(str(error))
    return Checked(len(shards), faults)
