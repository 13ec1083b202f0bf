"""The one error class and the one warning class that eventkit raises."""

import warnings
from collections.abc import Iterable
from pathlib import Path


class EventkitError(ValueError):
    """Input that cannot be used. The message says what, where and what to do next."""


class EventkitWarning(UserWarning):
    """Something was repaired, dropped or inferred, and the work went on."""


def warn(notes: Iterable[str], source: Path | str | None = None) -> None:
    """Raise each note as an `EventkitWarning` at the line that called the public function."""
    for note in notes:
        warnings.warn(f"{source}: {note}" if source else note, EventkitWarning, stacklevel=3)


def counted(number: int, noun: str) -> str:
    """For messages: `1 event`, `12,000 events`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
