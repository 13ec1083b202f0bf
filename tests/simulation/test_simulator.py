import json
import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import asdict

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventkit as ek
from eventkit.events import Columns
from eventkit.simulation import PixelSettings, Simulator, pixel_settings, simulate_counts
from eventkit.simulation.settings import INTERPOLATIONS, PRESETS
from tests.simulation.clips import IDEAL, binned, flicker, texture


def test_the_seed_decides_and_the_threads_do_not(threads):
    clip, runs = flicker(8, 150, 211), []
    for count in (1, 2, 3):
        threads(count)
        runs.append(ek.simulate(*clip, preset="noisy", seed=0))
    assert runs[0] == runs[1] == runs[2] != ek.simulate(*clip, preset="noisy", seed=1)


@pytest.mark.parametrize("start_us", [5_000_000, -70_000, 1_700_000_000_000_000])
def test_times_may_start_anywhere(start_us):
    images, times = flicker()
    events = ek.simulate(images, times, preset="noisy")
    later = ek.simulate(images, times + start_us, preset="noisy")
    assert later == ek.Events(events.x, events.y, events.t + start_us, events.p, 90, 70)


@pytest.mark.parametrize("interpolate", INTERPOLATIONS)
def test_streaming_gives_the_same_events(interpolate):
    images, times = flicker(300 if interpolate == "none" else 70, 9, 11)
    simulator, reused = Simulator(PRESETS["noisy"], seed=3, interpolate=interpolate), images[0] * 0
    parts = []
    for image, time_us in zip(images, times, strict=True):
        reused[:] = image
        parts.append(simulator.feed(reused, time_us))
    streamed = ek.Events(*Columns.join([part.columns for part in parts]), 11, 9)
    options = {"preset": "noisy", "seed": 3, "interpolate": interpolate}
    assert len(parts[0]) == 0 and len(streamed) > 10_000
    assert streamed == ek.simulate(images, times, **options)
    assert streamed == ek.simulate(iter(images), iter(times), **options)


def test_streaming_holds_no_more_memory_as_it_goes():
    scene, simulator, held = texture(48, 64), Simulator(), []
    tracemalloc.start()
    for k in range(600):
        simulator.feed(np.roll(scene, k, axis=1), k * 10_000)
        if k in (100, 599):
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 50_000


@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    steps_us=st.lists(st.integers(1, 50_000), min_size=1, max_size=4),
    edges=st.lists(st.integers(-10_000, 150_000), min_size=2, max_size=8).map(sorted),
    preset=st.sampled_from(list(PRESETS)),
    interpolate=st.sampled_from(INTERPOLATIONS),
)
def test_counts_are_the_binned_events(shape, steps_us, edges, preset, interpolate):
    images, times = flicker(len(steps_us) + 1, *shape)[0], np.cumsum([0, *steps_us])
    events = ek.simulate(images, times, preset=preset, interpolate=interpolate)
    assert events == ek.Events(*events.columns, shape[1], shape[0])  # ordered and on the sensor
    options = {"settings": PRESETS[preset], "interpolate": interpolate}
    counts = simulate_counts(images, times, edges, **options)
    np.testing.assert_array_equal(counts, binned(events, edges), strict=True)
    assert simulate_counts(images, times, times, **options).sum() == len(events)


def test_every_kind_of_picture_means_the_same_brightness():
    rgb = np.random.default_rng(0).integers(0, 256, (3, 20, 30, 3), np.uint8)
    grey, times = np.stack([cv2.cvtColor(i, cv2.COLOR_RGB2GRAY) for i in rgb]), [0, 900, 5000]
    expected = ek.simulate(grey, times)
    forms = [rgb, np.asfortranarray(rgb), grey[..., None], grey.tolist(), grey.astype(float)]
    for images in [*forms, grey.astype(np.uint16) * 257, (grey * np.uint16(257)).astype(">u2")]:
        assert ek.simulate(images, np.array(times, float)) == expected


def test_one_picture_or_no_change_gives_no_events():
    image = texture(5, 7)
    for count in (1, 3):
        events = ek.simulate([image] * count, range(count), **IDEAL)
        assert (len(events), events.width, events.height) == (0, 7, 5)


GREYS = np.full((3, 4, 5), 100, np.uint8)


@pytest.mark.parametrize(
    ("images", "times", "options", "message"),
    [
        (GREYS, [0, 1, 2], {"pos_thresh": 0.1}, "Did you mean 'pos_thres'"),
        (GREYS, [0, 1, 2], {"interpolation": "flow"}, "Did you mean 'interpolate'"),
        (GREYS, [0, 1, 2], {"preset": "noise"}, "Did you mean 'noisy'"),
        (GREYS, [0, 1, 2], {"interpolate": "rife"}, "none, blend, flow"),
        (GREYS, [0, 1, 2], {"neg_thres": 0}, "neg_thres must be a number from 0.01"),
        (GREYS, [0, 1, 2], {"cutoff_hz": np.nan}, "cutoff_hz must be"),
        (GREYS, [0, 1, 2], {"refractory_period_s": 500}, "refractory_period_s must be"),
        (GREYS, [0, 1, 2], {"seed": None}, "seed must be"),
        (GREYS, [0, 0.1, 0.2], {}, "picture 1: .*for seconds"),
        (GREYS, [0.0, 1.5, 3.0], {}, "picture 1: .*for seconds"),
        (GREYS, [0, 20, 10], {}, "picture 2: .*not after 20"),
        (GREYS, [0, np.nan, 2], {}, "not a time"),
        (GREYS, [0, 10**12, 10**13], {}, "too long"),
        (GREYS, [0, 1], {}, "3 pictures and 2 times"),
        (iter(GREYS), [0, 1, 2, 3], {}, "pictures end after 3"),
        (GREYS, 30, {}, "one time for each"),
        ("clip.mp4", [0, 1], {}, "eventkit simulate"),
        ([], [], {}, "no pictures"),
        (GREYS[0], [0, 1, 2, 3], {}, r"shape \(5,\)"),
        (np.zeros((2, 4, 5, 4), np.uint8), [0, 1], {}, r"shape \(4, 5, 4\)"),
        (np.zeros((2, 1, 9000), np.uint8), [0, 1], {}, "Shrink"),
        ([GREYS[0], GREYS[0].T], [0, 1], {}, "picture 1: .*Resize"),
        (GREYS / 255, [0, 1, 2], {}, "Multiply them by 255"),
        (GREYS.astype(np.uint16), [0, 1, 2], {}, "Convert .* to uint8"),
        ([GREYS[0] * 0.0, GREYS[0] / 255], [0, 1], {}, "Multiply them by 255"),
        (GREYS * 3.0, [0, 1, 2], {}, "from 300 to 300"),
        (GREYS * np.nan, [0, 1, 2], {}, "from nan"),
    ],
)
def test_bad_input_is_named(images, times, options, message):
    with pytest.raises(ek.EventkitError, match=message):
        ek.simulate(images, times, **options)


@pytest.mark.parametrize("edges", [[5], [0, 2, 1], 5])
def test_bad_edges_are_refused(edges):
    with pytest.raises(ek.EventkitError, match="edges_us"):
        simulate_counts(GREYS, [0, 1, 2], edges)


def test_a_refused_picture_changes_nothing():
    (images, times), simulator = flicker(2), Simulator()
    simulator.feed(images[0], times[0])
    with pytest.raises(ek.EventkitError):
        simulator.feed(images[1], times[0])
    assert simulator.feed(images[1], times[1]) == ek.simulate(images, times)


def test_settings_override_a_preset_and_travel():
    settings = pixel_settings("noisy", cutoff_hz=np.int32(100))
    assert (settings.cutoff_hz, settings.shot_noise_rate_hz) == (100, 5)
    assert PixelSettings(**json.loads(json.dumps(asdict(settings)))) == settings
    assert pickle.loads(pickle.dumps(settings)) == settings


def test_settings_import_nothing_heavy():
    code = "import sys, eventkit.simulation.settings; print({'numba', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
