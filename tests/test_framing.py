import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventkit as ek
from eventkit.representations.counts import MOST, Counts, add_counts
from eventkit.store.frame_file import FrameWriter
from tests.encoders import count_frames, dat, random_events, wide

pytestmark = pytest.mark.usefixtures("small_chunks")
quiet = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")

some_events = st.builds(
    random_events,
    st.integers(1, 500),
    size=st.just((5, 4)),
    start_us=st.sampled_from([0, -50, 1_700_000_000_000_000]),
    duration_us=st.sampled_from([1, 3, 100, 2000]),
    seed=st.integers(0, 9),
)


def at(*times):
    return ek.Events(np.zeros(len(times)), np.zeros(len(times)), times, np.ones(len(times)))


def totals(stack):
    return stack.frames.sum(axis=(1, 2, 3)).tolist()


@given(events=some_events, frames=st.integers(1, 40))
def test_n_frames_are_equal_and_count_every_event_once(events, frames):
    stack = ek.to_frames(events, frames=frames)
    lengths = np.diff(stack.edges_us)
    assert (stack.frames.shape, stack.frames.dtype) == ((frames, 2, 4, 5), np.int32)
    assert 1 <= lengths.min() <= lengths.max() <= lengths.min() + 1
    assert (stack.edges_us[0], stack.frames.sum()) == (events.t[0], len(events))
    assert np.array_equal(stack.frames, count_frames(events, stack.edges_us[:-1], stack.ends_us))


@given(
    events=some_events,
    slicing=st.sampled_from([{"frames": 1}, {"frames": 7}, {"window_us": 1}, {"window_us": 64}]),
    overlap=st.sampled_from([0, 0.01, 0.5, 0.8]),
)
def test_time_slices_cover_every_event_whatever_the_overlap(events, slicing, overlap):
    stack = ek.to_frames(events, overlap=overlap, **slicing)
    starts, ends = stack.edges_us[:-1], stack.ends_us
    assert np.array_equal(stack.frames, count_frames(events, starts, ends))
    assert starts[0] == events.t[0]
    assert (starts[1:] <= ends[:-1]).all()
    assert ends[-1] > events.t[-1]


@given(events=some_events, count=st.integers(2, 90), shared=st.sampled_from([0, 1, 0.5]))
def test_count_slices(events, count, shared):
    stack = ek.to_frames(events, count=count, overlap=shared)
    stride = count - (round(count * shared) if shared == 0.5 else shared)
    firsts = range(0, max(1, len(events) - count + stride), stride)
    parts = [events[first : first + count] for first in firsts]
    assert np.array_equal(stack.frames, [count_frames(p, [-(2**62)], [2**62])[0] for p in parts])
    assert stack.edges_us.tolist() == [part.t[0] for part in parts] + [events.t[-1] + 1]


def test_windows_keep_the_tail_and_the_gaps():
    stack = ek.to_frames(at(100, 109, 110, 140), window_us=10)
    assert (totals(stack), stack.edges_us[-1]) == ([2, 1, 0, 0, 1], 150)
    assert totals(ek.to_frames(at(100, 109, 110, 124), window_us=10, overlap=5)) == [2, 2, 1, 1]


def test_frames_with_overlap_share_that_fraction():
    stack = ek.to_frames(at(0, 399), frames=3, overlap=0.5)
    assert (stack.edges_us.tolist(), stack.ends_us.tolist()) == (
        [0, 100, 200, 400],
        [200, 300, 400],
    )


def test_one_timestamp_lands_in_the_first_frame():
    assert totals(ek.to_frames(at(7, 7, 7))) == [3, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("slicing", "expected", "edges"),
    [
        ({"frames": 2, "start_us": 110, "end_us": 130}, [1, 1], [110, 120, 130]),
        ({"frames": 2, "start_us": 10, "end_us": 30, "relative": True}, [1, 1], [110, 120, 130]),
        ({"window_us": 15, "start_us": 110, "end_us": 130}, [2, 0], [110, 125, 130]),
        ({"count": 5, "start_us": 105, "end_us": 130}, [2], [110, 121]),
        ({"edges_us": [100.5, 110, 110, 121]}, [0, 0, 2], [101, 110, 110, 121]),
    ],
)
def test_a_part_is_framed_and_the_rest_is_counted(slicing, expected, edges):
    with pytest.warns(ek.EventkitWarning, match="left out 2 events"):
        stack = ek.to_frames(at(100, 110, 120, 130), **slicing)
    assert (totals(stack), stack.edges_us.tolist()) == (expected, edges)


def test_no_events_are_framed_only_by_explicit_edges():
    assert totals(ek.to_frames(at(), edges_us=[0, 5, 9])) == [0, 0]
    with pytest.raises(ek.EventkitError, match="no events"):
        ek.to_frames(at())


@pytest.mark.parametrize(
    ("slicing", "message"),
    [
        ({"frames": 5, "count": 5}, "one way"),
        ({"frames": 0}, "at least 1"),
        ({"window_us": 0.01}, "whole number"),
        ({"frames": 5, "overlap": 1}, "overlap"),
        ({"window_us": 10, "overlap": 10}, "overlap"),
        ({"edges_us": [5, 1]}, "never decrease"),
        ({"start_us": 10**13}, "leave no events"),
        ({"window_us": 1}, "past the limit"),
        ({"frames": 10**10}, "past the limit"),
    ],
)
def test_bad_slicing_is_refused(slicing, message):
    with pytest.raises(ek.EventkitError, match=message):
        ek.to_frames(at(0, 10**12), **slicing)


def test_counts_pass_16_bits_and_are_refused_before_they_wrap():
    assert totals(ek.to_frames(at(*[1] * 70_000), frames=1)) == [70_000]
    frame = np.zeros((2, 1, 1), np.int32)
    add_counts(frame, [at(1, 2).columns])
    with pytest.raises(ek.EventkitError, match="shorter frames"):
        Counts().merge(frame, np.full_like(frame, MOST - 1))


@quiet
@pytest.mark.parametrize(
    "slicing",
    [
        {"frames": 1},
        {"frames": 3000},
        {"window_us": 7000, "overlap": 0.7},
        {"count": 300, "overlap": 100, "start_us": 90_000},
    ],
)
@pytest.mark.parametrize("n_threads", [1, 4])
def test_a_frame_file_holds_what_memory_does(slicing, n_threads, saved, tmp_path, threads):
    events = random_events(2000, size=(9, 7))
    expected = ek.to_frames(events, **slicing)
    threads(n_threads)
    ek.write_frames(ek.open(saved(dat(*wide(events), (9, 7)))), tmp_path / "out.h5", **slicing)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["frames"].dtype == np.int32
        assert np.array_equal(file["frames"], expected.frames)
        assert np.array_equal(file["edges_us"], expected.edges_us)
        assert np.array_equal(file.get("ends_us", file["edges_us"][1:]), expected.ends_us)
    assert np.array_equal(ek.read_sample_file(tmp_path / "out.h5").frames, expected.frames)


@pytest.mark.parametrize("peak", [0, 1, 255, 256, 70_000, MOST])
def test_plain_h5py_reads_counts_of_any_width(peak, tmp_path):
    frame = np.random.default_rng(0).integers(0, peak, (2, 150, 200), endpoint=True)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        with FrameWriter(file, (2, *frame.shape)) as writer:
            writer.put(1, frame)
        assert not file["frames"][0].any() and np.array_equal(file["frames"][1], frame)


@pytest.mark.parametrize("slicing", [{"frames": 2}, {"count": 150_000}])
def test_crowded_frames_of_a_large_sensor_count_past_a_byte(slicing, threads):
    threads(1)
    x, y, t, p = wide(random_events(300_000, size=(640, 480)))
    x[::3], y[::3] = 639, 479
    events = ek.Events(x, y, np.arange(t.size), p, 640, 480)
    stack = ek.to_frames(events, **slicing)
    assert np.array_equal(stack.frames, count_frames(events, [0, 150_000], [150_000, 300_000]))
