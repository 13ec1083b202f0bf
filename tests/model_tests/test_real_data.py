"""From recordings and published datasets to a trained model and its predictions."""

import csv
import json

import cv2
import pytest

import eventkit as ek
import vepar
from tests.datasets.eventpar import write_eventpar
from tests.datasets.test_crop import walkers
from tests.model_tests.toys import SET_OPTIONS, toy_config, toy_store
from tests.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")


def predicted(cli, *arguments):
    lines = cli("vepar", "predict", *arguments, "--json").stdout.splitlines()
    return {row["id"]: row["probabilities"] for row in map(json.loads, lines)}


@pytest.mark.parametrize("with_rgb", [True, False])
def test_from_the_two_walkers_to_their_attributes(with_rgb, cli):
    recording, _, boxes, *attributes = walkers()
    source = [recording, "--boxes", boxes]
    if not with_rgb:
        cli("eventkit", "convert", recording, "bare.h5")
        source = ["bare.h5", "--boxes", boxes, "--fps", 25, "--offset", "10ms"]
    assert cli("eventkit", "crop", *source, *attributes, "-o", "walk.store").exit_code == 0
    assert cli("vepar", "train", *SET_OPTIONS, "--set", "epochs=25").exit_code == 0
    assert vepar.load("walk.run").config.rgb_frames == with_rgb
    tracks = predicted(cli, "walk.run", *source, "--video", "named.mp4")
    assert [round(value) for value in tracks["1"].values()] == [1, 0, 0, 1]
    assert [round(value) for value in tracks["2"].values()] == [0, 1, 1, 0]
    assert cv2.VideoCapture("named.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 10
    each_box = vepar.load("walk.run").predict("walk.store").filter(like="/1/", axis=0)
    assert each_box.mean().to_dict() == pytest.approx(tracks["1"], abs=1e-3)


def test_from_an_eventpar_shaped_folder_to_predictions(cli, tmp_path):
    people = shared("people/pa100k")
    rows = list(csv.DictReader((people / "labels.csv").read_text().splitlines()))[:20]
    pictures = [cv2.imread(str(next(people.rglob(row["file"])))) for row in rows]
    write_eventpar(
        tmp_path / "EventPAR", pictures, [[1 - int(r["Female"]), int(r["Female"])] for r in rows]
    )
    assert cli("eventkit", "import", "EventPAR").exit_code == 0
    assert "Test split:\nmA" in cli("vepar", "train", *SET_OPTIONS, "--set", "epochs=10").stdout
    found = predicted(cli, "EventPAR.run", "EventPAR.store", "--split", "test")
    assert len(found) == 2
    for chances in found.values():
        assert max(chances["Male"], chances["Female"]) > chances["Umbrella"] < 0.5


def test_several_stores_train_together(cli, tmp_path):
    toy_store(tmp_path / "a")
    toy_store(tmp_path / "b", attributes=["red", "tall", "busy"])
    both = ek.Store("a", "b")
    assert both.attributes == ["red", "green", "busy", "tall"] and len(both) == 80
    assert (both[3].labels.tolist(), both[43].labels.tolist()) == ([1, 1, 0, -1], [1, -1, 0, 1])
    assert "48 training samples" in cli("vepar", "train", "a", "b", *SET_OPTIONS).stderr
    scores = json.loads(cli("vepar", "eval", "a.run", "--json").stdout)
    assert list(scores["per_attribute"]) == both.attributes


def test_stores_that_split_one_source_differently_are_refused(tmp_path):
    recording, _, boxes, _, attributes = walkers()
    for name, split in (("a", (1, 0, 0)), ("b", (1, 0, 1))):
        ek.crop_recordings(
            recording, tmp_path / name, boxes=boxes, attributes=attributes, split=split
        )
    with pytest.raises(ek.EventkitError, match="different splits"):
        vepar.train(ek.Store(tmp_path / "a", tmp_path / "b"), tmp_path / "run", toy_config())
