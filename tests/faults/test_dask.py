"""A real scheduler and two workers on loopback."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import eventkit as ek
from tests.datasets.test_crop import walkers
from tests.faults.running import leftovers, run, shards_in, started, wait_until
from tests.sources.drawn import tracklet
from tests.store.made import everything

distributed = pytest.importorskip("distributed")

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOCAL = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"


@contextmanager
def cluster(folder, workers, **environment):
    """Yields the scheduler's address and the worker processes."""
    folder.mkdir(exist_ok=True)
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            line = "dask", *arguments, *LOCAL, "--scheduler-file", file
            return stack.enter_context(
                started(*line, cwd=folder, env=os.environ | environment, **QUIET)
            )

        start("scheduler", "--port", 0)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        processes = [start("worker", "--nthreads", 1, "--no-nanny") for _ in range(workers)]
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(workers)
        yield address, processes


def test_every_command_on_a_cluster_that_then_loses_a_worker(dataset, cli, tmp_path):
    source, expected = dataset
    for k in range(3):
        tracklet(tmp_path / f"clips/{k}")
    with cluster(tmp_path / "cluster", 2) as (address, workers):
        for job in (("simulate", "clips"), ("import", source / "train/class1")):
            assert cli("eventkit", *job, "-o", "here", "--overwrite").exit_code == 0
            assert (
                cli(
                    "eventkit", *job, "-o", "there", "--overwrite", "--scheduler", address
                ).exit_code
                == 0
            )
            assert everything(ek.Store("there")) == everything(ek.Store("here"))

        result = cli(
            "eventkit", "frame", source / "train/class0", "-o", "out", "--scheduler", address
        )
        assert result.exit_code == 0 and len(list((tmp_path / "out").iterdir())) == 214
        local = ek.to_frames(ek.read(source / "train/class0/3.dat")).frames
        np.testing.assert_array_equal(ek.read_sample_file("out/3.h5").frames, local)

        with started(
            "eventkit", "import", source, "-o", "big", "--scheduler", address, cwd=tmp_path
        ) as build:
            wait_until(lambda: shards_in(tmp_path / "big") >= 2)
            os.kill(workers[0].pid, signal.SIGKILL)
            assert shards_in(tmp_path / "big") < 20 and build.wait() == 0
        assert everything(ek.Store("big")) == expected and not leftovers(tmp_path)

        cli("eventkit", "crop", *walkers(), "-o", "here", "--overwrite")
        cli("eventkit", "crop", *walkers(), "-o", "there", "--overwrite", "--scheduler", address)
        assert everything(ek.Store("there")) == everything(ek.Store("here"))


def test_a_worker_of_another_version_or_without_the_source_is_named(dataset, tmp_path):
    other = tmp_path / "site/eventkit_vepar-0.0.1.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Metadata-Version: 2.1\nName: eventkit-vepar\nVersion: 0.0.1\n")
    with cluster(tmp_path / "cluster", 1, PYTHONPATH=str(other.parent)) as (address, _):
        result = run("eventkit", "import", dataset[0], "--scheduler", address, cwd=tmp_path)
        assert result.returncode == 1 and "Traceback" not in result.stderr
        assert (
            "the worker tcp://127.0.0.1:" in result.stderr and "has eventkit 0.0.1" in result.stderr
        )

        (other / "METADATA").unlink()
        other.rmdir()
        (tmp_path / "data").symlink_to(dataset[0])
        # This path leads each process to its own folder, as a local disk would.
        result = run(
            "eventkit", "import", "/proc/self/cwd/data", "--scheduler", address, cwd=tmp_path
        )
        assert result.returncode == 1 and "cannot see /proc/self/cwd/data" in result.stderr
    assert not list(tmp_path.glob("*.store"))
