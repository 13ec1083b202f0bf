import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from eventkit.errors import EventkitError
from eventkit.model_input import Move, mirrored_labels, model_pictures
from eventkit.representations.rendered import render
from eventkit.store.sample import Sample
from tests.model_tests.toys import toy_config, toy_network, toy_store
from vepar.bank import build_banks, centres, draw_positives
from vepar.data import Order, load_batches, plain_orders, training_orders
from vepar.splits import split_store

CPU = torch.device("cpu")


def sample(pictures=1, frames=5):
    rng = np.random.default_rng(0)
    rgb = rng.integers(256, size=(pictures, 30, 14, 3), dtype=np.uint8)
    return Sample("one", rgb, rng.poisson(0.3, (frames, 2, 30, 14)), np.arange(frames + 1))


@pytest.mark.parametrize("move", [Move(), Move(3, -10), Move(-4, 2, True), Move(10, 10, True)])
def test_one_move_serves_all_six_pictures_and_equals_pils_pad_crop_and_flip(move):
    given = sample()
    found = np.concatenate(model_pictures([given], (32, 48), moves=[move]), axis=1)[0]
    for ours, picture in zip(found, [*given.rgb, *render(given.frames)], strict=True):
        padded = ImageOps.expand(Image.fromarray(picture).resize((32, 48), Image.BILINEAR), 10)
        left, top = 10 - move.right, 10 - move.down
        theirs = padded.crop((left, top, left + 32, top + 48))
        theirs = ImageOps.mirror(theirs) if move.flip else theirs
        assert np.abs(ours - np.asarray(theirs, int)).max() <= 1


def test_a_shift_past_the_edge_leaves_black():
    assert not model_pictures([sample()], (32, 48), moves=[Move(-40, 0)]).events.any()


@pytest.mark.parametrize(
    ("stored", "wanted", "chosen"),
    [(5, 1, [2]), (5, 3, [0, 2, 4]), (5, 5, [0, 1, 2, 3, 4]), (2, 4, [0, 0, 1, 1]), (1, 2, [0, 0])],
)
def test_which_rgb_frames_are_taken(stored, wanted, chosen):
    given = sample(stored)
    assert np.array_equal(
        model_pictures([given], (14, 30), rgb_frames=wanted).rgb[0], given.rgb[chosen]
    )


def test_samples_that_cannot_share_a_batch():
    with pytest.raises(EventkitError, match="one has 4 event frames, and the model takes 5"):
        model_pictures([sample(), sample(frames=4)], (16, 16))


def test_each_epoch_is_a_new_shuffle_and_any_step_can_be_the_first():
    config = toy_config(epochs=20, max_shift=2)
    orders = list(training_orders(27, config))
    epochs = np.reshape([order.indices for order in orders], (20, 24))
    assert all(len(set(epoch)) == 24 for epoch in epochs)
    assert len(np.unique(epochs, axis=0)) == 20
    assert len({move for order in orders for move in order.moves}) == 5 * 5 * 2
    assert list(training_orders(27, config, first_step=4)) == orders[4:]
    assert list(training_orders(27, config.changed({"seed": 1}))) != orders


def test_workers_change_nothing(store):
    def pictures(workers):
        config = toy_config(workers=workers, epochs=4)
        batches = load_batches(store, training_orders(len(store), config), config, CPU)
        return torch.cat([torch.cat(batch[:2], dim=1) for batch in list(batches)])

    assert torch.equal(pictures(0), pictures(2))


def test_a_workers_error_arrives_without_its_traceback():
    config = toy_config(workers=1)
    with pytest.raises(EventkitError, match=r"^one has 4 event frames"):
        next(load_batches([sample(), sample(frames=4)], plain_orders(2, config), config, CPU))


def test_validation_holds_out_whole_persons(tmp_path):
    store = toy_store(tmp_path / "s", train=90, val=0, per_person=3)
    train, val, test = (set(part.table["group"]) for part in split_store(store, toy_config()))
    assert (len(train), len(val), len(train | val | test)) == (27, 3, 33)
    assert set(split_store(store, toy_config()).val.table["group"]) == val
    assert set(split_store(store, toy_config(seed=1)).val.table["group"]) != val


def test_rare_attributes_draw_more_of_their_positives():
    labels = (np.arange(4000)[:, None] < [4000, 500, 300, 20, 0]).astype(np.int8)  # mean 964
    drawn = draw_positives(labels, toy_config(bank_samples=100))
    assert [len(own) for own in drawn] == [50, 192, 300, 20, 0]
    assert all(labels[own, column].all() for column, own in enumerate(drawn))


def test_centres_are_cluster_means_or_the_few_features_themselves():
    features = np.array([[0, 0], [0, 2], [9, 9], [9, 9]], np.float32)
    assert sorted(centres(features, 2).tolist()) == [[0, 1], [9, 9]]
    assert centres(features, 4).tolist() == [[0, 0], [0, 2], [9, 9]]


@torch.no_grad()
def test_a_bank_of_one_centre_holds_each_attributes_mean_token(store):
    network, train, config = toy_network(), store.split("train"), toy_config(bank_centres=1)
    banks = build_banks(network, train, config)
    for modality, pictures in zip(banks, model_pictures(list(train), (32, 48)), strict=True):
        each = network.normalise(torch.from_numpy(pictures)).unbind(1)
        features = np.mean([network.backbone.vit.forward_features(p)[:, 1:] for p in each], (0, 2))
        expected = [features[column == 1].mean(0) for column in train.labels.T]
        assert np.allclose(banks[modality], expected, atol=1e-5)


def test_a_flip_trades_left_for_right_in_the_labels(tmp_path):
    store = toy_store(tmp_path / "s", attributes=["moves_left", "Moves Right", "bright"])
    order = Order([5, 5], ["both"] * 2, [Move(), Move(flip=True)])
    [batch] = load_batches(store, [order], toy_config(), torch.device("cpu"))
    assert batch.labels.tolist() == [[1, 0, 1], [0, 1, 1]]
    names = ["bagOnLeft", "upright", "LEFT-2", "RIGHT-2", "RIGHT-3"]
    found = mirrored_labels(np.array([1, 1, 0, 1, 0], np.int8), names)
    assert (found.tolist(), found.dtype) == ([-1, 1, 1, 0, -1], np.int8)
