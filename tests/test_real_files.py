"""Real recordings and everyday mishaps, against the values that come with them."""

import json
import re
import warnings

import h5py
import numpy as np
import pytest

import eventkit as ek
from tests.encoders import count_frames
from tests.shared import SHARED, shared


def cases(folder):
    path = SHARED / folder / "expected.json"
    if not path.exists():
        skip = pytest.mark.skip(reason=f"needs the real data in ../shared/{folder}")
        return [pytest.param(None, None, marks=skip)]
    expected = json.loads(path.read_text())
    return [pytest.param(path.parent / name, facts, id=name) for name, facts in expected.items()]


def totals(events):
    since_first = events.t - events.t[:1]
    return {
        "n_events": len(events),
        "n_on": events.p.sum(),
        "sum_x": events.x.sum(),
        "sum_y": events.y.sum(),
        "sum_t_rel": since_first.sum(),
        "sum_dt_us": since_first.sum(),
        "duration_us": since_first.max(initial=0),
        "first_events": np.column_stack(events[:3].columns).tolist(),
        "width": events.width,
        "height": events.height,
    }


def assert_agrees(found, expected):
    keys = [key for key in found if expected.get(key) is not None]
    assert "n_events" in keys
    assert {key: found[key] for key in keys} == {key: expected[key] for key in keys}


@pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")
@pytest.mark.parametrize(("path", "expected"), cases("recordings"))
def test_a_real_recording_reads_streams_and_frames(path, expected, cli):
    events = ek.read(path)
    assert_agrees(totals(events), expected)
    info = json.loads(cli("eventkit", "info", path, "--json").stdout)
    assert_agrees(info, {**expected, "path": None, "n_images": expected.get("n_frames", 0)})
    if events:
        chunks = [chunk.columns for chunk in ek.open(path)]
        assert ek.Events(*map(np.concatenate, zip(*chunks, strict=True)), *size(events)) == events
        stack = ek.to_frames(ek.open(path), frames=5)
        assert np.array_equal(
            stack.frames, count_frames(events, stack.edges_us[:-1], stack.ends_us)
        )
        assert stack.frames.sum() == len(events)


def size(events):
    return events.width, events.height


def assert_tells(message, path, expected):
    message = message.replace(str(path), "")
    for pattern in expected.get("message_matches", []):
        assert re.search(pattern, message, re.IGNORECASE), message


@pytest.mark.parametrize(("path", "expected"), cases("mishaps"))
def test_a_mishap_on_the_command_line(path, expected, cli, tmp_path):
    result = cli("eventkit", "frame", path, "--frames", 5)
    assert_tells(result.stderr, path, expected)
    if expected["outcome"] == "refused":
        assert result.exit_code == 1
        assert str(path) in result.stderr
        assert not list(tmp_path.iterdir())
        return
    assert result.exit_code == 0
    with h5py.File(f"{path.stem}.h5") as file:
        frames = file["frames"][()]
    assert (len(frames), frames.sum()) == (5, expected["n_events"])
    for pixel in expected.get("hot_pixels", []):
        assert frames[0, pixel["p"], pixel["y"], pixel["x"]] == pixel["count"]


@pytest.mark.parametrize(("path", "expected"), cases("mishaps"))
def test_a_mishap_from_python(path, expected, small_chunks):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if expected["outcome"] == "refused":
            with pytest.raises(ek.EventkitError) as error:
                ek.to_frames(ek.read(path))
            message = str(error.value)
        else:
            assert_agrees(totals(ek.read(path)), expected)
            message = " ".join(str(w.message) for w in caught if w.category is ek.EventkitWarning)
    assert_tells(message, path, expected)


def test_a_davis_picture_and_its_exposure():
    images = list(ek.open(shared("recordings/aedat4_davis346_frames_lz4.aedat4")).images())
    first = images[0]
    assert (len(images), first.pixels.shape, first.pixels.sum()) == (3, (260, 346), 4587151)
    assert (first.t_us, first.exposure_start_us) == (1633953690978904, 1633953690976518)


def test_colour_pictures_are_rgb():
    images = list(ek.open(shared("recordings_made/two_walkers.aedat4")).images())
    assert images[0].pixels[90, 40].tolist() == [230, 40, 40]
    starts = [1700000000000000 + 40000 * k for k in range(10)]
    exposures = [(start, start + 5000 + 500 * k) for k, start in enumerate(starts)]
    assert [(image.exposure_start_us, image.exposure_end_us) for image in images] == exposures
