"""Builds a store from specs, shard by shard, and resumes where an earlier run stopped."""

import json
import shutil
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from eventkit.aliases import PathLike, Progress
from eventkit.errors import EventkitError
from eventkit.store.index import Index, index_of, read_index, write_index
from eventkit.store.plan import INDEX_NAME, PLAN_NAME, SHARDS_NAME, Plan, Skipped, Spec, is_store
from eventkit.store.reading import Store
from eventkit.store.report import Report
from eventkit.store.sample import Content
from eventkit.store.shard import Shard
from eventkit.store.tasks import Maker, ShardWriter, Task, write_shards

LOCK_NAME = ".lock"
_SHARD_FILES = f"{SHARDS_NAME}/[0-9]*.h5"


@dataclass(frozen=True)
class OneByOne:
    """A maker from a function of one spec. A sample is skipped if it raises EventkitError."""

    make: Callable[[Spec], Content]

    def __call__(self, specs: Sequence[Spec]) -> Iterator[Content | Skipped]:
        for spec in specs:
            try:
                yield self.make(spec)
            except EventkitError as error:
                yield Skipped(spec.id, str(error))


@dataclass(frozen=True)
class Build:
    """The finished store, and how much of it this run made."""

    path: Path  # as it was given
    store: Store
    made: int  # samples
    was_finished: bool  # there was nothing to do


def build_store(
    path: PathLike,
    specs: Sequence[Spec],
    maker: Maker,
    *,
    attributes: Sequence[str] = (),
    settings: Mapping[str, Any],
    skipped: Sequence[Skipped] = (),
    together: Callable[[Spec], Hashable] | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
) -> Build:
    """Make every spec into a sample of the store at `path`, or finish or repair that store.

    `maker` is picklable, and yields one result for each spec, in order. `settings` is all else
    that decides the content, as JSON. `skipped` are the items for which there is no spec. A store
    of another plan is refused unless `overwrite` is set. This machine's cores do the work
    unless an `executor` is given, whose workers must see `path` and the specs' files. Shards whose
    first specs have the same `together` key are made by one call of the maker.
    """
    path = Path(path)
    if not specs:
        raise _nothing_made(skipped)
    plan = Plan.of(specs, attributes, settings)
    with _claimed(path):
        _adopt(path, plan, overwrite)
        checksum = plan.checksum
        shards = {
            Shard(path.absolute(), number, checksum): specs[rows]
            for number, rows in enumerate(plan.shards)
        }
        wanted = {shard: part for shard, part in shards.items() if shard.fault()}
        if wanted:
            (path / INDEX_NAME).unlink(missing_ok=True)
            done = len(specs) - sum(map(len, wanted.values()))
            progress(done, len(specs))
            writer = ShardWriter(maker, json.dumps(plan.settings))
            for shard in write_shards(path, _tasks(wanted, together), writer, executor):
                done += len(wanted[shard])
                progress(done, len(specs))
        index, report = _gather(shards, skipped)
        if not len(index["id"]):
            _remove(path, _SHARD_FILES, PLAN_NAME)
            raise _nothing_made(report.skipped)
        was_finished = _report_in(path) == report
        if not was_finished:
            write_index(path, plan, index, report)
        made = np.isin(index["place"]["shard"], [shard.number for shard in wanted]).sum()
        return Build(path, Store(path), int(made), was_finished)


@contextmanager
def _claimed(path: Path) -> Iterator[None]:
    """Hold the folder against other builds. The system frees the lock if this process dies."""
    if path.exists() and not (is_store(path) or _is_blank(path)):
        raise EventkitError(f"{path} exists and is not a store. Choose another name with -o.")
    is_new = not path.exists()
    with ExitStack() as stack:
        try:
            (path / SHARDS_NAME).mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path / LOCK_NAME, timeout=0))
        except filelock.Timeout:
            raise EventkitError(
                f"another build is writing {path}. Wait for it, or choose another name with -o."
            ) from None
        except OSError as error:
            raise EventkitError(
                f"{path} could not be written: {error.strerror}. Write somewhere else with -o."
            ) from error
        try:
            yield
        finally:
            if is_new and not is_store(path) and _is_blank(path):
                shutil.rmtree(path, ignore_errors=True)


def _is_blank(path: Path) -> bool:
    """Whether this is an empty folder, or one where a build died before it wrote its plan."""
    return path.is_dir() and all(
        entry.name in (LOCK_NAME, SHARDS_NAME) or entry.name.startswith(".partial-")
        for entry in path.rglob("*")
    )


def _adopt(path: Path, plan: Plan, overwrite: bool) -> None:
    """Leave the folder with this plan, and with nothing of another plan or of a dead build."""
    if is_store(path) and not overwrite and (differences := Plan.read(path).differences(plan)):
        raise EventkitError(
            f"{path} was built from other settings or sources: {'; '.join(differences)}. "
            "Choose another name with -o, or replace it with --overwrite (Python: overwrite=True)."
        )
    _remove(path, ".partial-*", f"{SHARDS_NAME}/.partial-*")
    if overwrite or not is_store(path):
        _remove(path, INDEX_NAME, _SHARD_FILES)
        plan.write(path)


def _remove(folder: Path, *patterns: str) -> None:
    for pattern in patterns:
        for file in folder.glob(pattern):
            file.unlink(missing_ok=True)


def _report_in(path: Path) -> Report | None:
    """A finished store's. None if its index is missing or damaged."""
    try:
        return read_index(path, Plan.read(path))[1]
    except EventkitError:
        return None


def _tasks(
    wanted: Mapping[Shard, Sequence[Spec]], together: Callable[[Spec], Hashable] | None
) -> list[Task]:
    runs = groupby(wanted.items(), lambda item: together(item[1][0]) if together else item[0])
    return [dict(run) for _, run in runs]


def _gather(
    shards: Mapping[Shard, Sequence[Spec]], skipped: Sequence[Skipped]
) -> tuple[Index, Report]:
    """The index of what the shards hold, and the sum of their reports."""
    kept, places, report = [], [], Report(list(skipped))
    for shard, specs in shards.items():
        rows, own = shard.contents()
        kept += [specs[slot] for slot in rows["slot"]]
        places.append(rows)
        report.add(own)
    return index_of(kept, np.concatenate(places)), report


def _nothing_made(skipped: Sequence[Skipped]) -> EventkitError:
    if not skipped:
        return EventkitError("there are no samples to store.")
    return EventkitError(
        f"no sample could be made: all {len(skipped):,} were skipped. "
        f"The first, {skipped[0].id}: {skipped[0].reason}"
    )
