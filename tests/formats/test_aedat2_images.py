import contextlib
import struct

import numpy as np
import pytest
from hypothesis import given

from eventkit.errors import EventkitError
from eventkit.formats import aedat2_images, open_reader
from eventkit.options import ReadOptions
from tests.formats import binary_checks as checks

HEADER = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.DAVIS240C\r\n"
WIDTH, HEIGHT = 6, 5
RESET, SIGNAL, IMU = 0, 1, 3
PICTURES = np.random.default_rng(0).integers(0, 800, (3, HEIGHT, WIDTH))


def readings(picture, start_us, rolling=False, left=0, height=HEIGHT):
    """(address, time) pairs, a column each 10 us, with an event and an IMU word after each."""
    columns = range(picture.shape[1])
    lag = 25 if rolling else 10 * len(columns) + 90
    order = sorted((10 * x + lag * kind, kind, x) for kind in (RESET, SIGNAL) for x in columns)
    records = []
    for offset, kind, x in order:
        for y, brightness in enumerate(picture[:, x].tolist()):
            level = 900 + x - brightness * kind
            address = 1 << 31 | (height - 1 - y) << 22 | (left + x) << 12 | kind << 10 | level
            records.append((address, start_us + offset))
        records += [(1 << 22 | 1 << 12 | 1 << 11, start_us + offset), (1 << 31 | IMU << 10, 0)]
    return records


def encode(records):
    return HEADER + b"".join(struct.pack(">II", address, t % 2**32) for address, t in records)


def film(rolling=False, start_us=1000):
    return [r for i, p in enumerate(PICTURES) for r in readings(p, start_us + 1000 * i, rolling)]


def load(path, data, size=(WIDTH, HEIGHT)):
    path.write_bytes(data)
    reader = open_reader(path, ReadOptions(size=size))
    images = list(aedat2_images.images(reader))
    assert aedat2_images.count_images(reader) == len(images)
    return images, reader


def levels(images):
    return [(image.pixels >> 6).tolist() for image in images]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "davis.aedat"


@pytest.mark.parametrize(
    ("rolling", "times"), [(False, (1100, 1050, 1150)), (True, (1012, 1000, 1025))]
)
def test_a_pixel_is_reset_minus_signal(path, rolling, times):
    images, reader = load(path, encode(film(rolling)))
    assert levels(images) == PICTURES.tolist()
    assert (images[0][1:], images[0].pixels.dtype, reader.notes) == (times, np.uint16, {})


def test_a_full_sensor_across_blocks(path):
    picture = np.random.default_rng(1).integers(0, 800, (180, 240))
    records = [
        (1 << 31 | (179 - y) << 22 | x << 12 | kind << 10 | 900 - kind * int(picture[y, x]), 5)
        for kind in (RESET, SIGNAL)
        for y in range(180)
        for x in range(240)
    ]
    assert levels(load(path, encode(records * 2), size=None)[0]) == [picture.tolist()] * 2


def test_a_signal_above_its_reset_is_black(path):
    assert levels(load(path, encode(readings(np.full((HEIGHT, WIDTH), -9), 0)))[0]) == [
        [[0] * WIDTH] * HEIGHT
    ]


def test_a_region_of_interest_keeps_its_place(path):
    region = PICTURES[0, :3, :3]
    images, _ = load(path, encode(readings(region, 0, left=2) + readings(region, 900, left=2)))
    assert levels(images) == [np.pad(region, ((0, 2), (2, 1))).tolist()] * 2


def test_pictures_follow_the_events_over_a_wrap(path):
    images, _ = load(path, encode(film(start_us=2**32 - 1500)))
    assert [image.exposure_end_us - 2**32 for image in images] == [-1350, -350, 650]
    assert images[-1].exposure_end_us in [t for _, _, t, _ in checks.load(path)[0]]


@pytest.mark.parametrize("rolling", [False, True])
def test_a_recording_may_start_and_end_inside_a_picture(path, rolling):
    records = film(rolling)
    for skipped in range(3, len(records) // 3 - 3):
        images, reader = load(path, encode(records[skipped:-skipped]))
        assert levels(images) == [PICTURES[1].tolist()], skipped
    assert "with pixels missing" in reader.notes["images"]


def test_events_and_imu_words_are_no_pictures(path):
    images, reader = load(path, encode([r for r in film() if r[0] & 0x8000_0800 != 1 << 31]))
    assert (images, reader.notes) == ([], {})


@given(checks.CHANGES)
def test_changed_bytes(path, changes):
    with contextlib.suppress(EventkitError):
        images, _ = load(path, checks.changed(encode(film()), changes))
        assert all(image.pixels.ndim == 2 and image.pixels.any() for image in images)
