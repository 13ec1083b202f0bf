"""A whole study: its unfinished runs, then its table and plot."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from eventkit.errors import EventkitError, counted
from eventkit.store.reading import Store
from vepar.ablation.cost import measure_cost
from vepar.ablation.report import write_report
from vepar.ablation.study import changed_settings, load_study
from vepar.ablation.summary import summarise
from vepar.ablation.trial import Trial
from vepar.config import Config
from vepar.evaluation import check_ignored
from vepar.run_folder import named_after
from vepar.trained import load
from vepar.training import Watcher, prepare

RUNS = "runs"


def ablate(
    store: Store | Path | str,
    study: Path | str,
    config: Config | None = None,
    *,
    seeds: int = 3,
    folder: Path | str | None = None,
    ignore: Collection[str] = (),
    watcher: Watcher | None = None,
) -> pd.DataFrame:
    """Train each variant of a built-in study or a TOML file, and return a row for each.

    The variants change `config`, and the seeds count up from its own. `folder` defaults to the
    store's name with `.ablation`. It keeps the runs, which are resumed and never repeated, and the
    study's table and plot. The attributes in `ignore` are left out of the scores.
    """
    store = store if isinstance(store, Store) else Store(store)
    folder, watcher = Path(folder or named_after(store, ".ablation")), watcher or Watcher()
    config = config or Config()
    name, variants = load_study(study, config)
    _check(store, folder, seeds, ignore)
    with warnings.catch_warnings(action="ignore"):  # each run gives its own notes
        trials = {
            label: _trials(store, variant, seeds, folder) for label, variant in variants.items()
        }
    _run_unfinished(trials, watcher)

    answers = {label: [trial.answers(ignore) for trial in own] for label, own in trials.items()}
    baseline, rows = next(iter(answers.values())), {}
    with watcher.stage("Comparing") as progress:
        for label, (first, *_) in trials.items():
            model = load(first.folder.path, device=first.config.device)
            runs = " ".join(f"{RUNS}/{trial.folder.path.name}" for trial in trials[label])
            rows[label] = {**summarise(answers[label], baseline, measure_cost(model)), "runs": runs}
            progress(len(rows), len(trials))
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="variant"))
    caption = (
        f"{store.path.name}, {counted(len(set(store.attributes) - set(ignore)), 'attribute')}. "
        f"Scores in percent: mean ± standard deviation over {counted(seeds, 'seed')}. A gain is in "
        f"mA over the first row, with its 95% interval. Speed on {model.network.device}. "
        f"Settings before the study's own: {changed_settings(config) or 'the defaults'}."
    )
    write_report(folder, name, table, caption)
    return table


def _check(store: Store, folder: Path, seeds: int, ignore: Collection[str]) -> None:
    check_ignored(ignore, store.attributes)
    if seeds < 1:
        raise EventkitError(f"seeds cannot be {seeds}. Ask for 1 or more.")
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise EventkitError("a study runs in one process. Start it without torchrun.")
    # Tables are replaced unasked, so they go only where no file is the user's.
    is_blank = not folder.is_file() and not any(path.is_file() for path in folder.rglob("*"))
    if not (is_blank or any(folder.glob(f"{RUNS}/*-seed*.run"))):
        raise EventkitError(f"{folder} exists and holds no study. Choose another with -o.")


def _trials(store: Store, variant: Config, seeds: int, folder: Path) -> list[Trial]:
    """Checked now, so that a variant that cannot train shows before hours go into the others."""
    config, splits = prepare(store, variant)
    if not (len(splits.val) or len(splits.test)):
        raise EventkitError(
            f"{store.path} has no validation or test samples to compare on. "
            "Build it from a dataset with a test split."
        )
    each_seed = (config.changed({"seed": config.seed + step}) for step in range(seeds))
    return [Trial(store, seeded, folder / RUNS) for seeded in each_seed]


def _run_unfinished(trials: dict[str, list[Trial]], watcher: Watcher) -> None:
    labelled = {t.folder: (label, t) for label, own in reversed(trials.items()) for t in own}
    left = [(label, trial) for label, trial in labelled.values() if not trial.finished]
    left.sort(key=lambda pair: (pair[1].config.seed, list(trials).index(pair[0])))
    watcher.say(f"{counted(len(labelled), 'run')}, {len(labelled) - len(left):,} finished already")
    for number, (label, trial) in enumerate(left, start=1):
        watcher.say(f"\nRun {number} of {len(left)}: {label}, seed {trial.config.seed}")
        trial.run(watcher)
