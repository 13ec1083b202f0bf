import json
from pathlib import Path
from typing import Any

import click

from eventkit_cli.extras import needs
from eventkit_cli.terminal import progress_bar
from eventkit_cli.vepar_commands.options import device_option, ignore_option


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("store", required=False, type=click.Path(path_type=Path))
@click.option(
    "--split", type=click.Choice(["train", "val", "test", "all"]), default="test", show_default=True
)
@ignore_option
@click.option(
    "--inputs",
    type=click.Choice(["both", "rgb", "events", "shuffled"]),
    default="both",
    show_default=True,
    help="Give the model one modality alone, or each picture with another sample's events.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with fractions.")
@device_option
def command(
    run: Path,
    store: Path | None,
    split: str,
    ignore: tuple[str, ...],
    inputs: Any,
    as_json: bool,
    device: str,
) -> None:
    """Score a trained model, overall and by attribute.

    STORE defaults to the one that RUN was trained on. Attributes are matched by name.

    \b
    Example:
      vepar eval duke.run --split val
    """
    with needs("train"):
        from vepar.tables import scores_table
        from vepar.trained import load

    model = load(run, device=device)
    with progress_bar("Scoring") as progress:
        scores = model.evaluate(store, split=split, ignore=ignore, inputs=inputs, progress=progress)
    click.echo(json.dumps(scores.to_dict()) if as_json else scores_table(scores))
