"""A frame file, a store and a checkpoint of each released format version. Never remake one."""

import gzip
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import eventkit as ek
from eventkit.store.checking import check_store

VERSION_1 = Path(__file__).with_name("1")
EVENTS = ek.Events([0, 3, 3, 1], [0, 2, 2, 1], [10, 20, 21, 59], [1, 0, 0, 1], 4, 3)
FRAMES = np.zeros((5, 2, 3, 4), np.int32)
FRAMES[0, 1, 0, 0], FRAMES[1, 0, 2, 3], FRAMES[4, 1, 1, 1] = 1, 2, 1


def test_the_frame_file_opens_and_a_later_version_is_refused(tmp_path):
    sample = ek.read_sample_file(VERSION_1 / "frames.h5")
    np.testing.assert_array_equal(sample.frames, FRAMES, strict=True)
    assert sample.edges_us.tolist() == [10, 20, 30, 40, 50, 60]
    with h5py.File(shutil.copy(VERSION_1 / "frames.h5", tmp_path), "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ek.EventkitError, match=r"version 99.*Upgrade"):
        ek.read_sample_file(tmp_path / "frames.h5")


def test_the_store_opens_and_a_later_version_is_refused(tmp_path):
    store = ek.Store(VERSION_1 / "people.store")
    assert not check_store(store.path).faults
    assert (store.attributes, store.labels.tolist()) == (["hat", "bag"], [[1, -1], [0, 1]])
    sample = store.split("test")[0]
    assert (sample.id, sample.group, sample.box, sample.events) == ("b", "bé", (1, 2, 4, 3), EVENTS)
    np.testing.assert_array_equal(sample.frames, FRAMES, strict=True)
    assert sample.rgb.ravel().tolist() == list(range(0, 252, 7))

    plan = Path(shutil.copytree(store.path, tmp_path / "later"), "plan.json")
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"format_version": 99}))
    with pytest.raises(ek.EventkitError, match=r"version 99.*Upgrade"):
        ek.Store(plan.parent)


@pytest.mark.parametrize("version", [1, 2])
def test_the_checkpoint_predicts_as_it_did_and_a_later_version_is_refused(tmp_path, version):
    vepar = pytest.importorskip("vepar.trained")
    folder = VERSION_1.with_name(str(version))
    # Its weights repeat a short pattern, which is why it packs so small.
    data = gzip.decompress((folder / "model.safetensors.gz").read_bytes())
    (tmp_path / "model.safetensors").write_bytes(data)
    found = vepar.load(tmp_path, device="cpu").predict(VERSION_1 / "people.store")
    np.testing.assert_allclose(
        found, json.loads((folder / "predictions.json").read_text()), atol=1e-4
    )
    (tmp_path / "model.safetensors").write_bytes(
        data.replace(b'format_version\\":%d' % version, b'format_version\\":9')
    )
    with pytest.raises(ek.EventkitError, match=r"version 9.*Upgrade"):
        vepar.load(tmp_path)
