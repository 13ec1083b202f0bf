import json
from pathlib import Path

import click

from eventkit_cli.extras import needs
from eventkit_cli.terminal import progress_bar


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("store", required=False, type=click.Path(path_type=Path))
@click.option(
    "--split", type=click.Choice(["train", "val", "test", "all"]), default="test", show_default=True
)
@click.option("--ignore", metavar="ATTRIBUTE", multiple=True, help="Leave it out of the scores.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with fractions.")
@click.option("--device", default="auto", show_default=True, help="Such as cpu or cuda:1.")
def command(
    run: Path, store: Path | None, split: str, ignore: tuple[str, ...], as_json: bool, device: str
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
        scores = model.evaluate(store, split=split, ignore=ignore, progress=progress)
    click.echo(json.dumps(scores.to_dict()) if as_json else scores_table(scores))
