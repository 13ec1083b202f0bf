"""A run's history, one row for each epoch, as CSV, TensorBoard events and a picture."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch.utils.tensorboard import SummaryWriter

from eventkit.output import whole_file
from vepar.metrics import METRICS
from vepar.run_folder import RunFolder

Row = dict[str, float]


def best_row(history: Sequence[Row]) -> Row:
    """The epoch whose weights are kept: the best on validation data, and of equals the last."""
    return max(reversed(history), key=lambda row: row.get("val_mA", 0))


def write_text(path: Path, text: str) -> None:
    with whole_file(path, overwrite=True) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_records(folder: RunFolder, history: Sequence[Row]) -> None:
    """Write all three anew, so that an epoch that was repeated after a crash appears once."""
    table = pd.DataFrame(history).astype({"epoch": int}).set_index("epoch")
    write_text(folder.metrics, table.to_csv(float_format="%.6g"))
    _draw_curves(folder.curves, table, kept=int(best_row(history)["epoch"]))
    folder.clear_tensorboard()
    with SummaryWriter(str(folder.tensorboard)) as writer:
        for (epoch, name), value in table.stack().items():
            writer.add_scalar(name.replace("val_", "val/"), value, epoch)


def _draw_curves(path: Path, table: pd.DataFrame, *, kept: int) -> None:
    losses = {"loss": "training", "val_loss": "validation"}
    panels = {"Loss": table.filter(list(losses)).rename(columns=losses)}
    if "val_mA" in table:
        scores = 100 * table[[f"val_{name}" for name in METRICS]]
        panels["Validation (%)"] = scores.set_axis(METRICS, axis=1)
    figure = Figure(figsize=(5 * len(panels), 3.6), layout="constrained")
    for position, (title, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), position, title=title, xlabel="epoch")
        axes.plot(lines, marker=".", label=list(lines))
        axes.axvline(kept, color="grey", linestyle=":", label="kept")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend()
    with whole_file(path, overwrite=True) as partial:
        figure.savefig(partial, dpi=110)
