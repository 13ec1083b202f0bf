"""From drawn tracklets to predictions, with the real commands."""

import json

import cv2
import numpy as np
import pytest

import vepar
from eventkit.demo.figures import draw_dataset
from eventkit.model_sources import Gatherer
from eventkit.sources.datasets import simulate_dataset


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    folder = draw_dataset(tmp_path_factory.mktemp("figures") / "duke", persons=120)
    return folder, simulate_dataset(folder, folder.with_suffix(".store")).store


@pytest.fixture(scope="module")
def model(figures):
    folder, store = figures
    config = vepar.load_config("demo", assignments=["epochs=20", "device=cpu"])
    return vepar.load(vepar.train(store, folder.with_suffix(".run"), config).folder)


def test_it_learns_well_above_chance(cli, model):
    assert json.loads(cli("vepar", "eval", model.path, "--json").stdout)["mA"] > 0.7


def test_a_tracklet_folder_gets_the_prediction_of_its_stored_sample(figures, model):
    folder, store = figures
    found, stored = model.predict(folder / "gallery"), model.predict(store, split="test")
    assert found.index[0] == str(folder / store.split("test")[0].source)
    differences = np.abs(found.to_numpy() - stored.to_numpy())  # the sensor's noise differs
    assert differences.mean() < 0.01 and differences.max() < 0.1


def test_a_video_and_stills(figures, model, tmp_path):
    tracklet = figures[0] / figures[1].split("test")[0].source
    files = sorted(tracklet.iterdir())
    codec = cv2.VideoWriter.fourcc(*"FFV1")
    writer = cv2.VideoWriter(str(tmp_path / "walk.avi"), codec, 25, (64, 128))
    for file in np.repeat(files, 5):  # Duke's tracklets have 5 frames a second
        writer.write(cv2.resize(cv2.imread(str(file)), (64, 128), interpolation=cv2.INTER_AREA))
    writer.release()

    [video] = Gatherer(model.card.store_settings, 5).gather([tmp_path / "walk.avi"])
    assert np.array_equal(video.make().edges_us, figures[1][0].edges_us)
    found = model.predict(tracklet, tmp_path / "walk.avi", files[2]).filter(like="top_")
    assert found.idxmax(axis=1).nunique() == 1
    assert model.predict(tracklet, stills=True).index.tolist() == list(map(str, files))


def test_stills_are_simulated_exactly_as_for_training_but_not_degraded(figures, tmp_path):
    tracklet = figures[0] / figures[1][0].source
    options = {"layout": "pictures", "labels": False, "preset": "noisy", "pos_thres": 0.3}
    store = simulate_dataset(tracklet, tmp_path / "s", degrade="dark", **options).store
    file = tracklet / store[0].id
    sample = Gatherer(store.settings, 5).gather([file])[0].make()
    assert np.array_equal(sample.frames, store[0].frames)
    assert np.array_equal(sample.rgb[0], cv2.imread(str(file))[..., ::-1])
