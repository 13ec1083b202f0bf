"""A study's table as Markdown and CSV, and its plot."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eventkit.output import whole_file
from vepar.records import write_text
from vepar.tables import inert, printable

SCORE_HEADINGS = {
    "test_auc": "AUC",
    "test_precision": "precision",
    "test_recall": "recall",
    "test_f1": "F1",
    "test_mA_rgb": "mA, events blank",
    "test_mA_shuffled": "mA, events shuffled",
    "test_mA_events": "mA, no RGB",
}
COST_HEADINGS = {
    "parameters": ("M parameters", 1e6),
    "flops": ("GFLOPs", 1e9),
    "samples_per_second": ("samples/s", 1),
}
SPLIT_NAMES = {"val": "validation", "test": "test"}


def write_report(folder: Path, name: str, table: pd.DataFrame, caption: str) -> None:
    """`name`.md, .csv and .png."""
    write_text(folder / f"{name}.md", f"{markdown(table)}\n\n{_as_text(caption)}\n")
    rounded = table.rename(index=inert).round(3)
    write_text(folder / f"{name}.csv", rounded.to_csv(lineterminator="\n"))
    with whole_file(folder / f"{name}.png", overwrite=True) as partial:
        _plot(table, name).savefig(partial, dpi=110)


def markdown(table: pd.DataFrame) -> str:
    """The main columns, padded so that they line up in a terminal too."""
    columns = {"variant": [_as_text(name) for name in table.index]}
    for split, word in SPLIT_NAMES.items():
        if f"{split}_mA" in table:
            columns[f"{word} mA"] = _with_spread(table, f"{split}_mA")
        if f"{split}_gain" in table:
            gains = table[[f"{split}_gain{end}" for end in ("", "_low", "_high")]].to_numpy()
            columns[f"{word} gain"] = [
                "" if np.isnan(gain) else f"{gain:+.1f} ({low:+.1f} to {high:+.1f})"
                for gain, low, high in gains
            ]
    columns |= {word: _with_spread(table, k) for k, word in SCORE_HEADINGS.items() if k in table}
    for key, (heading, unit) in COST_HEADINGS.items():
        columns[heading] = [f"{float(f'{value / unit:.3g}'):g}" for value in table[key]]
    widths = [max(map(len, [heading, *cells])) for heading, cells in columns.items()]
    rows = [columns, ["-" * width for width in widths], *zip(*columns.values(), strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _with_spread(table: pd.DataFrame, key: str) -> list[str]:
    return [
        "" if np.isnan(mean) else f"{mean:.1f}" if np.isnan(sd) else f"{mean:.1f} ± {sd:.1f}"
        for mean, sd in zip(table[key], table[f"{key}_sd"], strict=True)
    ]


def _as_text(words: str) -> str:
    """Keep Markdown from reading users' words as cells, links or tags."""
    return re.sub(r"[\\|<>\[\]*`&]", r"\\\g<0>", printable(words))


def _plot(table: pd.DataFrame, title: str) -> Figure:
    figure = Figure(figsize=(10, 1.6 + 0.35 * len(table)), layout="constrained")
    scores, costs = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    rows = np.arange(len(table))
    for offset, (split, word) in zip((-0.13, 0.13), SPLIT_NAMES.items(), strict=True):
        if f"{split}_mA" in table:
            mean, spread = table[f"{split}_mA"], table[f"{split}_mA_sd"].fillna(0)
            scores.errorbar(mean, rows + offset, xerr=spread, fmt="o", capsize=3, label=word)
    scores.set_yticks(rows, map(printable, table.index), parse_math=False)
    scores.set(
        xlabel="mA (%): mean and standard deviation over seeds", ylim=(len(rows) - 0.5, -0.5)
    )
    scores.grid(alpha=0.3)
    costs.barh(rows, table["flops"] / 1e9, height=0.5, color="grey")
    costs.set_xlabel("GFLOPs")
    figure.suptitle(printable(title), parse_math=False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
