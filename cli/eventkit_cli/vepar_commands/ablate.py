from pathlib import Path

import click

from eventkit_cli.extras import needs
from eventkit_cli.terminal import progress_bar, status
from eventkit_cli.vepar_commands.options import ignore_option, settings_options


@click.command()
@click.argument("stores", metavar="[STORE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--study",
    metavar="NAME_OR_FILE",
    required=True,
    help="The paper's components, rgb-frames, prompt-blocks or banks; our events or "
    "improvements; or a TOML file.",
)
@click.option(
    "--seeds",
    type=click.IntRange(1, 100),
    default=3,
    show_default=True,
    help="Runs of each variant.",
)
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="For the runs, table and plot. Default: the store's name with .ablation, here.",
)
@settings_options
@ignore_option
def command(
    stores: tuple[Path, ...],
    study: str,
    seeds: int,
    folder: Path | None,
    configs: tuple[str, ...],
    assignments: tuple[str, ...],
    ignore: tuple[str, ...],
) -> None:
    """Train variants of the model over several seeds, and compare them.

    Writes a table, as Markdown and CSV, and a plot. Repeat a command to resume it. Studies in one
    FOLDER share their runs. docs/experiments.md shows how to write a study.

    \b
    Example:
      vepar ablate duke.store --study components --config tiny --seeds 3
    """
    with needs("train"):
        from vepar.config import load_config

        config = load_config(*configs, assignments=assignments)

        from eventkit.store.reading import Store
        from vepar.ablation.report import markdown
        from vepar.ablation.running import ablate
        from vepar.run_folder import named_after
        from vepar.training import Watcher, only_store

    store = Store(*stores or [only_store(Path())])
    folder = folder or named_after(store, ".ablation")
    watcher = Watcher(status, progress_bar)
    table = ablate(store, study, config, seeds=seeds, folder=folder, ignore=ignore, watcher=watcher)
    click.echo(markdown(table))
    status(f"Wrote {folder / Path(study).stem}.md, .csv and .png.")
