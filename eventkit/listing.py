"""Short lists of names for messages."""

from collections.abc import Collection
from itertools import islice


def listed(names: Collection[object], most: int = 3) -> str:
    """`a, b, c and 12 more`."""
    shown = ", ".join(map(str, islice(names, most)))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
