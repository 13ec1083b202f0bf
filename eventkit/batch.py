"""Many recordings to frame files, on all cores. One bad file does not stop the others."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eventkit.errors import EventkitError, about
from eventkit.framing import Progress, Shape
from eventkit.options import ReadOptions
from eventkit.output import check_writable
from eventkit.recording import Recording
from eventkit.slicing import Slicing
from eventkit.store.frame_file import frame_to_file
from eventkit.threads import thread_count, thread_map

LARGE_BYTES = 8 * 2**20  # from here a file gets all threads to itself
FILES_AT_ONCE = 8  # bounds the memory


@dataclass(frozen=True)
class Framed:
    source: Path
    output: Path
    n_events: int
    duration_us: int
    shape: Shape
    seconds: float
    notes: list[str]


@dataclass(frozen=True)
class FrameJob:
    source: Path
    output: Path
    slicing: Slicing
    reading: ReadOptions
    overwrite: bool = False

    def run(self, progress: Progress | None = None) -> Framed | EventkitError:
        started = time.perf_counter()
        try:
            with about(self.source):
                recording = Recording(self.source, self.reading)
                check_writable(self.output, overwrite=self.overwrite)
                framing = frame_to_file(
                    recording,
                    self.output,
                    self.slicing,
                    overwrite=self.overwrite,
                    progress=progress,
                )
        except EventkitError as error:
            return error
        start_us, end_us = framing.window
        duration_us = end_us - start_us - (self.slicing.end_us is None)
        seconds, notes = time.perf_counter() - started, framing.fresh_notes()
        return Framed(
            self.source, self.output, framing.n_framed, duration_us, framing.shape, seconds, notes
        )

    def size(self) -> int:
        with suppress(OSError):
            return self.source.stat().st_size
        return 0


def frame_files(
    jobs: Sequence[FrameJob],
    report: Callable[[Framed | EventkitError], None],
    *,
    executor: Executor | None = None,
    progress: Progress = lambda done, total: None,
) -> None:
    """Run the jobs and report each outcome. An `executor` takes the small ones, or threads do."""
    sized = [(job, job.size()) for job in jobs]
    total, done = sum(size for _, size in sized), 0

    def finish(outcome: Framed | EventkitError, size: int) -> None:
        nonlocal done
        done += size
        report(outcome)
        progress(done, total)

    def run(item: tuple[FrameJob, int]) -> None:
        job, size = item
        finish(job.run(lambda part, whole: progress(done + size * part / whole, total)), size)

    small = [item for item in sized if item[1] < LARGE_BYTES]
    if executor is None:
        thread_map(run, small, most=FILES_AT_ONCE)
    else:
        batch = max(1, min(32, len(small) // (4 * thread_count())))
        outcomes = executor.map(FrameJob.run, [job for job, _ in small], chunksize=batch)
        for outcome, (_, size) in zip(outcomes, small, strict=True):
            finish(outcome, size)
    for item in sized:
        if item[1] >= LARGE_BYTES:
            run(item)
