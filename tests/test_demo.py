import re
import shlex
from functools import partial

import numpy as np
import pandas as pd
import pytest

import eventkit as ek
from eventkit.demo import figures, writing
from eventkit.demo.figures import draw_dataset
from eventkit.pictures import decode_picture


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def crops(tracklet):
    return [decode_picture(path.read_bytes(), path) for path in sorted(tracklet.iterdir())]


def labels_of(dataset):
    return pd.read_csv(dataset / "labels.csv", dtype={"tracklet": str}, index_col="tracklet")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return draw_dataset(tmp_path_factory.mktemp("figures"), persons=32)


@pytest.fixture
def few_persons(monkeypatch):
    monkeypatch.setattr(writing, "draw_dataset", partial(draw_dataset, persons=4))


def test_the_dataset_is_laid_out_like_duke(dataset):
    tracklets = list(dataset.glob("*/*/*"))
    assert sorted(t.parent.name + t.name for t in tracklets) == list(labels_of(dataset).index)
    train, gallery = ({p.name for p in (dataset / s).iterdir()} for s in ("train", "gallery"))
    assert (len(train), len(gallery), len(tracklets)) == (24, 8, 38)
    assert not train & gallery
    for tracklet in tracklets:
        pattern = rf"{tracklet.parent.name}_C[1-8]_F(\d{{4}})_X(\d{{5}})\.jpg"
        numbers = [re.fullmatch(pattern, p.name).groups() for p in sorted(tracklet.iterdir())]
        assert np.diff(np.array(numbers, int), axis=0).tolist() == [[1, 12]] * 5
        assert len({crop.shape for crop in crops(tracklet)}) > 1


def test_each_split_is_balanced(dataset):
    persons = labels_of(dataset).filter(regex="0001$", axis=0)
    for split in persons[:24], persons[24:]:
        assert (split[list(figures.FEATURES)].mean() == 0.5).all()
        for colours in figures.TOPS, figures.BOTTOMS:
            assert (split[list(colours)].sum(axis=1) == 1).all()
            assert np.ptp(split[list(colours)].sum()) <= 1


def test_the_labels_say_what_is_drawn(dataset):
    labels = labels_of(dataset)
    for tracklet in dataset.glob("*/*/*"):
        label, crop = labels.loc[tracklet.parent.name + tracklet.name], crops(tracklet)[0]
        height, width, _ = crop.shape
        chest = np.median(crop[int(0.33 * height) : int(0.45 * height), width // 2], axis=0)
        is_vivid = np.ptp(crop[: int(0.1 * height)], axis=2) > 130
        assert is_vivid.any() == label["hat"]
        if not label["short_sleeves"]:
            assert label[max(figures.TOPS, key=lambda name: likeness(chest, figures.TOPS[name]))]


def likeness(colour, other):
    return np.dot(colour, other) / np.linalg.norm(other)


def test_the_seed_decides_the_dataset(tmp_path):
    first, again, other = (
        contents(draw_dataset(tmp_path / name, persons=2, seed=seed))
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other


def test_drawing_refuses_a_used_folder_and_too_few_persons(dataset, tmp_path):
    with pytest.raises(ek.EventkitError, match="already exists"):
        draw_dataset(dataset)
    with pytest.raises(ek.EventkitError, match="from 2 to 9999"):
        draw_dataset(tmp_path, persons=1)


def test_the_recording_shows_an_upright_walker_going_right(cli, tmp_path, few_persons):
    assert cli("eventkit", "demo", "d").exit_code == 0
    events = ek.read(tmp_path / "d/raw.aedat")
    assert (events.width, events.height) == (346, 260)
    assert events.t[-1] - events.t[0] == pytest.approx(2e6, rel=0.01)
    middles = [np.median(part) for part in np.array_split(events.x, 5)]
    assert (np.diff(middles) > 25).all()
    # Dark on a pale street, so the front darkens pixels. The swinging legs fire the most.
    moment = events.between(1_000_000, 1_100_000)
    assert moment.x[moment.p == 0].mean() > moment.x[moment.p == 1].mean() + 5
    assert np.mean(events.y > 135) > 0.55


def test_the_suggested_commands_work(cli, tmp_path, monkeypatch, few_persons):
    printed = cli("eventkit", "demo", "my demo").stdout.splitlines()
    change_folder, *steps = (shlex.split(line) for line in printed if line.startswith("  "))
    monkeypatch.chdir(change_folder[1])
    for step in steps[:-1]:  # the last one trains
        assert cli(*step).exit_code == 0
    made = {path.name for path in (tmp_path / "my demo").iterdir()}
    assert made == {"raw.aedat", "raw.h5", "raw.png", "duke", "duke.store", "duke.png"}
    store = ek.Store("duke.store")
    assert (store.splits, tuple(store.attributes)) == ({"train": 3, "test": 1}, figures.ATTRIBUTES)


def test_an_earlier_demo_is_replaced_only_when_asked(cli, tmp_path, few_persons):
    draw_dataset(tmp_path / "duke", persons=6)
    before = contents(tmp_path)
    refused = cli("eventkit", "demo", ".")
    assert (refused.exit_code, contents(tmp_path)) == (1, before)
    assert "--overwrite" in refused.stderr
    assert cli("eventkit", "demo", ".", "--overwrite").exit_code == 0
    assert len(list(tmp_path.glob("duke/*/*"))) == 4


@pytest.mark.parametrize(
    ("theirs", "options", "message"),
    [
        ("d/duke/labels.csv", ["--overwrite"], "never replaced"),
        ("d/raw.aedat", [], "--overwrite"),
        ("d", ["--overwrite"], "is a file"),
    ],
)
def test_other_files_are_left_alone(cli, tmp_path, theirs, options, message):
    (tmp_path / theirs).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / theirs).write_text("precious")
    result = cli("eventkit", "demo", "d", *options)
    assert result.exit_code == 1
    assert message in result.stderr
    assert list(contents(tmp_path).values()) == [b"precious"]


def test_a_failure_leaves_nothing(tmp_path, monkeypatch):
    def fill_the_disk(folder):
        draw_dataset(folder, persons=2)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "draw_dataset", fill_the_disk)
    with pytest.raises(ek.EventkitError, match="No space left"):
        writing.write_demo(tmp_path)
    assert not list(tmp_path.iterdir())
