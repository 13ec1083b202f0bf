"""Times eventkit and its peers on one job, checks that they agree, and prints the ratio."""

import gc
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
EVENTKIT = Path(sys.executable).with_name("eventkit")

Job = Callable[[], Any]


def seconds(job: Job) -> float:
    gc.collect()
    start = time.perf_counter()
    result = job()
    elapsed = time.perf_counter() - start
    del result  # freeing it is not part of the job
    return elapsed


def repeated(job: Job, calls: int) -> Job:
    """For a job that is too short to time once."""

    def run() -> Any:
        for _ in range(calls - 1):
            job()
        return job()

    return run


def measured(title: str, folder: Path, *arguments: object) -> None:
    """Print the time of a whole `eventkit` process, and the peak memory of it or any worker."""
    # A child starts from its parent's peak, so a small process stands between.
    go_between = (
        "import resource, subprocess, sys, time\n"
        "start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", go_between, EVENTKIT, *map(str, arguments)]
    elapsed, peak = map(float, subprocess.check_output(line, cwd=folder).split())
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{title}: {elapsed:.1f} s, {megabytes:.0f} MB", flush=True)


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
) -> None:
    """Print one row: `amount` a second for us and for each peer, and the ratio to the fastest.

    Each job first runs once untimed, and `agree(ours, theirs)` judges what it returned. A peer
    that is absent, fails or disagrees is named and left out. The rest take turns for `rounds`
    rounds, and each one's best time counts.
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

    times = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    rates = {name: amount / min(turn[name] for turn in times) for name in jobs}
    our_rate = rates.pop("ours")
    ranked = sorted(rates.items(), key=lambda item: -item[1])
    verdict = "no peer"
    if ranked:
        ratio = our_rate / ranked[0][1]
        verdict = f"{ratio:.1f}x, goal {goal:g}x{'' if ratio >= goal else ' MISSED'}"
    others = [f"{name} {_figure(rate)}" for name, rate in ranked] + left_out
    print(f"{title}: {_figure(our_rate)} {unit} | {verdict} | {', '.join(others)}", flush=True)


def _figure(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
