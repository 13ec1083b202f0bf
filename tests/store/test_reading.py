import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit.store.reading import is_store
from eventkit.store.sample import Content, pack, read_sample, read_sample_file, write_sample
from tests.store.made import build, content, everything, flip_a_bit, specs


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return build(tmp_path_factory.mktemp("built") / "ä b.store").store


@pytest.fixture
def copied(store, tmp_path):
    return shutil.copytree(store.path, tmp_path / "copy.store")


def test_every_sample_reads_back_as_it_was_made(store):
    assert len(store) == 70
    for spec, sample in zip(specs(), store, strict=True):
        made = content(spec)
        assert (sample.id, sample.source, sample.group) == (spec.id, spec.source, spec.group)
        assert (sample.split, tuple(sample.labels)) == (spec.split, spec.labels)
        assert sample.frames.dtype == np.int32 and sample.frames.flags.writeable
        assert np.array_equal(sample.frames, made.frames)
        assert np.array_equal(sample.edges_us, made.edges_us)
        assert sample.rgb.shape == (len(made.pictures), *made.frames.shape[2:], 3)
        assert sample.events == made.events
    assert store[2].rgb[:, 0, 0] == pytest.approx(np.array([[200, 0, 0], [200, 100, 0]]), abs=2)


def test_a_lean_read_keeps_the_smallest_type_and_decodes_only_what_is_asked_for(store):
    types = [store.read(k, lean=True).frames.dtype for k in range(3)]
    assert types == [np.uint8, np.uint16, np.uint32]
    assert np.array_equal(store.read(2, pictures=1).rgb, store[2].rgb[1:])
    assert len(store.read(2, pictures=0).rgb) == 0
    assert store.read(5, lean=True).events is None


def test_views(store):
    test = store.split("test")
    assert [sample.id for sample in test] == [f"é{k}" for k in range(0, 70, 4)]
    assert test.select([2, 0])[0].id == "é8" and test[-1].id == "é68"
    assert len(store.select(store.labels[:, 0] == 1)) == 35
    assert len(store.split("val")) == len(store.select([])) == len(store.split("val").table) == 0
    with pytest.raises(IndexError):
        test[18]
    with pytest.raises(ek.EventkitError, match="Choose from train, val, test"):
        store.split("validation")


def test_the_table_and_the_description(store):
    row = store.table.iloc[34]
    assert (row.id, row.split, row.shard, row.height, row.hat) == ("é34", "train", 1, 20, 0)
    assert store.table.n_events.tolist() == [content(spec).frames.sum() for spec in specs()]
    described = json.loads(json.dumps(store.describe()))
    assert described["splits"] == {"train": 52, "test": 18}
    assert described["attributes"] == {"hat": 0.5, "bag": 0.5}  # of those that are known
    assert described["settings"] == {"size": [8, 16]}


def test_boxes_and_rendered_frames(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (5, 3, 4, 4), np.uint8)
    items = [replace(specs()[0], box=(1.5, 2, 3, 4))]
    store = build(
        tmp_path / "s", items, lambda spec: Content(frames, np.arange(6), kind="rendered")
    ).store
    assert store[0].kind == "rendered" and store[0].frames.dtype == np.uint8
    assert np.array_equal(store[0].frames, frames)
    assert store.table.filter(like="box").to_numpy().tolist() == [[1.5, 2, 3, 4]]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_it_works_in_worker_processes(store, method):
    view = pickle.loads(pickle.dumps(store.split("test")))
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(everything, view).result() == everything(store.split("test"))


def test_reading_needs_no_heavy_library(store):
    script = (
        "import sys, eventkit; eventkit.Store(sys.argv[1])[2];"
        "assert not {'torch', 'pandas', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, store.path], check=True)


def test_shards_are_plain_hdf5(store):
    with h5py.File(store.path / "shards/00001.h5") as file:
        assert np.array_equal(file["3/frames"], store[35].frames)
        assert np.array_equal(read_sample(file["3"], "").rgb, store[35].rgb)
        assert dict(file["3"].attrs) == {
            "format_version": 1,
            "kind": "counts",
            "source": "folder/35",
            "settings": '{"size": [8, 16]}',
        }


def test_a_flipped_bit_is_caught_on_reading(copied):
    shard = copied / "shards/00000.h5"
    with h5py.File(shard) as file:
        offset = file["1/edges_us"].id.get_offset()
    flip_a_bit(shard, offset)
    with pytest.raises(ek.EventkitError, match=r"00000\.h5 is damaged"):
        ek.Store(copied)[1]
    assert ek.Store(copied)[0].id == "é0"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "version 2.*Upgrade"),
        ('"hat"', '"cap"', "damaged or was edited"),
        ("{", "", "damaged or was edited"),
    ],
)
def test_a_later_or_changed_plan_is_refused(copied, old, new, message):
    plan = copied / "plan.json"
    plan.write_text(plan.read_text().replace(old, new))
    with pytest.raises(ek.EventkitError, match=message):
        ek.Store(copied)


def test_what_is_no_store(store, tmp_path):
    assert is_store(store.path) and not is_store(tmp_path)
    with pytest.raises(ek.EventkitError, match="is not a store"):
        ek.Store(tmp_path)


def test_a_sample_at_the_root_of_a_file(tmp_path):
    path, made = tmp_path / "walk.h5", content(specs()[5])
    with h5py.File(path, "w") as file:
        write_sample(file, pack(made), source="walk.mp4", settings="{}")
    sample = read_sample_file(path)
    assert (sample.id, sample.source, len(sample.rgb)) == ("walk", "walk.mp4", 2)
    assert np.array_equal(sample.frames, made.frames) and sample.events == made.events

    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(ek.EventkitError, match="format version 2"):
        read_sample_file(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ek.EventkitError, match="damaged or unreadable"):
        read_sample_file(path)
