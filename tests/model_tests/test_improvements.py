"""What goes past the paper: levelling, restoring, the head, learned banks, thresholds, dropout."""

import json
from collections import Counter

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import eventkit as ek
import vepar
from eventkit.errors import EventkitError
from eventkit.representations.rendered import render
from tests.model_tests.toys import noise, outline, toy_config, toy_network, toy_store
from vepar import sheet
from vepar.ablation.cost import count_flops
from vepar.config import load_config
from vepar.data import Order, load_batches, training_orders
from vepar.loss import decision_thresholds
from vepar.model.exposure import levelled
from vepar.model.head import Head
from vepar.model.restorer import Restorer
from vepar.training import Watcher

HEIGHT, WIDTH = 96, 64


def scene_and_events(seed):
    """Grey shapes, and the rendered events of their passage along a quarter circle."""
    rng = np.random.default_rng(seed)
    scene = np.full((HEIGHT, WIDTH), 120, np.uint8)
    for _ in range(14):
        centre, radius = rng.integers([WIDTH, HEIGHT]).tolist(), int(rng.integers(4, 14))
        cv2.circle(scene, centre, radius, int(rng.choice([40, 220])), -1, cv2.LINE_AA)
    angles = rng.uniform(0, 7) + np.linspace(0, np.pi, 6)
    places = 1.5 * np.stack([np.cos(angles), np.sin(angles)], 1)
    shifts = [np.c_[np.eye(2), place - places.mean(0)] for place in places]
    images = [
        cv2.warpAffine(scene, m, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT) for m in shifts
    ]
    edges = np.arange(6) * 10_000
    events = ek.simulate(np.stack(images), edges, preset="clean", interpolate="none")
    return scene, render(ek.to_frames(events, edges_us=edges).frames)


def restored(picture, events):
    restorer = Restorer(toy_config(height=HEIGHT, width=WIDTH))
    rgb = torch.from_numpy(np.dstack([picture] * 3))[None, None]
    return restorer(rgb, torch.from_numpy(events)[None])[0, 0, ..., 0].detach().numpy()


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_events_restore_a_spoilt_picture_and_spare_a_good_one(seed):
    scene, events = scene_and_events(seed)
    blurred = cv2.blur(scene, (21, 3))
    glaring = np.minimum(scene.astype(int) * 3, 255).astype(np.uint8)
    for spoilt in (blurred, glaring):
        assert likeness(restored(spoilt, events), scene) > likeness(spoilt, scene) + 0.02
    assert likeness(restored(scene, events), scene) > 0.95


def test_restoring_does_not_depend_on_which_colour_is_on():
    scene, events = scene_and_events(0)
    blurred = cv2.blur(scene, (21, 3))
    swapped = events[..., ::-1].copy()
    np.testing.assert_allclose(restored(blurred, swapped), restored(blurred, events), atol=0.01)


def test_blank_events_and_blank_pictures_stay_as_they_are():
    scene, events = scene_and_events(0)
    np.testing.assert_allclose(restored(scene, np.full_like(events, 255)), scene, atol=0.01)
    assert np.isfinite(restored(np.zeros_like(scene), events)).all()


def test_levelling_brings_each_picture_to_one_exposure_and_keeps_its_hues():
    picture = noise(1, 1).float()
    good, dark, pale, blank = levelled(
        torch.cat([picture, picture / 4, 190 + picture / 4, 0 * picture])
    )
    for found in (good, dark, pale):
        assert found.mean() == pytest.approx(127.5, abs=0.01)
        assert found.std() == pytest.approx(42, abs=3)
        assert likeness(found, picture) == pytest.approx(1)
    assert (blank == 127.5).all()


@pytest.mark.parametrize("level", [False, True])
def test_only_a_levelling_network_answers_alike_in_brighter_light(level):
    network = toy_network(level_exposure=level).eval()
    rgb, events = noise(2, 1) // 2, noise(2, 5)
    assert torch.allclose(network(rgb, events), network(rgb + 120, events), atol=1e-4) == level


def test_a_run_from_before_levelling_resumes_as_the_error_says(cli, store, tmp_path):
    def stop(line):
        if line.startswith("Epoch"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vepar.train(store, "old", toy_config(level_exposure=False), watcher=Watcher(stop))
    saved = tmp_path / "old/config.toml"
    saved.write_text(saved.read_text().replace("level_exposure = false", ""))
    command = ["vepar", "train", store.path, "-o", "old"]
    advice = " ".join(cli(*command, "--config", saved).stderr.split()).partition(" it, pass ")[2]
    assert "Resuming" in cli(*command, *advice.rstrip(".").split()).stderr


@pytest.mark.parametrize("presets", [["tiny"], [], ["best-base"]], ids=str)
def test_our_forms_cost_little_more_than_the_papers(presets):
    def flops(config):
        with outline(config) as parts:
            return count_flops(*parts)

    assert 1 < flops(load_config(*presets)) / flops(load_config(*presets, "paper")) < 1.15


def test_each_attribute_reads_the_token_that_its_query_finds():
    head, tokens = Head(4, 2, attends=True), torch.eye(4)[None]
    assert_close(head(tokens), tokens.mean(1) @ head.weight.T + head.bias)
    head.queries.weight.data = 50 * torch.eye(4)[[3, 1]]
    assert_close(head(tokens)[0], head.weight[[0, 1], [3, 1]] + head.bias)
    assert head.looks(tokens)[0].argmax(0).tolist() == [3, 1]


@pytest.mark.parametrize("head", ["mean", "attention"])
def test_looks_lie_on_the_grid_of_patches(head):
    network = toy_network(head=head)
    tokens = torch.zeros(1, 6, 64)
    tokens[0, 4] = 1  # the third row's first patch
    network.forward_features = lambda rgb, events: tokens
    (network.head.queries or network.head).weight.data.fill_(1)
    looks = network.looks(noise(1, 1), noise(1, 5))
    assert_close(looks[0, 0], torch.tensor([[0.0, 0], [0, 0], [1, 0]]))


def test_the_spotlight_falls_where_the_weights_are(store):
    looks = np.zeros((1, 2, 3, 2), np.float32)
    looks[0, 0, 0, 1] = looks[0, 1, 2, 0] = 1
    picture = sheet.attention_sheet([store[0]], [pd.Series({"b": 0.9})], looks, ["a", "b"], "t")
    rows, columns = np.nonzero((picture[..., 0] > 70) & (picture[..., 2] < picture[..., 0] - 15))
    assert rows.mean() > picture.shape[0] / 2
    assert sheet.TILE[0] < columns.mean() < 1.8 * sheet.TILE[0]


def test_predict_draws_both_sheets_or_says_why_not(cli, run, store, tmp_path):
    command = ["vepar", "predict", run, store.path, "--picture", "a.png", "--attention"]
    assert "both sheets" in cli(*command, "a.png").stderr
    assert "does not name a picture" in cli(*command, "b.txt").stderr
    assert not list(tmp_path.iterdir())
    assert cli(*command, "b.png").exit_code == 0
    assert cv2.imread(str(tmp_path / "b.png")).shape[0] > 6 * sheet.TILE[1]


def test_learned_banks_need_no_first_stage_and_are_saved(store, tmp_path, monkeypatch):
    monkeypatch.setattr("vepar.training.build_banks", None)
    banks = []
    for epochs in (1, 2):
        config = toy_config(learned_banks=True, epochs=epochs, validation_share=0)
        model = vepar.load(vepar.train(store, tmp_path / str(epochs), config).folder)
        banks.append(model.network.memory.external["rgb"].bank)
    assert banks[0].shape == (3 * config.bank_centres, 64)
    assert 0 < (banks[0] - banks[1]).abs().max() < 0.1


@pytest.mark.parametrize(("balance", "expected"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_prior_thresholds_take_out_the_odds_that_the_loss_left_in(balance, expected):
    config = toy_config(thresholds="prior", balance=balance)
    found = decision_thresholds(torch.tensor([0.1, 0.9]), config)
    assert found.tolist() == pytest.approx([expected, 1 - expected])


def test_thresholds_come_from_training_labels_and_eval_shows_their_cost(cli, tmp_path):
    def rare_in_training(split, labels):
        return (labels[0] * labels[1] * labels[2], *labels[1:]) if split == "train" else labels

    store = toy_store(tmp_path / "s", edit=rare_in_training)
    model = vepar.load(vepar.train(store, "run", toy_config(thresholds="prior", epochs=1)).folder)
    assert model.thresholds == pytest.approx([1 / 8, 0.5, 0.5])

    chances, truth = model.predict(store, split="test")["red"], store.split("test").labels[:, 0]
    found = json.loads(
        cli("vepar", "eval", "run", "--json", "--ignore=green", "--ignore=busy").stdout
    )
    assert found["mA"] == ((chances > 1 / 8) == truth).mean()
    assert found["standard"]["mA"] == ((chances > 0.5) == truth).mean()
    assert (chances > 1 / 8).sum() > (chances > 0.5).sum()
    own, standard, change = cli("vepar", "eval", "run").stdout.splitlines()[-3:]
    cost = float(own.split()[5]) - float(standard.split()[5])
    assert standard.endswith("at the standard 0.5")
    assert float(change.split()[-1].rstrip(".")) == pytest.approx(cost, abs=0.011)
    listed = cli("vepar", "predict", "run", "s", "--split=test").stdout.splitlines()
    assert ["red" in line for line in listed] == (chances > 1 / 8).tolist()


def test_dropout_takes_one_modality_from_its_share_of_the_samples():
    def drawn(**changes):
        orders = training_orders(4000, toy_config(epochs=1, **changes))
        return Counter(inputs for order in orders for inputs in order.inputs)

    assert drawn() == drawn(modality_dropout=0.4, rgb_frames=0) == {"both": 4000}
    expected = {"both": 2400, "rgb": 800, "events": 800}
    assert dict(drawn(modality_dropout=0.4)) == pytest.approx(expected, abs=90)


def test_with_dropout_one_checkpoint_answers_from_events_alone(store, tmp_path):
    config = toy_config(modality_dropout=0.6, epochs=30, memory=False, restore=False)
    model = vepar.load(vepar.train(store, tmp_path / "run", config).folder)
    assert model.evaluate(inputs="events").by_attribute["mA"]["busy"] > 0.8
    assert model.evaluate(inputs="rgb").by_attribute["mA"][["red", "green"]].min() > 0.8


def test_what_each_choice_of_inputs_hands_the_network(store, run):
    order = Order([4, 4, 4, 4, 24], ["both", "rgb", "events", "shuffled", "both"])
    [(rgb, events, labels)] = load_batches(store, [order], toy_config(), torch.device("cpu"))
    assert torch.equal(rgb[1], rgb[0]) and (events[1] == 255).all()
    assert torch.equal(events[2], events[0]) and not torch.equal(rgb[2], rgb[0])
    assert torch.equal(rgb[3], rgb[0]) and torch.equal(events[3], events[4])
    assert (labels[:4] == labels[0]).all()
    with pytest.raises(EventkitError, match="inputs"):
        vepar.load(run).evaluate(inputs="none")
