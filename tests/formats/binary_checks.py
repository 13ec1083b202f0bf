"""What the tests of the binary formats share. Events are rows of (x, y, t, p)."""

import contextlib
import warnings

import numpy as np
from hypothesis import strategies as st

import eventkit as ek
from eventkit.errors import EventkitError

# Pairs of a place in the file, as a fraction of its length, and a new value for the byte there.
CHANGES = st.integers(0, 2**32).map(
    lambda seed: np.random.default_rng(seed).random((1 + seed % 8, 2)) * (1, 256)
)


def streams(width, height, longest_step=300, start=0):
    """A hypothesis strategy for events in time order."""
    columns = [st.integers(0, most) for most in (width - 1, height - 1, longest_step, 1)]

    def accumulate(steps):
        times = start + np.cumsum([step for _, _, step, _ in steps])
        return [(x, y, int(t), p) for (x, y, _, p), t in zip(steps, times, strict=True)]

    return st.lists(st.tuples(*columns), min_size=1, max_size=40).map(accumulate)


def random_rows(count, width, height, longest_step=20, start=0):
    rng = np.random.default_rng(count)
    x, y, steps, p = rng.integers(0, (width, height, longest_step + 1, 2), (count, 4)).T
    return rows_of_columns(x, y, start + np.cumsum(steps), p)


def rows_of_columns(*columns):
    return list(zip(*(column.tolist() for column in columns), strict=True))


def groups(rows, size):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def load(path, data=None, **options):
    """Write `data`, if any, and return the file's rows and its recording."""
    if data is not None:
        path.write_bytes(data)
    with warnings.catch_warnings(action="ignore"):
        recording = ek.open(path, **options)
        return rows_of_columns(*recording.read().columns), recording


def was_cut(recording):
    return any("cut short" in note for note in recording.notes)


def assert_every_route_gives(path, rows, **options):
    """Reading at once, streaming and framing, which each go through the reader differently."""
    assert load(path, **options)[0] == rows
    with warnings.catch_warnings(action="ignore"):
        chunks = list(ek.open(path, **options))
        stack = ek.to_frames(ek.open(path, **options), frames=3)
    assert [row for chunk in chunks for row in rows_of_columns(*chunk.columns)] == rows
    assert stack.frames.sum() == len(rows)
    assert stack.edges_us[0] == rows[0][2]


def lengths_when_cut(path, data, rows, step=1):
    """Check that each cut gives a prefix or our error, and return each prefix's length by cut."""
    lengths = {}
    for size in range(0, len(data), step):
        with contextlib.suppress(EventkitError):
            found, _ = load(path, data[:size])
            assert found == rows[: len(found)], f"cut at byte {size}"
            lengths[size] = len(found)
    return lengths


def changed(data, changes):
    data = bytearray(data)
    for place, value in changes:
        data[int(place * len(data))] = int(value)
    return data


def assert_survives(path, data, changes):
    """The changed file gives sound events or our error."""
    with contextlib.suppress(EventkitError):
        rows, recording = load(path, changed(data, changes), on_reset="sort")
        assert all(x < recording.width and y < recording.height and p <= 1 for x, y, _, p in rows)
        assert recording.summary().n_events == len(rows)
        list(recording.images())
