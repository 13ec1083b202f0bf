import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eventkit.errors import EventkitError, counted
from eventkit.units import format_duration
from eventkit_cli import terminal
from eventkit_cli.building import cluster, given_options, worker_options
from eventkit_cli.options import reading_options, slicing_options
from eventkit_cli.processing import filter_options, removed_line, representation_options

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from eventkit.batch import Framed, FrameJob

FILES_WORTH_PROCESSES = 1000  # a process takes a second to start; small files mostly run Python


@click.command("frame")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@slicing_options
@representation_options
@filter_options
@reading_options
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    help="The file to write, or the folder to write into.  [default: the current folder]",
)
@click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
@click.option("--resume", is_flag=True, help="Pass over outputs that this command has made.")
@worker_options
def command(
    files: tuple[Path, ...], output: str | None, scheduler: str | None, **options: Any
) -> None:
    """Turn recordings, or folders of them, into HDF5 frame stacks.

    \b
    Examples:
      eventkit frame raw.aedat --frames 5
      eventkit frame drive.raw --window 10ms --start 2s --end 5s
      eventkit frame recordings/ --count 50000 -o frames/
    """
    from eventkit.batch import FrameJob, frame_files
    from eventkit.finding import find_recordings, output_names

    inputs, target = find_recordings(files), Path(output or "")
    names_a_file = bool(target.suffix and not target.is_dir() and not str(output).endswith(os.sep))
    if names_a_file and len(inputs) == 1:
        outputs = [target]
    elif names_a_file and target.suffix.lower() in (".h5", ".hdf5"):
        raise click.UsageError(f"{len(inputs)} recordings make as many files: give -o a folder.")
    else:
        outputs = output_names(inputs, target)
    options, place = given_options(options), Path.absolute if scheduler else Path
    jobs = [
        FrameJob(place(item.path), place(path), **options)
        for item, path in zip(inputs, outputs, strict=True)
    ]

    failed = []

    def report(outcome: "Framed | EventkitError") -> None:
        if isinstance(outcome, EventkitError):
            failed.append(outcome)
            terminal.error(outcome)
            return
        for note in outcome.notes:
            terminal.note(note)
        terminal.result(_line(outcome))

    needed = [*files, *outputs[0].absolute().parents]
    workers = cluster(scheduler, needed) if scheduler else _workers(jobs)
    with workers as executor, terminal.progress_bar("Framing") as progress:
        frame_files(jobs, report, executor=executor, progress=progress)
    if failed and len(jobs) > 1:
        terminal.error(f"{len(failed):,} of {len(jobs):,} recordings were not framed.")
    if failed:
        raise SystemExit(1)


def _line(done: "Framed") -> str:
    if done.shape is None:
        return f"{done.source} -> {done.output}: there already"
    removed = f"; removed {removed_line(done.removed)}" if done.removed else ""
    speed = done.n_events / done.seconds / 1e6
    return (
        f"{done.source} -> {done.output}: {counted(done.n_events, 'event')} over "
        f"{format_duration(done.duration_us)}, frames {' x '.join(map(str, done.shape))}, "
        f"{speed:,.{0 if speed >= 10 else 2}f} M events/s{removed}"
    )


def _workers(jobs: Sequence["FrameJob"]) -> AbstractContextManager["Executor | None"]:
    from eventkit.batch import LARGE_BYTES
    from eventkit.threads import thread_count

    are_many_small = (
        len(jobs) >= FILES_WORTH_PROCESSES and max(job.size() for job in jobs) < LARGE_BYTES
    )
    if thread_count() == 1 or not are_many_small:
        return nullcontext()
    from eventkit.store.workers import local_workers

    return local_workers(len(jobs))
