import pickle
import random
import sys
import types

import numpy as np
import pytest

import eventkit as ek
from eventkit.transforms import to_array
from tests.datasets.eventpar import write_eventpar
from tests.encoders import dat, random_events, wide
from tests.sources.drawn import texture

pytestmark = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")


@pytest.fixture(scope="module")
def eventpar(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "EventPAR"
    pictures = [texture(k, (24 + k, 48)) for k in range(10)]
    return root, write_eventpar(root, pictures, [[k % 2, 1 - k % 2] for k in range(10)])


def test_eventpar_with_the_authors_split(eventpar, cli):
    root, rows = eventpar
    assert cli("eventkit", "import", root).exit_code == 0
    store, names = ek.Store("EventPAR.store"), list(rows)
    random.seed(0)
    random.shuffle(names)
    random.shuffle(names)
    assert store.split("test").table["id"].tolist() == names[9:]
    assert store.attributes[:2] == ["Male", "Female"] and store.labels.tolist() == list(
        rows.values()
    )
    sample = store[3]
    assert (sample.kind, sample.frames.shape) == ("rendered", (5, 3, 48, 27))
    assert sample.rgb[:, 0, 0, 0].tolist() == [40]  # the third, degraded
    colours = np.unique(sample.frames.transpose(0, 2, 3, 1).reshape(-1, 3), axis=0).tolist()
    assert colours == [[30, 30, 200], [220, 30, 30], [255, 255, 255]]


def test_eventpars_raw_pictures_and_streams(eventpar, cli):
    root, _ = eventpar
    cli("eventkit", "import", root, "--rgb", "raw", "--pictures", 5)
    assert ek.Store("EventPAR.store")[0].rgb[:, 0, 0, 0].tolist() == [0, 40, 80, 120, 160]
    cli("eventkit", "import", root, "--events", "streams", "--frames", 3, "-o", "binned")
    sample = ek.Store("binned")[0]
    assert len(sample.frames) == 3 and sample.rgb.shape[1:3] == sample.frames.shape[2:]
    assert sample.frames.sum() == len(ek.read(root / "p000/event_streams/all.npz"))
    assert (
        "--events streams" in cli("eventkit", "import", root, "--denoise", "1ms", "-o", "x").stderr
    )


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_eventpars_pickle(protocol, eventpar, tmp_path, monkeypatch):
    module = types.ModuleType("easydict")
    module.EasyDict = type("EasyDict", (dict,), {"__module__": "easydict"})
    monkeypatch.setitem(sys.modules, "easydict", module)
    root, rows = eventpar
    found = module.EasyDict(
        image_name=np.array(list(rows)),
        label=np.asfortranarray([row[:2] for row in rows.values()]),
        attr_name=["a", "b"],
        partition=module.EasyDict(train=np.arange(7), test=np.arange(7, 10)),
        weight_train=np.float32(0.5),
    )
    vars(found).update(found)
    (tmp_path / "labels.pkl").write_bytes(pickle.dumps(found, protocol))
    store = ek.import_dataset(root, tmp_path / "out", labels=tmp_path / "labels.pkl").store
    assert (store.attributes, store.splits) == (["a", "b"], {"train": 7, "test": 3})
    assert store.labels.tolist() == [row[:2] for row in rows.values()]


def test_a_pickle_that_asks_for_more_runs_nothing(eventpar, tmp_path, capsys):
    class Talker:
        def __reduce__(self):
            return print, ("it ran",)

    (tmp_path / "labels.pkl").write_bytes(pickle.dumps({"label": Talker()}))
    with pytest.raises(ek.EventkitError, match=r"asks to run builtins\.print"):
        ek.import_dataset(eventpar[0], tmp_path / "out", labels=tmp_path / "labels.pkl")
    assert not capsys.readouterr().out


@pytest.fixture
def cars(tmp_path):
    """Laid out as N-Cars: no file states its size."""
    events = {}
    for k, name in enumerate(["train/cars/a", "train/background/b", "test/cars/c"]):
        path = tmp_path / f"cars/n-cars_{name}_td.dat"
        path.parent.mkdir(parents=True)
        events[path.name] = random_events(500, size=(20 + k, 12 - k), seed=k)
        path.write_bytes(dat(*wide(events[path.name]), size=None))
    (tmp_path / "cars/README.txt").write_text("These are cars.")
    return events


def test_class_and_split_folders_and_one_common_size(cars, cli):
    assert cli("eventkit", "import", "cars", "--frames", 4).exit_code == 0
    store = ek.Store("cars.store")
    assert store.attributes == ["class_background", "class_cars"]
    assert [(s.split, *s.labels) for s in store] == [
        ("test", 0, 1),
        ("train", 1, 0),
        ("train", 0, 1),
    ]
    for sample in store:
        expected = ek.Events(*cars[sample.id.split("/")[-1]].columns, 22, 12)
        np.testing.assert_array_equal(sample.frames, ek.to_frames(expected, frames=4).frames)


def test_frame_files_with_a_spreadsheets_labels(cars, cli, tmp_path):
    cli("eventkit", "frame", "cars", "-o", "framed")
    (tmp_path / "framed/labels.csv").write_text(
        "\ufeffMy cars;;\nFile;Parked;Colour\n"
        "a_td.dat;TRUE;red\n b_td ;no;blue\nc_td.h5;;red\nd;yes;red\n"
    )
    result = cli("eventkit", "import", "framed")
    assert result.exit_code == 0 and "no sample for 1 row" in result.stderr
    store = ek.Store("framed.store")
    assert store.attributes == ["Parked", "Colour_blue", "Colour_red"]
    assert store.labels.tolist() == [[-1, 0, 1], [0, 1, 0], [1, 0, 1]]
    np.testing.assert_array_equal(store[0].frames, ek.to_frames(cars["c_td.dat"]).frames)


def test_a_bad_file_is_skipped_and_a_cut_one_is_noted(cars, cli, tmp_path):
    (tmp_path / "cars/n-cars_test/cars/empty.dat").touch()
    cut = tmp_path / "cars/n-cars_test/cars/c_td.dat"
    cut.write_bytes(cut.read_bytes()[:-3])
    result = cli("eventkit", "import", "cars")
    assert result.exit_code == 1 and len(ek.Store("cars.store")) == 3
    assert "is empty" in result.stderr and "c_td.dat: the file is cut short" in result.stderr


def test_an_indexable_dataset_is_watched_for_changes(tmp_path):
    items = [(to_array(random_events(300, size=(9 + k, 7), seed=k)), k % 3) for k in range(6)]
    sets = {"train": items[:4], "test": items[4:]}
    store = ek.import_dataset(sets, tmp_path / "out", frames=2, names=["a", "b", "c"]).store
    assert store.splits == {"train": 4, "test": 2} and store[0].frames.shape == (2, 2, 7, 14)
    assert store.dataset().classes == ["a", "b", "c"]
    assert [label for _, label in store.dataset()] == [0, 1, 2, 0, 1, 2]
    items[1][0]["x"][0] += 1
    with pytest.raises(ek.EventkitError, match="train/1"):
        ek.import_dataset(sets, tmp_path / "out", frames=2, names=["a", "b", "c"])


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_dataloader_batches_samples_of_different_sizes(start, eventpar, tmp_path):
    torch = pytest.importorskip("torch")
    store = ek.import_dataset(eventpar[0], tmp_path / "out").store
    dataset = store.dataset(size=(16, 32), pictures=1, transform=np.negative)
    loader = torch.utils.data.DataLoader(dataset, 10, num_workers=1, multiprocessing_context=start)
    [(rgb, frames, labels)] = loader
    assert (rgb.shape, frames.shape) == ((10, 1, 3, 32, 16), (10, 5, 3, 32, 16))
    assert frames[4].mean() == pytest.approx(-store[4].frames.mean(), rel=0.01)
    assert labels.tolist() == store.labels.tolist()


def test_a_class_called_train_and_samples_of_different_lengths(tmp_path):
    for k, name in enumerate(("bus", "car", "train")):
        ek.write(random_events(50, duration_us=1000 * (k + 1)), tmp_path / f"data/{name}/a.raw")
    store = ek.import_dataset(tmp_path / "data", tmp_path / "out", window_us=1000).store
    assert store.dataset().classes == ["bus", "car", "train"]
    assert {frames.shape for frames, _ in store.dataset(size=8)} == {(3, 2, 8, 8)}
