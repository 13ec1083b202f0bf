import numpy as np
import pytest

import eventkit as ek
from eventkit.simulation.interpolation import between
from tests.simulation.clips import IDEAL, binned, flicker, real_clip, texture


def test_a_blend_is_linear_in_grey():
    images = np.array([25, 225], np.uint8).reshape(2, 1, 1)
    events = ek.simulate(images, [0, 200_000], **IDEAL, interpolate="blend", pos_thres=np.log(2.99))
    assert events.t[0] == pytest.approx(50_000, rel=0.01)  # at grey 75


def test_flow_comes_closest_to_the_events_of_the_skipped_frames():
    scene = texture(96, 128, grain=3)
    images, times = [np.roll(scene, k, axis=1) for k in range(19)], np.arange(19) * 1000
    edges = times[::2]
    truth = binned(ek.simulate(images, times, **IDEAL), edges)

    def error(method):
        events = ek.simulate(images[::6], times[::6], **IDEAL, interpolate=method)
        return np.abs(binned(events, edges) - truth).sum()

    assert error("flow") < 0.5 * min(error("none"), error("blend"))


def test_flow_rebuilds_a_real_walker_better_than_a_blend():
    frames = real_clip("walker")[0].astype(np.uint16) * 257

    def error(method):
        total = 0.0
        for first, skipped, last in zip(frames[::2], frames[1::2], frames[2::2], strict=False):
            ((middle, _),) = between(method, first, last, 0, 2)
            total += np.mean((middle.astype(float) - skipped) ** 2)
        return total

    assert error("flow") < 0.95 * error("blend")


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (300, 7), (31, 33), (32, 2000), (1500, 32)])
def test_flow_takes_any_size(shape):
    images, times = flicker(2, *shape)
    assert len(ek.simulate(images, times, **IDEAL, interpolate="flow")) > 0
    assert len(ek.simulate(images[[0, 0]], times, **IDEAL, interpolate="flow")) == 0
