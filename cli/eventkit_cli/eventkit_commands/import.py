from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eventkit.options import EVENTPAR_EVENTS, EVENTPAR_RGB
from eventkit.store import MAX_PICTURES
from eventkit_cli.building import given_options, label_options, run_build, store_options
from eventkit_cli.options import reading_options, slicing_options
from eventkit_cli.processing import filter_options, representation_options

if TYPE_CHECKING:
    from eventkit.slicing import Slicing


@click.command("import")
@click.argument("source", type=click.Path(path_type=Path))
@store_options
@label_options
@click.option(
    "--rgb", type=click.Choice(EVENTPAR_RGB), help="EventPAR's pictures.  [default: degraded]"
)
@click.option(
    "--events", type=click.Choice(EVENTPAR_EVENTS), help="EventPAR's events.  [default: frames]"
)
@click.option(
    "--pictures",
    type=click.IntRange(0, MAX_PICTURES),
    metavar="N",
    help="EventPAR's RGB pictures in a sample.  [default: 1]",
)
@slicing_options
@representation_options
@filter_options
@reading_options
def command(source: Path, slicing: "Slicing", **options: Any) -> None:
    """Turn a dataset that has events into a store.

    SOURCE is EventPAR, or a folder of recordings or frame files that are labelled by class
    folders or a labels.csv. Run again, the command resumes or repairs the store.

    \b
    Examples:
      eventkit import EventPAR/
      eventkit import N-MNIST/ --frames 10 --denoise 10ms
    """
    from eventkit.importing.stores import import_dataset

    run_build(partial(import_dataset, source, **vars(slicing)), [source], given_options(options))
