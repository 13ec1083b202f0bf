"""Small jobs for the real commands, and ways to catch them in the middle."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil

from tests.encoders import dat, random_events, wide
from tests.processes import command_line

PATIENCE_S = 120


def write_recordings(folder, count, n_events=400):
    for k in range(count):
        path = folder / f"train/class{k % 3}/{k}.dat"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dat(*wide(random_events(n_events, size=(64, 48), seed=k)), size=(64, 48)))
    return folder


@contextmanager
def started(program, *arguments, cwd, **options):
    """The command in a process group of its own, of which nothing outlives the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    line = command_line(program, *arguments)
    with subprocess.Popen(line, cwd=cwd, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(program, *arguments, cwd, **options):
    line = command_line(program, *arguments)
    return subprocess.run(line, cwd=cwd, text=True, capture_output=True, timeout=600, **options)


def wait_until(condition, process=None):
    """Returns False if the process ends first."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        if process and process.poll() is not None:
            return False
        time.sleep(0.001)
    return True


def shards_in(store):
    return len(list(store.glob("shards/[0-9]*.h5")))


def leftovers(folder):
    return list(folder.rglob(".partial-*"))


def living(group):
    """The processes of a group that are still at work."""
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                found[process.pid] = " ".join(process.cmdline())
    return found


def moment(seed):
    return np.random.default_rng(seed).random()
