"""The transforms' random draws.

They come from numpy's global generator, as tonic's do: `np.random.seed` repeats them, and torch's
DataLoader seeds it anew in each worker and epoch. A generator of our own would be copied into each.
"""

import numpy as np

from eventkit.checks import real

Amount = float | tuple[float, float]  # a value, or the range to draw one from


def fraction() -> float:
    return np.random.random()  # noqa: NPY002


def seed() -> int:
    return int(fraction() * 2**53)


def happens(p: float) -> bool:
    return fraction() < p


def drawn(amount: Amount) -> float:
    if isinstance(amount, tuple | list):
        low, high = amount
        return low + (high - low) * fraction()
    return amount


def check_share(name: str, amount: Amount) -> None:
    for value in amount if isinstance(amount, tuple | list) else (amount,):
        real(name, value, 0, 1)
