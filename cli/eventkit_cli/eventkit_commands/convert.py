from pathlib import Path
from typing import Any

import click

from eventkit.errors import about, counted
from eventkit.options import WRITTEN_FORMATS, Filters, ReadOptions
from eventkit_cli import terminal
from eventkit_cli.options import part_options, reading_options
from eventkit_cli.processing import filter_options, removed_line


@click.command("convert")
@click.argument("source", metavar="IN", type=click.Path(path_type=Path))
@click.argument("output", metavar="OUT", type=click.Path(path_type=Path))
@click.option("--format", type=click.Choice(WRITTEN_FORMATS), help="In place of OUT's suffix.")
@part_options
@click.option("--from-zero", is_flag=True, help="Move the first event written to time 0.")
@filter_options
@reading_options
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
def command(
    source: Path,
    output: Path,
    part: dict[str, Any],
    filters: Filters,
    reading: ReadOptions,
    **settings: Any,
) -> None:
    """Write a recording's events in another format.

    OUT ends in .h5, .aedat4, .aedat (AEDAT 2), .raw (EVT3), .npz or .csv.

    \b
    Examples:
      eventkit convert raw.aedat events.h5
      eventkit convert drive.raw clip.aedat4 --start 2s --end 5s
    """
    import eventkit as ek
    from eventkit.filters.chain import filtered

    with about(source):
        recording = filtered(ek.Recording(source, reading), filters)
    with terminal.progress_bar("Converting") as progress:
        n_events = ek.write(recording, output, progress=progress, **part, **settings)
    removed = f"; removed {removed_line(recording.removed)}" if filters else ""
    terminal.result(f"{source} -> {output}: {counted(n_events, 'event')}{removed}")
