"""A whole training: banks, epochs, the choice of weights, and one scoring of the test split."""

import json
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from eventkit.aliases import Progress
from eventkit.errors import EventkitError, counted
from eventkit.store.reading import Store, is_store
from vepar import checkpoint
from vepar.bank import build_banks
from vepar.checkpoint import Card
from vepar.config import Config
from vepar.data import load_batches, training_orders
from vepar.device import choose_device, choose_dtype, mixed_precision
from vepar.inference import infer_together
from vepar.loss import decision_thresholds, positive_ratios
from vepar.metrics import Scores, score
from vepar.model import Network
from vepar.model.backbone import fit_to_backbone
from vepar.model.weights import load_starting_weights
from vepar.records import Row, best_row, write_records, write_text
from vepar.run_folder import RunFolder, named_after
from vepar.splits import Splits, check_trainable, fingerprint, split_store
from vepar.team import ALONE, Team, joined
from vepar.trainer import Trainer

SAVE_EVERY_S = 600  # within an epoch; every epoch's end is saved too
RECORD_EVERY_S = 10  # drawing the curves takes longer than a small epoch


@dataclass(frozen=True)
class Watcher:
    """Where a training reports. By default it is silent."""

    say: Callable[[str], None] = lambda line: None
    stage: Callable[[str], AbstractContextManager[Progress]] = lambda label: nullcontext(
        lambda done, total: None
    )


@dataclass(frozen=True)
class Result:
    folder: Path
    epoch: int  # the one whose weights were kept
    test: Scores | None  # None without a test split, and for a run that had finished before
    was_finished: bool = False


def train(
    store: Store | Path | str,
    run: Path | str | None = None,
    config: Config | None = None,
    *,
    overwrite: bool = False,
    watcher: Watcher | None = None,
) -> Result:
    """Train on a store into the folder `run`, or resume the training that is there.

    `run` defaults to the store's name with `.run`, in the current folder, and `config` to
    `Config()`. A run of other settings or data is refused unless `overwrite` is set. This seeds
    torch's global generator. Under torchrun, the processes share each batch.
    """
    store = store if isinstance(store, Store) else Store(store)
    folder = RunFolder(Path(run or named_after(store, ".run")))
    watcher, config = watcher or Watcher(), config or Config()
    with joined(choose_device(config.device)) as team, ExitStack() as stack:
        config, splits = prepare(store, config, team)
        if config.batch_size < team.size:
            raise EventkitError(
                f"{team.size} processes cannot share batches of {config.batch_size}. "
                "Raise batch_size, which counts the samples of all of them."
            )
        card = _new_card(store, splits, config, folder)
        team.led(lambda: stack.enter_context(folder.claimed()))
        resuming = team.led(lambda: folder.started and not overwrite)
        if resuming:
            card.history = team.led(lambda: folder.earlier_card(card).history)
            if team.led(lambda: folder.finished):
                return Result(folder.path, len(card.history), None, was_finished=True)
        run_ = _Run(
            folder, card, splits, watcher if team.leads else Watcher(), team, resuming=resuming
        )
        run_.fit()
        return run_.finish()


def prepare(store: Store, config: Config, team: Team = ALONE) -> tuple[Config, Splits]:
    """The settings fitted to the backbone and the store, and its splits, if they can train."""
    config = fit_to_backbone(config)
    splits = split_store(store, config)
    if len(splits.train) and not splits.train.table["n_pictures"].any():
        config = config.changed({"rgb_frames": 0})
    team.led(partial(check_trainable, store, splits, config))
    return config.changed({"batch_size": min(config.batch_size, len(splits.train))}), splits


def only_store(folder: Path) -> Path:
    """The store that a bare `vepar train` means."""
    stores = sorted(filter(is_store, folder.iterdir()))
    if len(stores) == 1:
        return stores[0]
    if stores:
        names = ", ".join(store.name for store in stores)
        raise EventkitError(f"this folder holds several stores ({names}). Name the one to use.")
    raise EventkitError("this folder holds no store. Name one, or make one: eventkit simulate.")


def _seen_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # Windows has no relative path to another drive
        return path.as_posix()


def _new_card(store: Store, splits: Splits, config: Config, folder: RunFolder) -> Card:
    ratios = positive_ratios(torch.from_numpy(splits.train.labels))
    return Card(
        config=config,
        attributes=store.attributes,
        thresholds=decision_thresholds(ratios, config).tolist(),
        event_frames=len(store[0].frames),
        stores=[_seen_from(folder.path, path) for path in store.paths],
        store_fingerprint=fingerprint(store),
        store_settings=store.settings,
    )


class _Run:
    def __init__(
        self,
        folder: RunFolder,
        card: Card,
        splits: Splits,
        watcher: Watcher,
        team: Team,
        *,
        resuming: bool,
    ) -> None:
        self.folder, self.card, self.splits, self.watcher = folder, card, splits, watcher
        self.team = team
        self.config = config = card.config
        self.device = choose_device(config.device)
        dtype = choose_dtype(config.precision, self.device)
        torch.manual_seed(config.seed)
        network = Network(config, len(card.attributes)).to(self.device)
        watcher.say(
            f"{counted(len(splits.train), 'training sample')}, {len(splits.val):,} for validation "
            f"and {len(splits.test):,} for the test; {counted(len(card.attributes), 'attribute')}\n"
            f"{sum(p.numel() for p in network.parameters()) / 1e6:.1f}M parameters, "
            f"on {self.device} in {str(dtype).removeprefix('torch.')}, into {folder.path}"
            + (f", with {team.size} processes" if team.size > 1 else "")
        )
        if not resuming:
            network.load_weights(team.led(lambda: self._starting_weights(network, dtype)))

        ratios = positive_ratios(torch.from_numpy(splits.train.labels))
        self.trainer = Trainer(
            network, config, ratios, len(splits.train) // config.batch_size, team
        )
        if resuming:
            self.trainer.restore(checkpoint.read_tensors(folder.state))
            watcher.say(f"Resuming after {counted(self.trainer.steps_done, 'step')}")
        self.saved_at, self.recorded_at = time.monotonic(), -float("inf")
        team.led(lambda: self._prepare_folder(resuming=resuming))

    def _starting_weights(self, network: Network, dtype: torch.dtype) -> dict[str, torch.Tensor]:
        load_starting_weights(network.backbone.vit, self.config)
        if self.config.frozen_banks:
            with self.watcher.stage("Banks") as progress, mixed_precision(self.device, dtype):
                network.set_banks(build_banks(network, self.splits.train, self.config, progress))
        return {name: tensor.cpu() for name, tensor in network.state_dict().items()}

    def _prepare_folder(self, *, resuming: bool) -> None:
        if not resuming:
            self._save_state()
        if not self.card.history:
            self.folder.clear()
        write_text(self.folder.config, self.config.to_toml())

    def fit(self) -> None:
        trainer, train = self.trainer, self.splits.train
        first_step, last_step = trainer.steps_done, self.config.epochs * trainer.steps_per_epoch
        orders = training_orders(len(train), self.config, first_step, self.team.share)
        started = time.monotonic()
        with self.watcher.stage("Training") as progress:
            for batch in load_batches(train, orders, self.config, self.device):
                rate = trainer.rate
                trainer.step(batch)
                done, left = trainer.steps_done - first_step, last_step - trainer.steps_done
                progress(done, done + left)
                if trainer.steps_done % trainer.steps_per_epoch == 0:
                    row = self._end_epoch(rate)
                    self._report(row, seconds_left=(time.monotonic() - started) * left / done)
                elif self.team.leads and time.monotonic() - self.saved_at > SAVE_EVERY_S:
                    self._save_state()

    def finish(self) -> Result:
        test, scores = self.splits.test, None
        if len(test):
            # From the saved file and in full precision, so that `vepar eval` says the same.
            network = self.trainer.average
            network.load_weights(checkpoint.read_tensors(self.folder.model))
            with self.watcher.stage("Test") as progress:
                logits = infer_together(network, test, self.config, self.team, progress)
            scores = self._score(logits, test)
        self.team.led(lambda: self._close_folder(scores))
        return Result(self.folder.path, int(best_row(self.card.history)["epoch"]), scores)

    def _close_folder(self, scores: Scores | None) -> None:
        write_records(self.folder, self.card.history)
        if scores:
            write_text(self.folder.test_scores, json.dumps(scores.to_dict(), indent=1) + "\n")
        self.folder.state.unlink()

    def _end_epoch(self, rate: float) -> Row:
        history, trainer = self.card.history, self.trainer
        row = {"epoch": len(history) + 1, "learning_rate": rate, "loss": trainer.epoch_loss}
        history.append(row := row | self._validate())
        self.team.led(self._save_epoch)
        return row

    def _save_epoch(self) -> None:
        history = self.card.history
        if best_row(history) is history[-1]:
            checkpoint.save(self.folder.model, self.card, self.trainer.average.state_dict())
        self._save_state()
        if time.monotonic() - self.recorded_at > RECORD_EVERY_S:
            write_records(self.folder, history)
            self.recorded_at = time.monotonic()

    def _validate(self) -> Row:
        val, trainer = self.splits.val, self.trainer
        if not len(val):
            return {}
        with trainer.autocast():
            logits = infer_together(trainer.average, val, self.config, self.team)
        loss = trainer.loss(logits, torch.from_numpy(val.labels)).item()
        scores = self._score(logits, val).overall()
        return {f"val_{name}": value for name, value in {"loss": loss, **scores}.items()}

    def _score(self, logits: torch.Tensor, samples: Store) -> Scores:
        probabilities = logits.sigmoid().numpy()
        return score(probabilities, samples.labels, samples.attributes, self.card.thresholds)

    def _save_state(self) -> None:
        checkpoint.save(self.folder.state, self.card, self.trainer.state())
        self.saved_at = time.monotonic()

    def _report(self, row: Row, *, seconds_left: float) -> None:
        parts = [f"Epoch {row['epoch']:.0f}/{self.config.epochs}", f"loss {row['loss']:.3f}"]
        if "val_mA" in row:
            parts.append(f"validation mA {100 * row['val_mA']:.1f}")
        if seconds_left:
            minutes, seconds = divmod(round(seconds_left), 60)
            parts.append(f"{minutes // 60}:{minutes % 60:02}:{seconds:02} left")
        self.watcher.say("  ".join(parts))
