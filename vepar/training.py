"""A whole training: banks, epochs, the choice of weights, and one scoring of the test split."""

import json
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch

from eventkit.errors import EventkitError, counted
from eventkit.store.building import Progress
from eventkit.store.reading import Store, is_store
from vepar import checkpoint
from vepar.bank import build_banks
from vepar.checkpoint import Card
from vepar.config import Config
from vepar.data import load_batches, training_orders
from vepar.device import choose_device, choose_dtype, mixed_precision
from vepar.inference import infer_logits
from vepar.loss import positive_ratios
from vepar.metrics import Scores, score
from vepar.model import Network
from vepar.model.backbone import fit_to_backbone
from vepar.model.weights import load_starting_weights
from vepar.records import Row, best_row, write_records, write_text
from vepar.run_folder import RunFolder
from vepar.splits import Splits, check_trainable, fingerprint, split_store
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

    `run` defaults to the store's name with `.run`, in the current folder, and `config` to the
    paper's. A run of other settings or data is refused unless `overwrite` is set. This seeds
    torch's global generator.
    """
    store = store if isinstance(store, Store) else Store(store)
    folder = RunFolder(Path(run or f"{store.path.resolve().name.removesuffix('.store')}.run"))
    watcher, config = watcher or Watcher(), fit_to_backbone(config or Config())
    splits = split_store(store, config)
    check_trainable(store, splits, config)
    config = config.changed({"batch_size": min(config.batch_size, len(splits.train))})
    card = _new_card(store, config, folder)
    with folder.claimed():
        resuming = folder.started and not overwrite
        if resuming:
            card.history = folder.earlier_card(card).history
            if folder.finished:
                return Result(folder.path, len(card.history), None, was_finished=True)
        run_ = _Run(folder, card, splits, watcher, resuming=resuming)
        run_.fit()
        return run_.finish()


def only_store(folder: Path) -> Path:
    """The store that a bare `vepar train` means."""
    stores = sorted(filter(is_store, folder.iterdir()))
    if len(stores) == 1:
        return stores[0]
    if stores:
        names = ", ".join(store.name for store in stores)
        raise EventkitError(f"this folder holds several stores ({names}). Name the one to use.")
    raise EventkitError("this folder holds no store. Name one, or make one: eventkit simulate.")


def _new_card(store: Store, config: Config, folder: RunFolder) -> Card:
    try:
        place = os.path.relpath(store.path.resolve(), folder.path.resolve())
    except ValueError:  # Windows has no relative path to another drive
        place = str(store.path)
    return Card(
        config=config,
        attributes=store.attributes,
        event_frames=len(store[0].frames),
        store=Path(place).as_posix(),
        store_fingerprint=fingerprint(store),
        store_settings=store.settings,
    )


class _Run:
    def __init__(
        self, folder: RunFolder, card: Card, splits: Splits, watcher: Watcher, *, resuming: bool
    ) -> None:
        self.folder, self.card, self.splits, self.watcher = folder, card, splits, watcher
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
        )
        if not resuming:
            load_starting_weights(network.backbone.vit, config)
            if config.memory:
                with watcher.stage("Banks") as progress, mixed_precision(self.device, dtype):
                    network.set_banks(build_banks(network, splits.train, config, progress))

        ratios = positive_ratios(torch.from_numpy(splits.train.labels))
        self.trainer = Trainer(network, config, ratios, len(splits.train) // config.batch_size)
        if resuming:
            self.trainer.restore(checkpoint.read_tensors(folder.state))
            watcher.say(f"Resuming after {counted(self.trainer.steps_done, 'step')}")
        else:
            self._save_state()
        if not card.history:
            folder.clear()
        write_text(folder.config, config.to_toml())
        self.saved_at, self.recorded_at = time.monotonic(), -float("inf")

    def fit(self) -> None:
        trainer, train = self.trainer, self.splits.train
        first_step, last_step = trainer.steps_done, self.config.epochs * trainer.steps_per_epoch
        orders = training_orders(len(train), self.config, first_step)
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
                elif time.monotonic() - self.saved_at > SAVE_EVERY_S:
                    self._save_state()

    def finish(self) -> Result:
        write_records(self.folder, self.card.history)
        test, scores = self.splits.test, None
        if len(test):
            # From the saved file and in full precision, so that `vepar eval` says the same.
            network = self.trainer.average
            network.load_weights(checkpoint.read_tensors(self.folder.model))
            with self.watcher.stage("Test") as progress:
                logits = infer_logits(network, test, self.config, progress)
            scores = score(logits.sigmoid().numpy(), test.labels, test.attributes)
            write_text(self.folder.test_scores, json.dumps(scores.to_dict(), indent=1) + "\n")
        self.folder.state.unlink()
        return Result(self.folder.path, int(best_row(self.card.history)["epoch"]), scores)

    def _end_epoch(self, rate: float) -> Row:
        history, trainer = self.card.history, self.trainer
        row = {"epoch": len(history) + 1, "learning_rate": rate, "loss": trainer.epoch_loss}
        history.append(row := row | self._validate())
        if best_row(history) is row:
            checkpoint.save(self.folder.model, self.card, trainer.average.state_dict())
        self._save_state()
        if time.monotonic() - self.recorded_at > RECORD_EVERY_S:
            write_records(self.folder, history)
            self.recorded_at = time.monotonic()
        return row

    def _validate(self) -> Row:
        val, trainer = self.splits.val, self.trainer
        if not len(val):
            return {}
        with trainer.autocast():
            logits = infer_logits(trainer.average, val, self.config)
        loss = trainer.loss(logits, torch.from_numpy(val.labels)).item()
        scores = score(logits.sigmoid().numpy(), val.labels, val.attributes).overall()
        return {f"val_{name}": value for name, value in {"loss": loss, **scores}.items()}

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
