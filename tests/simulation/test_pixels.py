"""What the pixel model promises beyond v2e's counts."""

import numpy as np
import pytest

import eventkit as ek
from tests.simulation.clips import IDEAL, binned, flat_clip, flicker, texture


def pixel_gaps(events):
    pixel = events.y.astype(int) * events.width + events.x
    order = np.argsort(pixel, kind="stable")
    return np.diff(events.t[order])[np.diff(pixel[order]) == 0]


def test_events_come_when_the_threshold_is_crossed():
    events = ek.simulate([[[40, 200]], [[160, 100]]], [1000, 101_000], **IDEAL)
    rising, falling = events[events.x == 0], events[events.x == 1]
    assert rising.p.tolist() == [1] * 6 and falling.p.tolist() == [0] * 3
    np.testing.assert_allclose(rising.t, 1000 + 2e4 * np.arange(1, 7) / np.log(4), atol=1)
    np.testing.assert_allclose(falling.t, 1000 + 2e4 * np.arange(1, 4) / np.log(2), atol=1)


def test_a_change_below_the_threshold_carries_over():
    images = 100 * np.exp([0, 0.15, 0.3]).reshape(3, 1, 1)
    events = ek.simulate(images, [0, 3000, 6000], **IDEAL)
    assert events.t.tolist() == pytest.approx([4000], abs=1)


@pytest.mark.parametrize("preset", ["clean", "default", "noisy"])
@pytest.mark.parametrize("window_us", [1000, 3700, 25_000])
def test_steady_motion_gives_steady_counts(preset, window_us):
    scene = texture(256, 512, grain=6)
    images = [np.roll(scene, k, axis=1) for k in range(45)]
    events = ek.simulate(images, np.arange(45) * 10_000, preset=preset)
    counts, _ = np.histogram(events.t, np.arange(300_000, 440_001, window_us))
    chance = 4 / np.sqrt(counts.mean())
    np.testing.assert_allclose(counts, counts.mean(), rtol=0.04 + chance)


@pytest.mark.parametrize("period_us", [1, 1370, 60_000])
@pytest.mark.parametrize("interpolate", ["none", "blend"])
def test_refractory_period_is_the_least_gap_noise_included(period_us, interpolate):
    events = ek.simulate(
        *flicker(12),
        interpolate=interpolate,
        refractory_period_s=period_us / 1e6,
        shot_noise_rate_hz=200,
        leak_rate_hz=20,
    )
    assert pixel_gaps(events).min() == period_us


def test_events_held_back_by_the_refractory_period_come_later():
    images = np.array([20, 200, 200], np.uint8).reshape(3, 1, 1)
    events = ek.simulate(images, [0, 1000, 100_000], **IDEAL, refractory_period_s=0.005)
    assert events.t.tolist() == [86 + 5000 * k for k in range(11)]


@pytest.mark.parametrize("fps", [5, 200])
def test_leak_runs_at_its_rate_from_the_start(fps):
    images, times = flat_clip(128, seconds=4, fps=fps, side=128)
    events = ek.simulate(images, times, preset="clean", leak_rate_hz=0.5)
    assert events.p.all()
    per_half_second, _ = np.histogram(events.t, np.linspace(0, 4e6, 9))
    np.testing.assert_allclose(per_half_second, 0.25 * 128**2, rtol=0.05)


def test_a_slow_leak_survives_very_short_steps():
    images, times = flat_clip(250, seconds=0.5, fps=10_000, side=1)
    times = [0, *(times[1:-1] + 150_000_000), 300_000_000]
    sparse = ek.simulate(images[:2], [0, times[-1]], **IDEAL, leak_rate_hz=0.01)
    dense = ek.simulate(images, times, **IDEAL, leak_rate_hz=0.01)
    np.testing.assert_allclose(dense.t, sparse.t, atol=1000)
    assert len(dense) == 3


@pytest.mark.parametrize(
    ("grey", "bright_fraction", "rate_hz"), [(0, 0.25, 5), (255, 0.25, 1.25), (245, 1, 5)]
)
def test_shot_noise_has_its_rate_and_ignores_the_frame_times(grey, bright_fraction, rate_hz):
    events = ek.simulate(
        *flat_clip(grey, seconds=4, fps=2, side=128),
        **IDEAL,
        shot_noise_rate_hz=5,
        shot_noise_bright_fraction=bright_fraction,
    )
    assert events.p.mean() == pytest.approx(0.5, abs=0.01)
    by_phase, _ = np.histogram(events.t % 500_000, np.linspace(0, 500_000, 6))
    np.testing.assert_allclose(by_phase, rate_hz * 4 * 128**2 / 5, rtol=0.03)


def test_low_pass_is_slower_in_the_dark():
    images = np.array([[[25, 125]]] + [[[50, 250]]] * 100, np.uint8)
    events = ek.simulate(images, np.arange(101) * 100, **IDEAL, cutoff_hz=100)
    for x, grey in enumerate([50, 250]):
        time_constant_us = 1e6 / (2 * np.pi * 100 * (grey + 20) / 275)
        expected = -time_constant_us * np.log(1 - 0.2 / np.log(2))
        assert events.t[events.x == x][0] == pytest.approx(expected, rel=0.04)


def test_thresholds_have_their_mean_and_spread():
    images = np.stack([np.full((200, 200), grey, np.uint8) for grey in (30, 240)])
    events = ek.simulate(images, [0, 1_000_000], preset="clean", pos_thres=0.3, sigma_thres=0.04)
    _, first = np.unique(events.y.astype(int) * 200 + events.x, return_index=True)
    thresholds = events.t[first] / 1e6 * np.log(8)
    assert (thresholds.mean(), thresholds.std()) == pytest.approx((0.3, 0.04), abs=0.001)
    assert abs(np.corrcoef(thresholds[1:], thresholds[:-1])[0, 1]) < 0.02


def test_more_events_than_the_first_buffer_holds(threads):
    threads(1)
    images = np.stack([np.full((70, 70), grey, np.uint8) for grey in (0, 255)])
    events = ek.simulate(images, [0, 10_000], **IDEAL, pos_thres=0.01)
    counts = binned(events, [0, 10_000])
    assert not counts[0, 0].any() and (counts[0, 1] == int(np.log(255) / 0.01)).all()
