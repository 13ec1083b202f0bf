"""The errors and the warning that eventkit raises."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class EventkitError(ValueError):
    """Input that cannot be used. The message says what, where and what to do next."""


class UnknownFormat(EventkitError):
    """A file that is no recording at all, as opposed to a flawed one."""


class EventkitWarning(UserWarning):
    """Something was repaired, dropped or inferred, and the work went on."""


def warn(notes: Iterable[str], source: Path | str | None = None) -> None:
    """Raise each note as an `EventkitWarning` at the line that called the public function."""
    for note in notes:
        warnings.warn(f"{source}: {note}" if source else note, EventkitWarning, stacklevel=3)


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Put the file's name in front of each error from the block, the system's included."""
    try:
        yield
    except EventkitError as error:
        if not str(error).startswith(f"{path}:"):
            error.args = (f"{path}: {error}",)
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        raise EventkitError(f"{path}: {cause}. Check the path and its permissions.") from error


def counted(number: int, noun: str) -> str:
    """For messages: `1 event`, `12,000 events`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
