"""Durations and sizes as people type and read them."""

import re

from eventkit.errors import EventkitError
from eventkit.limits import MAX_TIME_US

_MICROSECONDS = {"us": 1, "ms": 10**3, "s": 10**6, "min": 60 * 10**6, "h": 3600 * 10**6}
_SPELLINGS = {"\N{GREEK SMALL LETTER MU}s": "us", "sec": "s"}
_DURATION = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*(\w*)\s*")


def parse_duration(text: str) -> int:
    """Microseconds in `10ms`, `1.5 s`, `200us`, `2min` or `1h`. Only zero needs no unit."""
    from decimal import Decimal  # not for `--help`

    match = _DURATION.fullmatch(text.casefold())
    if match and not match[2] and not Decimal(match[1]):
        return 0
    unit = _SPELLINGS.get(match[2], match[2]) if match else None
    if not match or unit not in _MICROSECONDS:
        raise EventkitError(
            f"{text!r} is not a duration. Give a number and one of the units "
            f"{', '.join(_MICROSECONDS)}, such as 10ms or 1.5s."
        )
    microseconds = Decimal(match[1]) * _MICROSECONDS[unit]
    if abs(microseconds) > MAX_TIME_US:
        raise EventkitError(f"{text!r} is longer than any recording.")
    if microseconds % 1:
        raise EventkitError(f"{text!r} is not a whole number of microseconds.")
    return int(microseconds)


def format_duration(microseconds: int) -> str:
    """`498.4 ms`, `8.044 s`."""
    for unit in ("s", "ms"):
        if abs(microseconds) >= _MICROSECONDS[unit]:
            value = microseconds / _MICROSECONDS[unit]
            return f"{value:,.0f} {unit}" if abs(value) >= 1000 else f"{value:.4g} {unit}"
    return f"{microseconds} us"


def parse_size(text: str) -> tuple[int, int]:
    """(width, height) from `346x260`."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX,\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", text)
    if not match:
        raise EventkitError(f"{text!r} is not a size. Give WIDTHxHEIGHT, such as 346x260.")
    return int(match[1]), int(match[2])
