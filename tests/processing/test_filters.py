import json
from functools import partial

import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit import rows
from tests.encoders import random_events, wide

EVENTS = random_events(3000, size=(20, 14), start_us=0, duration_us=60_000)
STEPS = {
    "denoise": partial(ek.denoise, window_us=900),
    "refractory": partial(ek.refractory, period_us=4000),
    "hot": partial(ek.drop_hot_pixels, ratio=1.2),
    "crop": partial(ek.crop, x=3, y=2, width=10, height=12),
    "polarity": partial(ek.keep_polarity, polarity="off"),
    "downsample": partial(ek.downsample, factor=3),
    "flip_x": ek.flip_x,
    "flip_y": ek.flip_y,
    "flip_polarity": ek.flip_polarity,
    "shift": partial(ek.shift, right=-3, down=2),
    "jitter_space": partial(ek.jitter_space, std=1.5, seed=1),
    "reverse_time": ek.reverse_time,
    "skew_time": partial(ek.skew_time, factor=0.7, offset_us=5),
    "jitter_time": partial(ek.jitter_time, std_us=300, seed=1),
    "drop_events": partial(ek.drop_events, share=0.3, seed=1),
    "drop_time": partial(ek.drop_time, share=0.3, seed=1),
    "drop_area": partial(ek.drop_area, share=0.5, seed=1),
    "add_noise": partial(ek.add_noise, count=500, seed=1),
}


def moved(events, by_us):
    return ek.Events(events.x, events.y, events.t + by_us, events.p, events.width, events.height)


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_chunks_threads_and_the_clock_change_nothing(step, tmp_path, request, monkeypatch):
    expected = step(EVENTS)
    assert expected != EVENTS and moved(expected, 0) == expected  # the constructor checks it
    for origin_us in (1_700_000_000_000_000, -30_000):
        assert step(moved(EVENTS, origin_us)) == moved(expected, origin_us)
    request.getfixturevalue("small_chunks")
    monkeypatch.setattr(rows, "ROWS_WORTH_A_THREAD", 50)
    ek.write(EVENTS, tmp_path / "in.raw")
    assert step(ek.open(tmp_path / "in.raw")).read() == expected == step(EVENTS)
    assert len(step(EVENTS[:0])) == 0 and len(step(EVENTS[:1])) <= 501


@pytest.mark.parametrize("neighbours", [4, 8])
def test_denoise(neighbours):
    x, y, t, _ = wide(EVENTS)
    across, down = np.abs(x[:, None] - x), np.abs(y[:, None] - y)
    beside = (across + down if neighbours == 4 else np.maximum(across, down)) == 1
    keep = np.tril(beside & (t[:, None] - t < 900), -1).any(1)
    assert ek.denoise(EVENTS, 900, neighbours=neighbours) == EVENTS[keep]


def test_refractory_counts_from_the_last_kept_event():
    events = ek.Events([0] * 6, [0] * 6, [0, 6, 10, 19, 20, 21], [1, 0, 1, 0, 1, 0])
    assert ek.refractory(events, 10).t.tolist() == [0, 10, 20]


def test_hot_pixels_are_lone_and_a_lamp_is_not():
    counts = np.full((14, 20), 3)
    counts[2, 3] = counts[0, 19] = counts[10, 5] = counts[10, 6] = 500
    counts[5:8, 10:13] = 500
    y, x = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 20)
    events = ek.Events(x, y, np.arange(x.size), x % 2)
    assert np.argwhere(ek.find_hot_pixels(events)).tolist() == [[0, 19], [2, 3], [10, 5], [10, 6]]
    assert len(ek.drop_hot_pixels(events)) == len(events) - 2000


def test_the_simple_ones():
    x, y, t, p = wide(EVENTS)
    inside = (x >= 3) & (x < 13) & (y >= 2)
    assert STEPS["crop"](EVENTS) == ek.Events(*(c[inside] for c in (x - 3, y - 2, t, p)), 10, 12)
    assert STEPS["polarity"](EVENTS) == EVENTS[p == 0]
    assert STEPS["downsample"](EVENTS) == ek.Events(x // 3, y // 3, t, p, 7, 5)
    assert ek.between(EVENTS, 500, 9000) == EVENTS[(t >= 500) & (t < 9000)]
    assert ek.flip_x(ek.flip_y(ek.flip_polarity(EVENTS))) == ek.Events(19 - x, 13 - y, t, 1 - p)
    stays = (x >= 3) & (y < 12)
    assert STEPS["shift"](EVENTS) == ek.Events(*(c[stays] for c in (x - 3, y + 2, t, p)), 20, 14)
    assert ek.reverse_time(EVENTS) == ek.Events(*(c[::-1] for c in (x, y, t[0] + t[-1] - t, 1 - p)))
    assert ek.skew_time(EVENTS, 2, offset_us=5) == ek.Events(x, y, 2 * t - t[0] + 5, p)


def test_random_draws_have_the_stated_spread_and_follow_the_seed():
    n = 200_000
    middle = ek.Events(np.full(n, 50), np.full(n, 50), np.zeros(n), np.ones(n), 100, 100)
    x, y, _, _ = wide(ek.jitter_space(middle, 4, seed=0))
    assert [x.mean(), y.mean(), x.std(), y.std()] == pytest.approx([50, 50, 4, 4], abs=0.04)
    assert abs(np.corrcoef(x, y)[0, 1]) < 0.01
    t = ek.jitter_time(middle, 100, seed=0).t
    assert [t.mean(), t.std()] == pytest.approx([0, 100], abs=1)
    assert len(ek.drop_events(middle, 0.25, seed=0)) == pytest.approx(0.75 * n, rel=0.01)
    assert np.diff(ek.drop_time(EVENTS, 0.3, seed=3).t).max() == pytest.approx(18_000, rel=0.02)
    assert (
        ek.to_frames(ek.drop_area(EVENTS, 0.5, seed=0), frames=1).frames.sum((0, 1)) == 0
    ).sum() == 70
    assert len(ek.add_noise(EVENTS, 500, seed=0)) == 3500
    for name in (
        "jitter_space",
        "jitter_time",
        "drop_events",
        "drop_time",
        "drop_area",
        "add_noise",
    ):
        assert STEPS[name](EVENTS, seed=2) != STEPS[name](EVENTS)


@pytest.mark.parametrize(
    "command", ["frame data/a.raw -o out.h5", "convert data/a.raw out.h5", "import data -o out"]
)
def test_commands_filter_count_and_record_it(command, cli, tmp_path):
    ek.write(EVENTS, tmp_path / "data/a.raw")
    clean = ek.denoise(EVENTS, 900)
    left = ek.keep_polarity(clean, "on")
    result = cli("eventkit", *command.split(), "--polarity", "on", "--denoise", "900us")
    assert (
        f"{3000 - len(clean):,} by denoise, {len(clean) - len(left):,} by polarity" in result.stdout
    )
    if command.startswith("import"):
        assert ek.Store("out").settings["filters"] == {"denoise_us": 900, "polarity": "on"}
        assert ek.Store("out")[0].frames.sum() == len(left)
        return
    with h5py.File("out.h5") as file:
        assert json.loads(file.attrs["settings"])["steps"][0]["window_us"] == 900
        assert (file["frames"][()].sum() if "frames" in file else len(ek.read("out.h5"))) == len(
            left
        )


def test_start_counts_from_the_files_first_event_whatever_is_filtered(cli):
    ek.write(ek.Events([0, 1, 1], [0, 0, 0], [100, 200, 300], [0, 1, 1], 4, 4), "a.raw")
    cli("eventkit", "frame", "a.raw", "--polarity", "on", "--start", "150us", "--frames", 1)
    cli("eventkit", "convert", "a.raw", "b.npz", "--polarity", "on", "--start", "150us")
    assert ek.read_sample_file("a.h5").edges_us.tolist() == [250, 301]
    assert ek.read("b.npz").t.tolist() == [300]


def test_pictures_are_refused_once_the_events_have_moved(tmp_path):
    ek.write(EVENTS, tmp_path / "a.aedat4")
    recording = ek.open(tmp_path / "a.aedat4")
    assert list(ek.denoise(recording, 900).images()) == []
    with pytest.raises(ek.EventkitError, match="no longer line up"):
        ek.denoise(ek.flip_x(recording), 900).images()
    assert not ek.to_voxels(ek.drop_events(recording, 1, seed=0)).any()


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.98, 1])
@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 129, 3000])
def test_selected_rows_are_numpys(size, share, threads, monkeypatch):
    threads(3)
    monkeypatch.setattr(rows, "ROWS_WORTH_A_THREAD", 500)
    columns, keep = EVENTS[:size].columns, np.random.default_rng(0).random(size) < share
    x, y, t, p = columns.take(keep)
    assert np.array_equal(rows.selected(columns, keep, (-3, 0)), (x + 3, y, t, p))


@pytest.mark.parametrize("name", ["denoise", "refractory"])
@pytest.mark.parametrize("gap_us", [2**31 - 90_000, 2**32])
def test_filters_outlast_32_bits_of_time(name, gap_us, tmp_path, small_chunks):
    def twice(events):
        columns = map(
            np.concatenate, zip(events.columns, moved(events, gap_us).columns, strict=True)
        )
        return ek.Events(*columns, 20, 14)

    ek.write(twice(EVENTS), tmp_path / "in.raw")
    expected = twice(STEPS[name](EVENTS))
    assert (
        STEPS[name](twice(EVENTS)) == expected == STEPS[name](ek.open(tmp_path / "in.raw")).read()
    )


def test_results_are_read_only():
    for step in STEPS.values():
        assert not any(column.flags.writeable for column in step(EVENTS).columns)
