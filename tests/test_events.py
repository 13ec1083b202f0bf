import pickle

import numpy as np
import pytest

import eventkit as ek
from eventkit.units import parse_duration, parse_size


@pytest.mark.parametrize("p", [[0, 1], [-1, 1], [False, True], [-1.0, 1.0]])
def test_columns_take_their_types_and_the_size_is_the_extent(p):
    events = ek.Events([3, 1], [0.0, 7.0], [5, 5], p)
    assert [column.dtype for column in events.columns] == ["u2", "u2", "i8", "u1"]
    assert (events.p.tolist(), events.width, events.height) == ([0, 1], 4, 8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [0, 4]}, "event 1 has x=4"),
        ({"x": [65536, 0]}, "event 0 has x=65536"),
        ({"y": [-1, 0]}, "event 0 has y=-1"),
        ({"y": [0, np.nan]}, "not a whole number"),
        ({"t": [0.001, 0.002]}, "microseconds"),
        ({"t": [2, 1]}, "backwards at event 1"),
        ({"t": [0, np.inf]}, "cannot be microseconds"),
        ({"p": [0, 2]}, "holds 0, 2"),
        ({"p": [1]}, "equally long"),
    ],
)
def test_bad_columns_are_refused(change, message):
    columns = {"x": [0, 1], "y": [0, 1], "t": [1, 2], "p": [0, 1]} | change
    with pytest.raises(ek.EventkitError, match=message):
        ek.Events(**columns, width=4, height=4)


def test_nothing_can_move_an_event_off_the_sensor():
    x = np.array([1, 2], np.uint16)
    events = ek.Events(x, [0, 0], [1, 2], [0, 1], 4, 4)
    x[0] = 9999
    assert events.x.tolist() == [1, 2]
    for copy in (events, events[:1], pickle.loads(pickle.dumps(events))):
        with pytest.raises(ValueError, match="read-only"):
            copy.x[0] = 9999


def test_selecting():
    events = ek.Events([0, 1, 2], [0, 0, 0], [10, 20, 30], [1, 0, 1])
    assert events[events.p == 1].t.tolist() == [10, 30]
    assert events.between(20, 30).t.tolist() == [20]
    assert events[-1].t.tolist() == [30]


@pytest.mark.parametrize(
    ("text", "microseconds"),
    [
        ("10ms", 10_000),
        ("0.07 S", 70_000),
        ("1e3us", 1000),
        ("5µs", 5),
        ("2min", 12 * 10**7),
        ("0", 0),
    ],
)
def test_durations(text, microseconds):
    assert parse_duration(text) == microseconds


@pytest.mark.parametrize("text", ["10", "0.5us", "fast", "1,5s", "1e99s", ""])
def test_a_duration_that_is_unclear_is_refused(text):
    with pytest.raises(ek.EventkitError):
        parse_duration(text)


def test_sizes():
    assert parse_size("346x260") == parse_size(" 346 X 260") == (346, 260)
