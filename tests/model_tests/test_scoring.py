import json
import math

import numpy as np
import pytest
import torch

from tests.shared import shared
from vepar.loss import positive_ratios, weighted_bce
from vepar.metrics import score


def test_the_values_of_the_authors_functions():
    cases = json.loads(shared("notes/metric_vectors.json").read_text())["cases"]
    assert cases
    for case in cases:
        labels, logits = torch.tensor(case["labels"]), torch.tensor(case["logits"]).double()
        ratios, expected = torch.tensor(case["positive_ratios"]).double(), case["expected"]
        scores = score(logits.sigmoid().numpy(), labels.numpy(), "abcde"[: len(ratios)])
        found = [*scores.overall().values(), weighted_bce(logits, labels, ratios).item()]
        keys = ["mA", "Acc", "P", "R", "F1", "weighted_bce"]
        assert found == pytest.approx([expected[key] for key in keys], rel=1e-6), case["name"]
        assert scores.by_attribute["mA"].tolist() == pytest.approx(expected["mA_per_attribute"])


def test_metrics_worked_out_by_hand():
    labels = np.array([[1, 0], [1, 1], [0, 1], [0, 0]])
    said = np.array([[0.9, 0.6], [0.5, 0.7], [0.1, 0.8], [0.2, 0.3]])  # 0.5 is a no
    scores = score(said, labels, ["hat", "bag"])
    overall = {
        "mA": 0.75,
        "accuracy": (1 / 2 + 1 / 2 + 1 + 0) / 4,
        "precision": (1 / 2 + 1 + 1 + 0) / 4,
        "recall": (1 + 1 / 2 + 1 + 0) / 4,
        "f1": 0.625,
    }
    per_attribute = {"hat": 0.75, "bag": 0.75}
    assert scores.to_dict() == overall | {
        "samples": 4,
        "per_attribute": per_attribute,
        "standard": overall,
    }


@pytest.mark.parametrize("guess", [0.0, 1.0])
def test_unknown_labels_are_left_out_of_the_metrics(guess):
    labels = np.array([[1, 0, -1], [0, 1, -1], [1, -1, -1], [-1, -1, -1]])
    scores = score(np.where(labels < 0, guess, labels), labels, ["a", "b", "never known"])
    assert set(scores.overall().values()) == {1.0}
    assert (scores.samples, scores.by_attribute.index.tolist()) == (3, ["a", "b"])


def test_the_loss_weighs_by_rarity_and_leaves_out_unknown_labels():
    labels = torch.tensor([[1, -1], [0, -1], [0, -1], [0, -1], [-1, -1]], dtype=torch.int8)
    ratios, logits = positive_ratios(labels), torch.zeros(5, 2, requires_grad=True)
    loss = weighted_bce(logits, labels, ratios)
    loss.backward()
    assert ratios.tolist() == [0.25, 0]
    assert loss.item() == pytest.approx(math.log(2) * (math.exp(0.75) + 3 * math.exp(0.25)) / 5)
    assert torch.equal(logits.grad == 0, labels == -1)
