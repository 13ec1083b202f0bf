"""The options for filters, representations and a second camera."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from eventkit import options
from eventkit.errors import EventkitError
from eventkit.options import Filters
from eventkit_cli.options import DURATION, Parsed, bundle


def _parse_box(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d{1,9}(\s*[,x ]\s*\d{1,9}){3}\s*", text):
        raise EventkitError(f"{text!r} is not a region. Give X,Y,WIDTH,HEIGHT, such as 0,0,64,48.")
    return tuple(map(int, re.findall(r"\d+", text)))


# Gives the command `filters: Filters`.
filter_options = bundle(
    "filters",
    Filters,
    {
        "hot_pixels": click.option("--hot-pixels", is_flag=True, help="Find and drop hot pixels."),
        "hot_ratio": click.option(
            "--hot-ratio",
            type=float,
            metavar="R",
            default=Filters.hot_ratio,
            show_default=True,
            help="A hot pixel fires R times as often as its surroundings.",
        ),
        "refractory_us": click.option(
            "--refractory", "refractory_us", type=DURATION, help="A pixel's least gap, such as 1ms."
        ),
        "denoise_us": click.option(
            "--denoise",
            "denoise_us",
            type=DURATION,
            help="Drop events with no neighbour this recent, such as 10ms.",
        ),
        "neighbours": click.option(
            "--neighbours",
            type=click.Choice([4, 8]),
            default=Filters.neighbours,
            show_default=True,
            help="For --denoise.",
        ),
        "crop": click.option(
            "--crop", type=Parsed("region", _parse_box), metavar="X,Y,W,H", help="Keep one region."
        ),
        "polarity": click.option(
            "--polarity",
            type=click.Choice(options.POLARITIES, case_sensitive=False),
            help="Keep one polarity.",
        ),
        "downsample": click.option(
            "--downsample",
            type=click.IntRange(min=1),
            metavar="N",
            help="Merge N x N pixels into one.",
        ),
    },
)


def _representation(representation: str, **settings: Any) -> Any:
    from eventkit.representations.choice import representation_of

    return representation_of(representation, **{k: v for k, v in settings.items() if v is not None})


# Gives the command `representation: Representation`.
representation_options = bundle(
    "representation",
    _representation,
    {
        "representation": click.option(
            "--representation",
            type=click.Choice(options.REPRESENTATIONS),
            metavar="KIND",
            default=options.REPRESENTATIONS[0],
            show_default=True,
            help=f"What a frame holds: {', '.join(options.REPRESENTATIONS)}.",
        ),
        "bins": click.option(
            "--bins",
            type=click.IntRange(min=1),
            metavar="N",
            help=f"Time bins in a frame.  [default: {options.DEFAULT_VOXEL_BINS} for voxels, "
            f"{options.DEFAULT_HISTOGRAM_BINS} for a histogram]",
        ),
        "cutoff": click.option(
            "--cutoff", type=click.IntRange(min=1), metavar="N", help="Cap a histogram's counts."
        ),
        "tau_us": click.option(
            "--tau",
            "tau_us",
            type=DURATION,
            help=f"A surface's decay time.  [default: {options.DEFAULT_TAU_US // 1000}ms]",
        ),
    },
)

_PATH = click.Path(path_type=Path)

# Gives the command `camera_files`, the keywords of CameraOptions.
camera_options = bundle(
    "camera_files",
    lambda **given: {key: value for key, value in given.items() if value is not None},
    {
        "rgb": click.option("--rgb", type=_PATH, help="Another camera's video or picture folder."),
        "rgb_times": click.option(
            "--rgb-times", type=_PATH, help="A table of its pictures' times."
        ),
        "fps": click.option("--fps", type=float, help="Frames a second, where they have no times."),
        "offset_us": click.option(
            "--offset",
            "offset_us",
            type=DURATION,
            help="Add this to the times of --rgb and of boxes.",
        ),
        "homography": click.option(
            "--homography",
            type=_PATH,
            help="A file of the 3x3 matrix from --rgb's pixels to the events'.",
        ),
    },
)


def removed_line(removed: Mapping[str, int]) -> str:
    """`1,200 by denoise, 30 by crop`."""
    return ", ".join(f"{count:,} by {name}" for name, count in removed.items())
