import json

import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit.options import REPRESENTATIONS
from tests.encoders import count_frames, random_events, wide

EVENTS = random_events(4000, size=(12, 9), start_us=1_700_000_000_000_000)


def plain_voxels(events, bins):
    x, y, t, p = wide(events)
    position = (t - t[0]) * (bins - 1) / max(t[-1] - t[0], 1)
    grid = np.zeros((bins, events.height, events.width))
    for k in range(bins):
        np.add.at(grid[k], (y, x), (2 * p - 1) * np.maximum(1 - np.abs(position - k), 0))
    return grid


@pytest.mark.parametrize("bins", [1, 2, 5])
@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(2)])
def test_voxels_follow_the_formula_and_lose_no_weight(bins, rows):
    events = EVENTS[rows]
    grid, (off, on) = ek.to_voxels(events, bins=bins), ek.to_frames(events, frames=1).frames[0]
    assert grid.dtype == np.float32
    np.testing.assert_allclose(grid, plain_voxels(events, bins), atol=1e-5)
    np.testing.assert_allclose(grid.sum(0), on - off, atol=1e-5)


def test_a_busy_pixel_keeps_its_weight_past_the_range_of_float32():
    n = 2**24 + 2**20
    zeros = np.zeros(n, np.uint8)
    assert ek.to_voxels(ek.Events(zeros, zeros, zeros, zeros + 1), bins=2).sum() == n


@pytest.mark.parametrize("cutoff", [None, 2])
def test_the_histogram_is_rvts(cutoff):
    x, y, t, p = wide(EVENTS)
    expected = np.zeros((2, 7, 9, 12), int)
    np.add.at(expected, (p, np.minimum((t - t[0]) * 7 // (t[-1] - t[0]), 6), y, x), 1)
    found = ek.to_histogram(EVENTS, 7, cutoff=cutoff)
    np.testing.assert_array_equal(found, expected.reshape(14, 9, 12).clip(0, cutoff))


def test_the_time_surface():
    events, expected = EVENTS[:300], np.zeros((2, 9, 12))
    x, y, t, p = wide(events)
    np.maximum.at(expected, (p, y, x), np.exp((t - t[-1]) / 9000))
    np.testing.assert_allclose(ek.to_time_surface(events, 9000), expected, rtol=1e-5)


def test_binary_and_rendered_frames():
    stack = ek.to_frames(EVENTS, frames=40, representation="binary")
    counts = count_frames(EVENTS, stack.edges_us[:-1], stack.ends_us)
    np.testing.assert_array_equal(stack.frames, counts > 0)
    colour = ek.to_frames(EVENTS, frames=40, representation="rendered").frames
    np.testing.assert_array_equal(colour.transpose(0, 2, 3, 1), ek.render(counts))


def test_no_events_give_a_blank_grid_of_the_sensors_shape():
    for make in (ek.to_voxels, ek.to_histogram, ek.to_time_surface):
        assert make(EVENTS[:0]).shape[1:] == (9, 12) and not make(EVENTS[:0]).any()


@pytest.mark.parametrize("kind", REPRESENTATIONS)
@pytest.mark.parametrize(
    "slicing", [{"frames": 3}, {"window_us": 300, "overlap": 0.5}, {"count": 700}]
)
def test_threads_chunks_and_files_change_nothing(kind, slicing, tmp_path, request):
    events = random_events(2000, size=(12, 9), duration_us=20_000)
    events = events[(events.t < 5000) | (events.t > 7000)]  # leaves blank frames
    expected = ek.to_frames(events, representation=kind, **slicing).frames
    request.getfixturevalue("small_chunks")
    ek.write(events, tmp_path / "in.raw")
    for source in (events, ek.open(tmp_path / "in.raw")):
        found = ek.to_frames(source, representation=kind, **slicing).frames
        np.testing.assert_array_equal(found, expected, strict=True)
    ek.write_frames(source, tmp_path / "out.h5", representation=kind, **slicing)
    sample = ek.read_sample_file(tmp_path / "out.h5")
    assert sample.kind == kind
    np.testing.assert_array_equal(sample.frames, expected, strict=True)


def test_cut_by_count_each_grid_spans_its_own_events():
    grids = ek.to_frames(EVENTS, count=1500, representation=ek.Voxels(3)).frames
    np.testing.assert_allclose(grids[1], plain_voxels(EVENTS[1500:3000], 3), atol=1e-5)


@pytest.mark.parametrize("kind", REPRESENTATIONS)
def test_each_kind_is_framed_imported_and_shown(kind, cli, tmp_path):
    ek.write(EVENTS, tmp_path / "data/a.aedat4")
    expected = ek.to_frames(EVENTS, representation=kind).frames
    assert cli("eventkit", "frame", "data/a.aedat4", "--representation", kind).exit_code == 0
    with h5py.File("a.h5") as file:
        assert json.loads(file.attrs["settings"])["representation"] == kind
    assert cli("eventkit", "import", "data", "--representation", kind).exit_code == 0
    np.testing.assert_array_equal(ek.Store("data.store")[0].frames, expected, strict=True)
    for path in ("a.h5", "data.store"):
        assert cli("eventkit", "show", path).exit_code == 0


def test_settings_that_do_not_fit_are_refused(cli):
    assert cli("eventkit", "frame", "a.raw", "--bins", 3).exit_code == 2
    with pytest.raises(ek.EventkitError, match="Did you mean 'voxels'"):
        ek.to_frames(EVENTS, representation="voxel")
    with pytest.raises(ek.EventkitError, match="past the limit"):
        ek.to_voxels(random_events(9, size=(4000, 4000)), bins=1000)


@pytest.mark.parametrize("bins", [1, 5, 10_000])
def test_a_sparse_voxel_grid_is_the_dense_one_bit_for_bit(bins, tmp_path):
    crowded = EVENTS[:700]
    events = ek.Events(*crowded.columns, *((12, 9) if bins > 5 else (200, 100)))
    ek.write(events, tmp_path / "in.npz")
    grid = ek.to_voxels(events, bins)
    np.testing.assert_array_equal(grid, ek.to_voxels(ek.open(tmp_path / "in.npz"), bins))
    np.testing.assert_allclose(grid, plain_voxels(events, bins), atol=1e-5)
