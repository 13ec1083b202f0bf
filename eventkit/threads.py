"""One pool of threads for kernels and codecs, safe in forked and spawned workers.

numba's own thread pools do not survive a fork, so kernels release the GIL and run here instead.
"""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache

MOST_AHEAD = 8  # bounds a stream's memory

_chosen: int | None = None
_local = threading.local()
_interrupted = threading.Event()


def core_count() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on, or the default for None. Results never depend on it.

    The default is every core, and one thread in a worker process such as a DataLoader's.
    """
    global _chosen
    if count is not None and count < 1:
        raise ValueError(f"the thread count must be at least 1, not {count}")
    _chosen = count


def thread_count() -> int:
    """How many threads a job started here may use: one inside another threaded job."""
    if getattr(_local, "busy", False):
        return 1
    return _chosen or (1 if multiprocessing.parent_process() else core_count())


@contextmanager
def interrupting() -> Iterator[None]:
    """Pass Ctrl-C, which only the main thread hears, on to threads in the middle of a file."""
    _interrupted.set()
    try:
        yield
    finally:
        _interrupted.clear()


def stop_if_interrupted() -> None:
    if _interrupted.is_set():
        raise KeyboardInterrupt


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="eventkit")  # started on demand


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, most: int | None = None
) -> list[Result]:
    """`[function(item) for item in items]` on all threads, or `most`, the calling one included.

    After a failure no further item starts, and the earliest item's error is raised.
    """
    jobs = list(enumerate(items))
    helpers = min(thread_count(), len(jobs), most or len(jobs)) - 1
    if helpers < 1:
        return [function(item) for _, item in jobs]

    queue = iter(jobs)
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        _local.busy = True
        index = -1
        try:
            for index, item in queue:
                if errors:
                    break
                results[index] = function(item)
        except BaseException as error:
            errors[index if isinstance(error, Exception) else -1] = error  # Ctrl-C goes first
        finally:
            _local.busy = False

    futures = [_pool().submit(work) for _ in range(helpers)]
    work()
    wait(futures)
    if errors:
        raise errors[min(errors)]
    return [results[index] for index, _ in jobs]


def one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The items, each made on another thread while the one before it is in use. None ends them."""
    if thread_count() == 1:
        yield from items
        return
    coming = _pool().submit(next, items, None)
    try:
        while (item := coming.result()) is not None:
            coming = _pool().submit(next, items, None)
            yield item
    finally:
        wait([coming])


def thread_stream[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map(function, items)`, worked a few items ahead on other threads."""
    ahead = thread_count()
    if ahead == 1:
        yield from map(function, items)
        return

    def work(item: Item) -> Result:
        _local.busy = True
        try:
            return function(item)
        finally:
            _local.busy = False

    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_pool().submit(work, item))
            if len(pending) > min(ahead, MOST_AHEAD):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])
