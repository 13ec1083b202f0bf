"""`python -m benchmarks [NAME...]` runs `run(folder, quick)` in each module bench_NAME.py."""

import importlib
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import click

from benchmarks import harness, report

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--quick", is_flag=True, help="Tiny inputs: shows that it works, measures nothing.")
@click.option("--no-save", is_flag=True, help="Print the rows, and leave docs/ as it is.")
def main(names: tuple[str, ...], quick: bool, no_save: bool) -> None:
    """Time the named benchmarks, or all, and put their rows in docs/. Run nothing meanwhile."""
    names = names or tuple(NAMES)
    if quick:
        harness.most_rounds = 1
    if quick or len(names) == 1:
        failed = [name for name in names if not _run(name, quick, save=not (quick or no_save))]
    else:  # a process each, so that none inherits another's memory or is lost in its crash
        line = [sys.executable, "-m", "benchmarks", *["--no-save"] * no_save]
        failed = [name for name in names if subprocess.call([*line, name], cwd=harness.ROOT)]
    if failed:
        raise click.ClickException(f"{', '.join(failed)} failed; any earlier rows are kept.")


def _run(name: str, quick: bool, save: bool) -> bool:
    click.echo(f"# {name}")
    harness.recorded.clear()
    start = time.perf_counter()
    try:
        with tempfile.TemporaryDirectory(prefix="eventkit-bench-") as folder:
            importlib.import_module(f"benchmarks.bench_{name}").run(Path(folder), quick)
    except Exception:
        traceback.print_exc()
        return False
    result = report.Result(report.this_machine(), time.perf_counter() - start, harness.recorded)
    click.echo(f"# {name} took {result.seconds:.0f} s")
    if save and result.rows:
        report.update(harness.ROOT / "docs", name, result)
    return True


if __name__ == "__main__":
    main()
