"""The rules that hold for all formats alike, tried across chunk and thread borders."""

import multiprocessing
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventkit as ek
from eventkit import tidying
from tests.encoders import ENCODERS, count_frames, dat, random_events, wide

pytestmark = pytest.mark.usefixtures("small_chunks")
EVENTS = random_events(2000)
quiet = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")
every_format = pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)


def assert_gives(path, events, note=None, **options):
    """Reading, streaming and framing agree with `events`, and each tells the note once."""

    def streamed():
        chunks = [chunk.columns for chunk in ek.open(path, **options)]
        columns = map(np.concatenate, zip(*chunks, strict=True))
        assert ek.Events(*columns, events.width, events.height) == events

    def read():
        assert ek.read(path, **options) == events

    def framed(**slicing):
        stack, expected = (ek.to_frames(s, **slicing) for s in (ek.open(path, **options), events))
        assert np.array_equal(stack.edges_us, expected.edges_us)
        assert np.array_equal(stack.frames, expected.frames)

    for job in (read, streamed, lambda: framed(frames=4), lambda: framed(count=700)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            job()
        assert [note in str(w.message) for w in caught] == ([True] if note else [])


@every_format
def test_a_sound_file(encode, saved):
    assert_gives(saved(encode(*wide(EVENTS))), EVENTS)


@every_format
def test_a_sound_file_is_framed_in_one_pass_on_all_threads(encode, saved, monkeypatch):
    recording = ek.open(saved(encode(*wide(EVENTS))))
    passes, run = [], recording._run
    monkeypatch.setattr(recording, "_run", lambda *a: passes.append(len(a[0])) or run(*a))
    ek.to_frames(recording, frames=5)
    assert passes == [3]


@pytest.mark.parametrize(
    ("name", "bits", "note"),
    [("aedat2", 32, "wrap"), ("dat", 32, "wrap"), ("evt2", 34, "wrap"), ("evt3", 24, None)],
)
@pytest.mark.parametrize("periods", [1, 40])
def test_wraps_are_undone(name, bits, note, periods, saved):
    events = random_events(2000, start_us=2**bits // 2, duration_us=periods * 2**bits)
    assert_gives(saved(ENCODERS[name](*wide(events))), events, note)


def test_wraps_in_a_quiet_stretch_that_the_probes_miss(saved):
    x, y, t, p = wide(EVENTS)
    t[1000:] += np.minimum(np.arange(1000), 12) * 2**22
    assert_gives(saved(ENCODERS["evt3"](x, y, t, p)), ek.Events(x, y, t, p, 346, 260))


def test_disorder_across_a_wrap(saved):
    x, y, t, p = (np.array(c) for c in ([1, 2, 3, 4], [0] * 4, [-9, 2, -3, 5], [1] * 4))
    with pytest.warns(ek.EventkitWarning):
        events = ek.read(saved(dat(x, y, t + 2**32, p)))
    assert (events.x.tolist(), (events.t - 2**32).tolist()) == ([1, 3, 2, 4], [-9, -3, 2, 5])


@every_format
def test_small_disorder_is_sorted_stably(encode, saved):
    x, y, t, p = wide(EVENTS)
    t = (t + np.random.default_rng(1).integers(0, 15_000, t.size)) // 500 * 500
    order = np.argsort(t, kind="stable")
    expected = ek.Events(x[order], y[order], t[order], p[order], 346, 260)
    assert_gives(saved(encode(x, y, t, p)), expected, "out of order")


@every_format
@pytest.mark.parametrize("rows", [[0], [1999], [5, 666, 1500]])
def test_strays_are_dropped(encode, rows, saved):
    x, y, t, p = wide(EVENTS)
    x[rows] = 346
    note = f"dropped {len(rows)} event"
    assert_gives(saved(encode(x, y, t, p)), EVENTS[np.delete(np.arange(2000), rows)], note)


@every_format
@pytest.mark.parametrize("row", [97 * 3, 666, 1999])
def test_a_clock_reset(encode, row, saved):
    x, y, t, p = wide(EVENTS)
    t[:row] += 3_000_000
    path = saved(encode(x, y, t, p))
    for job in (ek.read, lambda path: ek.to_frames(ek.open(path), window_us=20_000)):
        with pytest.raises(ek.EventkitError, match=f"at event {row:,} .*--on-reset"):
            job(path)

    order = np.argsort(t, kind="stable")
    in_order = ek.Events(x[order], y[order], t[order], p[order], 346, 260)
    assert_gives(path, in_order, "out of order", on_reset="sort")
    t[row:] += t[row - 1] + 1 - t[row]
    assert_gives(path, ek.Events(x, y, t, p, 346, 260), "1 clock reset", on_reset="join")


def test_what_is_held_back_is_bounded(monkeypatch):
    monkeypatch.setattr(tidying, "MAX_HELD_EVENTS", 300)
    chunk, fed = random_events(100, duration_us=1).columns, []
    chunks = (fed.append(1) or chunk for _ in range(50))
    next(tidying.Repairs((346, 260), "refuse").apply(chunks))
    assert len(fed) == 5


@every_format
def test_a_tail_of_zeros_is_no_events(encode, saved):
    data = encode(*wide(EVENTS))
    note = None if encode is ENCODERS["aedat4"] else "cut short"  # there it follows the table
    assert_gives(saved(data + bytes(4096)), EVENTS, note)


@quiet
@every_format
@given(share=st.floats(0, 1), early=st.booleans())
def test_a_cut_file_gives_a_prefix_or_an_error(encode, share, early, saved):
    data = encode(*wide(EVENTS))
    cut = int(share * (120 if early else len(data)))
    try:
        events = ek.read(saved(data[:cut]))
    except ek.EventkitError:
        assert cut < 400  # only the header is indispensable
        return
    assert len(events) >= 2000 * (cut - 400) // len(data) - 250
    for found, whole in zip(events.columns, EVENTS.columns, strict=True):
        assert np.array_equal(found, whole[: len(events)])


@quiet
@every_format
@given(changes=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), min_size=1, max_size=8))
def test_changed_bytes_give_tidy_events_or_an_error(encode, changes, saved):
    data = bytearray(encode(*wide(EVENTS[:600])))
    for place, value in changes:
        data[int(place**3 * (len(data) - 1))] = value
    path = saved(data)
    try:
        events = ek.read(path, on_reset="join")
    except ek.EventkitError:
        return
    assert ek.Events(*events.columns, events.width, events.height) == events


@every_format
def test_a_part_of_a_recording(encode, saved):
    path = saved(encode(*wide(EVENTS)))
    assert ek.read(path, start_us=100_000, end_us=200_000) == EVENTS.between(100_000, 200_000)
    with pytest.warns(ek.EventkitWarning, match=f"{2000 - len(EVENTS.between(1e5, 3e5)):,} events"):
        stack = ek.to_frames(ek.open(path), edges_us=[100_000, 200_000, 300_000])
    assert np.array_equal(stack.frames, count_frames(EVENTS, [1e5, 2e5], [2e5, 3e5]))


def test_an_unstated_size_is_the_extent_unless_given(saved):
    events = random_events(2000, size=(50, 30))
    path = saved(dat(*wide(events), size=None))
    assert_gives(path, events, "extent, 50 x 30")
    assert_gives(path, ek.Events(*events.columns, 64, 64), size=(64, 64))


def test_an_absurd_size_is_refused(saved):
    with pytest.raises(ek.EventkitError, match=r"900000 x 900000.*--size"):
        ek.open(saved(dat(*wide(EVENTS), size=(900_000, 900_000))))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)) * 9, "unknown format"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"#!AER-DAT4.0\r\n\xff\xff\xff\x7f", "header is damaged"),
        (b"#!AER-DAT2.0\r\n" + b"# padding\r\n" * 2_000_000, "header is longer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_recording_is_named(data, cause, saved):
    with pytest.raises(ek.EventkitError, match=rf"recording\.bytes: .*{cause}"):
        ek.open(saved(data))


def test_a_missing_file(tmp_path):
    with pytest.raises(ek.EventkitError, match=r"gone\.raw: No such file"):
        ek.read(tmp_path / "gone.raw")


def _total(recording):
    ek.set_threads(2)
    return int(ek.to_frames(recording).frames.sum())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_recording_works_in_a_forked_worker_after_threads_have_run(saved):
    recording = pickle.loads(pickle.dumps(ek.open(saved(dat(*wide(EVENTS))))))
    assert _total(recording) == 2000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_total, [recording]).get(60) == 2000
