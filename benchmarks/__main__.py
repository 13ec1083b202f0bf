"""`python -m benchmarks [NAME...]` runs `run(folder, quick)` in each module bench_NAME.py."""

import importlib
import tempfile
from pathlib import Path

import click

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--quick", is_flag=True, help="Tiny inputs: shows that it works, measures nothing.")
def main(names: tuple[str, ...], quick: bool) -> None:
    """Time the named benchmarks, or all of them. Run nothing else meanwhile."""
    for name in names or NAMES:
        click.echo(f"# {name}")
        with tempfile.TemporaryDirectory(prefix="eventkit-bench-") as folder:
            importlib.import_module(f"benchmarks.bench_{name}").run(Path(folder), quick)


main()
