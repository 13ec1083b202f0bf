import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from eventkit.errors import counted
from eventkit.simulation.settings import DEGRADATIONS, INTERPOLATIONS, PRESETS
from eventkit.sources.options import LAYOUT_NAMES, SAMPLE_FRAMES, SimulationOptions
from eventkit.store import MAX_PICTURES
from eventkit_cli import terminal
from eventkit_cli.building import given_options, label_options, run_build, store_options
from eventkit_cli.options import DURATION, SIZE

PIXEL_HELP = {
    "pos_thres": "The rise in log brightness for an ON event.",
    "neg_thres": "The fall for an OFF event.",
    "sigma_thres": "The spread of both between pixels.",
    "cutoff_hz": "A pixel's bandwidth; 0 for no low-pass.",
    "leak_rate_hz": "ON events of a pixel that sees no change.",
    "shot_noise_rate_hz": "Random events of a pixel in the dark.",
    "refractory_period_s": "The least time between a pixel's events.",
}


def pixel_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, text in reversed(PIXEL_HELP.items()):
        command = click.option(f"--{name.replace('_', '-')}", type=float, help=text)(command)
    return command


@click.command(context_settings={"show_default": True})
@click.argument("source", type=click.Path(path_type=Path))
@store_options
@label_options
@click.option(
    "--layout",
    type=click.Choice(LAYOUT_NAMES),
    metavar="NAME",
    help=f"One of {', '.join(LAYOUT_NAMES)}.  [default: recognised]",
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
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    default=SimulationOptions.preset,
    help="The sensor. The options below override it.",
)
@pixel_options
def command(source: Path, **options: Any) -> None:
    """Simulate the events of a dataset or a video.

    A folder of pictures, tracklets or videos becomes a labelled store of RGB and event frames.
    Run again, the command resumes or repairs that store. A single video becomes a frame file,
    NAME.h5.

    \b
    Examples:
      eventkit simulate duke/
      eventkit simulate photos/ --labels people.csv --degrade dark
      eventkit simulate walk.mp4 --window 40ms --keep-events
    """
    given = given_options(options)
    if source.is_file():
        if given.keys() & {"layout", "labels", "split", "scheduler"}:
            raise click.UsageError("--layout, --labels, --split and --scheduler are for a folder.")
        _simulate_video(source, given)
    else:
        if given.pop("keep_events") and source.exists():
            raise click.UsageError("--keep-events is for a single video, not a folder.")
        from eventkit.sources.datasets import simulate_dataset

        run_build(partial(simulate_dataset, source), [source], given)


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
