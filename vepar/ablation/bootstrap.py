"""How sure a difference in mA is, given few persons and few seeds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from vepar.ablation.trial import Answers

DRAWS = 2000
CONFIDENCE = 0.95


def gain_interval(variant: Sequence[Answers], baseline: Sequence[Answers]) -> tuple[float, float]:
    """The interval of `variant`'s mean mA less `baseline`'s. Both hold one entry for each seed.

    A paired bootstrap draws persons with replacement, the same for both. A few seeds are too few
    to draw from, so their spread widens each side as in a t-test.
    """
    gains = np.array([_drawn_mA(a) - _drawn_mA(b) for a, b in zip(variant, baseline, strict=True)])
    tail, seeds, mean = (1 - CONFIDENCE) / 2, len(gains), gains.mean()
    by_persons = np.quantile(gains.mean(0), [tail, 1 - tail]) - mean
    by_seeds = stats.t.isf(tail, seeds - 1) * stats.sem(gains.mean(1)) if seeds > 1 else 0
    below, above = np.hypot(by_persons, by_seeds)
    return float(mean - below), float(mean + above)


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
