import json
import math
import tomllib
from contextlib import contextmanager

import cv2
import filelock
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

import vepar
from eventkit.errors import EventkitError, EventkitWarning
from tests.model_tests.toys import SET_OPTIONS, noise, toy_config, toy_network, toy_store
from vepar import training
from vepar.config import Config
from vepar.data import Batch
from vepar.trainer import Trainer, learning_rate
from vepar.training import Watcher, train


def weights(run):
    return load_file(run / "model.safetensors")


def assert_same(first, second):
    assert_close(first, second, rtol=0, atol=0)


def stopping_after(steps):
    @contextmanager
    def stage(label):
        def report(done, total):
            if label == "Training" and done == steps:
                raise KeyboardInterrupt

        yield report

    return Watcher(stage=stage)


def test_the_papers_schedule():
    rates = [learning_rate(Config(), epoch + 0.5) for epoch in range(30)]
    warm_up = [1e-4 + 0.5e-4 * t / 3 for t in range(3)]
    cosine = [1e-5 + 0.7e-4 * (1 + math.cos(math.pi * t / 30)) for t in range(3, 30)]
    assert rates == pytest.approx(warm_up + cosine)


def stepped(**changes):
    changes = {"dropout": 0, "warmup_epochs": 0, **changes}
    trainer = Trainer(toy_network(**changes), toy_config(**changes), torch.full([3], 0.5), 1)
    trainer.step(Batch(noise(8, 1), noise(8, 5), torch.eye(8, 3, dtype=torch.int8)))
    return trainer


def gradients(trainer):
    return [parameter.grad for parameter in trainer.network.parameters()]


def test_accumulation_gives_the_whole_batchs_gradient():
    whole, in_parts = (stepped(prompter=False, accumulate=parts) for parts in (1, 3))
    assert_close(gradients(in_parts), gradients(whole))
    assert in_parts.epoch_loss == pytest.approx(whole.epoch_loss)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_checkpointing_changes_no_gradient(precision):
    plain, lean = (
        stepped(gradient_checkpointing=on, dropout=0.1, drop_path=0.1, precision=precision)
        for on in (False, True)
    )
    assert_close(gradients(lean), gradients(plain))


def test_each_layers_rate_and_the_moving_average():
    start = toy_network().state_dict()
    trainer = stepped(learning_rate=0.01, layer_decay=0.5, new_layer_boost=2, weight_decay=0)
    shares = {"head": 2, "backbone.vit.norm": 1, "backbone.vit.blocks.4.norm1": 1 / 4}
    for layer, share in (shares | {"backbone.vit.patch_embed.proj": 1 / 128}).items():
        name = f"{layer}.bias"
        change = trainer.network.state_dict()[name] - start[name]
        assert change.abs().max() == pytest.approx(0.01 * share, rel=1e-3)  # Adam's first step
        assert_close(trainer.average.state_dict()[name], start[name] + 0.9 * change)


def test_it_learns_from_the_picture_and_from_the_events(run):
    scores = json.loads((run / "test.json").read_text())
    assert scores["per_attribute"] == {"red": 1, "green": 1, "busy": 1}


def test_the_run_folder(run):
    history = pd.read_csv(run / "metrics.csv")
    assert history["epoch"].tolist() == list(range(1, len(history) + 1))
    assert Config(**tomllib.loads((run / "config.toml").read_text())) == vepar.load(run).card.config
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("val/mA")
    assert [point.value for point in logged] == pytest.approx(history["val_mA"].tolist(), abs=1e-5)
    assert cv2.imread(str(run / "curves.png")).std() > 10
    assert not (run / "resume.safetensors").exists()


def test_the_best_validation_epoch_is_kept(store, tmp_path, monkeypatch):
    verdicts, averages = iter([0.6, 0.8, 0.7]), []

    def validate(self):
        averages.append({k: v.clone() for k, v in self.trainer.average.state_dict().items()})
        return dict.fromkeys(
            ["val_mA", "val_accuracy", "val_precision", "val_recall", "val_f1"], next(verdicts)
        )

    monkeypatch.setattr(training._Run, "_validate", validate)
    assert train(store, tmp_path / "run", toy_config(epochs=3)).epoch == 2
    assert_same(weights(tmp_path / "run"), averages[1])


@pytest.mark.parametrize(
    ("steps", "precision"), [(1, "fp32"), (5, "bf16"), (6, "fp32"), (5, "fp16")]
)
def test_a_resumed_run_ends_where_an_unbroken_one_does(
    store, tmp_path, monkeypatch, steps, precision
):
    monkeypatch.setattr(training, "SAVE_EVERY_S", 0)
    config, whole, broken = toy_config(precision=precision), tmp_path / "a", tmp_path / "b"
    train(store, whole, config)
    with pytest.raises(KeyboardInterrupt):
        train(store, broken, config, watcher=stopping_after(steps))
    lines = []
    train(store, broken, config.changed({"workers": 0}), watcher=Watcher(say=lines.append))
    assert any(line.startswith(f"Resuming after {steps - 1} step") for line in lines)
    assert_same(weights(broken), weights(whole))
    for name in ("metrics.csv", "test.json"):
        assert (broken / name).read_text() == (whole / name).read_text()


def test_validation_and_test_samples_reach_no_bank_or_weight(store, tmp_path):
    other = toy_store(
        tmp_path / "other",
        val=5,
        edit=lambda split, labels: labels if split == "train" else (1, 1, 0),
    )
    for name, data in {"a": store, "b": other}.items():
        train(data, tmp_path / name, toy_config(epochs=1))
    assert len(weights(tmp_path / "a")["memory.external.event.bank"]) == 3 * 4
    assert_same(weights(tmp_path / "a"), weights(tmp_path / "b"))


def test_a_store_too_small_for_validation_or_a_batch(tmp_path):
    store = toy_store(tmp_path / "few", train=5, val=0, test=0)
    with (
        pytest.warns(EventkitWarning, match=r"too few persons \(5 persons\)"),
        pytest.warns(EventkitWarning, match="no labelled test split"),
    ):
        result = train(store, tmp_path / "run", toy_config())
    assert (result.epoch, result.test) == (2, None)


def test_divergence_stops_the_run_with_its_cause(store, tmp_path):
    with pytest.raises(EventkitError, match=r"of epoch 1: the loss is nan.*learning_rate below"):
        train(store, tmp_path / "run", toy_config(learning_rate=1e30))
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_broken_starting_weights_are_named(store, tmp_path):
    start = toy_network(height=64, width=64).backbone.vit.state_dict()
    start["blocks.2.mlp.fc1.bias"][0] = math.nan
    save_file(start, tmp_path / "nan.safetensors")
    with pytest.raises(
        EventkitError, match=r"backbone\.vit\.blocks\.2\.mlp\.fc1.*starting weights"
    ):
        train(store, tmp_path / "run", toy_config(weights=str(tmp_path / "nan.safetensors")))


def test_bare_train_finds_the_store_and_never_replaces_a_run_unasked(cli, tmp_path):
    assert "holds no store" in cli("vepar", "train").stderr
    toy_store(tmp_path / "my.store")
    first = cli("vepar", "train", *SET_OPTIONS)
    assert "Epoch 2/2" in first.stderr and "Test split:\nmA" in first.stdout
    (tmp_path / "my.run" / "notes.txt").write_text("mine")
    before = weights(tmp_path / "my.run")

    again = cli("vepar", "train", "--config", "my.run/config.toml")
    assert (again.exit_code, "finished already" in again.stdout) == (0, True)
    refused = cli("vepar", "train", *SET_OPTIONS, "--set", "seed=1")
    assert (refused.exit_code, "seed was 605 and is now 1" in refused.stderr) == (1, True)
    failed = cli("vepar", "train", *SET_OPTIONS, "--set", "weights=absent.pth", "--overwrite")
    assert failed.exit_code == 1
    toy_store(tmp_path / "other.store", test=4)
    assert "several stores (my.store, other.store)" in cli("vepar", "train").stderr
    assert "other data" in cli("vepar", "train", "other.store", "-o", "my.run", *SET_OPTIONS).stderr
    assert_same(weights(tmp_path / "my.run"), before)

    cli("vepar", "train", "my.store", *SET_OPTIONS, "--set", "seed=1", "--overwrite")
    assert vepar.load("my.run").config.seed == 1
    assert (tmp_path / "my.run" / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_foreign_or_busy_is_left_alone(store, tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    with pytest.raises(EventkitError, match="is not a run"):
        train(store, tmp_path, toy_config(), overwrite=True)
    with (
        filelock.FileLock(tmp_path / "busy" / ".lock"),
        pytest.raises(EventkitError, match="another training"),
    ):
        train(store, tmp_path / "busy", toy_config())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rgb_frames": 3}, "at most 1 RGB picture"),
        ({"device": "cuda:99"}, "not available here"),
        ({"weights": "absent.pth"}, "is not a file"),
    ],
)
def test_a_run_that_cannot_start_leaves_nothing(store, tmp_path, changes, message):
    with pytest.raises(EventkitError, match=message):
        train(store, tmp_path / "run", toy_config(**changes))
    assert list(tmp_path.iterdir()) == []


def test_a_store_without_labels_is_refused(tmp_path):
    store = toy_store(tmp_path / "blank", edit=lambda split, labels: (-1, -1, -1))
    with pytest.raises(EventkitError, match="no training sample with a positive label"):
        train(store, tmp_path / "run", toy_config())
