"""A variant's runs as one row of numbers. Scores are in percent."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from vepar.ablation.bootstrap import gain_interval
from vepar.ablation.cost import Cost
from vepar.ablation.trial import Answers, Split

Runs = Sequence[Mapping[Split, Answers]]  # one for each seed


def summarise(runs: Runs, baseline: Runs, cost: Cost) -> dict[str, float]:
    """Each score's mean and standard deviation over seeds, and the gain in mA over `baseline`."""
    scores = pd.DataFrame(map(_scores, runs))
    row: dict[str, float] = {
        "seeds": len(runs),
        "parameters": cost.parameters,
        "flops": cost.flops,
        "samples_per_second": cost.samples_per_second,
    }
    for split in runs[0] if runs is not baseline else ():
        pairs = [(run[split], base.get(split)) for run, base in zip(runs, baseline, strict=True)]
        if all(base and np.array_equal(own.persons, base.persons) for own, base in pairs):
            before = 100 * np.mean([base[split].scores().mA for base in baseline])
            low, high = gain_interval([run[split] for run in runs], [b[split] for b in baseline])
            row[f"{split}_gain"] = scores[f"{split}_mA"].mean() - before
            row |= {f"{split}_gain_low": 100 * low, f"{split}_gain_high": 100 * high}
    for name, values in scores.items():
        row |= {name: values.mean(), f"{name}_sd": values.std()}
    return row


def _scores(run: Mapping[Split, Answers]) -> dict[str, float]:
    found = {}
    for split, answers in run.items():
        for inputs, probabilities in answers.probabilities.items():
            scores = answers.scores(inputs)
            if inputs != "both":
                found[f"{split}_mA_{inputs}"] = scores.mA
                continue
            found |= {f"{split}_{name}": value for name, value in scores.overall().items()}
            standard = (scores.standard or scores).overall()
            found |= {f"{split}_standard_{name}": value for name, value in standard.items()}
            found[f"{split}_auc"] = _mean_auc(probabilities, answers.labels)
            by_attribute = scores.by_attribute["mA"].items()
            found |= {f"{split}_mA[{name}]": value for name, value in by_attribute}
    return {name: 100 * value for name, value in found.items()}


def _mean_auc(probabilities: NDArray[np.float32], labels: NDArray[np.int8]) -> float:
    """The area under the ROC curve. Unlike mA, it gains nothing from saying yes more often."""
    areas = [
        roc_auc_score(truth[truth >= 0], chances[truth >= 0])
        for truth, chances in zip(labels.T, probabilities.T, strict=True)
        if 0 in truth and 1 in truth
    ]
    return float(np.mean(areas)) if areas else np.nan
