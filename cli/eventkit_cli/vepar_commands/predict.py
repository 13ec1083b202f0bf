from pathlib import Path

import click

from eventkit_cli.terminal import error, progress_bar
from eventkit_cli.vepar_commands.extras import needs


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path())
@click.option("--csv", "as_csv", is_flag=True, help="Print every probability as CSV.")
@click.option("--json", "as_json", is_flag=True, help="The same as JSON, one object a line.")
@click.option(
    "--split", type=click.Choice(["train", "val", "test"]), help="Only this part of a store."
)
@click.option("--stills", is_flag=True, help="A folder's pictures are separate, not a tracklet.")
@click.option(
    "--picture",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Draw up to six samples with their surest attributes, as PNG or JPEG.",
)
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.option("--device", default="auto", show_default=True, help="Such as cpu or cuda:1.")
def command(
    run: Path,
    inputs: tuple[str, ...],
    as_csv: bool,
    as_json: bool,
    split: str | None,
    stills: bool,
    picture: Path | None,
    overwrite: bool,
    device: str,
) -> None:
    """Name the attributes of people, with probabilities.

    An INPUT is a store, a tracklet folder, a video, a picture, or a picture followed by its
    recording, cropped to one person. Missing events are simulated as they were for training.

    \b
    Examples:
      vepar predict duke.run duke.store --split test --picture sheet.png
      vepar predict duke.run person.jpg person.aedat --json
    """
    if as_csv and as_json:
        raise click.UsageError("Choose --csv or --json, not both.")
    with needs("train"):
        from vepar import tables
        from vepar.trained import load

    model = load(run, device=device)
    skipped: list[Exception] = []
    with progress_bar("Predicting") as progress:
        probabilities = model.predict(
            *inputs,
            split=split,
            stills=stills,
            picture=picture,
            overwrite=overwrite,
            on_error=skipped.append,
            progress=progress,
        )
    if len(probabilities):
        click.echo(
            tables.FORMATS["csv" if as_csv else "json" if as_json else "table"](probabilities)
        )
    for message in dict.fromkeys(map(str, skipped)):
        error(message)
    if skipped:
        raise click.exceptions.Exit(1)
