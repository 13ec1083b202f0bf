"""Published layouts, as folders of drawn pictures under the real label files."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from eventkit import EventkitError, EventkitWarning
from eventkit.sources import duke, mars
from eventkit.sources.items import Item
from eventkit.sources.layouts import LAYOUTS
from eventkit.sources.options import LAYOUT_NAMES
from tests.shared import shared
from tests.sources.drawn import positives, simulated, tracklet, write

DUKE_TRACKLETS = ["train/0001/0001", "train/0001/0002", "gallery/0002/2197", "query/0002/2197"]
PERSON_ONE = {"backpack", "light_shoes", "top_black", "bottom_black"}


def duke_tracklet(folder, name="0001_C2_F0001_X{}.jpg"):
    tracklet(folder, range(99_964, 100_036, 12), name)


@pytest.fixture
def original(root):
    for folder in DUKE_TRACKLETS:
        duke_tracklet(root / "DukeMTMC-VideoReID" / folder)
    return root


def test_the_command_line_knows_every_layout():
    assert tuple(LAYOUTS) == LAYOUT_NAMES


def test_duke_with_its_tracklet_table(original):
    shutil.copy(shared("people/duke_attributes.csv"), original)
    with pytest.warns(EventkitWarning, match="no sample for 4,829 rows"):
        store = simulated(original)
    assert store.table[["id", "group", "split"]].to_numpy().tolist() == [
        ["00022197", "0002", "test"],  # once, though it is in the query too
        ["00010001", "0001", "train"],
        ["00010002", "0001", "train"],
    ]
    assert store[1].edges_us.tolist() == list(range(0, 1_000_001, 200_000))
    assert positives(store, 1) == PERSON_ONE | {"pose_lateral_frontal", "motion_walking"}
    places = {0: "backpack", 7: "long_top", 8: "pose_frontal", 14: "motion_walking"}
    places |= {19: "top_black", 22: "top_purple", 31: "bottom_gray", 35: "bottom_complex"}
    assert len(store.attributes) == 36 and {k: store.attributes[k] for k in places} == places


def test_duke_with_its_person_table(original):
    store = simulated(original, labels=shared("people/duke_attribute.mat"))
    assert len(store.attributes) == 23 and positives(store, 1) == PERSON_ONE


def test_dukes_two_label_files_agree_on_all_tracklets():
    """They were labelled apart, so a wrong column, colour order or split would show."""
    path = shared("people/duke_attributes.csv")
    ids = pd.read_csv(path)[["person_id", "tracklets_id"]].to_numpy()
    items = [Item(f"{p:04}{t:04}", "", f"{p:04}{t:04}", f"{p:04}") for p, t in ids]
    tables, splits = [], []
    for file in (path, shared("people/duke_attribute.mat")):
        labels = duke.DUKE.read_labels(file, items)
        rows = labels.by_name.values()
        tables.append(pd.DataFrame([row.values for row in rows], labels.by_name, labels.attributes))
        splits.append([row.split for row in rows])
    by_tracklet, by_person = tables
    assert splits[0] == splits[1] and (len(items), splits[0].count("train")) == (4832, 2196)
    for name in by_person:
        assert by_tracklet[name][by_person[name] == 1].mean() > 0.6, name
    assert {name[:4] for name in by_person.index[by_person.long_top == -1]} == {"0370", "0679"}


def test_duke_flattened(root):
    for name in ("00010001", "00020002", "00020003"):
        duke_tracklet(root / "pad_dataset" / name, "{}.jpg")
    notes = root / "duke_annotation"
    notes.mkdir()
    (notes / "trainval_name.txt").write_text("00010001\n")
    (notes / "test_name.txt").write_text("00020002\r\n00020003\r\n")
    rows = [["name", *range(36)], ["00010001", 1, *[0] * 35], ["20002", *[0] * 35, 1]]
    (notes / "new_encoded.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    store = simulated(root)
    assert (store.settings["layout"], store.table.split.tolist()) == ("duke", ["train", "test"])
    assert [positives(store, 0), positives(store, 1)] == [{"backpack"}, {"bottom_complex"}]
    assert [item.id for item in store.skipped] == ["00020003"]


def test_duke_refuses_a_person_in_train_and_gallery(original):
    duke_tracklet(original / "gallery/0001/2200", "0001C2F0001X{}.jpg")
    with pytest.raises(EventkitError, match="person 0001 is in train"):
        simulated(original)


def test_duke_stills(root):
    write(root / "bounding_box_train/0001_c2_f0046182.jpg")
    write(root / "bounding_box_test/0002_c1_f0044158.jpg")
    write(root / "query/0002_c1_f0044158.jpg")
    shutil.copy(shared("people/duke_attribute.mat"), root.parent)
    store = simulated(root)
    assert store.table[["group", "split"]].to_numpy().tolist() == [
        *(["0002", "test"], ["0001", "train"])
    ]
    assert positives(store, 1) == PERSON_ONE


def test_mars(root):
    for name in ("train/0001/0001C2T0058", "train/0001/0001C5T0165", "test/00-1/00-1C1T0001"):
        tracklet(root, range(1, 8), f"bbox_{name}F{{:03}}.jpg")
    shutil.copy(shared("people/mars_attributes.csv"), root)
    with pytest.warns(EventkitWarning, match="1 tracklet that MARS marks as no person"):
        store = simulated(root)
    assert store.table.id.tolist() == ["0001C2T0058", "0001C5T0165"] and not store.skipped
    assert len(store.attributes) == 43
    assert positives(store, 0) == {
        *("female", "long_hair", "short_sleeves", "short_bottom", "age_teenager"),
        *("top_complex", "bottom_white", "pose_lateral_back", "motion_walking"),
    }


def test_the_first_release_of_mars_labels(tmp_path):
    path = tmp_path / "mars_attributes.csv"
    header = "person-id,camera,tracklet,Tops.c,Bottoms.c,Age,Tops.l,Bottoms.l,shoulder bag,"
    path.write_text(header + "backpack,hat,handbag,hair,gender,Bottoms.t\n3,1,2,7,2,3" + ",0" * 9)
    items = [Item("0003C1T0002", "", "name")]
    labels = mars.MARS.read_labels(path, items)
    found = np.compress(labels.by_name["name"].values, labels.attributes).tolist()
    assert len(labels.attributes) == 32 and found == ["top_red", "bottom_black", "age_old"]
    path.write_text(path.read_text().replace(",7,", ",9,"))
    with pytest.raises(EventkitError, match=r"line 2: Tops\.c is '9', not a code from 0 to 8"):
        mars.MARS.read_labels(path, items)


def test_pa100k(root):
    def cells(*texts):
        return np.array(texts, object)[:, None]

    for k in range(1, 5):
        write(root / f"release_data/release_data/{k:06}.jpg")
    annotation = {
        "attributes": cells("Female", "Hat"),
        "train_images_name": cells("000002.jpg", "000001.jpg"),
        "train_label": [[1, 0], [0, 0]],
        "val_images_name": cells("000003.jpg"),
        "val_label": [[0, 1]],
        "test_images_name": cells("000004.jpg"),
        "test_label": [[1, 1]],
    }
    savemat(root / "annotation.mat", annotation)
    assert simulated(root).table[["id", "split", "Female", "Hat"]].to_numpy().tolist() == [
        ["000001.jpg", "train", 0, 0],
        ["000002.jpg", "train", 1, 0],
        ["000003.jpg", "val", 0, 1],
        ["000004.jpg", "test", 1, 1],
    ]
    savemat(root / "annotation.mat", {"other": 1})
    with pytest.raises(EventkitError, match="not laid out like PA-100K"):
        simulated(root)
    (root / "annotation.mat").write_text("junk")
    with pytest.raises(EventkitError, match="not a readable MATLAB file"):
        simulated(root)
