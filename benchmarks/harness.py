"""Times eventkit and its peers on one job, checks that they agree, and records a row."""

import ctypes
import gc
import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.rows import Row

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
EVENTKIT = Path(sys.executable).with_name("eventkit")
PROC = Path("/proc/self")

Job = Callable[[], Any]
Limit = tuple[str, Job]  # what bounds a job, and a job that does only that part of it

PLANNED = "A build holds a record of every sample, and larger stores have larger shards."

recorded: list[Row] = []
most_rounds = sys.maxsize  # a quick run lowers it


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None


@dataclass
class Process:
    """A job that is a whole process. Calling it gives `result`, such as the path that it wrote."""

    line: Sequence[object]
    folder: Path
    result: Any = None
    environment: Mapping[str, str] | None = None
    before: Job = lambda: None  # not timed

    def __call__(self) -> Any:
        self.cost()
        return self.result

    def cost(self) -> Cost:
        """The peak memory is that of the process or of its largest worker."""
        # A child starts from its parent's peak, so a small process stands between.
        go_between = (
            "import resource as r, subprocess, sys, time\n"
            "start = time.perf_counter()\n"
            "if subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode: sys.exit(1)\n"
            "print(time.perf_counter() - start, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        )
        self.before()
        line = [sys.executable, "-c", go_between, *map(str, self.line)]
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(self.environment or {})}
        done = subprocess.run(line, cwd=self.folder, env=environment, capture_output=True)
        if done.returncode:
            problem = done.stderr.decode(errors="replace")[-2000:]
            raise (ImportError if "ModuleNotFoundError" in problem else RuntimeError)(problem)
        elapsed, peak = map(float, done.stdout.split())
        return Cost(elapsed, peak / (2**20 if sys.platform == "darwin" else 2**10))


def seconds(job: Job) -> float:
    gc.disable()  # as timeit does: a collection's length depends on what else is imported
    try:
        start = time.perf_counter()
        result = job()
        elapsed = time.perf_counter() - start
    finally:
        gc.enable()
    del result  # freeing it is not part of the job
    return elapsed


def cost(job: Job, *, with_memory: bool = True) -> Cost:
    """The time of one run and, on Linux, the most memory that it adds to this process."""
    if isinstance(job, Process):
        return job.cost()
    if not (with_memory and os.access(PROC / "clear_refs", os.W_OK)):
        return Cost(seconds(job), None)
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # or freed memory would hide the job's
    (PROC / "clear_refs").write_text("5")  # resets the peak
    before = _peak_megabytes()
    return Cost(seconds(job), max(_peak_megabytes() - before, 0))


def best_costs(jobs: Mapping[Any, Job], rounds: int) -> dict[Any, Cost]:
    """The jobs take turns. Each one's best time counts, and the memory of its first turn."""
    orders = list(jobs), list(jobs)[::-1]  # a job gains from the pages that the last one freed
    turns = [
        {name: cost(jobs[name], with_memory=not turn) for name in orders[turn % 2]}
        for turn in range(min(rounds, most_rounds))
    ]
    return {
        name: Cost(min(turn[name].seconds for turn in turns), turns[0][name].megabytes)
        for name in jobs
    }


def repeated(job: Job, calls: int) -> Job:
    """For a job that is too short to time once."""

    def run() -> Any:
        for _ in range(calls - 1):
            job()
        return job()

    return run


def preload_workers() -> None:
    """Have DataLoader workers start with torch imported, which takes each of them seconds."""
    multiprocessing.set_forkserver_preload(["torch", "torchvision", "eventkit.model_input"])


def record(title: str, value: float, unit: str, **details: Any) -> None:
    """Print a row and keep it for the table. The keywords are `Row`'s."""
    recorded.append(Row(title, value, unit, **details))
    print(recorded[-1], flush=True)


def timed(title: str, job: Job, *, rounds: int = 1, **details: Any) -> Cost:
    """Record the seconds of a job that has no peer."""
    best = best_costs({title: job}, rounds)[title]
    record(title, best.seconds, "s", megabytes=best.megabytes, **details)
    return best


def measured(title: str, folder: Path, *arguments: object) -> Cost:
    """Record the seconds of a whole `eventkit` process."""
    return timed(title, Process([EVENTKIT, *arguments], folder))


def growth(title: str, small: Cost, large: Cost, *, why: str = "") -> None:
    """Record what ten times the input costs. Peaks differ by up to a tenth between equal runs."""
    record(f"{title}: time", large.seconds / small.seconds, "times", most=11)
    if small.megabytes and large.megabytes:
        record(f"{title}: memory", large.megabytes / small.megabytes, "times", most=1.1, why=why)


def compare(
    title: str,
    ours: Job,
    peers: Mapping[str, Job],
    *,
    agree: Callable[[Any, Any], bool],
    amount: float,
    unit: str,
    goal: float,
    rounds: int = 5,
    limit: Limit | None = None,
    why: str = "",
) -> None:
    """Record one row: `amount` a second for us and for each peer, and the ratio to the fastest.

    Each job first runs once untimed, and `agree(ours, theirs)` judges what it returned. A peer
    that is absent, fails or disagrees is named and left out. The rest, and the `limit`, take turns
    for `rounds` rounds. The table gives `why` only if the row meets neither its goal nor its limit.
    """
    expected = ours()
    jobs, left_out = {"ours": ours}, []
    for name, job in peers.items():
        try:
            if agree(expected, job()):
                jobs[name] = job
            else:
                left_out.append(f"{name} disagrees")
        except ImportError:
            left_out.append(f"{name} is not installed")
        except Exception as error:
            left_out.append(f"{name} fails ({type(error).__name__})")
    del expected

    costs = best_costs(jobs | ({"limit": limit[1]} if limit else {}), rounds)
    ours_cost, limit_cost = costs.pop("ours"), costs.pop("limit", None)
    ranked = sorted(costs, key=lambda name: costs[name].seconds)
    record(
        title,
        amount / ours_cost.seconds,
        unit,
        megabytes=ours_cost.megabytes,
        goal=goal,
        peers={name: amount / costs[name].seconds for name in ranked},
        peer_megabytes=costs[ranked[0]].megabytes if ranked else None,
        left_out=left_out,
        limit=limit and (limit[0], amount / limit_cost.seconds),
        why=why,
    )


def _peak_megabytes() -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", (PROC / "status").read_text())[1]) / 2**10
