"""The rules for tracklets, stills and videos, on a bar whose column is its frame's number."""

import cv2
import numpy as np
import pytest

import eventkit as ek
from eventkit.sources.clips import unbroken_runs
from tests.sources.drawn import IDEAL, arrivals, simulated, texture, tracklet, video, write


def sampled(root, numbers, **options):
    tracklet(root / "walker", numbers)
    return simulated(root, layout="tracklets", steady=False, **IDEAL, **options)


def columns(sample):
    return sample.rgb[:, 0, :, 0].argmax(1).tolist()


def test_a_sample_is_the_middle_six_frames_with_the_middle_picture(root):
    [sample] = sampled(root, range(5, 21), fps=10)
    assert arrivals(sample) == [[11], [12], [13], [14], [15]] and columns(sample) == [13]
    assert sample.frames[:, 1].max() == int(np.log(200 / 30) / 0.2)
    assert sample.edges_us.tolist() == list(range(0, 500_001, 100_000))


def test_steady_motion_fills_the_first_frame_like_the_others(root):
    for k in range(8):
        write(root / f"a/{k}.png", np.roll(texture(size=(128, 256)), 4 * k, axis=1))
    [sample] = simulated(root, layout="tracklets", steady=False)
    counts = sample.frames.sum((1, 2, 3))
    assert counts[0] > 0.85 * counts.max()


def test_a_long_tracklet_gives_samples_that_share_no_frame(root):
    store = sampled(root, range(20), samples=9, pictures=5)
    assert [sample.id for sample in store] == ["walker#0", "walker#1", "walker#2"]
    assert [arrivals(sample)[0] for sample in store] == [[2], [8], [14]]
    assert columns(store[0]) == [1, 2, 4, 5, 6] and set(store.table.group) == {"walker"}


def test_a_window_may_span_several_source_frames(root):
    [sample] = sampled(root, range(7), fps=10, frames=2, window_us=300_000)
    assert arrivals(sample) == [[1, 2, 3], [4, 5, 6]]


def test_no_sample_spans_a_gap(root):
    with pytest.warns(ek.EventkitWarning, match="1 tracklet cut at gaps"):
        [sample] = sampled(root, [*range(5), *range(6, 12)])
    assert arrivals(sample) == [[7], [8], [9], [10], [11]]


def test_a_short_tracklet_keeps_all_its_events_in_shorter_frames(root):
    with pytest.warns(ek.EventkitWarning, match="1 tracklet too short"):
        [sample] = sampled(root, range(3), fps=10)
    assert sample.edges_us.tolist() == list(range(0, 200_001, 40_000))
    assert sample.frames[:, 1, 0].sum(0)[:4].tolist() == [0, 9, 9, 0]


def test_a_tracklet_of_one_frame_is_moved_like_a_still(root):
    with pytest.warns(ek.EventkitWarning, match="moved like a still"):
        [sample] = sampled(root, [9])
    assert sample.frames.shape == (5, 2, 24, 64) and sample.frames.any()


@pytest.mark.parametrize(
    "runs",
    [
        [["f9.png", "f10.png"]],
        [["c2_0.jpg", "c2_12.jpg", "c2_24.jpg"], ["c2_48.jpg"]],
        [["1000.png", "1033.png", "1067.png"], ["1134.png", "1167.png"]],
        [["2_cam1.png", "10_cam1.png"]],
        [["a.png", "b.png"]],
    ],
)
def test_frame_order_and_gaps(runs):
    assert unbroken_runs([name for run in runs for name in run][::-1]) == runs


@pytest.mark.parametrize("numbers", [range(6), range(-2, 8)])
def test_crops_take_the_middle_ones_size_and_it_keeps_its_bytes(root, numbers):
    files = {k: write(root / f"a/{k + 2}.jpg", texture(size=(30 + k, 70 - k))) for k in numbers}
    [sample] = simulated(root, layout="tracklets")
    assert sample.frames.shape == (5, 2, 67, 33)
    assert np.array_equal(sample.rgb[0], cv2.imread(str(files[3]), cv2.IMREAD_COLOR_RGB))
    [sample] = simulated(root, "sized", layout="tracklets", size=(20, 40), pictures=2)
    assert sample.frames.shape == (5, 2, 40, 20) and sample.rgb.shape == (2, 40, 20, 3)


def test_jitter_is_steadied_in_events_and_pictures(root):
    scene = texture(size=(72, 136))
    for k, (x, y) in enumerate([(4, 4), (6, 3), (2, 5), (4, 4), (5, 2), (3, 6)]):
        write(root / f"a/{k}.png", scene[y : y + 128, x : x + 64])
    [steadied] = simulated(root, layout="tracklets", pictures=5, **IDEAL)
    [shaken] = simulated(root, "shaken", layout="tracklets", pictures=5, steady=False, **IDEAL)
    assert steadied.frames.sum() < 0.05 * shaken.frames.sum()
    assert steadied.rgb.std(0).mean() < 0.3 * shaken.rgb.std(0).mean()


@pytest.mark.parametrize("kind", ["dark", "bright", "blur", "mixed"])
def test_degrading_spoils_the_picture_and_not_the_events(root, kind):
    write(root / "a.png")
    [clean], [spoilt] = simulated(root), simulated(root, "spoilt", degrade=kind)
    assert clean.frames.any() and np.array_equal(clean.frames, spoilt.frames)
    change = spoilt.rgb.astype(int) - clean.rgb
    assert {"dark": -change.mean(), "bright": change.mean()}.get(kind, 30 * abs(change).mean()) > 30


def test_a_stills_events_depend_on_its_id_and_the_seed_alone(root):
    write(root / "b.png")
    alone = simulated(root, "alone")[0].frames
    write(root / "a.png")
    first, second = simulated(root)
    assert np.array_equal(second.frames, alone) and not np.array_equal(first.frames, alone)
    assert not np.array_equal(simulated(root, "seeded", seed=1)[1].frames, alone)


def test_a_folder_of_videos(root):
    video(root / "train/a.avi", frames=12, fps=20)
    (root / "train/b.mp4").write_text("junk")
    store = simulated(root, samples=2, **IDEAL)
    assert [arrivals(sample)[0] for sample in store] == [[1], [7]] and columns(store[1]) == [9]
    assert store[0].edges_us[1] == 50_000
    assert "b.mp4 is not a readable video" in store.skipped[0].reason
