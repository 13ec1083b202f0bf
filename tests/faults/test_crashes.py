"""The real commands, killed, interrupted and starved."""

import _thread
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit.store.building import build_store
from eventkit.store.plan import Spec
from tests.encoders import random_events
from tests.faults.running import (
    leftovers,
    living,
    moment,
    run,
    shards_in,
    started,
    wait_until,
    write_recordings,
)
from tests.store.made import everything, flip_a_bit

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]
BUILD = "-o", "mein Speicher ü", "--workers", 2
STORE = BUILD[1]
FILE_JOBS = {
    "frame": ("frame", "--window", "100us", "-o", "out.h5"),
    "convert": ("convert", "out.h5"),
}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.raw"
    ek.write(random_events(6_000_000, size=(160, 120), duration_us=300_000), path)
    return path


def bytes_under_way(folder):
    with suppress(FileNotFoundError):
        return sum(path.stat().st_size for path in leftovers(folder))
    return 0


def assert_resumes(dataset, folder):
    source, expected = dataset
    assert run("eventkit", "import", source, *BUILD, cwd=folder).returncode == 0
    assert everything(ek.Store(folder / STORE)) == expected and not leftovers(folder)


def assert_clear_error(status, errors, message):
    assert status == 1 and message in errors and "Traceback" not in errors, errors


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_build_resumes_to_the_same_content(seed, dataset, tmp_path):
    store = tmp_path / STORE
    with started("eventkit", "import", dataset[0], *BUILD, cwd=tmp_path) as process:
        assert wait_until(lambda: store.exists() and shards_in(store) >= int(15 * moment(seed)))
        time.sleep(0.02 * moment(seed + 100))
        process.kill()
        wait_until(lambda: not living(process.pid))  # its workers follow it unaided
    with pytest.raises(ek.EventkitError, match=r"unfinished|not a store"):
        ek.Store(store)
    assert_resumes(dataset, tmp_path)


@pytest.mark.parametrize("job", FILE_JOBS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_file_job_leaves_no_output_and_runs_again(seed, job, recording, tmp_path):
    line = "eventkit", job, recording, *FILE_JOBS[job][1:]
    with started(*line, cwd=tmp_path) as process:
        wait_until(lambda: bytes_under_way(tmp_path) > 5e6 * moment(seed), process)
    # On a busy machine the kill may come too late, and then the output must be whole.
    assert (tmp_path / "out.h5").exists() or run(*line, cwd=tmp_path).returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["out.h5"]
    if job == "convert":
        assert ek.read(tmp_path / "out.h5") == ek.read(recording)
        return
    with h5py.File(tmp_path / "out.h5") as file:
        expected = ek.to_frames(ek.read(recording), window_us=100).frames[::50]
        np.testing.assert_array_equal(file["frames"][::50], expected)


def test_frame_resumes_a_batch_but_takes_no_other_settings_for_done(dataset, cli, tmp_path):
    source = dataset[0] / "train/class0"
    cli("eventkit", "frame", source, "-o", "out")
    (tmp_path / "out/3.h5").unlink()
    result = cli("eventkit", "frame", source, "-o", "out", "--resume")
    assert result.exit_code == 0 and result.stdout.count("there already") == 213
    assert (tmp_path / "out/3.h5").exists()
    assert cli("eventkit", "frame", source, "-o", "out", "--resume", "--frames", 2).exit_code == 1


@pytest.mark.parametrize("job", ["import", *FILE_JOBS])
def test_ctrl_c_leaves_no_traceback_worker_or_temporary_file(job, dataset, recording, tmp_path):
    arguments = (dataset[0], *BUILD) if job == "import" else (recording, *FILE_JOBS[job][1:])
    with started("eventkit", job, *arguments, cwd=tmp_path) as process:
        assert wait_until(
            lambda: (
                shards_in(tmp_path / STORE) or (job != "import" and len(leftovers(tmp_path)) > 1)
            )
        )
        os.killpg(process.pid, signal.SIGINT)
        assert_clear_error(process.wait(), process.stderr.read(), "Aborted")
        wait_until(lambda: not living(process.pid))
    assert not leftovers(tmp_path) and not (tmp_path / "out.h5").exists()


def test_ctrl_c_in_a_batch_that_processes_share(tmp_path):
    source = write_recordings(tmp_path / "many", 1500, n_events=10)
    line = "eventkit", "frame", source, "-o", "out", "--workers", 2
    with started(*line, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        assert wait_until(lambda: any(tmp_path.glob("out/*/*/[0-9]*.h5")), process)
        os.killpg(process.pid, signal.SIGINT)
        assert_clear_error(process.wait(), process.stderr.read(), "Aborted")
        wait_until(lambda: not living(process.pid))
    assert not leftovers(tmp_path)


def test_a_worker_killed_for_memory(dataset, tmp_path):
    with started("eventkit", "import", dataset[0], *BUILD, cwd=tmp_path) as process:
        wait_until(lambda: shards_in(tmp_path / STORE))
        workers = [pid for pid, line in living(process.pid).items() if "popen_loky" in line]
        os.kill(workers[0], signal.SIGKILL)
        assert_clear_error(process.wait(), process.stderr.read(), "a worker died")
    assert_resumes(dataset, tmp_path)


def test_a_second_build_is_turned_away(dataset, tmp_path):
    with started("eventkit", "import", dataset[0], *BUILD, cwd=tmp_path) as first:
        wait_until(lambda: shards_in(tmp_path / STORE))
        os.killpg(first.pid, signal.SIGSTOP)
        second = run("eventkit", "import", dataset[0], *BUILD, "--overwrite", cwd=tmp_path)
        assert_clear_error(second.returncode, second.stderr, "another build is writing")
        os.killpg(first.pid, signal.SIGCONT)
        assert first.wait() == 0
    assert everything(ek.Store(tmp_path / STORE)) == dataset[1]


def test_a_source_that_vanishes(dataset, tmp_path):
    source = Path(shutil.copytree(dataset[0], tmp_path / "drive"))
    with started("eventkit", "import", source, *BUILD, cwd=tmp_path) as process:
        wait_until(lambda: shards_in(tmp_path / STORE))
        source.rename(tmp_path / "away")
        assert_clear_error(process.wait(), process.stderr.read(), "has vanished")
    (tmp_path / "away").rename(source)
    assert_resumes((source, dataset[1]), tmp_path)


def test_a_disk_that_fills_up(dataset, tmp_path):
    def limit():  # room for the plan, and not for a shard
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    result = run("eventkit", "import", dataset[0], *BUILD, cwd=tmp_path, preexec_fn=limit)
    assert_clear_error(result.returncode, result.stderr, "free space")
    assert not leftovers(tmp_path)
    assert_resumes(dataset, tmp_path)


@pytest.mark.parametrize("job", ["import", *FILE_JOBS])
def test_a_read_only_folder(job, dataset, recording, tmp_path):
    tmp_path.chmod(0o555)
    folder = Path("/sys") if os.access(tmp_path, os.W_OK) else tmp_path  # root may write elsewhere
    arguments = (dataset[0], *BUILD) if job == "import" else (recording, *FILE_JOBS[job][1:])
    result = run("eventkit", job, *arguments, cwd=folder)
    assert_clear_error(result.returncode, result.stderr, "could not be written")


def test_damage_is_caught_on_reading_and_only_its_shards_are_made_again(dataset, cli, tmp_path):
    cli("eventkit", "import", dataset[0], "-o", STORE)
    store, shards = ek.Store(STORE), sorted((tmp_path / STORE).glob("shards/*.h5"))
    flip_a_bit(shards[2], int(store._index["place"]["offsets"][64, 0]) + 9)
    os.truncate(shards[5], 4000)
    for index in (64, 191):
        with pytest.raises(ek.EventkitError, match="is damaged"):
            store[index]
    errors = cli("eventkit", "check", STORE).stderr
    assert "00002.h5 is damaged" in errors and "00005.h5 is damaged" in errors
    assert "made     64 samples" in cli("eventkit", "import", dataset[0], "-o", STORE).stdout
    assert everything(ek.Store(STORE)) == dataset[1]


def test_an_install_where_no_cache_can_be_written(tmp_path):
    package = shutil.copytree(
        Path(ek.__file__).parent,
        tmp_path / "eventkit",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # a file in the folder's place stops even root
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(package / "__pycache__"))
    script = "import eventkit as ek; print(ek.__file__, ek.to_voxels(ek.Events(*[[1]] * 4)).sum())"
    environment = os.environ | nowhere | {"NUMBA_CACHE_DIR": ""}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert output.split() == [str(package / "__init__.py"), "1.0"]


def test_ctrl_c_reaches_a_thread_in_the_middle_of_a_file(recording, tmp_path):
    reading = threading.Event()

    def endless(specs):
        while True:
            for _ in ek.open(recording):
                reading.set()

    def progress(done, total):
        threading.Thread(target=lambda: reading.wait() and _thread.interrupt_main()).start()

    with pytest.raises(KeyboardInterrupt):
        build_store(
            tmp_path / "out", [Spec("a", "a", "a")], endless, settings={}, progress=progress
        )
    assert not leftovers(tmp_path) and len(ek.read(recording)) == 6_000_000
