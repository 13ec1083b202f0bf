"""Checks of the numbers and names that public functions take."""

import difflib
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from eventkit.errors import EventkitError
from eventkit.limits import MAX_TIME_US


def whole(name: str, value: Any, least: int = -MAX_TIME_US, most: int = MAX_TIME_US) -> int:
    """`value` as an int. 1e4 counts as whole."""
    if type(value) is int and least <= value <= most:
        return value
    is_whole = isinstance(value, Integral) or (isinstance(value, Real) and value % 1 == 0)
    if not is_whole or not least <= int(value) <= most:
        raise EventkitError(f"{name} must be a whole number{_range(least, most)}, not {value!r}.")
    return int(value)


def real(name: str, value: Any, least: float = -MAX_TIME_US, most: float = MAX_TIME_US) -> float:
    number = float(value) if isinstance(value, (float, int, Real)) else math.nan
    if not least <= number <= most:
        raise EventkitError(f"{name} must be a number{_range(least, most)}, not {value!r}.")
    return number


def check_choice(noun: str, name: object, choices: Collection[str]) -> None:
    """Refuse a name that is not among `choices`, suggesting the nearest."""
    if isinstance(name, str) and name in choices:
        return
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    way_out = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {', '.join(choices)}."
    raise EventkitError(f"there is no {noun} {name!r}. {way_out}")


def _range(least: float, most: float) -> str:
    if most < MAX_TIME_US:
        return f" from {least:,} to {most:,}"
    return f" of at least {least:,}" if least > -MAX_TIME_US else ""
