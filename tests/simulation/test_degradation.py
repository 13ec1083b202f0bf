import numpy as np
import pytest

import eventkit as ek
from eventkit.simulation.degradation import degrade
from eventkit.simulation.settings import DEGRADATIONS
from tests.simulation.clips import texture

PICTURE = np.dstack([texture(128, 64, seed) for seed in range(3)])


@pytest.mark.parametrize("kind", DEGRADATIONS)
def test_the_seed_decides_and_the_input_stays(kind):
    picture = PICTURE.copy()
    first, again, other = (degrade(picture, kind, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert (first.shape, first.dtype) == (picture.shape, np.uint8)
    assert np.array_equal(picture, PICTURE)
    assert degrade(PICTURE[:1, :1, 0], kind).shape == (1, 1)


@pytest.mark.parametrize("seed", range(4))
def test_dark_is_noisy_so_that_no_gain_undoes_it(seed):
    dark = degrade(np.full((64, 64, 3), 128, np.uint8), "dark", seed=seed)
    assert 12 < dark.mean() < 37 and dark.std() > 0.05 * dark.mean()


@pytest.mark.parametrize("seed", range(4))
def test_bright_clips(seed):
    ramp = degrade(np.arange(256, dtype=np.uint8)[None], "bright", seed=seed)[0]
    assert (ramp[160:] == 255).all() and ramp[0] == 0 and 32 <= ramp[20] <= 60


@pytest.mark.parametrize("seed", range(4))
def test_blur_draws_a_point_out_into_a_line_around_it(seed):
    point = np.zeros((201, 201), np.uint8)
    point[100, 100] = 255
    light = (degrade(point, "blur", seed=seed) / 255) ** 2.2
    places = np.indices(light.shape).reshape(2, -1)
    across, along = np.linalg.eigvalsh(np.cov(places, aweights=light.ravel(), ddof=0))
    assert light.sum() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(np.average(places, 1, light.ravel()), 100, atol=0.1)
    assert across < 0.2 and 11 < np.sqrt(12 * along) < 30


def test_mixed_draws_all_three():
    ratios = [degrade(PICTURE, "mixed", seed=seed).mean() / PICTURE.mean() for seed in range(60)]
    kinds, _ = np.histogram(ratios, [0, 0.3, 0.9, 1.2, 1.4, 3])
    assert kinds[::2].min() >= 10 and kinds[::2].sum() == 60


def test_bad_input_is_named():
    with pytest.raises(ek.EventkitError, match="Did you mean 'blur'"):
        degrade(PICTURE, "blurry")
    with pytest.raises(ek.EventkitError, match="uint8"):
        degrade(PICTURE / 255, "dark")
