"""Scores and predictions as text. Names from users' files stay text wherever they land."""

import json
from collections.abc import Sequence

import pandas as pd

from vepar.metrics import THRESHOLD, Scores

FORMULA_STARTS = ("=", "+", "-", "@")
DECIMALS = 4


def overall_lines(scores: Scores) -> str:
    """The five metrics, and for a model with its own thresholds the standard ones as well."""
    if not (standard := scores.standard):
        return _line(scores)
    gain, cost = 100 * (scores.mA - standard.mA), 100 * (scores.precision - standard.precision)
    return (
        f"{_line(scores)}  at the model's own thresholds\n"
        f"{_line(standard)}  at the standard {THRESHOLD}\n"
        f"The thresholds change mA by {gain:+.2f} and precision by {cost:+.2f}."
    )


def _line(scores: Scores) -> str:
    return "  ".join(f"{name} {100 * value:.2f}" for name, value in scores.overall().items())


def scores_table(scores: Scores) -> str:
    """A row for each attribute, over the five metrics. All in percent."""
    table = scores.by_attribute.rename(index=printable)
    lines = table.to_string(float_format=lambda share: f"{100 * share:.1f}", col_space=6)
    return f"{lines}\n\n{overall_lines(scores)}"


def present(chances: pd.Series, thresholds: Sequence[float]) -> pd.Series:
    """The attributes that a sample is judged to have, surest first."""
    return chances[chances > list(thresholds)].sort_values(ascending=False, kind="stable")


def surest(chances: pd.Series, thresholds: Sequence[float]) -> list[str]:
    """The same as words, such as `hat 0.93`."""
    return [f"{name} {chance:.2f}" for name, chance in present(chances, thresholds).items()]


def predictions_table(probabilities: pd.DataFrame, thresholds: Sequence[float]) -> str:
    """A line for each sample."""
    table = probabilities.rename(index=printable, columns=printable)
    width = max(map(len, table.index))
    lines = []
    for name, row in table.iterrows():
        words = ", ".join(surest(row, thresholds))
        lines.append(f"{name:{width}}  {words or '(none)'}")
    return "\n".join(lines)


def predictions_csv(probabilities: pd.DataFrame) -> str:
    table = probabilities.rename(index=inert, columns=inert)
    return table.to_csv(float_format=f"%.{DECIMALS}f", lineterminator="\n").removesuffix("\n")


def predictions_json(probabilities: pd.DataFrame) -> str:
    """One object a line."""
    rows = probabilities.astype(float).round(DECIMALS).iterrows()
    return "\n".join(json.dumps({"id": name, "probabilities": row.to_dict()}) for name, row in rows)


def printable(name: str) -> str:
    """Spell out the control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def inert(name: str) -> str:
    """Mark as text what a spreadsheet would run as a formula."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(FORMULA_STARTS) else name
