import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventkit as ek
from eventkit.events import Columns
from eventkit.formats import evt2, evt3
from tests.encoders import evt2 as encode_evt2
from tests.encoders import random_events, raw_header, wide


def plain_evt3(words):
    events, high, low, y, base, p = [], 0, 0, 0, 0, 0
    for kind, value in (divmod(word, 4096) for word in words):
        if kind == 0:
            y = value & 2047
        elif kind == 2:
            events.append([value & 2047, y, high << 12 | low, value >> 11])
        elif kind == 3:
            p, base = divmod(value, 2048)
        elif kind in (4, 5):
            width = 12 if kind == 4 else 8
            events += [[base + i, y, high << 12 | low, p] for i in range(width) if value >> i & 1]
            base += width
        elif kind == 6:
            low = value
        elif kind == 8 and value != high % 4096:
            high, low = high - high % 4096 + value + 4096 * (high % 4096 - value >= 2048), 0
    return events


@given(
    words=st.lists(st.tuples(st.integers(0, 15), st.integers(0, 4095)), max_size=80),
    cut=st.integers(0, 80),
)
def test_evt3_matches_a_plain_decoder_wherever_it_is_cut(words, cut):
    words = [0x8000, 0, 0x3000] + [k << 12 | (v & 0xBFF if k == 3 else v) for k, v in words]
    state = np.array(evt3.Evt3.blank_state)
    parts = np.split(np.array(words, np.uint16), [cut])
    events = Columns.join([evt3.decode(part, state, Columns.empty) for part in parts])
    assert np.column_stack(events).tolist() == plain_evt3(words)


def test_evt2_in_long_runs_with_triggers_between(saved):
    events = random_events(5000, duration_us=3000)
    words = np.frombuffer(encode_evt2(*wide(events))[len(raw_header(2)) :], "<u4")
    mixed = np.insert(words, [70, 71, 900, 4000], [0xA << 28, 0xE << 28, 0xF << 28, 0xA << 28])
    assert words.size > 10 * evt2.GROUP
    assert ek.read(saved(raw_header(2) + mixed.tobytes())) == events


def test_events_before_the_first_time_are_dropped_and_counted(saved):
    words = [0x0005, 0x2001, 0x2002, 0x8001, 0x6007, 0x2803]
    with pytest.warns(ek.EventkitWarning, match="dropped 2 events"):
        events = ek.read(saved(raw_header(3) + struct.pack("<6H", *words)))
    assert np.column_stack(events.columns).tolist() == [[3, 5, 4096 + 7, 1]]


@pytest.mark.parametrize(
    ("lines", "size"),
    [
        ("% format EVT3;height=720;width=1280\n", (1280, 720)),
        ("% evt 2.0\r\n% geometry 304x240\r\n", (304, 240)),
        ("% evt 2.0\n% system_ID 28\n", (640, 480)),
        ("% evt 3.0\n% sensor_name GenX320\n", (320, 320)),
    ],
)
def test_the_size_comes_from_the_header(lines, size, saved):
    recording = ek.open(saved(lines.encode()))
    assert (recording.width, recording.height) == size


def test_an_unknown_encoding_is_named(saved):
    with pytest.raises(ek.EventkitError, match="'evt9'"):
        ek.open(saved(b"% format EVT9;height=720;width=1280\n% end\n"))


def test_dat_before_version_2(saved):
    header = b"% Data file containing TD events.\n% Version 1\n\x00\x08"
    events = ek.read(
        saved(header + struct.pack("<II", 7, 300 | 200 << 9 | 1 << 17)), size=(304, 240)
    )
    assert np.column_stack(events.columns).tolist() == [[300, 200, 7, 1]]


def test_a_dat_file_of_triggers_is_refused(saved):
    with pytest.raises(ek.EventkitError, match="type 14"):
        ek.open(saved(b"% Data file containing triggers.\n% Version 2\n\x0e\x08" + bytes(range(8))))
