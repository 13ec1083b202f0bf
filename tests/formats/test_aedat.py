import struct

import lz4.frame
import numpy as np
import pytest
import zstandard

import eventkit as ek
from eventkit.formats import aedat4_container
from eventkit.formats.flatbuffer import Malformed, first_vectors, sized_table
from tests.encoders import aedat2, aedat4_file, event_packet, flatbuffer, random_events, wide

EVENTS = random_events(300)


def rows(events):
    return np.column_stack(events.columns).tolist()


@pytest.mark.parametrize(
    ("header", "record"),
    [
        (b"#!AER-DAT1.0\r\n", ">HI"),
        (b"", ">HI"),
        (b"#!AER-DAT2.0\n# AEChip: ch.unizh.ini.jaer.chip.retina.Tmpdiff128\n", ">II"),
    ],
)
def test_a_dvs128_is_mirrored_and_inverted_and_sync_records_are_passed_over(header, record, saved):
    addresses = [5 << 8 | 3 << 1 | 0, 0x8000, 127 << 8 | 0 << 1 | 1] * 10
    data = b"".join(struct.pack(record, address, 10 + i) for i, address in enumerate(addresses))
    events = ek.read(saved(header + data))
    assert (len(events), rows(events[:2])) == (20, [[124, 122, 10, 1], [127, 0, 12, 0]])


def test_a_first_record_that_looks_like_a_header_line(saved):
    events = ek.read(saved(b"#!AER-DAT1.0\r\n" + b"#A\nABC" + b"#A\nABD"))
    assert events.t.tolist() == [0x0A414243, 0x0A414244]


def test_imu_trigger_and_pixel_words_are_no_events(saved):
    others = struct.pack(">6I", 1 << 31 | 3 << 10, 10**6, 1 << 10, 10**6, 1 << 31, 10**6)
    assert ek.read(saved(aedat2(*wide(EVENTS)) + others)) == EVENTS


@pytest.mark.parametrize("size", [(240, 180), (346, 260), (640, 480)])
def test_no_chip_line_takes_the_smallest_davis_that_fits(size, saved):
    events = random_events(300, size=size)
    with pytest.warns(ek.EventkitWarning, match=f"took {size[0]} x {size[1]}"):
        assert ek.read(saved(aedat2(*wide(events), size, chip=None))) == events


def test_a_given_size_decides_the_mirrors(saved):
    events = ek.Events([600, 639], [400, 479], [1, 2], [0, 1], 640, 480)
    assert ek.read(saved(aedat2(*wide(events), (640, 480), chip=None)), size=(640, 480)) == events


def test_a_cochlea_is_refused(saved):
    with pytest.raises(ek.EventkitError, match="CochleaAMS1c"):
        ek.read(saved(aedat2(*wide(EVENTS), chip="ch.unizh.CochleaAMS1c")))


@pytest.mark.parametrize(
    ("code", "compress"),
    [(0, bytes), (1, lz4.frame.compress), (2, lz4.frame.compress), (4, zstandard.compress)],
)
def test_each_compression_past_a_stream_of_unknown_type(code, compress, saved):
    events = random_events(100_000)  # more than one step of unpacking
    packets = [(0, b"no packet that anyone knows"), (1, compress(event_packet(*wide(events))))]
    data = aedat4_file([("BBOX", "a"), ("EVTS", "a")], packets, compression=code)
    assert ek.read(saved(data)) == events


@pytest.mark.parametrize(("code", "compress"), [(1, lz4.frame.compress), (3, zstandard.compress)])
def test_a_packet_past_the_limit_is_refused(code, compress, saved, monkeypatch):
    monkeypatch.setattr(aedat4_container, "MAX_PACKET_BYTES", 2**21)
    packet = compress(event_packet(*np.zeros((4, 300_000), np.int64)))
    with pytest.raises(ek.EventkitError, match="damaged"):
        ek.read(saved(aedat4_file([("EVTS", "a")], [(0, packet)], compression=code)))


def picture_packet(pixels, code):
    times = {field: struct.pack("<q", t) for field, t in ((0, 150), (3, 100), (4, 200))}
    shape = {6: struct.pack("<H", pixels.shape[1]), 7: struct.pack("<H", pixels.shape[0])}
    body = {5: bytes([code]), 10: (pixels.nbytes, pixels.tobytes())}
    return flatbuffer(b"FRME", times | shape | body)


def test_two_cameras_need_a_choice_and_keep_their_own_pictures(saved):
    other, grey = random_events(200, seed=1), np.zeros((2, 3), np.uint8)
    streams = [("EVTS", "DAVIS_left"), ("EVTS", "DAVIS_right"), ("FRME", "DAVIS_right")]
    packets = [event_packet(*wide(EVENTS)), event_packet(*wide(other)), picture_packet(grey, 0)]
    path = saved(aedat4_file(streams, list(enumerate(packets))))
    with pytest.raises(ek.EventkitError, match=r"--camera.*0 \(DAVIS_left\), 1 \(DAVIS_right\)"):
        ek.read(path)
    assert (ek.read(path, camera=0), ek.read(path, camera="right")) == (EVENTS, other)
    assert [len(list(ek.open(path, camera=i).images())) for i in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("code", "dtype", "channels"), [(2, "u2", 1), (16, "u1", 3), (18, "u2", 3), (24, "u1", 4)]
)
def test_colour_and_16_bit_pictures(code, dtype, channels, saved):
    stored = (np.arange(6 * channels).reshape(2, 3, channels) * 1001).astype(dtype)
    data = aedat4_file([("EVTS", "a"), ("FRME", "a")], [(1, picture_packet(stored, code))])
    (image,) = ek.open(saved(data)).images()
    assert np.array_equal(image.pixels, stored[..., 0] if channels == 1 else stored[..., [2, 1, 0]])
    assert image[1:] == (150, 100, 200)


def test_pictures_that_cannot_be_read_do_not_cost_the_events(saved):
    packets = [(1, picture_packet(np.zeros((2, 3), "f4"), 5)), (0, event_packet(*wide(EVENTS)))]
    recording = ek.open(saved(aedat4_file([("EVTS", "a"), ("FRME", "a")], packets)))
    assert (recording.read(), recording.summary().n_images) == (EVENTS, 1)
    with pytest.raises(ek.EventkitError, match="pixel format 5"):
        list(recording.images())


def test_a_window_unpacks_only_its_own_packets(tmp_path, monkeypatch):
    events = random_events(400_000)
    ek.write(events, tmp_path / "long.aedat4")
    recording, unpacked = ek.open(tmp_path / "long.aedat4"), []
    unpack = aedat4_container.Container.unpacked
    monkeypatch.setattr(
        aedat4_container.Container, "unpacked", lambda *a: unpacked.extend(a[2]) or unpack(*a)
    )
    part = events.between(250_000, 251_000)
    assert recording.read(250_000, 251_000) == part
    with pytest.warns(ek.EventkitWarning, match=f"left out {400_000 - len(part):,} events"):
        assert ek.to_frames(recording, start_us=250_000, end_us=251_000).frames.sum() == len(part)
    assert len(unpacked) == 2


def test_packets_in_bulk_are_judged_as_they_are_one_by_one():
    sound = event_packet(*wide(EVENTS[:3]))
    buffers = [sound[:length] for length in range(len(sound) + 1)] + [
        sound[:at] + bytes([value]) + sound[at + 1 :]
        for at in range(48)
        for value in (0, 1, 4, 40, 128, 255)
    ]
    data, ends = b"".join(buffers), np.cumsum([len(buffer) for buffer in buffers])
    found = first_vectors(np.frombuffer(data, np.uint8), ends, int.from_bytes(b"STVE"), 16)
    for buffer, start, length in zip(buffers, *found, strict=True):
        try:
            expected = sized_table(buffer, b"EVTS").vector(0, "V16").tobytes()
        except Malformed:
            assert length == -1
        else:
            assert length >= 0 and data[start : start + 16 * length] == expected
