import cv2
import numpy as np
import pytest

import eventkit as ek
from eventkit.cropping.boxes import read_boxes
from tests.encoders import count_frames, random_events
from tests.shared import shared
from tests.store.made import everything

pytestmark = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")

START_US = 1_700_000_000_000_000
COUNTS = {
    "interval": [
        *(2246, 2242, 2243, 2251, 2246, 2241, 2244, 2245, 2244, 2245),
        *(2035, 2040, 2036, 2037, 2036, 2037, 2042, 2036),
    ],
    "exposure": [
        282,
        282,
        281,
        282,
        282,
        281,
        283,
        283,
        282,
        415,
        0,
        2,
        0,
        189,
        335,
        338,
        336,
        337,
    ],
}
EVENTS = random_events(20_000, size=(64, 48), start_us=5_000_000, duration_us=400_000)


def walkers():
    names = "two_walkers.aedat4", "two_walkers_boxes.csv", "two_walkers_attributes.csv"
    recording, boxes, attributes = (shared(f"recordings_made/{name}") for name in names)
    return recording, "--boxes", boxes, "--attributes", attributes


@pytest.fixture
def crop(tmp_path, monkeypatch):
    """Crop EVENTS by the boxes in a text."""
    monkeypatch.chdir(tmp_path)
    ek.write(EVENTS, "take.raw")

    def run(text, **options):
        (tmp_path / "boxes.csv").write_text(text)
        return ek.crop_recordings("take.raw", boxes="boxes.csv", overwrite=True, **options).store

    return run


def plain_frames(sample, events=EVENTS):
    x, y, width, height = map(int, sample.box)
    frames = count_frames(events, sample.edges_us[:-1], sample.edges_us[1:])
    return frames[:, :, y : y + height, x : x + width]


@pytest.mark.parametrize("window", COUNTS)
def test_the_two_walkers_counts(window, cli):
    assert cli("eventkit", "crop", *walkers(), "--window", window, "--keep-events").exit_code == 0
    store = ek.Store("two_walkers.store")
    samples = sorted(store, key=lambda sample: (sample.group, sample.edges_us[0]))
    assert [sample.frames.sum() for sample in samples] == COUNTS[window]
    assert [len(sample.events) for sample in samples] == COUNTS[window]
    assert {len(sample.frames) for sample in samples} == {5}
    first = samples[0]
    assert (first.id, first.source, first.box) == (
        "two_walkers/1/1",
        "two_walkers.aedat4",
        (27, 57, 38, 76),
    )
    assert first.rgb[0, 90 - 57, 40 - 27].tolist() == [230, 40, 40]
    assert first.edges_us[0] == START_US == store.table["start_us"].min()
    assert store.attributes == ["top_red", "top_blue", "backpack", "moves_right"]
    assert (first.labels.tolist(), samples[-1].labels.tolist()) == ([1, 0, 0, 1], [0, 1, 1, 0])


def test_a_duration_is_centred_on_the_exposure_and_every_thins_each_track(cli):
    cli(
        "eventkit",
        "crop",
        *walkers(),
        "--window",
        "20ms",
        "--every",
        4,
        "--pad",
        "10%",
        "--split",
        "1/0/1",
    )
    store = ek.Store("two_walkers.store")
    assert sorted(name[12:] for name in store.table["id"]) == ["1/1", "1/5", "1/9", "2/3", "2/7"]
    assert store[0].edges_us[[0, -1]].tolist() == [START_US - 7500, START_US + 12_500]
    assert store[0].box == (23, 49, 46, 92)
    assert store.table.groupby("group")["split"].nunique().max() == 1 and len(store.splits) == 2


def test_many_overlapping_boxes_take_one_pass(crop, small_chunks, monkeypatch):
    passes, stream = [], ek.Recording.stream
    monkeypatch.setattr(ek.Recording, "stream", lambda *a: passes.append(a) or stream(*a))
    rows = [
        f"{5_000_000 + 9000 * k},{n},{13 * n - 5},{k - 4},20,25"
        for k in range(40)
        for n in range(6)
    ]
    store = crop("\n".join(["t_us,track,x,y,w,h", *rows]), window=50_000, frames=3)
    assert len(store) == 240 and len(passes) == 1 and store.table["shard"].nunique() == 8
    for sample in store:
        np.testing.assert_array_equal(sample.frames, plain_frames(sample))
        assert not len(sample.rgb)
    assert store[0].box == (0, 0, 15, 21)

    before = everything(store)
    (store.path / "shards/00003.h5").unlink()
    build = ek.crop_recordings("take.raw", boxes="boxes.csv", window=50_000, frames=3)
    assert build.made == 32 and everything(build.store) == before


def test_filters_see_the_whole_recording_and_are_counted(crop):
    filters, clean = ek.Filters(denoise_us=5000), ek.denoise(EVENTS, 5000)
    store = crop("t_s,id,x,y,w,h\n5.1,1,4,4,20,20\n5.2,1,4,4,20,20", filters=filters)
    np.testing.assert_array_equal(store[1].frames, plain_frames(store[1], clean))
    assert store[1].edges_us[[0, -1]].tolist() == [5_200_000, 5_300_000]
    assert store.removed == {"denoise": len(EVENTS) - len(clean)}


def test_a_followed_box_keeps_a_moving_dot_in_place(crop):
    t = np.arange(0, 400_000, 100)
    ek.write(
        ek.Events(10 + (t + 5000) // 10_000, t * 0 + 9, t, t % 2, 64, 48),
        "take.raw",
        overwrite=True,
    )
    text = "t_ms,track,x,y,w,h\n" + "".join(f"{100 * k},1,{5 + 10 * k},5,16,9\n" for k in range(4))
    for follow, columns in ((True, [5, 5, 5, 5, 5]), (False, [6, 8, 10, 12, 14])):
        assert crop(text, follow=follow)[1].frames.sum((1, 2)).argmax(1).tolist() == columns


@pytest.mark.parametrize("source", ["folder", "video"])
def test_pictures_from_another_camera(source, crop, tmp_path):
    (tmp_path / "folder").mkdir()
    video = cv2.VideoWriter("video.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (128, 96))
    for k in range(3):
        picture = np.zeros((96, 128, 3), np.uint8)
        picture[20:60, 40:80, 2] = 80 * (k + 1)
        cv2.imwrite(f"folder/{9 + k}.png", picture)
        video.write(picture)
    video.release()
    (tmp_path / "times.txt").write_text("# times\n0.1 9.png\n0.2 10.png\n0.3 11.png\n")
    (tmp_path / "h.txt").write_text("[[0.5 0 2.75]\n [0 0.5 -0.25]\n [0 0 1]]\n")
    camera = {"rgb": "folder" if source == "folder" else "video.avi", "rgb_times": "times.txt"}
    text = "1,7,41,21,40,40,1,-1,-1,-1\n3,7,41,21,40,40,1,-1,-1,-1\n4,7,41,21,40,40,1,-1,-1,-1"
    store = crop(text, offset_us=5_000_000, homography="h.txt", **camera)
    assert [item.id for item in store.skipped] == ["take/7/4"]
    assert store[1].box == (23, 10, 20, 20)
    assert store[1].edges_us[[0, -1]].tolist() == [5_300_000, 5_400_000]
    np.testing.assert_allclose(store[1].rgb.mean((0, 1, 2)), [240, 0, 0], atol=15)
    np.testing.assert_array_equal(store[1].frames, plain_frames(store[1]))
    with pytest.raises(ek.EventkitError, match="--homography"):
        crop(text, offset_us=5_000_000, **camera)


def test_many_recordings_with_prophesees_boxes_go_on_past_a_bad_one(cli, tmp_path):
    fields = [
        ("t", "u8"),
        *((name, "f4") for name in "xywh"),
        ("class_id", "u1"),
        ("track_id", "u4"),
    ]
    for name in "ab":
        ek.write(EVENTS, f"takes/{name}_td.raw")
        rows = [(5_100_000, -2.2, 3, 20, 30, 0, 0), (5_100_000, 30, 3, 9, 9, 1, 0)]
        np.save(f"takes/{name}_bbox.npy", np.array(rows, fields))
    (tmp_path / "takes/c.raw").write_bytes(b"")
    result = cli(
        "eventkit", "crop", "takes", "--boxes", "{folder}/{name}_bbox.npy", "--window", "50ms"
    )
    assert result.exit_code == 1 and "skipped c" in result.stderr
    store = ek.Store("takes.store")
    assert (
        store.attributes == ["class_0", "class_1"] and store.labels.tolist() == [[1, 0], [0, 1]] * 2
    )
    np.testing.assert_array_equal(store[2].frames, plain_frames(store[2]))


@pytest.mark.parametrize(
    "text",
    [
        "2,7,11,21,30.5,40,1,-1,-1,-1\n2,8,1,1,5,5,0,-1,-1,-1\n",
        "My tracks\n\n2 7 11 21 30.5 40\n",
        "\ufeffWalkers;;;;;\r\nFrame; Track ID; Left; Top; Width; Height\r\n"
        "2;007;10;20;30,5;40\r\n;;;;;\r\n",
        "frame,id,bb_left,bb_top,bb_width,bb_height\n2,7,11,21,30.5,40\n",
        "y2\tx2\ty1\tx1\ttrack\tframe\n60\t40.5\t20\t10\t7.0\t2\n",
        "frame,track,cx,cy,w,h\n2,7,25.25,40,30.5,40\n",
    ],
)
def test_boxes_as_people_save_them(text, saved):
    [box] = read_boxes(saved(text.encode(), "boxes.csv")).rows
    assert box[:3] == ("7", 1, (10, 20, 30.5, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t_us,track,x,y,w,h\n5100000,1,0,0,5,5\n5100000,01,1,1,5,5", "lines 2 and 3"),
        ("t_us,track,x,y,w,h\n5100000,1,0.1,0.2,0.5,0.5", "in pixels"),
        ("t_us,track,x,y,w,h\n5100000,1,0,0,wide,5", "line 2: w is 'wide'"),
        ("t_us,track,x,y,w,h\n100,1,0,0,5,5\n200,1,0,0,5,5", "--offset"),
        ("t_us,track,x,y,w,h\n5100000,1,0,0,5,5", "--window 40ms"),
        ("t_us,track,x,y\n5100000,1,0,0", "left, top, width and height"),
        ("1,1,5,5,9,9", "--fps"),
        ("x,y,5,5,9,9,1,-1,-1,-1\n2,1,5,5,9,9,1,-1,-1,-1", "line 1: frame is 'x'"),
        (",,5,5,9,9,1,-1,-1,-1\n2,1,5,5,9,9,1,-1,-1,-1", "line 1: frame is ''"),
        ("one,p1,5,5,9,9\ntwo,p1,5,5,9,9", "line 1: frame is 'one'"),
    ],
)
def test_bad_boxes_are_named_and_leave_nothing(text, message, crop, tmp_path):
    with pytest.raises(ek.EventkitError, match=message):
        crop(text)
    assert not (tmp_path / "take.store").exists()


@pytest.mark.parametrize("header", ["filename,track", "recording,person_id", "sequence,tracker_id"])
def test_one_table_labels_only_the_tracks_that_it_names(header, cli, tmp_path):
    for name in "AB":
        ek.write(EVENTS, f"{name}.raw")
        (tmp_path / f"{name}.csv").write_text(
            "t_us,track,x,y,w,h\n5100000,1,0,0,9,9\n5100000,2,0,0,9,9"
        )
    (tmp_path / "rows.csv").write_text(f"hat,{header}\n1,A.raw,1\n0,B.raw,2")
    options = {"boxes": "{name}.csv", "attributes": "rows.csv", "window": 1000}
    table = ek.crop_recordings(["A.raw", "B.raw"], **options).store.table
    assert table[["group", "hat"]].to_numpy().tolist() == [["A/1", 1], ["B/2", 0]]


def test_boxes_without_tracks_are_not_dealt_into_different_splits(crop):
    rows = [f"{5000 + 40 * k},-1.0,4,4,9,9" for k in range(8)]
    store = crop("\n".join(["time (msec),id,x,y,w,h", *rows, "5390,1,,,,"]), split=(1, 0, 1))
    assert list(store.splits.values()) == [8]
