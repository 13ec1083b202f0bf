import cv2
import numpy as np
import pytest

import eventkit as ek
from eventkit.simulation import pixel_settings, simulate_counts
from eventkit.simulation.stills import move_still
from tests.shared import shared
from tests.simulation.clips import texture


def counts_of(picture, seed, steps=5):
    images, run_in = move_still(picture, steps=steps, seed=seed)
    times = np.arange(len(images)) * 200_000
    return simulate_counts(images, times, times[run_in:], settings=pixel_settings("clean"))


def test_the_seed_decides_the_motion():
    picture = texture(64, 32)
    first, again, other = (move_still(picture, steps=5, seed=seed)[0] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("steps", [1, 4, 5, 12])
def test_the_middle_lines_up_with_the_still(steps):
    dot = np.zeros((256, 128), np.uint8)
    dot[100:110, 60:70] = 255
    images, run_in = move_still(dot, steps=steps, seed=steps)
    moments = [cv2.moments(image) for image in images[run_in:]]
    places = np.array([(m["m10"] / m["m00"], m["m01"] / m["m00"]) for m in moments])
    assert len(places) == steps + 1
    middle = (places[steps // 2] + places[(steps + 1) // 2]) / 2
    np.testing.assert_allclose(middle, (64.5, 104.5), atol=1)
    assert np.linalg.norm(np.diff(places, axis=0), axis=1).min() > 1.3


@pytest.mark.parametrize("seed", range(6))
def test_edges_of_both_directions_fire(seed):
    stripes = np.tile(np.repeat(np.array([60, 200], np.uint8), 16), (256, 8))
    across, along = counts_of(stripes, seed).sum(), counts_of(stripes.T, seed).sum()
    assert 0.5 < across / along < 2


def test_the_run_in_makes_the_first_frame_as_full_as_the_rest():
    paths = sorted(shared("people/pa100k/images").iterdir())[::40]
    pictures = [cv2.resize(cv2.imread(str(path)), (128, 256)) for path in paths]
    frames = sum(counts_of(picture, seed).sum((1, 2, 3)) for seed, picture in enumerate(pictures))
    np.testing.assert_allclose(frames, frames.mean(), rtol=0.15)


def test_a_plain_picture_has_no_events_at_its_border():
    assert not counts_of(np.full((50, 30, 3), 200, np.uint8), seed=0).any()


def test_no_steps_are_refused():
    with pytest.raises(ek.EventkitError, match="at least one step"):
        move_still(texture(8, 8), steps=0)
