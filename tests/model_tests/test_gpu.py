"""What differs on a CUDA card. Skipped without one."""

import numpy as np
import pytest
import torch

import vepar
from tests.model_tests.toys import toy_config
from vepar.training import Watcher

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


@pytest.mark.parametrize(
    "changes",
    [
        {"precision": "auto"},
        {"precision": "fp16", "workers": 0},
        {"precision": "bf16", "accumulate": 2, "gradient_checkpointing": True, "workers": 2},
    ],
    ids=str,
)
def test_a_card_learns_and_a_cpu_gives_the_same_answers(store, tmp_path, changes):
    result = vepar.train(store, tmp_path / "run", toy_config(epochs=25, device="auto", **changes))
    assert result.test.by_attribute["mA"][["red", "green"]].min() > 0.8
    on_card, on_cpu = vepar.load(result.folder), vepar.load(result.folder, device="cpu")
    assert on_card.network.device.type == "cuda"
    np.testing.assert_allclose(on_card.predict(store), on_cpu.predict(store), atol=2e-3)


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda"), ("cuda", "cuda")])
def test_a_run_resumes_on_another_device(store, tmp_path, first, second):
    def stop(line):
        if line.startswith("Epoch 2/"):
            raise KeyboardInterrupt

    config = toy_config(epochs=4, dropout=0.0, workers=0)
    whole = vepar.train(store, tmp_path / "whole", config).folder
    with pytest.raises(KeyboardInterrupt):
        vepar.train(
            store, tmp_path / "run", config.changed({"device": first}), watcher=Watcher(stop)
        )
    resumed = vepar.train(store, tmp_path / "run", config.changed({"device": second})).folder
    np.testing.assert_allclose(*(vepar.load(r).predict(store) for r in (whole, resumed)), atol=0.02)
