from functools import partial
from pathlib import Path
from typing import Any

import click

from eventkit.cropping.options import WINDOWS, CropOptions
from eventkit.errors import EventkitError
from eventkit.units import parse_duration
from eventkit_cli.building import given_options, run_build, store_options
from eventkit_cli.options import Parsed, reading_options
from eventkit_cli.processing import camera_options, filter_options, representation_options


def _parse_window(text: str) -> str | int:
    return text.lower() if text.lower() in WINDOWS else parse_duration(text)


def _parse_pad(text: str) -> float:
    try:
        number = float(text.removesuffix("%").removesuffix("px"))
    except ValueError:
        number = -1
    if not (0 <= number < 100 if text.endswith("%") else number >= 0):
        raise EventkitError(f"{text!r} is no padding. Give pixels, or a share below 100%.")
    return number / 100 if text.endswith("%") else number


@click.command("crop")
@click.argument(
    "recordings", metavar="RECORDING...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--boxes",
    required=True,
    type=click.Path(),
    help="MOT text, a CSV with a header, or a _bbox.npy.",
)
@click.option("--attributes", type=click.Path(), help="A table with a row for each track.")
@click.option(
    "--frames",
    type=click.IntRange(min=1),
    metavar="N",
    default=CropOptions.frames,
    show_default=True,
    help="Event frames in a sample.",
)
@click.option(
    "--window",
    type=Parsed("window", _parse_window),
    default=CropOptions.window,
    show_default=True,
    help="The interval to the next picture, the exposure, or a duration around it such as 40ms.",
)
@click.option(
    "--every", type=click.IntRange(min=1), metavar="N", help="Take every Nth box of a track."
)
@click.option(
    "--pad", type=Parsed("amount", _parse_pad), help="Widen each side: 10% or 4 (pixels)."
)
@click.option("--follow", is_flag=True, help="Move the box along its track between pictures.")
@click.option("--keep-events", is_flag=True, help="Store each sample's events too.")
@camera_options
@store_options
@representation_options
@filter_options
@reading_options
def command(recordings: tuple[Path, ...], camera_files: dict[str, Any], **options: Any) -> None:
    """Cut a tracker's boxes out of recordings, into a store.

    A sample is one box: its part of the camera's picture, and event frames of the same pixels.
    In file names, {name} and {folder} stand for each recording's own.

    \b
    Examples:
      eventkit crop walk.aedat4 --boxes boxes.csv --attributes people.csv
      eventkit crop takes/*.aedat4 --boxes '{folder}/{name}.txt' --every 5
    """
    from eventkit.cropping.stores import crop_recordings

    run_build(
        partial(crop_recordings, recordings, **camera_files), recordings, given_options(options)
    )
