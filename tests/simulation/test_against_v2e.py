import json

import numpy as np
import pytest

import eventkit as ek
from eventkit.simulation import pixel_settings
from tests.shared import shared
from tests.simulation.clips import binned, flat_clip, real_clip


@pytest.fixture(scope="module")
def golden():
    return json.loads(shared("simulator/golden.json").read_text())


def noisy_cases(golden, name, clip=None):
    cases = [c for c in golden["noisy"] if c["name"] == name and clip in (None, c["input"])]
    assert cases
    return cases


def measure(case):
    """The figures of a noisy case, as the mean of three seeds."""
    source = case["input"]
    if isinstance(source, str):
        images, times = real_clip(source)
    else:
        seconds = (source["frames"] - 1) / source["fps"]
        images, times = flat_clip(source["constant_grey"], seconds=seconds, fps=source["fps"])
    runs = [ek.simulate(images, times, seed=seed, **case["settings"]) for seed in range(3)]
    counts = np.concatenate([binned(events, times[[0, -1]]) for events in runs])
    off, on = counts.mean((0, 2, 3)) / (times[-1] / 1e6)
    spread = counts.sum(1).std((1, 2)).mean()
    return {"on_hz_per_pixel": on, "off_hz_per_pixel": off, "sd_of_pixel_totals": spread}


def margin(figure):
    return 4 * figure["sd"] + 0.01 * figure["mean"]


@pytest.mark.parametrize("clip", ["walker", "scene", "ramp"])
@pytest.mark.parametrize("case", ["plain", "unequal", "cutoff"])
def test_every_count_is_v2es(golden, clip, case):
    images, times = real_clip(clip)
    settings = golden["noise_free"][clip][case]["settings"]
    counts = binned(ek.simulate(images, times, interpolate="none", **settings), times)
    expected = np.load(shared(f"simulator/{clip}_v2e.npz"))
    np.testing.assert_array_equal(counts[:, 1], expected[f"{case}_on"])
    np.testing.assert_array_equal(counts[:, 0], expected[f"{case}_off"])


@pytest.mark.parametrize(
    ("name", "clip"),
    [
        ("mismatch_0.03", None),
        ("preset_clean", None),
        ("preset_noisy", None),
        ("command_line_defaults", "walker"),  # on the ramp, v2e's time slots hold events back
    ],
)
def test_noisy_rates_agree(golden, name, clip):
    for case in noisy_cases(golden, name, clip):
        for figure, value in measure(case).items():
            assert value == pytest.approx(case[figure]["mean"], abs=margin(case[figure])), figure


@pytest.mark.parametrize("name", ["leak_1hz", "leak_1hz_with_mismatch"])
def test_leak_agrees_but_for_the_half_event_of_a_cold_start(golden, name):
    (case,) = noisy_cases(golden, name)
    case["on_hz_per_pixel"]["mean"] += 0.5 / 10
    for figure, value in measure(case).items():
        assert value == pytest.approx(case[figure]["mean"], abs=margin(case[figure])), figure


@pytest.mark.parametrize("name", ["shot_5hz", "shot_5hz_with_mismatch"])
def test_shot_noise_follows_brightness_as_in_v2e(golden, name):
    for case in noisy_cases(golden, name):
        for figure, value in measure(case).items():
            assert 0.97 < value / case[figure]["mean"] < 1.08, figure


@pytest.mark.parametrize(
    ("preset", "name"),
    [("clean", "preset_clean"), ("default", "command_line_defaults"), ("noisy", "preset_noisy")],
)
def test_presets_are_v2es(golden, preset, name):
    settings = noisy_cases(golden, name)[0]["settings"]
    assert pixel_settings(preset) == pixel_settings(**settings)
