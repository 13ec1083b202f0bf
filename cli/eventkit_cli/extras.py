"""A plain message in place of the traceback that a missing optional library would give."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def needs(extras: str) -> Iterator[None]:
    """Wrap the imports that only the named extras of the distribution provide."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"this command needs {error.name}, which is not installed. "
            f"In the project's checkout, run: pip install -e '.[{extras}]'"
        ) from error
