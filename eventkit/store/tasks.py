"""Hands a build's shards to workers, which write them to the store themselves."""

import os
import secrets
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from eventkit.cluster import lost_workers
from eventkit.errors import EventkitError
from eventkit.output import remove_partials
from eventkit.store.plan import SHARDS_NAME, Skipped, Spec
from eventkit.store.sample import Content
from eventkit.store.shard import Shard
from eventkit.store.workers import local_workers
from eventkit.threads import interrupting

# A maker gets the specs of whole shards, so that it can serve them from one pass over a recording.
Maker = Callable[[Sequence[Spec]], Iterable[Content | Skipped]]
Task = Mapping[Shard, Sequence[Spec]]

LOOK_EVERY_S = 0.5


@dataclass(frozen=True)
class ShardWriter:
    maker: Maker
    settings: str  # JSON

    def __call__(self, task: Task, go_ahead: Path) -> None:
        """Work for as long as the file `go_ahead` exists."""
        specs = list(chain(*task.values()))
        made = self._watched(specs, go_ahead)
        for shard, own in task.items():
            shard.write(islice(made, len(own)), self.settings)

    def _watched(
        self, specs: Sequence[Spec], go_ahead: Path
    ) -> Iterator[tuple[Spec, Content | Skipped]]:
        for spec, content in zip(specs, self.maker(specs), strict=True):
            if not go_ahead.exists():
                raise EventkitError(
                    f"the worker on {socket.gethostname()} cannot see {go_ahead.parent}, or the "
                    "build has stopped. Put the store where all workers see it by this path."
                )
            # A drive that went away is no fault of the sample, which must not be sealed as skipped.
            for name in spec.files if isinstance(content, Skipped) else ():
                if not os.path.lexists(name):
                    raise EventkitError(
                        f"{name} has vanished, or {socket.gethostname()} cannot see it. "
                        "Restore it and run the build again."
                    )
            yield spec, content


def write_shards(
    path: Path, tasks: Sequence[Task], writer: ShardWriter, executor: Executor | None
) -> Iterator[Shard]:
    """Yield each shard once it is on disk."""
    # Workers stop when this file goes, which reaches threads, processes and other machines alike.
    go_ahead = path.absolute() / f".partial-{secrets.token_hex(6)}"
    go_ahead.touch()
    awaited = {shard for task in tasks for shard in task}
    with ExitStack() as stack:
        stack.callback(remove_partials, path / SHARDS_NAME)  # those of workers that died
        pool = executor or stack.enter_context(local_workers(len(tasks)))
        stack.enter_context(lost_workers(f"building {path}"))
        futures = {}
        try:
            for task in tasks:
                futures[pool.submit(writer, task, go_ahead)] = task
            while futures:
                for future in wait(futures, LOOK_EVERY_S, FIRST_COMPLETED).done:
                    future.result()
                    yield from awaited & futures[future].keys()
                    awaited -= futures.pop(future).keys()
                for task in futures.values():  # a long task shows its progress on disk
                    written = [
                        s for s in task if len(task) > 1 and s in awaited and s.path.exists()
                    ]
                    yield from written
                    awaited.difference_update(written)
        except KeyboardInterrupt:
            stack.enter_context(interrupting())
            if not (executor or isinstance(pool, ThreadPoolExecutor)):
                futures.clear()  # our own processes are killed, not waited for
            raise
        finally:
            go_ahead.unlink(missing_ok=True)
            wait([future for future in futures if not future.cancel()])
