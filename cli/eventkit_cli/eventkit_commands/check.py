from pathlib import Path

import click

from eventkit.errors import counted
from eventkit_cli import terminal


@click.command()
@click.argument("store", type=click.Path(path_type=Path))
def command(store: Path) -> None:
    """Verify a store's checksums, and name each damaged or missing shard.

    Running the store's build again makes just those shards anew.

    \b
    Example:
      eventkit check duke.store
    """
    from eventkit.store.checking import check_store

    shards, faults = check_store(store)
    for fault in faults:
        terminal.error(fault)
    if faults:
        click.echo(f"{store} has {counted(len(faults), 'fault')}. Run its build again to mend it.")
        raise SystemExit(1)
    click.echo(f"{store} is sound: {counted(shards, 'shard')} and the index match their checksums.")
