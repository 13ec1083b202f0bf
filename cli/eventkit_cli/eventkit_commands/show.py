from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eventkit.options import ReadOptions
from eventkit_cli.options import reading_options, slicing_options
from eventkit_cli.terminal import progress_bar

if TYPE_CHECKING:
    from eventkit.slicing import Slicing


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="PICTURE",
    help="A .png or .jpg, an .mp4 for browsers, or a .mov, which is quicker to write.  "
    "[default: PATH's stem with .png, in this folder]",
)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="Show at most N samples or frames, evenly spaced.",
)
@click.option("--split", metavar="NAME", help="Show only a store's train, val or test samples.")
@click.option("--fps", type=float, help="A video's frames a second.  [default: real time]")
@slicing_options
@reading_options
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
def command(
    path: Path, output: Path | None, slicing: "Slicing", reading: ReadOptions, **choices: Any
) -> None:
    """Draw a store, a frame file or a recording as a sheet or a video.

    ON events are red and OFF events blue. A pixel darkens with its count, and turns grey where
    the two balance. A recording is cut as by `eventkit frame`, except that a video gets 30
    frames a second unless you choose.

    \b
    Examples:
      eventkit show raw.h5
      eventkit show raw.aedat -o raw.mp4
      eventkit show duke.store --split test --limit 6
    """
    from eventkit.viewing.showing import show

    cuts = slicing.settings()
    if click.get_current_context().params["frames"] is None:
        cuts.pop("frames", None)  # only the default, which depends on the kind of output
    with progress_bar(path.name) as progress:
        shown = show(path, output, reading=reading, progress=progress, **choices, **cuts)
    click.echo(f"{click.format_filename(shown.path)}: {shown.content}")
