import shlex
from pathlib import Path

import click

NEXT_STEPS = """\
  eventkit frame raw.aedat --frames 5
  eventkit show raw.h5
  eventkit simulate duke
  eventkit show duke.store
  vepar train duke.store --config demo"""


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace an earlier demo in DIR.")
def command(folder: Path, overwrite: bool) -> None:
    """Draw a recording and a small dataset to try things on.

    DIR/raw.aedat is two seconds of a person walking past a DAVIS346. DIR/duke holds labelled
    tracklets of walking figures, laid out like DukeMTMC-VID.

    \b
    Example:
      eventkit demo demo
    """
    from eventkit.demo.writing import write_demo

    recording, dataset = write_demo(folder, overwrite=overwrite)
    click.echo(f"Wrote {recording} and {dataset}. Try next:\n")
    click.echo(f"  cd {shlex.quote(str(folder))}\n{NEXT_STEPS}")
