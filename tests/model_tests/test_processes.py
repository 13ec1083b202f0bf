"""Training as real processes: several under torchrun, and killed ones."""

import json
import shutil
import time

import pytest
import torch

import vepar
from tests.faults.running import leftovers, moment, run, started, wait_until
from tests.faults.test_crashes import SEEDS
from tests.model_tests.toys import SET_OPTIONS, toy_store
from vepar import checkpoint

# Batches of 7 and splits of 5 and 1 do not divide between two processes.
SETTINGS = "dropout=0", "precision=fp32", "batch_size=7", "accumulate=2", "epochs=3"
TRAIN = "train", "../toy.store", "-o", "run", *SET_OPTIONS, *(f"--set={each}" for each in SETTINGS)
TORCHRUN = (
    "torchrun",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
    "-m",
    "vepar",
)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The folder of an unbroken training by one process."""
    root = tmp_path_factory.mktemp("processes")
    toy_store(root / "toy.store", train=21, val=1, test=5)
    (root / "alone").mkdir()
    assert run("vepar", *TRAIN, cwd=root / "alone").returncode == 0
    return root / "alone"


@pytest.fixture
def folder(alone):
    (folder := alone.with_name("other")).mkdir()
    yield folder
    shutil.rmtree(folder)


def weights(folder):
    return checkpoint.read_tensors(folder / "run/model.safetensors")


def assert_alike(folder, alone):
    histories = [vepar.load(each / "run").card.history for each in (folder, alone)]
    assert histories[0] == [pytest.approx(row, rel=2e-3) for row in histories[1]]
    # Adam blows up rounding where a gradient is truly zero, as for a bias before a norm.
    steps = [
        (a.float() - b).abs().flatten()
        for a, b in zip(weights(folder).values(), weights(alone).values(), strict=True)
    ]
    assert (torch.cat(steps) < 1e-5).float().mean() > 0.99


def kill_in_a_checkpoint(folder, number, delay_s=0):
    """Kill a training while it writes a checkpoint, after `number` others."""
    with started("vepar", *TRAIN, cwd=folder) as process:
        state, seen = folder / "run/resume.safetensors", set()
        assert wait_until(
            lambda: state.exists() and (seen.add(state.stat().st_mtime_ns) or len(seen) >= number),
            process,
        )
        assert wait_until(
            lambda: any(path.suffix == ".safetensors" for path in leftovers(folder)), process
        )
        time.sleep(delay_s)


def test_two_processes_make_one_processs_updates_and_scores(folder, alone):
    result = run(*TORCHRUN, *TRAIN, cwd=folder)
    assert result.returncode == 0 and result.stdout.count("Wrote run") == 1, result.stderr
    assert "with 2 processes" in result.stderr
    assert_alike(folder, alone)
    together, by_one = (
        json.loads((folder / "run/test.json").read_text()),
        vepar.load(folder / "run").evaluate(),
    )
    assert together == by_one.to_dict()


def test_a_run_resumes_on_another_number_of_processes(folder, alone):
    kill_in_a_checkpoint(folder, 2)
    result = run(*TORCHRUN, *TRAIN, cwd=folder)
    assert "Resuming after" in result.stderr and result.returncode == 0, result.stderr
    assert_alike(folder, alone)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_training_killed_in_a_checkpoint_ends_where_an_unbroken_one_does(seed, folder, alone):
    kill_in_a_checkpoint(folder, 1 + seed % 2, 0.004 * moment(seed))
    assert run("vepar", *TRAIN, cwd=folder).returncode == 0 and not leftovers(folder)
    torch.testing.assert_close(weights(folder), weights(alone), rtol=0, atol=0)
