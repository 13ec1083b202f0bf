import tracemalloc
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit.demo.figures import draw_dataset
from eventkit.pictures import decode_picture, encode_picture
from eventkit.store.sample import picture_rows
from eventkit.viewing import layout, saving
from eventkit.viewing.showing import show
from tests.shared import shared

RED, BLUE = (220, 30, 30), (30, 30, 200)


def picture(name):
    return decode_picture(Path(name).read_bytes(), name)


def video(name):
    capture = cv2.VideoCapture(str(name))
    pictures = []
    while (read := capture.read())[0]:
        pictures.append(read[1][..., ::-1])
    return pictures, capture.get(cv2.CAP_PROP_FPS)


def patches(sheet, colour):
    """Left, top, width and height of each patch of one colour, in reading order."""
    stats = cv2.connectedComponentsWithStats(cv2.inRange(sheet, colour, colour))[2][1:]
    return sorted(stats[:, :4].tolist(), key=lambda box: (box[1], box[0]))


def frame_file(name, frames, **datasets):
    with h5py.File(name, "w") as file:
        file.update({"frames": frames, "edges_us": np.arange(len(frames) + 1) * 10_000} | datasets)


@pytest.fixture
def written(monkeypatch):
    """Every line of text that has been drawn."""
    lines, text = [], layout.text
    monkeypatch.setattr(layout, "text", lambda s, *a, **k: lines.append(s) or text(s, *a, **k))
    return lines


@pytest.fixture
def recording(cli):
    """For three seconds an ON dot moves right along row 10, with an OFF dot on row 200."""
    x = np.arange(300).repeat(2)
    events = ek.Events(x, [10, 200] * 300, 7_000_000 + x * 10_000, [1, 0] * 300, 346, 260)
    ek.write(events, "dot.aedat")
    return "dot.aedat"


@pytest.fixture
def store(cli):
    draw_dataset("duke", persons=8)
    assert cli("eventkit", "simulate", "duke").exit_code == 0
    return ek.Store("duke.store")


def test_a_recording_is_drawn_upright_and_in_order(cli, recording, written):
    result = cli("eventkit", "show", recording, "--window", "1s")
    assert (result.exit_code, result.stdout) == (0, "dot.png: 3 frames\n")
    on, off = (np.array(patches(picture("dot.png"), colour)) for colour in (RED, BLUE))
    assert on[:, 0].tolist() == [layout.GAP + k * (346 + layout.GAP + 100) for k in range(3)]
    assert on[:, 2:].tolist() == [[100, 1]] * 3
    assert (off - on).tolist() == [[0, 190, 0, 0]] * 3
    assert {"2.0 to 3.0 s", "frame 2, 200 events"} <= set(written)


@pytest.mark.parametrize("cuts", [["--frames", 60], ["--count", 90, "--overlap", "50%"]])
def test_a_recording_and_its_frame_file_look_the_same(cli, recording, cuts):
    cli("eventkit", "frame", recording, *cuts)
    cli("eventkit", "show", recording, *cuts, "-o", "a.png")
    cli("eventkit", "show", "dot.h5", "-o", "b.png")
    below_the_title = slice(44, None)
    np.testing.assert_array_equal(*(picture(n)[below_the_title] for n in ("a.png", "b.png")))


def test_captions_count_as_start_and_end_do(cli, recording, written):
    cli("eventkit", "show", recording, "--start", "1.5s", "--end", "1.6s", "--frames", 2)
    assert [line for line in written if " to " in line] == ["1.500 to 1.550 s", "1.550 to 1.600 s"]


def test_a_huge_stack_gives_an_even_selection_in_little_memory(cli, written):
    with h5py.File("huge.h5", "w") as file:  # 74 GB, if it were all read
        frames = file.create_dataset("frames", (10_000, 2, 720, 1280), "i4", chunks=(1, 2, 90, 160))
        frames[8750, 1, :64, :64] = 3
        file["edges_us"] = np.arange(10_001) * 1000
    tracemalloc.start()
    shown = show("huge.h5", limit=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
    assert shown == (Path("huge.png"), "4 of 10,000 frames, evenly spaced")
    assert any(shown.content in line for line in written)
    assert [line for line in written if line.startswith("frame")] == [
        "frame 1250, 0 events",
        "frame 3750, 0 events",
        "frame 6250, 0 events",
        "frame 8750, 12,288 events",
    ]
    assert [box[2:] for box in patches(picture("huge.png"), RED)] == [[30, 30]]


def test_a_tiny_sensor_is_enlarged_evenly(cli):
    frames = np.zeros((1, 2, 34, 34), np.int32)
    frames[0, 1, [0, 15, 33], [0, 20, 33]] = 1
    frame_file("tiny.h5", frames)
    show("tiny.h5")
    assert [box[2:] for box in patches(picture("tiny.png"), RED)] == [[10, 10]] * 3


def test_a_frame_files_pictures_are_shown(cli):
    rgb = picture_rows([encode_picture(layout.blank(40, 30, (90, 90, 90)))])
    frame_file("walk.h5", np.zeros((2, 2, 30, 40), np.int32), rgb=rgb)
    show("walk.h5")
    assert [480, 360] in [box[2:] for box in patches(picture("walk.png"), (90, 90, 90))]


@pytest.mark.parametrize("size", [(1, 1), (3, 1001), (301, 399)])
def test_odd_sizes_make_whole_videos(cli, size):
    frames = np.zeros((2, 2, *size), np.int32)
    frames[0, 1] = frames[1, 0] = 1
    frame_file("odd.h5", frames)
    assert cli("eventkit", "show", "odd.h5", "-o", "a:100%d/odd.mp4", "--fps", 7).exit_code == 0
    pictures, fps = video(Path("a:100%d/odd.mp4").absolute())
    assert fps == 7
    corners = [one[layout.GAP + 1, layout.GAP + 100] for one in pictures]
    np.testing.assert_allclose(corners, [RED, BLUE], atol=60)


def test_a_recordings_video_plays_in_real_time(cli, recording):
    assert cli("eventkit", "show", recording, "-o", "dot.mp4").stdout == "dot.mp4: 90 frames\n"
    pictures, fps = video("dot.mp4")
    assert len(pictures) / fps == pytest.approx(2.99, abs=0.01)
    dots = [one[layout.GAP + 21, layout.GAP : 680, 1].argmin() for one in pictures]
    np.testing.assert_allclose(dots, np.linspace(3, 596, 90), atol=8)
    assert show(recording, "five.mp4", frames=5).content == "5 frames"


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", b"vp09"), ("a.MOV", b"mp4v")])
def test_the_suffix_chooses_the_codec(cli, recording, name, codec):
    show(recording, name, frames=3)
    assert codec in Path(name).read_bytes().partition(b"stsd")[2][:20]
    assert len(video(name)[0]) == 3


@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
def test_a_video_that_outgrows_the_disk_is_not_kept(tmp_path, name):
    resource = pytest.importorskip("resource")
    noise = np.random.default_rng(0).integers(0, 256, (20, 200, 200, 3), np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(ek.EventkitError, match="free space"):
            saving.save_video(tmp_path / name, noise, fps=5)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_store_sheet_has_pictures_frames_and_labels(cli, store, written):
    result = cli("eventkit", "show", "duke.store", "--split", "test", "-n", 1)
    assert result.stdout == "duke.png: 1 of 2 samples, evenly spaced\n"
    sample, sheet = store.split("test")[1], picture("duke.png")
    labels = ", ".join(np.array(store.attributes)[sample.labels == 1])
    assert f"{sample.id}   test" in written
    assert labels in " ".join(written)
    tile = layout.fit(sample.rgb[0], 150, 200)
    assert cv2.matchTemplate(sheet, tile, cv2.TM_SQDIFF_NORMED).min() < 1e-5
    assert len([box for box in patches(sheet, (255, 255, 255)) if box[3] > 190]) >= 5
    assert patches(sheet, RED) and patches(sheet, BLUE)


def test_a_store_video_has_every_frame_of_its_samples(store):
    show("duke.store", "duke.mp4", limit=3)
    assert len(video("duke.mp4")[0]) == 15


def test_an_empty_split_names_the_others(cli, store):
    result = cli("eventkit", "show", "duke.store", "--split", "val")
    assert result.exit_code == 1
    assert "no val samples. Choose from train, test" in result.stderr


def test_nothing_is_replaced_unasked_and_an_input_never(cli, recording):
    Path("dot.png").write_bytes(original := Path(recording).read_bytes())
    assert "--overwrite" in cli("eventkit", "show", recording).stderr
    assert "input itself" in cli("eventkit", "show", "dot.png", "--overwrite").stderr
    assert Path("dot.png").read_bytes() == original
    assert cli("eventkit", "show", recording, "--overwrite").exit_code == 0
    assert Path("dot.png").read_bytes().startswith(b"\x89PNG")
    assert cli("eventkit", "show", recording, "-o", "dot.JPG").exit_code == 0
    assert Path("dot.JPG").read_bytes().startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.h5", "absent.h5 does not exist"),
        (".", "not a store"),
        ("dot.aedat -o dot.gif", ".png, .jpg, .mp4 or .mov"),
        ("dot.aedat --split test", "has no splits"),
        ("dot.aedat --fps 10", "ending in .mp4"),
        ("dot.aedat -n 101", "holds up to 100"),
        ("dot.aedat --start 9s -o a.mp4", "dot.aedat: the start and end leave no events"),
        ("good.h5 --frames 5", "--limit"),
        ("good.h5 --size 4x4", "do not apply"),
        ("floats.h5", "floats.h5: frames of shape (1, 2, 4, 4) and type float64"),
        ("edges.h5", "edges.h5: 3 edges do not fit"),
        ("none.h5", "none.h5: the file holds no frames"),
    ],
)
def test_bad_input_is_explained(cli, recording, arguments, message):
    frames = np.ones((1, 2, 4, 4), np.int32)
    frame_file("good.h5", frames)
    frame_file("floats.h5", frames / 2)
    frame_file("edges.h5", frames, edges_us=[0, 1, 2])
    frame_file("none.h5", frames[:0])
    before = set(Path().iterdir())
    result = cli("eventkit", "show", *arguments.split())
    assert (result.exit_code, set(Path().iterdir())) == (1, before)
    assert message in result.stderr


def test_a_dense_real_recording_is_not_a_solid_block(cli):
    path = shared("recordings/dat_28x28_simulated_with_size.dat")
    assert ek.to_frames(ek.open(path), frames=1).frames.any(axis=1).mean() > 0.9
    tile = picture(show(path, frames=1).path)[80:400, 20:340]
    assert np.ptp(np.percentile(tile[..., 1], [10, 90])) > 120
