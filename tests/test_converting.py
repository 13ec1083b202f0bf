import json
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eventkit as ek
from tests.encoders import dat, random_events, wide
from tests.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")
SUFFIXES = [".h5", ".aedat4", ".aedat", ".raw", ".npz", ".csv"]
UNIX_US = 1_700_000_000_000_000
EVENTS = random_events(2000)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=20)
@given(data=st.data())
def test_writing_then_reading_is_the_identity(suffix, data, tmp_path):
    starts = {".aedat": [0, 2**31], ".raw": [0, 2**24 - 5, 2**36], ".aedat4": [0, UNIX_US]}
    events = random_events(
        data.draw(st.sampled_from([0, 1, 2, 300, 2**17, 2**17 + 1])),
        size=data.draw(st.sampled_from([(128, 128), (240, 180), (640, 480)])),
        start_us=data.draw(st.sampled_from(starts.get(suffix, [0, -70, UNIX_US]))),
        duration_us=data.draw(st.sampled_from([1, 5000, 10**8])),
    )
    path = tmp_path / f"events{suffix}"
    assert ek.write(events, path, overwrite=True) == len(events)
    assert ek.read(path, size=(events.width, events.height) if suffix == ".csv" else None) == events


def by_evutils(path):
    events = pytest.importorskip("evutils.io").EventReader(path).read_all()
    return events.x, events.y, events.t, events.p


def by_evutils_mirrored(path):
    x, y, t, p = by_evutils(path)
    return 345 - x, 259 - y, t, p  # it leaves AEDAT 2's mirrors in place


def by_faery(path):
    events = pytest.importorskip("faery").events_stream_from_file(path).to_array()
    return events["x"], events["y"], events["t"], events["on"]


def by_dv_processing(path):
    recording = pytest.importorskip("dv_processing").io.MonoCameraRecording(str(path))
    first, last = recording.getTimeRange()  # from the table, through which it also seeks
    events = recording.getEventsTimeRange(first, last + 1).numpy().copy()
    return events["x"], events["y"], events["timestamp"], events["polarity"]


def by_pandas(path):
    return pd.read_csv(path)[["x", "y", "t_us", "p"]].to_numpy().T


@pytest.mark.parametrize(
    ("suffix", "peer"),
    [
        (".h5", by_evutils),
        (".aedat4", by_dv_processing),
        (".aedat4", by_faery),
        (".aedat", by_evutils_mirrored),
        (".raw", by_evutils),
        (".raw", by_faery),
        (".npz", by_evutils),
        (".csv", by_pandas),
    ],
)
def test_a_peer_reads_it_back(suffix, peer, tmp_path):
    events = random_events(150_000, start_us=10**7, duration_us=5 * 10**7)
    ek.write(events, tmp_path / "source.npz")
    ek.write(ek.downsample(ek.open(tmp_path / "source.npz"), 1), tmp_path / f"events{suffix}")
    assert np.array_equal(peer(tmp_path / f"events{suffix}"), wide(events))


@pytest.mark.parametrize("start_us", [5_500, UNIX_US])
def test_plain_h5py_finds_a_millisecond_by_the_index(start_us, tmp_path):
    events = random_events(300_000, start_us=start_us)
    ek.write(events, tmp_path / "events.h5")
    with h5py.File(tmp_path / "events.h5") as file:
        t, index = file["events/t"][()], file["ms_to_idx"][()]
        assert np.array_equal(t + file["t_offset"][()], events.t)
    assert np.array_equal(index, t.searchsorted(np.arange(t[-1] // 1000 + 1) * 1000))


@pytest.mark.parametrize(
    ("name", "events", "message"),
    [
        ("a.aedat", random_events(9, start_us=UNIX_US), "holds times.*--from-zero"),
        ("a.raw", random_events(9, start_us=UNIX_US), "holds times.*--from-zero"),
        ("a.aedat4", random_events(9, start_us=-(10**6)), "holds times"),
        ("a.aedat", random_events(9, size=(1280, 720)), "not 1280x720"),
        ("a.raw", random_events(9, size=(4000, 9)), "not 4000x9"),
        ("a.xyz", EVENTS, "--format"),
    ],
)
def test_a_target_that_cannot_hold_the_data_is_refused(name, events, message, tmp_path):
    with pytest.raises(ek.EventkitError, match=message):
        ek.write(events, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_command_takes_a_part_and_counts_from_zero(cli):
    Path("in.dat").write_bytes(dat(*wide(EVENTS)))
    options = ["--start", "0.1s", "--end", "200ms", "--from-zero"]
    result = cli("eventkit", "convert", "in.dat", "out.raw", *options)
    x, y, t, p = wide(EVENTS.between(EVENTS.t[0] + 100_000, EVENTS.t[0] + 200_000))
    assert ek.read("out.raw") == ek.Events(x, y, t - t[0], p, 346, 260)
    assert result.stdout == f"in.dat -> out.raw: {t.size} events\n"
    assert f"left out {2000 - t.size:,} events" in result.stderr
    assert cli("eventkit", "convert", "in.dat", "out.raw").exit_code == 1
    assert cli("eventkit", "convert", "out.raw", "out.raw", "--overwrite").exit_code == 1


def test_what_is_left_behind_is_reported(cli):
    source = shared("recordings/aedat4_davis346_frames_lz4.aedat4")
    result = cli("eventkit", "convert", source, "out.csv")
    assert re.search("3 pictures; IMU samples; triggers; .* 346 x 260", result.stderr)


def settings_in(path):
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file.attrs["settings"]
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays["settings"].item()
    return re.search(rb"eventkit(?:_settings |Settings[^>]*>)(\{.*\})", path.read_bytes())[1]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_filters_settings_are_kept_or_reported(suffix, cli):
    ek.write(EVENTS, "in.npz")
    result = cli("eventkit", "convert", "in.npz", f"out{suffix}", "--refractory", "90ms")
    assert ek.read(f"out{suffix}", size=(346, 260)) == ek.refractory(EVENTS, 90_000)
    assert ("the filters' settings" in result.stderr) == (suffix == ".csv")
    if suffix != ".csv":
        steps = json.loads(settings_in(Path(f"out{suffix}")))["steps"]
        assert steps == [{"step": "refractory", "period_us": 90_000}]
