import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventkit.errors import EventkitError
from tests.formats import binary_checks as checks

ROWS = checks.random_rows(25, 320, 320, 100)
TRIGGER = (0xA << 28 | 1, 0xFFFF)


def words_of(rows):
    """(head, mask) pairs. Neighbours in a row that rise in x at one time share a word."""
    words, high = [], None
    for x, y, t, p in rows:
        if t >> 6 != high:
            high = t >> 6
            words += [(8 << 28 | high % 2**28, 0), TRIGGER]
        head, bit = p << 28 | t % 64 << 22 | x - x % 32 << 11 | y, 1 << x % 32
        if words[-1][0] == head and words[-1][1] < bit:
            bit |= words.pop()[1]
        words.append((head, bit))
    return words


def pack(words, legacy=False, lines="% endianness {}\n"):
    lines = lines.format("legacy" if legacy else "little")
    header = f"% evt 2.1\n% geometry 320x320\n{lines}% end\n".encode()
    return header + b"".join(struct.pack("<II", *(w if legacy else w[::-1])) for w in words)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording.raw"


@given(checks.streams(320, 320), st.booleans())
def test_round_trip(path, rows, legacy):
    found, recording = checks.load(path, pack(words_of(rows), legacy))
    assert (found, recording.format, recording.notes) == (rows, "evt21", [])


@given(st.lists(st.integers(0, 2**32 - 1), max_size=5))
def test_each_bit_of_a_mask_is_an_event(path, masks):
    words = [(8 << 28 | 1, 0), *((1 << 28 | 5 << 22 | 64 << 11 | 7, mask) for mask in masks)]
    rows = [(64 + bit, 7, 69, 1) for mask in masks for bit in range(32) if mask >> bit & 1]
    assert checks.load(path, pack(words))[0] == rows


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    "lines", ["% format EVT21;endianness={}\n", "", "% system_ID 49\n", "% system_ID 59\n"]
)
def test_the_order_of_halves_is_stated_or_shown_by_the_data(path, lines, legacy):
    assert checks.load(path, pack(words_of(ROWS), legacy, lines))[0] == ROWS


@pytest.mark.parametrize(("system", "legacy"), [(54, True), (55, False)])
def test_the_camera_decides_where_the_data_does_not(path, system, legacy):
    words = [(head, mask or 1) for head, mask in words_of(ROWS)]
    assert checks.load(path, pack(words, legacy, f"% system_ID {system}\n"))[0] == ROWS


def test_evutils_agrees(path):
    reader = pytest.importorskip("evutils.io").EventReader
    path.write_bytes(pack(words_of(ROWS), legacy=True))
    theirs = reader(path).read_all()
    assert checks.rows_of_columns(*(theirs[name] for name in "xytp")) == ROWS


def test_a_wrap_on_several_threads(path, threads):
    threads(3)
    rows = checks.random_rows(100_000, 320, 320, 4, start=2**34 - 100_000)
    path.write_bytes(pack(words_of(rows)))
    checks.assert_every_route_gives(path, rows)


def test_a_reset_is_refused(path):
    later = [(x, y, t + 10**6, p) for x, y, t, p in ROWS]
    with pytest.raises(EventkitError, match="clock is reset"):
        checks.load(path, pack(words_of(later + ROWS)))


def test_events_before_the_first_time_are_counted(path):
    found, recording = checks.load(path, pack([(3, 0b111), *words_of(ROWS)], legacy=True))
    assert found == ROWS
    assert "dropped 3 events" in recording.notes[0]


def test_a_cut_file_gives_every_whole_word(path):
    data = pack(words_of(ROWS))
    assert checks.lengths_when_cut(path, data, ROWS)[len(data) - 1] == len(ROWS) - 1
    assert checks.was_cut(checks.load(path, data[:-1])[1])


@given(checks.CHANGES, st.booleans())
def test_changed_bytes(path, changes, legacy):
    checks.assert_survives(path, pack(words_of(ROWS), legacy), changes)
