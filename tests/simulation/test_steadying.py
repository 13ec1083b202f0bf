import cv2
import numpy as np
import pytest

import eventkit as ek
from eventkit.simulation.steadying import steady
from tests.simulation.clips import event_total, flicker, real_clip, texture

MARGIN = 4


def boxed(frames, *, shake=0, swell=0, seed=0, size=(64, 128)):
    """RGB crops from a box whose place and size jitter by up to so many pixels."""
    random, crops = np.random.default_rng(seed), []
    for frame in frames:
        x, y = random.integers(-shake, shake + 1, 2)
        side, top = MARGIN + random.integers(-swell, swell + 1, 2)
        height, width = frame.shape
        crop = frame[top + y : height - top + y, side + x : width - side + x]
        crops.append(cv2.cvtColor(cv2.resize(crop, size), cv2.COLOR_GRAY2RGB))
    return crops


@pytest.mark.parametrize("size", [(56, 120), (128, 256)])
@pytest.mark.parametrize(("shake", "swell"), [(1, 0), (2, 0), (2, 1)])
def test_a_shaken_frozen_frame_goes_quiet(size, shake, swell):
    clips = [
        boxed([frame] * 7, shake=shake, swell=swell, seed=seed, size=size)
        for seed, frame in enumerate(real_clip("walker")[0][::3])
    ]
    assert sum(event_total(steady(clip)) for clip in clips) < 0.1 * sum(map(event_total, clips))


def test_a_long_frozen_tracklet_does_not_wander():
    clip = boxed([texture(136, 72)] * 101, shake=2)
    assert event_total(steady(clip)) < 0.02 * event_total(clip)


@pytest.mark.parametrize("shake", [0, 2])
def test_a_real_walker_keeps_his_motion(shake):
    frames = real_clip("walker")[0][::2]
    clips = [frames[start : start + 7] for start in range(10)]
    calm = sum(event_total(boxed(clip)) for clip in clips)
    steadied = sum(
        event_total(steady(boxed(clip, shake=shake, seed=seed))) for seed, clip in enumerate(clips)
    )
    assert 0.8 * calm < steadied < calm


def test_a_steady_drift_is_motion():
    scene = texture(128, 100)
    clip = [scene[:, 2 * k : 2 * k + 64] for k in range(7)]
    np.testing.assert_array_equal(steady(clip), clip)


def test_the_person_is_held_and_the_background_moves():
    scene, person, clip = texture(128, 200), texture(100, 36, seed=1), []
    for k, shake in enumerate([2, -2, 1, 0, -2, 2, -1]):
        clip.append(scene[:, 9 * k : 9 * k + 64].copy())
        clip[-1][10:110, 14 + shake : 50 + shake] = person
    steadied = np.array(steady(clip))
    trunk, sides = np.s_[:, 12:108, 16:48], np.s_[:, :, :10]
    assert event_total(steadied[trunk]) < 0.1 * event_total(np.array(clip)[trunk])
    assert event_total(steadied[sides]) > 0.8 * event_total(np.array(clip)[sides])


@pytest.mark.parametrize("count", [1, 2, 3, 12])
@pytest.mark.parametrize("shape", [(3, 2), (17, 400), (128, 64)])
def test_any_crops_keep_their_form_and_their_middle(count, shape):
    for clip in (flicker(count, *shape)[0], np.zeros((count, *shape, 3), np.uint8)):
        original = clip.copy()
        steadied = np.array(steady(clip))
        assert steadied.shape == clip.shape
        np.testing.assert_array_equal(steadied[count // 2], original[count // 2], strict=True)
        np.testing.assert_array_equal(clip, original)


def test_crops_of_two_sizes_are_refused():
    with pytest.raises(ek.EventkitError, match="Resize"):
        steady([texture(40, 20), texture(41, 20)])
