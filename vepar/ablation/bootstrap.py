"""How sure a difference in mA is, given few persons and few seeds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vepar.ablation.trial import Answers

DRAWS = 2000
CONFIDENCE = 0.95


def gain_interval(variant: Sequence[Answers], baseline: Sequence[Answers]) -> tuple[float, float]:
    """The interval of `variant`'s mean mA less `baseline`'s. Both hold one entry for each seed.

    A paired bootstrap: each draw takes persons and seeds with replacement, the same for both.
    """
    gains = np.array([_drawn_mA(a) - _drawn_mA(b) for a, b in zip(variant, baseline, strict=True)])
    seeds = np.random.default_rng(1).integers(len(gains), size=gains.shape)
    means = np.take_along_axis(gains, seeds, axis=0).mean(0)
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def _drawn_mA(answers: Answers) -> NDArray[np.float64]:
    """mA in each draw of the persons. The draws depend on the number of persons alone."""
    scored = (answers.labels >= 0).any(0)
    labels, said = answers.labels[:, scored], answers.probabilities["both"] > answers.thresholds
    true, false, said = labels == 1, labels == 0, said[:, scored]
    persons, person = np.unique(answers.persons, return_inverse=True)
    counts = np.zeros((len(persons), 2, 2, labels.shape[1]))  # right or all; positive or negative
    tallies = np.array([[true & said, false & ~said], [true, false]])
    np.add.at(counts, person, np.moveaxis(tallies, 2, 0))
    everyone = counts.sum(0)
    rng, found = np.random.default_rng(0), np.empty(DRAWS)
    for draw in range(DRAWS):
        times = np.bincount(rng.integers(len(persons), size=len(persons)), minlength=len(persons))
        drawn = np.tensordot(times, counts, axes=1)
        # A draw that misses a rare attribute's positives keeps the whole split's recall.
        right, total = np.where(drawn[1] > 0, drawn, everyone)
        found[draw] = (right / np.maximum(total, 1)).mean()
    return found
