import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from eventkit.errors import EventkitError, counted
from eventkit.simulation.settings import DEGRADATIONS, INTERPOLATIONS, PRESETS
from eventkit.sources.options import LAYOUT_NAMES, SAMPLE_FRAMES, SimulationOptions
from eventkit.store import MAX_PICTURES
from eventkit_cli import terminal
from eventkit_cli.options import DURATION, SIZE, Parsed

PIXEL_HELP = {
    "pos_thres": "The rise in log brightness for an ON event.",
    "neg_thres": "The fall for an OFF event.",
    "sigma_thres": "The spread of both between pixels.",
    "cutoff_hz": "A pixel's bandwidth; 0 for no low-pass.",
    "leak_rate_hz": "ON events of a pixel that sees no change.",
    "shot_noise_rate_hz": "Random events of a pixel in the dark.",
    "refractory_period_s": "The least time between a pixel's events.",
}
SKIPPED_SHOWN = 20


def pixel_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, text in reversed(PIXEL_HELP.items()):
        command = click.option(f"--{name.replace('_', '-')}", type=float, help=text)(command)
    return command


def parse_shares(text: str) -> list[float]:
    if not re.fullmatch(r"\d*\.?\d+([/,]\d*\.?\d+){2}", text):
        raise EventkitError(f"{text!r} is not shares of train, val and test, such as 80/10/10.")
    return [float(share) for share in re.split("[/,]", text)]


@click.command(context_settings={"show_default": True})
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="Where to write.  [default: NAME.store, or NAME.h5 for a video]",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier store or frame file.")
@click.option(
    "--layout",
    type=click.Choice(LAYOUT_NAMES),
    metavar="NAME",
    help=f"One of {', '.join(LAYOUT_NAMES)}.  [default: recognised]",
)
@click.option(
    "--labels",
    type=click.Path(path_type=Path),
    help="The label file.  [default: found beside the data]",
)
@click.option("--no-labels", is_flag=True, help="Ignore any label file.")
@click.option(
    "--split",
    type=Parsed("shares", parse_shares),
    help="Divide data that has no splits by person: 80/10/10.",
)
@click.option(
    "--frames",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Event frames in a sample.  [default: {SAMPLE_FRAMES}]",
)
@click.option(
    "--window",
    "window_us",
    type=DURATION,
    help="One event frame's length, such as 100ms.  [default in a dataset: one source frame]",
)
@click.option("--fps", type=float, help="Source frames a second.  [default: the source's own]")
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    default=SimulationOptions.samples,
    help="The most samples from one tracklet.",
)
@click.option(
    "--pictures",
    type=click.IntRange(0, MAX_PICTURES),
    metavar="N",
    default=SimulationOptions.pictures,
    help="RGB pictures in a sample.",
)
@click.option("--size", type=SIZE, metavar="WxH", help="Resize all samples.  [default: native]")
@click.option(
    "--steady/--no-steady", default=None, help="Take out box jitter.  [default: in tracklets]"
)
@click.option(
    "--degrade", type=click.Choice(DEGRADATIONS), help="Spoil the RGB pictures, not the events."
)
@click.option("--keep-events", is_flag=True, help="For a single video, store its events too.")
@click.option(
    "--interpolate",
    type=click.Choice(INTERPOLATIONS),
    default=SimulationOptions.interpolate,
    help="How to fill in between source frames.",
)
@click.option("--seed", type=click.IntRange(min=0), metavar="N", default=SimulationOptions.seed)
@click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]"
)
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    default=SimulationOptions.preset,
    help="The sensor. The options below override it.",
)
@pixel_options
def command(source: Path, workers: int | None, no_labels: bool, **options: Any) -> None:
    """Simulate the events of a dataset or a video.

    A folder of pictures, tracklets or videos becomes a labelled store of RGB and event frames.
    Run again, the command resumes or repairs that store. A single video becomes a frame file.

    \b
    Examples:
      eventkit simulate duke/
      eventkit simulate photos/ --labels people.csv --degrade dark
      eventkit simulate walk.mp4 --window 40ms --keep-events
    """
    from eventkit.threads import set_threads

    given = {name: value for name, value in options.items() if value is not None}
    if no_labels and given.setdefault("labels", False):
        raise click.UsageError("choose one of --labels and --no-labels.")
    set_threads(workers)
    if source.is_file():
        if given.keys() & {"layout", "labels", "split"}:
            raise click.UsageError("--layout, --labels and --split are for a folder, not a file.")
        _simulate_video(source, given)
    else:
        if given.pop("keep_events") and source.exists():
            raise click.UsageError("--keep-events is for a single video, not a folder.")
        _simulate_dataset(source, given)


def _simulate_video(source: Path, options: dict[str, Any]) -> None:
    from eventkit.sources.single_video import simulate_video

    started = time.perf_counter()
    with terminal.progress_bar(source.name) as progress:
        video = simulate_video(source, progress=progress, **options)
    seconds = time.perf_counter() - started
    frames, _, height, width = video.shape
    click.echo(
        f"{video.path}: {counted(frames, 'frame')} of {width} x {height}, "
        f"{counted(video.n_events, 'event')} from {counted(video.n_source_frames, 'video frame')} "
        f"in {seconds:.1f} s"
    )


def _simulate_dataset(source: Path, options: dict[str, Any]) -> None:
    from eventkit.sources.datasets import simulate_dataset

    started = time.perf_counter()
    with terminal.progress_bar(source.name) as progress:
        build = simulate_dataset(source, progress=progress, **options)
    seconds = time.perf_counter() - started
    store, settings = build.store, build.store.settings
    report = terminal.note if build.was_finished else terminal.error
    for item in store.skipped[:SKIPPED_SHOWN]:
        report(f"skipped {item.id}: {item.reason}")
    if len(store.skipped) > SKIPPED_SHOWN:
        report(
            f"and {len(store.skipped) - SKIPPED_SHOWN:,} more; all are in {build.path}/skipped.txt"
        )

    splits = ", ".join(f"{name} {size:,}" for name, size in store.splits.items())
    labels = f"{counted(len(store.attributes), 'attribute')} from {settings['labels']}"
    made = (
        f"{counted(build.made, 'sample')} in {seconds:.1f} s, {build.made / seconds:,.0f} a second"
    )
    click.echo(f"{build.path}: {counted(len(store), 'sample')} ({splits})")
    click.echo(f"  layout   {settings['layout']}")
    click.echo(f"  labels   {labels if settings['labels'] else 'none'}")
    click.echo(f"  events   {store.describe()['n_events']:,}")
    click.echo(f"  skipped  {len(store.skipped):,}")
    click.echo(f"  made     {made if build.made else 'nothing, as every shard was there'}")
    if store.skipped and not build.was_finished:
        raise SystemExit(1)
