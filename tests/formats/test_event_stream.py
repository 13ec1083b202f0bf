import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventkit.errors import EventkitError
from tests.formats import binary_checks as checks

DVS, ATIS = 1, 2
ROWS = checks.random_rows(30, 320, 300, 400)


def header(kind, width=320, height=300, version=2):
    return b"Event Stream" + struct.pack("<BBBBHH", version, 0, 0, kind, width, height)


def encode(rows, kind):
    data, now = bytearray(header(kind)), 0
    for x, y, t, p in rows:
        place = struct.pack("<HH", x, 299 - y)
        if kind == DVS:
            overflows, step = divmod(t - now, 127)
            data += b"\xfe" * (x % 3 == 0) + b"\xff" * overflows + bytes([step << 1 | p]) + place
        else:
            overflows, step = divmod(t - now, 63)
            data += b"\xff" * (overflows // 3) + bytes([0xFC | overflows % 3])
            # An exposure reading carries half of the step.
            data += bytes([step // 2 << 2 | p << 1 | 1]) + place
            data += bytes([(step - step // 2) << 2 | p << 1]) + place
        now = t
    return bytes(data)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording.es"


@given(checks.streams(320, 300, 1000), st.sampled_from([DVS, ATIS]))
def test_round_trip(path, rows, kind):
    found, recording = checks.load(path, encode(rows, kind))
    assert found == rows
    assert (recording.format, recording.width, recording.height) == ("es", 320, 300)
    assert recording.notes == []


@pytest.mark.parametrize("kind", [DVS, ATIS])
def test_many_pieces_on_several_threads(path, kind, threads, monkeypatch):
    monkeypatch.setattr("eventkit.formats.event_stream.PIECE_BYTES", 1001)
    threads(3)
    rows = checks.random_rows(3000, 320, 300, 200)
    path.write_bytes(encode(rows, kind))
    checks.assert_every_route_gives(path, rows)


@pytest.mark.parametrize("kind", [DVS, ATIS])
def test_faery_agrees(path, kind):
    faery = pytest.importorskip("faery")
    path.write_bytes(encode(ROWS, kind))
    theirs = faery.events_stream_from_file(path).to_array()
    assert checks.rows_of_columns(*(theirs[name] for name in ("x", "y", "t", "on"))) == ROWS


def test_a_larger_size_does_not_move_the_rows(path):
    assert checks.load(path, encode(ROWS, DVS), size=(640, 480))[0] == ROWS


@pytest.mark.parametrize("kind", [DVS, ATIS])
def test_a_cut_file_gives_every_whole_record(path, kind):
    lengths = checks.lengths_when_cut(path, encode(ROWS, kind), ROWS)
    for count in range(1, len(ROWS)):
        end = len(encode(ROWS[:count], kind))
        assert (lengths[end - 1], lengths[end]) == (count - 1, count)


def test_zeros_after_a_power_cut_are_no_events(path):
    rows = [*ROWS, (1, 2, ROWS[-1][2], 1)]
    found, recording = checks.load(path, encode(rows, DVS) + bytes(4000))
    assert found == rows
    assert checks.was_cut(recording)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (header(4), "type colour"),
        (header(DVS, version=1), "version 1"),
        (header(DVS)[:17], "inside its header"),
        (header(DVS, 65535, 65535), "outside the limit"),
    ],
)
def test_refusals_name_the_cause(path, data, cause):
    with pytest.raises(EventkitError, match=cause):
        checks.load(path, data)


@given(checks.CHANGES, st.sampled_from([DVS, ATIS]))
def test_changed_bytes(path, changes, kind):
    checks.assert_survives(path, encode(ROWS, kind), changes)
