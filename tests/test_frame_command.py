import json
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit_cli.eventkit_commands import frame
from tests.encoders import aedat2, dat, evt3, random_events, wide
from tests.processes import command_line, run_measured

EVENTS = random_events(2000, start_us=7_000_000)


def put(path, events=EVENTS, encode=aedat2):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(encode(*wide(events)))


def frames_in(path):
    with h5py.File(path) as file:
        return file["frames"][()]


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def test_the_main_job(cli):
    put("data/raw.aedat")
    result = cli("eventkit", "frame", "data/raw.aedat", "--frames", 5)
    line = (
        r"data/raw.aedat -> raw.h5: 2,000 events over 49\d.\d ms, frames 5 x 2 x 260 x 346, .*/s\n"
    )
    assert re.fullmatch(line, result.stdout)
    assert (result.exit_code, result.stderr, files()) == (0, "", ["data/raw.aedat", "raw.h5"])
    assert np.array_equal(frames_in("raw.h5"), ek.to_frames(EVENTS).frames)
    info = json.loads(cli("eventkit", "info", "raw.h5", "--json").stdout)
    assert (info["source"], info["settings"]["frames"]) == ("data/raw.aedat", 5)


@pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")
@pytest.mark.parametrize(
    ("options", "slicing"),
    [
        ("--window 0.1s --overlap 25ms", {"window_us": 100_000, "overlap": 25_000}),
        ("--frames 3 --overlap 50%", {"frames": 3, "overlap": 0.5}),
        ("--count 900 --overlap 100", {"count": 900, "overlap": 100}),
        ("--start 100ms --end .2s", {"start_us": 100_000, "end_us": 200_000, "relative": True}),
        ("--start 7.1s --absolute", {"start_us": 7_100_000}),
    ],
)
def test_options_mirror_the_library(cli, options, slicing):
    put("raw.aedat")
    assert cli("eventkit", "frame", "raw.aedat", *options.split()).exit_code == 0
    assert np.array_equal(frames_in("raw.h5"), ek.to_frames(EVENTS, **slicing).frames)


@pytest.mark.parametrize(
    "options",
    ["--frames 0", "--frames 2 --count 5", "--window 10", "--overlap 5ms", "--start 2s --end 1s"],
)
def test_bad_usage_exits_2(cli, options):
    put("raw.aedat")
    assert cli("eventkit", "frame", "raw.aedat", *options.split()).exit_code == 2
    assert files() == ["raw.aedat"]


def test_an_output_is_replaced_only_when_asked_and_an_input_never(cli):
    put("raw.aedat")
    Path("raw.h5").write_text("mine")
    refused = cli("eventkit", "frame", "raw.aedat")
    assert (refused.exit_code, Path("raw.h5").read_text()) == (1, "mine")
    assert "--overwrite" in refused.stderr
    assert cli("eventkit", "frame", "raw.aedat", "--overwrite").exit_code == 0
    assert cli("eventkit", "frame", "raw.aedat", "-o", "raw.aedat", "--overwrite").exit_code == 1

    ek.write(ek.read("raw.aedat"), "events.h5")
    assert cli("eventkit", "frame", "events.h5", "--overwrite").exit_code == 0
    assert (frames_in("events.frames.h5").sum(), ek.read("events.h5")) == (2000, EVENTS)


def test_same_named_inputs_stay_apart(cli):
    inputs = {"in/a/raw.aedat": "a/raw.aedat.h5", "in/a/raw.dat": "a/raw.dat.h5"}
    inputs |= {"in/b/raw.aedat": "b/raw.h5", "in/b/other.raw": "other.h5"}
    for n, name in enumerate(inputs, 1):
        put(name, EVENTS[:n])
    assert cli("eventkit", "frame", *inputs, "in/b/../b/raw.aedat", "-o", "out").exit_code == 0
    assert [frames_in(f"out/{name}").sum() for name in inputs.values()] == [1, 2, 3, 4]


@pytest.mark.parametrize("processes", [False, True])
def test_a_folder_goes_on_past_a_bad_file(cli, processes, monkeypatch, threads):
    threads(2)
    monkeypatch.setattr(frame, "FILES_WORTH_PROCESSES", 1 if processes else 99)
    put("in/cars/1.dat", encode=dat)
    put("in/2.misnamed", encode=evt3)
    Path("in/0.raw").touch()
    Path("in/README").write_text("Recorded on the roof.")
    result = cli("eventkit", "frame", "in", "-o", "out")
    assert result.exit_code == 1
    assert re.search(r"(?s)other file: README.*0.raw: the file is empty.*1 of 3", result.stderr)
    assert [name for name in files() if "out" in name] == ["out/2.h5", "out/cars/1.h5"]


def test_resume_does_not_take_a_damaged_file_of_a_large_batch_for_done(cli, monkeypatch):
    monkeypatch.setattr("eventkit.batch.MOST_FILES_SYNCED", 1)
    for name in "abc":
        put(f"in/{name}.aedat")
    assert cli("eventkit", "frame", "in", "-o", "out").exit_code == 0
    with h5py.File("out/b.h5") as file:
        offset = file["frames"].id.get_chunk_info(2).byte_offset
    with Path("out/b.h5").open("rb+") as file:
        file.seek(offset + 20)
        file.write(bytes(100))
    result = cli("eventkit", "frame", "in", "-o", "out", "--resume", "--overwrite")
    assert result.stdout.count("there already") == 2 and len(files()) == 6
    for name in "abc":
        assert np.array_equal(frames_in(f"out/{name}.h5"), ek.to_frames(EVENTS).frames)


def test_info_goes_on_past_a_bad_file(cli):
    put("raw.aedat")
    result = cli("eventkit", "info", "gone.raw", "raw.aedat")
    assert (result.exit_code, "gone.raw" in result.stderr) == (1, True)
    assert f"2,000 ({EVENTS.p.sum():,} ON)" in result.stdout


@pytest.mark.parametrize("room", [1000, 20_000])
@pytest.mark.parametrize("job", ["frame raw.aedat", "convert raw.aedat raw.h5"])
def test_a_failed_write_leaves_nothing(cli, job, room):
    resource = pytest.importorskip("resource")
    put("raw.aedat", random_events(50_000))
    cli("eventkit", *job.split())  # so that numba has nothing left to cache
    Path("raw.h5").unlink()
    result = subprocess.run(
        command_line("eventkit", *job.split()),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, files()) == (1, ["raw.aedat"])
    assert re.fullmatch(r"Error: .*raw.h5 could not be written: File too large.*\n", result.stderr)


def test_a_stack_larger_than_the_memory_allowed(cli):
    put("hd.raw", random_events(100_000, size=(1280, 720)), lambda *c: evt3(*c, (1280, 720)))
    peak_mb = run_measured("eventkit", "frame", "hd.raw", "--frames", 300, "--overlap", "90%")
    with h5py.File("hd.h5") as file:
        assert file["frames"].nbytes > 2e9
        assert file["frames"][299].sum() > 0
    assert peak_mb < 400


@pytest.mark.slow
def test_a_recording_larger_than_the_memory_allowed(cli):
    x, y, t, p = wide(random_events(5_000_000))
    header = len(dat(x[:0], y[:0], t[:0], p[:0]))
    with Path("long.dat").open("wb") as file:
        for copy in range(40):
            file.write(dat(x, y, t + copy * 499_000, p)[header if copy else 0 :])  # with disorder
    assert run_measured("eventkit", "frame", "long.dat") < 400
    assert run_measured("eventkit", "convert", "long.dat", "long.npz") < 400
    assert frames_in("long.h5").sum() == 200_000_000


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from eventkit_cli.main import eventkit, vepar\n"
        "for program in eventkit, vepar: program(['--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'numba', 'torch', 'h5py', 'cv2', 'pandas'} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
