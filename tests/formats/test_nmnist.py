import numpy as np
import pytest
from hypothesis import given

from eventkit.errors import EventkitError
from eventkit.formats import nmnist
from eventkit.options import ReadOptions
from tests.formats import binary_checks as checks

MARKER = bytes([0, 240, 0, 0, 0])
ROWS = checks.random_rows(60, 34, 34, 300)


def encode(rows):
    return b"".join(bytes([x, y]) + (p << 23 | t % 2**23).to_bytes(3, "big") for x, y, t, p in rows)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "digit.bin"


@given(checks.streams(256, 240, 100_000, start=1))
def test_round_trip(path, rows):
    found, recording = checks.load(path, encode(rows))
    assert (found, recording.format) == (rows, "nmnist_bin")


def test_markers_delay_later_events_across_chunks(path, threads):
    threads(3)
    rows = checks.random_rows(80_000, 240, 180, 3)
    data, markers = [], 0
    for x, y, t, p in rows:
        data.append(MARKER * (t // 8192 - markers) + encode([(x, y, t % 8192, p)]))
        markers = t // 8192
    path.write_bytes(b"".join(data))
    checks.assert_every_route_gives(path, rows)


def test_wraps_are_undone_and_a_reset_is_refused(path):
    rows = checks.random_rows(400, 34, 34, 100_000)
    found, recording = checks.load(path, encode(rows))
    assert found == rows
    assert "undid 2 wraps of the 23-bit clock" in recording.notes
    with pytest.raises(EventkitError, match="clock is reset"):
        checks.load(path, encode(rows[:40] + rows[:40]))


def test_a_long_file_is_known_by_its_content_under_any_name(tmp_path):
    rows = checks.random_rows(600, 34, 34)
    assert checks.load(tmp_path / "digit.dat", encode(rows))[0] == rows


@pytest.mark.parametrize("name", ["other.bin", "other.dat"])
@pytest.mark.parametrize(
    "data",
    [
        np.random.default_rng(0).bytes(5000),
        bytes(5000),
        b"\xff" * 5000,
        np.arange(1250, dtype=np.float32).tobytes(),
        np.arange(625, dtype=np.int64).tobytes(),
        np.array([(i * 77 % 2**15, 9 * i) for i in range(1000)], ">u2,>u4").tobytes(),
        b"the quick brown fox jumps over the lazy dog\n" * 100,
        b"abc",
        bytes(range(256)) * 9,
    ],
    ids=["noise", "zeros", "ones", "floats", "integers", "aedat1", "prose", "tiny", "ramp"],
)
def test_other_bytes_are_not_taken(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert nmnist.open_reader(tmp_path / name, ReadOptions()) is None


def test_a_cut_file_gives_every_whole_record(path):
    data = encode(ROWS)
    lengths = checks.lengths_when_cut(path, data, ROWS)
    assert all(lengths[size] == size // 5 for size in range(15, len(data)))
    assert checks.was_cut(checks.load(path, data[:-1])[1])


@given(checks.CHANGES)
def test_changed_bytes(path, changes):
    checks.assert_survives(path, encode(ROWS), changes)
