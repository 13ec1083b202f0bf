import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit.sources.single_video import simulate_video
from eventkit.store.sample import read_sample_file
from tests.shared import shared
from tests.sources.drawn import IDEAL, arrivals, bar, video


def test_its_events_are_the_simulators_and_its_frames_count_them(tmp_path):
    path = tmp_path / "out.h5"
    result = simulate_video(
        video(tmp_path / "ü.avi"), path, keep_events=True, preset="noisy", seed=3, window_us=30_000
    )
    sample = read_sample_file(path)
    events = ek.simulate(map(bar, range(12)), np.arange(12) * 100_000, preset="noisy", seed=3)
    assert sample.events == events and result.n_events == len(events) == sample.frames.sum()
    assert np.array_equal(sample.frames, ek.to_frames(events, edges_us=sample.edges_us).frames)
    assert sample.rgb[:, 0, :, 0].argmax(1).tolist() == [6]


def test_the_command(cli, tmp_path):
    source = video(tmp_path / "in/walk.avi", frames=11)
    result = cli("eventkit", "simulate", source, "--preset", "clean", "--sigma-thres", 0)
    assert result.stdout.startswith("walk.h5: 5 frames of 64 x 24")
    sample = read_sample_file("walk.h5")
    assert arrivals(sample) == [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10]] and sample.events is None
    assert "already exists" in cli("eventkit", "simulate", source).stderr
    assert "input itself" in cli("eventkit", "simulate", source, "-o", source, "--overwrite").stderr


def test_a_real_video_and_the_same_cut_off(tmp_path):
    source, path = shared("people/walking.avi"), tmp_path / "out.h5"
    simulate_video(source, path, window_us=100_000, size=(96, 72), **IDEAL)
    with h5py.File(path) as file:
        assert file["frames"].shape == (99, 2, 72, 96) and file["edges_us"][-1] == 9_900_000
        assert file["frames"][()].any(axis=(1, 2, 3)).all()
    cut = tmp_path / "cut.avi"
    cut.write_bytes(source.read_bytes()[: source.stat().st_size // 3])
    with pytest.warns(ek.EventkitWarning, match="states 100 frames"):
        simulate_video(cut, path, size=(96, 72), overwrite=True)


def test_what_is_no_video(tmp_path):
    (tmp_path / "a.mp4").write_text("junk")
    with pytest.raises(ek.EventkitError, match="not a readable video"):
        simulate_video(tmp_path / "a.mp4", tmp_path / "out.h5")
    with pytest.raises(ek.EventkitError, match="has 1 frame"):
        simulate_video(video(tmp_path / "b.avi", frames=1), tmp_path / "out.h5")
    assert not (tmp_path / "out.h5").exists()
