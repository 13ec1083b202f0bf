import pickle
import shutil
import sqlite3
import struct
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eventkit.errors import EventkitError, UnknownFormat
from tests.formats import binary_checks as checks

pytest.importorskip("rosbags")
pytest.importorskip("mcap")
from tests.formats import ros_encoders as encoders

CONTAINERS = ["bag", "bag bz2", "bag lz4", "db3", "mcap", "mcap lz4", "mcap zstd", "mcap unchunked"]
FORMATS = {"bag": "ros1_bag", "db3": "ros2_db3", "mcap": "ros2_mcap"}
ENCODINGS = ["dvs", *encoders.ENCODERS]
ROWS = checks.random_rows(60, 346, 260, start=1000)
OTHER = ("/imu", "maker_msgs/msg/Unheard", b"\xff" * 11)


def messages(rows, container, encoding="dvs", per_message=10, topic="/events", **fields):
    """Messages of events, each after one of a type that nobody knows."""
    is_cdr = not container.startswith("bag")
    return [
        message
        for group in checks.groups(rows, per_message)
        for message in (OTHER, (topic, *encoders.message(group, encoding, is_cdr, **fields)))
    ]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a recording #1?.data"


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=25)
@given(
    rows=checks.streams(346, 260, 3000, start=1),
    container=st.sampled_from(CONTAINERS),
    frame=st.text("ab", max_size=8),  # its length moves every later field
)
def test_round_trip(path, encoding, rows, container, frame):
    encoders.write(path, container, messages(rows, container, encoding, frame=frame))
    found, recording = checks.load(path)
    assert found == rows
    assert (recording.width, recording.height, recording.notes) == (346, 260, [])
    assert recording.format == FORMATS[container.split()[0]]


@pytest.mark.parametrize("encoding", ["dvs", "evt3"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_many_pieces_on_several_threads(path, container, encoding, threads, monkeypatch):
    for module in ("ros_containers", "ros_db3"):
        monkeypatch.setattr(f"eventkit.formats.{module}.PIECE_BYTES", 1000)
    threads(3)
    rows = checks.random_rows(1000, 346, 260)
    encoders.write(path, container, messages(rows, container, encoding, 30))
    checks.assert_every_route_gives(path, rows)
    assert len(pickle.loads(pickle.dumps(checks.load(path)[1])).read()) == 1000


@pytest.mark.parametrize(
    ("encoding", "start_us"),
    [("evt3", 2**24), ("libcaer", 2**31), ("dvs", 1_700_000_000 * 10**6), ("mono", 2**50)],
)
def test_wraps_and_large_times(path, encoding, start_us):
    rows = checks.random_rows(50, 346, 260, start=start_us - 150)
    encoders.write(path, "db3", messages(rows, "db3", encoding))
    assert checks.load(path)[0] == rows


def test_a_reset_is_refused(path):
    encoders.write(path, "bag", messages([(1, 1, 10**6, 1), *ROWS], "bag"))
    with pytest.raises(EventkitError, match="clock is reset"):
        checks.load(path)


def test_evt3_runs_across_messages_from_its_first_full_event(path):
    stream = struct.pack("<3H", 0x2001, 0x6005, 0x2002) + encoders.evt3(ROWS, 0)[1]
    parts = [encoders.message([], "evt3", True, payload=part) for part in checks.groups(stream, 6)]
    encoders.write(path, "mcap", [("/events", *part) for part in parts])
    found, recording = checks.load(path)
    assert found == ROWS
    assert "dropped 2 events" in recording.notes[0]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_empty_messages_and_an_unstated_size(path, encoding):
    empty = ("/events", *encoders.message([], encoding, True, size=(0, 0)))
    encoders.write(path, "db3", [empty, *messages(ROWS, "db3", encoding, size=(0, 0)), empty])
    found, recording = checks.load(path)
    assert (found, recording.width) == (ROWS, max(x for x, *_ in ROWS) + 1)


@pytest.mark.parametrize("container", ["bag", "db3", "mcap"])
def test_one_of_two_topics_is_chosen(path, container):
    left = messages(ROWS[:20], container, "dvs", topic="/left/events")
    right = messages(ROWS[20:], container, "evt3", topic="/right/events")
    encoders.write(path, container, left + right)
    with pytest.raises(EventkitError, match=r"--camera.*/left/events.*/right/events"):
        checks.load(path)
    assert checks.load(path, camera="left")[0] == ROWS[:20]
    assert checks.load(path, camera=1)[0] == ROWS[20:]


def test_a_topic_in_another_encoding_costs_no_events(path):
    triggers = ("/trigger", *encoders.message([], "trigger", True, payload=bytes(8)))
    encoders.write(path, "mcap", [triggers, *messages(ROWS, "mcap")])
    assert checks.load(path)[0] == ROWS
    encoders.write(path, "mcap", [triggers])
    with pytest.raises(EventkitError, match="encoding trigger"):
        checks.load(path)


@pytest.mark.parametrize("container", ["bag", "db3", "mcap"])
def test_a_change_of_encoding_is_refused(path, container):
    mixed = messages(ROWS[:20], container, "mono") + messages(ROWS[20:], container, "evt3")
    encoders.write(path, container, mixed)
    with pytest.raises(EventkitError, match="changes from 'mono' to 'evt3'"):
        checks.load(path)


@pytest.mark.parametrize("container", CONTAINERS)
def test_large_messages_between_small_ones(path, container, monkeypatch):
    monkeypatch.setattr("eventkit.formats.ros_containers.PIECE_BYTES", 1000)
    rows = checks.random_rows(900, 346, 260)
    picture = ("/picture", "sensor_msgs/msg/Image", bytes(5000))
    first, large, last = (
        messages(rows[at : at + 300], container, per_message=size)
        for at, size in ((0, 7), (300, 150), (600, 1))
    )
    encoders.write(path, container, [*first, picture, *large, *last], chunk_bytes=10**6)
    checks.assert_every_route_gives(path, rows)


def test_a_bag_without_events_lists_its_topics(path):
    encoders.write(path, "bag", [OTHER])
    with pytest.raises(EventkitError, match=r"/imu \(maker_msgs/Unheard\)"):
        checks.load(path)


def test_another_database_is_no_recording(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE people(name)")
    with pytest.raises(UnknownFormat, match="no ROS 2 bag"):
        checks.load(path)


def test_a_missing_library_names_the_extra(path, monkeypatch):
    encoders.write(path, "bag", messages(ROWS, "bag"))
    monkeypatch.delitem(sys.modules, "eventkit.formats.ros_bag", raising=False)
    monkeypatch.setitem(sys.modules, "rosbags.rosbag1.reader", None)
    with pytest.raises(EventkitError, match=r"needs rosbags.*pip install -e '\.\[ros\]'"):
        checks.load(path)


def test_a_database_is_read_with_its_log_and_left_as_it_was(tmp_path):
    live, crashed = tmp_path / "live", tmp_path / "crashed"
    live.mkdir()
    with closing(sqlite3.connect(live / "a.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        encoders.fill_db3(database, messages(ROWS[:20], "db3"))
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        encoders.fill_db3(database, messages(ROWS[20:], "db3"))
        shutil.copytree(live, crashed)
    for folder in (live, crashed):
        before = {path.name: path.read_bytes() for path in folder.iterdir()}
        assert checks.load(folder / "a.db3")[0] == ROWS
        assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("step", [23, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_cut_file_gives_a_prefix(path, container, step):
    data = encoders.write(path, container, messages(ROWS, container))
    lengths = checks.lengths_when_cut(path, data, ROWS, step)
    assert len(set(lengths.values()) - {0}) >= 2


@pytest.mark.parametrize("zeros", [0, 5000])
@pytest.mark.parametrize("container", ["bag", "mcap", "mcap unchunked"])
def test_a_cut_inside_a_chunk_gives_every_whole_message(path, container, zeros):
    written = messages(ROWS, container)
    data = encoders.write(path, container, written, chunk_bytes=10**6)
    end = data.index(written[7][2]) + 70
    found, recording = checks.load(path, data[:end] + bytes(zeros))
    assert found == ROWS[:30]
    assert checks.was_cut(recording)


@pytest.mark.parametrize("container", ["bag", "bag lz4"])
def test_a_bag_whose_recorder_died(path, container):
    """It has no index, and the sizes of its last chunk are still zero."""
    data = bytearray(encoders.write(path, container, messages(ROWS, "bag"), chunk_bytes=10**6))
    index_at = data.index(b"index_pos=") + 10
    data[index_at : index_at + 8] = bytes(8)
    sizes_at = data.index(b"size=") + 5  # unpacked, then as stored
    (size,) = struct.unpack_from("<I", data, sizes_at + 4)
    data[sizes_at : sizes_at + 8] = bytes(8)
    found, recording = checks.load(path, data[: sizes_at + 8 + size])
    assert found == ROWS
    assert checks.was_cut(recording)


def test_a_cut_database_hands_out_no_torn_message(path):
    rows = checks.random_rows(1000, 346, 260)
    data = encoders.write(path, "db3", messages(rows, "db3", per_message=100))
    lengths = checks.lengths_when_cut(path, data, rows, step=211)
    assert max(lengths.values()) >= 800
    assert checks.was_cut(checks.load(path, data[:-700])[1])


def test_absurd_sizes_are_refused(path):
    data = encoders.write(path, "bag lz4", messages(ROWS, "bag"))
    at = data.index(b"size=") + 5
    with pytest.raises(EventkitError, match="larger than the limit"):
        checks.load(path, data[:at] + b"\xff" * 4 + data[at + 4 :])
    encoders.write(path, "mcap", messages(ROWS, "mcap", size=(2**31, 5)))
    with pytest.raises(EventkitError, match="outside the limit"):
        checks.load(path)
    kind, message = encoders.message(ROWS[:1], "dvs", is_cdr=False)
    encoders.write(path, "bag", [("/events", kind, message[:-17] + b"\xff" * 4 + message[-13:])])
    with pytest.raises(EventkitError, match="a message is damaged"):
        checks.load(path)


@pytest.mark.parametrize("container", CONTAINERS)
@given(changes=checks.CHANGES, encoding=st.sampled_from(ENCODINGS))
def test_changed_bytes(path, container, changes, encoding):
    data = encoders.write(path, container, messages(ROWS, container, encoding))
    checks.assert_survives(path, data, changes)
