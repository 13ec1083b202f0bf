"""One variant with one seed: its run, and the answers that every table is made from."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eventkit.store.reading import Store
from vepar import checkpoint
from vepar.config import LATER_SETTINGS, MACHINE_SETTINGS, Config
from vepar.data import INPUTS, Inputs
from vepar.inference import infer_logits
from vepar.metrics import Scores, score
from vepar.run_folder import RunFolder
from vepar.splits import fingerprint, split_store
from vepar.trained import load
from vepar.training import Watcher, train

Split = Literal["val", "test"]


@dataclass(frozen=True)
class Answers:
    """A run's probabilities for one split, (samples, attributes), with what they should be."""

    probabilities: dict[Inputs, NDArray[np.float32]]
    thresholds: NDArray[np.float64]
    labels: NDArray[np.int8]
    attributes: list[str]
    persons: NDArray[np.str_]

    def scores(self, inputs: Inputs = "both") -> Scores:
        return score(self.probabilities[inputs], self.labels, self.attributes, self.thresholds)


class Trial:
    def __init__(self, store: Store, config: Config, runs: Path) -> None:
        """The folder is named after the data and the settings, so studies share their runs."""
        self.store, self.config = store, config
        # Switched off, later settings stay out of the name, so that earlier runs are still found.
        unused = {key for key in LATER_SETTINGS if not getattr(config, key)}
        settings = config.model_dump_json(exclude={"seed", *MACHINE_SETTINGS, *unused})
        digest = hashlib.sha256(f"{fingerprint(store)} {settings}".encode()).hexdigest()
        self.folder = RunFolder(runs / f"{digest[:10]}-seed{config.seed}.run")

    @property
    def finished(self) -> bool:
        return self.folder.finished and self.folder.answers.is_file()

    def run(self, watcher: Watcher) -> None:
        """Train, or go on training, and save the answers."""
        train(self.store, self.folder.path, self.config, watcher=watcher)
        model = load(self.folder.path, device=self.config.device)
        found = {}
        for split, samples in self._scored_splits().items():
            for inputs in INPUTS if split == "test" else INPUTS[:1]:
                with watcher.stage("Scoring") as progress:
                    logits = infer_logits(model.network, samples, self.config, progress, inputs)
                found[f"{split}/{inputs}"] = logits.sigmoid()
        checkpoint.save(self.folder.answers, model.card, found)

    def answers(self, ignore: Collection[str] = ()) -> dict[Split, Answers]:
        card, found = (
            checkpoint.read_card(path := self.folder.answers),
            checkpoint.read_tensors(path),
        )
        is_ignored = np.isin(card.attributes, list(ignore))
        return {
            split: Answers(
                {i: found[key].numpy() for i in INPUTS if (key := f"{split}/{i}") in found},
                np.array(card.thresholds),
                np.where(is_ignored, np.int8(-1), samples.labels),
                card.attributes,
                samples.table["group"].to_numpy(str),
            )
            for split, samples in self._scored_splits().items()
        }

    def _scored_splits(self) -> dict[Split, Store]:
        _, val, test = split_store(self.store, self.config)
        splits: dict[Split, Store] = {"val": val, "test": test}
        return {split: samples for split, samples in splits.items() if len(samples)}
