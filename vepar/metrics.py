"""The five metrics of pedestrian attribute recognition, as fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

THRESHOLD = 0.5
METRICS = ("mA", "accuracy", "precision", "recall", "f1")


@dataclass(frozen=True)
class Scores:
    mA: float
    accuracy: float
    precision: float
    recall: float
    f1: float
    samples: int
    by_attribute: pd.DataFrame
    """One row for each scored attribute: mA, recall, specificity, precision and its counts."""
    standard: "Scores | None" = None
    """The scores at the field's usual 0.5, if these are at other thresholds."""

    def overall(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in METRICS}

    def to_dict(self) -> dict[str, Any]:
        per_attribute = self.by_attribute["mA"].to_dict()
        return {
            **self.overall(),
            "samples": self.samples,
            "per_attribute": per_attribute,
            "standard": (self.standard or self).overall(),
        }


def score(
    probabilities: NDArray[np.floating],
    labels: NDArray[np.integer],
    attributes: Sequence[str],
    thresholds: ArrayLike = THRESHOLD,
) -> Scores:
    """Compare two (samples, attributes) arrays. As in the field's code, 0/0 counts as 0.

    Unknown labels (-1) are left out, and so is a sample or an attribute that has no others.
    """
    known = labels >= 0
    true, false = labels == 1, labels == 0
    said = np.greater(probabilities, thresholds) & known
    hits = true & said

    recall, specificity = _share(hits, true, axis=0), _share(false & ~said, false, axis=0)
    columns = {
        "mA": (recall + specificity) / 2,
        "recall": recall,
        "specificity": specificity,
        "precision": _share(hits, said, axis=0),
        "positives": true.sum(0),
        "negatives": false.sum(0),
    }
    table = pd.DataFrame(columns, index=list(attributes))[known.any(0)]

    scored = known.any(1)
    accuracy, mean_precision, mean_recall = (
        float(_share(hits, whole, axis=1)[scored].mean()) for whole in (true | said, said, true)
    )
    total = mean_precision + mean_recall
    is_standard = np.all(np.equal(thresholds, THRESHOLD))
    return Scores(
        mA=float(table["mA"].mean()),
        accuracy=accuracy,
        precision=mean_precision,
        recall=mean_recall,
        f1=2 * mean_precision * mean_recall / total if total else 0.0,
        samples=int(scored.sum()),
        by_attribute=table,
        standard=None if is_standard else score(probabilities, labels, attributes),
    )


def _share(part: NDArray[np.bool_], whole: NDArray[np.bool_], *, axis: int) -> NDArray[np.float64]:
    return part.sum(axis) / np.maximum(whole.sum(axis), 1)
