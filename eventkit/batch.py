"""Many recordings to frame files, on all cores. One bad file does not stop the others."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from eventkit.aliases import Progress
from eventkit.cluster import lost_workers
from eventkit.errors import EventkitError, about
from eventkit.filters.chain import filtered
from eventkit.framing import Shape
from eventkit.options import Filters, ReadOptions
from eventkit.output import check_writable
from eventkit.recording import Recording
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS
from eventkit.slicing import Slicing
from eventkit.store.frame_file import (
    describe_frame_file,
    frame_settings,
    frame_to_file,
    is_intact,
)
from eventkit.threads import thread_map

LARGE_BYTES = 8 * 2**20  # from here a file gets all threads to itself
FILES_AT_ONCE = 8  # bounds the memory
MOST_IN_BATCH = 32
MOST_FILES_SYNCED = 100  # a sync takes longer than framing a small file


@dataclass(frozen=True)
class Framed:
    source: Path
    output: Path
    n_events: int = 0
    duration_us: int = 0
    shape: Shape | None = None  # None if the output was there already
    seconds: float = 0
    notes: Sequence[str] = ()
    removed: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class FrameJob:
    source: Path
    output: Path
    slicing: Slicing
    reading: ReadOptions = field(default_factory=ReadOptions)
    overwrite: bool = False
    resume: bool = False  # whether an output of this same job counts as done
    filters: Filters = field(default_factory=Filters)
    representation: Representation = COUNTS
    is_one_of_many: bool = False

    def run(self, progress: Progress | None = None) -> Framed | EventkitError:
        started = time.perf_counter()
        try:
            with about(self.source):
                recording = filtered(Recording(self.source, self.reading), self.filters)
                if self.resume and self._is_done(recording):
                    return Framed(self.source, self.output)
                check_writable(self.output, overwrite=self.overwrite)
                framing = frame_to_file(
                    recording,
                    self.output,
                    self.slicing,
                    representation=self.representation,
                    overwrite=self.overwrite,
                    progress=progress,
                    is_one_of_many=self.is_one_of_many,
                )
        except EventkitError as error:
            return error
        start_us, end_us = framing.window
        return Framed(
            self.source,
            self.output,
            framing.n_framed,
            end_us - start_us - (self.slicing.end_us is None),
            framing.shape,
            time.perf_counter() - started,
            framing.fresh_notes(),
            recording.removed,
        )

    def _is_done(self, recording: Recording) -> bool:
        if not is_intact(self.output):
            return False
        found = describe_frame_file(self.output)
        wanted = json.loads(
            json.dumps(frame_settings(recording, self.slicing, self.representation))
        )
        return (
            found["settings"] == wanted
            and os.path.realpath(found["source"]) == os.path.realpath(self.source)
            and self.output.stat().st_mtime >= self.source.stat().st_mtime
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
    """Run the jobs and report each outcome. An `executor` takes them in place of threads."""
    sized = [(job, job.size()) for job in jobs]
    if len(jobs) > MOST_FILES_SYNCED:
        sized = [(replace(job, is_one_of_many=size < LARGE_BYTES), size) for job, size in sized]
    total, done = sum(size for _, size in sized), 0

    def finish(outcome: Framed | EventkitError, size: int) -> None:
        nonlocal done
        done += size
        report(outcome)
        progress(done, total)

    def run(item: tuple[FrameJob, int]) -> None:
        job, size = item
        finish(job.run(lambda part, whole: progress(done + size * part / whole, total)), size)

    if executor is None:
        thread_map(run, [item for item in sized if item[1] < LARGE_BYTES], most=FILES_AT_ONCE)
        for item in sized:
            if item[1] >= LARGE_BYTES:
                run(item)
        return
    futures = {}
    with lost_workers("framing"):
        try:
            for batch in _batches(sized):
                futures[executor.submit(_run_all, [job for job, _ in batch])] = batch
            for future in as_completed(futures):
                for outcome, (_, size) in zip(future.result(), futures[future], strict=True):
                    finish(outcome, size)
        finally:
            wait([future for future in futures if not future.cancel()])


def _batches(sized: Sequence[tuple[FrameJob, int]]) -> Iterator[list[tuple[FrameJob, int]]]:
    """A large file alone, and small ones by the handful, since each task has its price."""
    small = [item for item in sized if item[1] < LARGE_BYTES]
    yield from ([item] for item in sized if item[1] >= LARGE_BYTES)
    fitting = LARGE_BYTES // max([1, *(size for _, size in small)])
    step = max(1, min(MOST_IN_BATCH, len(small) // MOST_IN_BATCH, fitting))
    yield from (small[start : start + step] for start in range(0, len(small), step))


def _run_all(jobs: Sequence[FrameJob]) -> list[Framed | EventkitError]:
    return [job.run() for job in jobs]
