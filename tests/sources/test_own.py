import cv2
import numpy as np
import pandas as pd
import pytest

import eventkit as ek
from tests.shared import shared
from tests.sources.drawn import simulated, texture, tracklet, write


def test_real_crops_keep_their_pictures_splits_and_labels(root):
    source = shared("people/pa100k")
    expected = pd.read_csv(source / "labels.csv").iloc[::40].sort_values("file")
    for name in expected.file:
        (root / name).symlink_to(source / "images" / name)
    store = simulated(root, labels=source / "labels.csv")
    assert store.table.split.tolist() == expected.split.tolist()
    assert np.array_equal(store.labels, expected[store.attributes]) and len(store.attributes) == 26
    for sample in store:
        picture = cv2.imread(str(root / sample.id), cv2.IMREAD_COLOR_RGB)
        assert np.array_equal(sample.rgb[0], picture)
        assert sample.frames.shape == (5, 2, *picture.shape[:2])
        assert sample.frames.any(axis=(1, 2, 3)).all()


def test_no_kind_of_photo_is_overlooked(root):
    write(root / "a.avif")
    write(root / "b.jpg").rename(root / "b.jfif")
    (root / "c.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    store = simulated(root)
    assert [sample.id for sample in store] == ["a.avif", "b.jfif"]
    assert [item.id for item in store.skipped] == ["c.HEIC"]


@pytest.mark.parametrize(
    ("folders", "table", "layout", "samples"),
    [
        (["."], None, "pictures", 2),
        (["train/images", "test/images"], None, "pictures", 4),
        (["a", "b"], None, "tracklets", 2),
        (["a"], "id,hat\na,1", "tracklets", 1),
        (["a", "b"], "file,hat\na/0.png,1\nb/1.png,0", "pictures", 2),
        (["1/1", "1/2", "2/1"], "person,hat\n1,1\n2,0", "tracklets", 3),
    ],
)
def test_the_layout_is_recognised(root, folders, table, layout, samples):
    for folder in folders:
        tracklet(root / folder, range(2))
    write(root / ".hidden/a.png")
    (root / "._0.png").write_text("left by macOS")
    if table:
        (root / "labels.csv").write_text(table)
    store = simulated(root)
    assert (store.settings["layout"], len(store)) == (layout, samples)


def test_labels_are_found_beside_the_pictures_and_can_be_declined(root):
    write(root / "images/a.jpg")
    write(root / "other/a.jpg")
    (root / "labels.csv").write_text("file,hat\nimages/a.jpg,1")
    assert simulated(root / "images").attributes == ["hat"]
    assert simulated(root / "images", "bare", labels=False).attributes == []
    assert simulated(root / "other", "other").attributes == []


def test_unusual_pictures(root):
    write(root / "grey.png", texture()[..., 0])
    write(root / "deep.tif", texture().astype(np.uint16) * 257)
    write(root / "alpha.PNG", cv2.cvtColor(texture(), cv2.COLOR_BGR2BGRA))
    write(root / "dot.bmp", texture(size=(1, 1)))
    jpeg = write(root / "turned ü.jpg").read_bytes()
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"  # turn by 90 degrees
    (root / "turned ü.jpg").write_bytes(jpeg[:2] + b"\xff\xe1\0\x22" + exif + jpeg[2:])
    samples = {sample.id: sample for sample in simulated(root)}
    assert all(s.rgb.shape[1:3] == s.frames.shape[2:] for s in samples.values())
    assert samples["turned ü.jpg"].rgb.shape == (1, 32, 64, 3) and len(samples) == 5
    for name in ("deep.tif", "alpha.PNG"):
        assert np.array_equal(samples[name].rgb[0], texture()[..., ::-1])


def test_a_link_in_a_circle_is_followed_once(root):
    write(root / "a.jpg")
    (root / "again").symlink_to(root)
    assert len(simulated(root)) == 1


def test_without_splits_all_is_train_unless_persons_are_dealt_out(root):
    for person in range(10):
        for track in range(2):
            tracklet(root / f"person_{person}/{track}", range(2))
    with pytest.warns(ek.EventkitWarning, match="states no splits"):
        assert simulated(root).splits == {"train": 20}
    dealt = simulated(root, "dealt", split=(60, 10, 30))
    assert dealt.splits == {"train": 12, "val": 2, "test": 6}
    assert dealt.table.groupby("group").split.nunique().tolist() == [1] * 10


def test_a_sample_without_a_split_follows_its_person_or_is_skipped(root):
    for name in "abc":
        write(root / f"{name}.jpg")
    (root / "labels.csv").write_text("file,person,split\na,1,test\nb,01,\nc,2,")
    store = simulated(root)
    assert store.splits == {"test": 2} and store.skipped[0].id == "c.jpg"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("file,person\na,7\nb,007", {}, "person 7 is in test"),
        ("file,split\na,test\nb,test", {}, "puts train/a.jpg in test, but its folder says train"),
        (None, {"split": (8, 1, 1)}, "has its own splits"),
        (None, {"layout": "mars"}, "not laid out as mars"),
        (None, {"layout": "picture"}, "Did you mean 'pictures'"),
        (None, {"labels": "absent.csv"}, "not an existing file"),
        (None, {"pictures": 6}, "from 0 to 5"),
        (None, {"frame": 3}, "Did you mean 'frames'"),
    ],
)
def test_what_is_refused_leaves_nothing(root, table, options, message):
    write(root / "train/a.jpg")
    write(root / "test/b.jpg")
    if table:
        (root / "labels.csv").write_text(table)
    with pytest.raises(ek.EventkitError, match=message):
        simulated(root, **options)
    assert list(root.parent.iterdir()) == [root]
