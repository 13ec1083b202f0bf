"""The workers of a build on this machine."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from eventkit.threads import set_threads, thread_count

# Much of a small sample's time is Python's, so threads queue for the GIL. Processes do not, but
# take a second to start.
MOST_SHARDS_FOR_THREADS = 8


@contextmanager
def local_workers(shards: int) -> Iterator[Executor]:
    """One worker for each thread that eventkit may use. None outlives this process."""
    count = min(thread_count(), shards)
    if count == 1 or shards <= MOST_SHARDS_FOR_THREADS:
        with ThreadPoolExecutor(count) as threads:
            yield threads
        return

    import loky  # unlike multiprocessing, it is safe in notebooks and scripts with no main guard

    pools = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
    one_thread = dict.fromkeys(pools, "1")
    processes = loky.ProcessPoolExecutor(
        count, initializer=_enlist, initargs=(os.getpid(),), env=one_thread
    )
    try:
        with _deaf_to_ctrl_c():
            processes.submit(int)  # starts them
        yield processes
    finally:
        processes.shutdown(kill_workers=True)  # even idle ones take 0.3 s to tidy up


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process started in this block inherits that, and so leaves Ctrl-C to its parent."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _enlist(parent: int) -> None:
    set_threads(1)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
