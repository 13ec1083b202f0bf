"""Results on standard output; notes, errors and progress bars on standard error."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from eventkit.errors import EventkitError, EventkitWarning


def result(line: object) -> None:
    """Print to standard output, above a progress bar if one is showing."""
    click.echo(line, file=sys.stdout)


def status(line: object) -> None:
    """Say how the work is going."""
    click.echo(line, file=sys.stderr)


def note(message: object) -> None:
    click.echo(f"Note: {message}", file=sys.stderr)


def error(message: object) -> None:
    """Report one bad input of a batch that goes on."""
    click.echo(f"Error: {message}", file=sys.stderr)


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print eventkit's warnings as notes, and its errors and the system's without a traceback."""
    import logging  # not for `--help`

    def as_note(record: logging.LogRecord) -> bool:
        note(record.getMessage())
        return False

    log = logging.getLogger("eventkit")
    log.setLevel(logging.INFO)
    log.addFilter(as_note)
    with warnings.catch_warnings():
        warnings.simplefilter("always", EventkitWarning)
        warnings.showwarning = lambda message, *_, **__: note(message)
        try:
            yield
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except (EventkitError, OSError) as problem:
            raise click.ClickException(str(problem)) from problem
        finally:
            log.removeFilter(as_note)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float], None]]:
    """Yield `report(done, total)`, which moves a bar with the time left if this is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
