import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventkit.errors import EventkitError
from tests.formats import binary_checks as checks

ROWS = checks.random_rows(30, 128, 128)
PICTURE = np.arange(24, dtype=np.uint16).reshape(4, 6) * 1000


def header(*chips, version="3.1"):
    sources = "".join(f"#Source {i + 1}: {chip}\r\n" for i, chip in enumerate(chips))
    end = "#!END-HEADER\r\n" if version == "3.1" else ""
    return f"#!AER-DAT{version}\r\n#Format: RAW\r\n{sources}{end}".encode()


def packet(kind, records, source=1, overflow=0, spare=0):
    size, valid = len(records[0]), sum(record[0] & 1 for record in records)
    counts = len(records) + spare, len(records), valid
    head = struct.pack("<HhIIIIII", kind, source, size, 4, overflow, *counts)
    return head + b"".join(records) + b"\x01" * size * spare


def event(x, y, t, p, valid=1):
    return struct.pack("<II", x << 17 | y << 2 | p << 1 | valid, t % 2**31)


def events(rows, source=1, per_packet=7):
    """Packets of events, with invalid ones, spare room and packets of other types among them."""
    packets = []
    for overflow in sorted({t >> 31 for _, _, t, _ in rows}):
        for group in checks.groups([row for row in rows if row[2] >> 31 == overflow], per_packet):
            records = [event(*row) for row in group]
            records[1:1] = [event(1, 1, 0, 1, valid=0)] * (group[0][0] % 2)
            packets.append(packet(1, records, source, overflow, spare=group[0][1] % 2))
            packets.append(packet(77, [b"\x01unknown"], source))
    return b"".join(packets)


def frame(pixels, start_us, end_us, valid=1):
    height, width, channels = np.atleast_3d(pixels).shape
    head = struct.pack("<9I", channels << 1 | valid, 0, 0, start_us, end_us, width, height, 0, 0)
    return head + pixels.tobytes()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gesture.aedat"


@given(checks.streams(346, 260, start=2**31 - 1000), st.integers(1, 9))
def test_round_trip_over_the_overflow(path, rows, per_packet):
    found, recording = checks.load(path, header("DAVIS346B") + events(rows, 1, per_packet))
    assert found == rows
    assert (recording.format, recording.width, recording.height) == ("aedat3", 346, 260)
    assert recording.notes == []


@pytest.mark.parametrize("per_packet", [9, 500])
def test_many_pieces_on_several_threads(path, per_packet, threads, monkeypatch):
    monkeypatch.setattr("eventkit.formats.aedat3.PIECE_BYTES", 1000)
    threads(3)
    rows = checks.random_rows(3000, 128, 128)
    path.write_bytes(header("DVS128") + events(rows, 1, per_packet))
    checks.assert_every_route_gives(path, rows)


def test_evutils_agrees(path):
    reader = pytest.importorskip("evutils.io").EventReader
    path.write_bytes(header("DVS128") + packet(1, [event(*row) for row in ROWS]))
    theirs = reader(path).read_all()
    assert checks.rows_of_columns(*(theirs[name] for name in "xytp")) == checks.load(path)[0]


def test_version_3_0_counts_rows_from_the_bottom(path):
    data = events([(x, 179 - y, t, p) for x, y, t, p in ROWS]) + packet(2, [frame(PICTURE, 1, 3)])
    found, recording = checks.load(path, header("DAVIS240C", version="3.0") + data)
    assert found == ROWS
    assert np.array_equal(next(recording.images()).pixels, PICTURE[::-1])
    with pytest.raises(EventkitError, match="--size"):
        checks.load(path, header("Prototype", version="3.0") + data)
    assert checks.load(path, size=(240, 180))[0] == ROWS


def test_a_copy_keeps_its_camera(path):
    data = header("File\r\n#-Source 0: DAVIS240C") + events(ROWS)
    assert checks.load(path, data)[1].width == 240


def test_one_of_two_sources_is_chosen(path):
    data = header("DVS128", "DAVIS240C") + events(ROWS[:10]) + events(ROWS[10:], source=2)
    with pytest.raises(EventkitError, match=r"--camera.*source 1 DVS128.*source 2 DAVIS240C"):
        checks.load(path, data)
    assert checks.load(path, camera=0)[0] == ROWS[:10]
    found, recording = checks.load(path, camera="davis")
    assert (found, recording.width) == (ROWS[10:], 240)


def test_pictures(path):
    colour = np.dstack([PICTURE, PICTURE + 1, PICTURE + 2])
    frames = packet(2, [frame(PICTURE, 1, 2, valid=0), frame(PICTURE, 100, 200)])
    frames += packet(2, [frame(colour, 10, 30)], overflow=1)
    _, recording = checks.load(path, header("DAVIS240C") + frames + events(ROWS))
    first, second = recording.images()
    assert recording.summary().n_images == 2
    assert (first[1:], second.t_us) == ((150, 100, 200), 2**31 + 20)
    assert np.array_equal(first.pixels, PICTURE)
    assert np.array_equal(second.pixels, colour)


def test_compressed_pictures_cost_no_events_and_compressed_events_are_refused(path):
    def compressed(kind):
        return struct.pack("<HhIIIIII", 0x8000 | kind, 1, 8, 4, 0, 5, 9, 9) + b"12345"

    assert checks.load(path, header("DVS128") + compressed(2) + events(ROWS))[0] == ROWS
    with pytest.raises(EventkitError, match="compressed"):
        checks.load(path, header("DVS128") + events(ROWS) + compressed(1))


def test_a_reset_is_refused_or_joined(path):
    reset = packet(0, [struct.pack("<II", 1 << 1 | 1, 2**31 - 1)])
    data = header("DVS128") + events([(1, 1, 10**6, 1)]) + reset + events([(2, 2, 5, 0)])
    with pytest.raises(EventkitError, match="clock is reset"):
        checks.load(path, data)
    assert checks.load(path, on_reset="join")[0] == [(1, 1, 10**6, 1), (2, 2, 10**6 + 1, 0)]


@pytest.mark.parametrize(("size", "capacity"), [(8, 2**31 - 1), (0, 1), (8, -1), (4, 2)])
def test_an_absurd_packet_is_refused(path, size, capacity):
    head = struct.pack("<hhiiiiii", 1, 1, size, 4, 0, capacity, 1, 1)
    with pytest.raises(EventkitError, match=r"packet at byte \d+ is damaged"):
        checks.load(path, header("DVS128") + head + events(ROWS))


def test_a_cut_file_gives_every_whole_record(path):
    data = header("DVS128") + events(ROWS)
    lengths = checks.lengths_when_cut(path, data, ROWS)
    for count, row in enumerate(ROWS):
        end = data.index(event(*row)) + 8
        assert (lengths[end - 1], lengths[end]) == (count, count + 1)


@pytest.mark.parametrize("zeros", [0, 4096])
def test_a_cut_is_reported(path, zeros):
    found, recording = checks.load(path, header("DVS128") + events(ROWS)[:-3] + bytes(zeros))
    assert found == ROWS
    assert checks.was_cut(recording)


@given(checks.CHANGES)
def test_changed_bytes(path, changes):
    data = header("DVS128") + packet(2, [frame(PICTURE, 1, 2)]) + events(ROWS)
    checks.assert_survives(path, data, changes)
