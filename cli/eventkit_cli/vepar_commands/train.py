import os
from pathlib import Path

import click

from eventkit_cli.extras import needs
from eventkit_cli.terminal import progress_bar, status
from eventkit_cli.vepar_commands.options import settings_options


@click.command()
@click.argument("stores", metavar="[STORE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    "run",
    metavar="RUN",
    type=click.Path(path_type=Path),
    help="The run's folder. Default: the store's name with .run, here.",
)
@settings_options
@click.option("--overwrite", is_flag=True, help="Start again, replacing the run in RUN.")
def command(
    stores: tuple[Path, ...],
    run: Path | None,
    configs: tuple[str, ...],
    assignments: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Train the model on one or more stores, and score their test split.

    STORE defaults to the only store in this folder, and the settings to a ViT-B, which needs
    a GPU. docs/training.md lists them. Repeat a command to resume its run.

    \b
    Example:
      vepar train duke.store --config tiny --set epochs=5
    """
    with needs("train"):
        from vepar.config import load_config

        config = load_config(*configs, assignments=assignments)  # before torch, to fail quickly

        from eventkit.store.reading import Store
        from vepar.tables import overall_lines
        from vepar.training import Watcher, only_store, train

    watcher = Watcher(status, progress_bar)
    store = Store(*stores or [only_store(Path())])
    result = train(store, run, config, overwrite=overwrite, watcher=watcher)
    if os.environ.get("RANK", "0") != "0":  # under torchrun, one process speaks for all
        return
    if result.was_finished:
        click.echo(f"{result.folder} is finished already. `vepar eval` shows its scores.")
        return
    click.echo(f"Wrote {result.folder}, with the weights of epoch {result.epoch}.")
    if result.test:
        click.echo(f"Test split:\n{overall_lines(result.test)}")
