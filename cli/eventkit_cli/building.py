"""What the commands that build a store share: their options, their workers and their summary."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eventkit.errors import EventkitError, counted
from eventkit_cli import terminal
from eventkit_cli.extras import needs
from eventkit_cli.options import Parsed
from eventkit_cli.processing import removed_line

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from eventkit.store.building import Build

MOST_SHOWN = 20


def _parse_shares(text: str) -> list[float]:
    if not re.fullmatch(r"\d*\.?\d+([/,]\d*\.?\d+){2}", text):
        raise EventkitError(f"{text!r} is not shares of train, val and test, such as 80/10/10.")
    return [float(share) for share in re.split("[/,]", text)]


def _together(*options: Callable) -> Callable:
    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


worker_options = _together(
    click.option(
        "--workers", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]"
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Work on the cluster of this Dask scheduler."
    ),
)
label_options = _together(
    click.option(
        "--labels",
        type=click.Path(path_type=Path),
        help="The label file.  [default: found beside the data]",
    ),
    click.option("--no-labels", is_flag=True, help="Ignore any labels."),
)
store_options = _together(
    click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path),
        help="Where to write.  [default: NAME.store]",
    ),
    click.option("--overwrite", is_flag=True, help="Replace an earlier output."),
    click.option(
        "--split",
        type=Parsed("shares", _parse_shares),
        help="Divide data that has no splits by person: 80/10/10.",
    ),
    click.option("--seed", type=click.IntRange(min=0), metavar="N", default=0, show_default=True),
    worker_options,
)


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that the user set, as the library's keywords. This applies --workers."""
    from eventkit.threads import set_threads

    given = {name: value for name, value in options.items() if value is not None}
    if given.pop("no_labels", False) and given.setdefault("labels", False):
        raise click.UsageError("choose one of --labels and --no-labels.")
    set_threads(given.pop("workers", None))
    return given


@contextmanager
def cluster(scheduler: str | None, needed: Iterable[Path]) -> Iterator["Executor | None"]:
    if scheduler is None:
        yield None
        return
    with needs("dask"):
        import distributed  # noqa: F401

    from eventkit.cluster import dask_executor

    with dask_executor(scheduler, needed) as executor:
        yield executor


def run_build(
    build: Callable[..., "Build"], sources: Sequence[Path], given: dict[str, Any]
) -> None:
    """Build, print the summary, and exit with 1 if anything was skipped."""
    started, scheduler = time.perf_counter(), given.pop("scheduler", None)
    needed = [*sources, given.get("output", Path("store")).absolute().parent]
    with cluster(scheduler, needed) as executor, terminal.progress_bar(sources[0].name) as progress:
        done = build(executor=executor, progress=progress, **given)
    _summarise(done, time.perf_counter() - started)
    if done.store.skipped and not done.was_finished:
        raise SystemExit(1)


def _summarise(build: "Build", seconds: float) -> None:
    store, settings = build.store, build.store.settings
    for note in store.notes[:MOST_SHOWN]:
        terminal.note(note)
    if len(store.notes) > MOST_SHOWN:
        terminal.note(f"and {len(store.notes) - MOST_SHOWN:,} more; all are in ek.Store(...).notes")
    n_events, are_pictures = store.describe()["n_events"], settings.get("events") == "frames"
    if not n_events and not are_pictures:
        terminal.note("no sample holds an event. Check the source and the settings.")
    report = terminal.note if build.was_finished else terminal.error
    for item in store.skipped[:MOST_SHOWN]:
        report(f"skipped {item.id}: {item.reason}")
    if len(store.skipped) > MOST_SHOWN:
        report(f"and {len(store.skipped) - MOST_SHOWN:,} more; all are in {build.path}/skipped.txt")

    splits = ", ".join(f"{name} {size:,}" for name, size in store.splits.items())
    labels = (
        f"{counted(len(store.attributes), 'attribute')} from {settings['labels'] or 'the boxes'}"
    )
    made = (
        f"{counted(build.made, 'sample')} in {seconds:.1f} s, {build.made / seconds:,.0f} a second"
    )
    click.echo(f"{build.path}: {counted(len(store), 'sample')} ({splits})")
    click.echo(f"  layout   {settings['layout']}")
    click.echo(f"  labels   {labels if store.attributes else 'none'}")
    click.echo(f"  events   {'as pictures' if are_pictures else f'{n_events:,}'}")
    if store.removed:
        click.echo(f"  removed  {removed_line(store.removed)}")
    click.echo(f"  skipped  {len(store.skipped):,}")
    click.echo(f"  made     {made if build.made else 'nothing, as every shard was there'}")
