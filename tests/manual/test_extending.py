"""The format, source and representation of docs/architecture.md, added as that page says."""

import sys
from types import ModuleType

import numpy as np
import pytest

import eventkit as ek
from eventkit import formats
from eventkit.representations.choice import CLASSES
from eventkit.sources.layouts import LAYOUTS
from tests.encoders import random_events
from tests.manual.examples import ROOT, in_blocks
from tests.sources.drawn import tracklet

EVENTS = random_events(70_000, size=(20, 10))


@pytest.fixture
def page(cli):
    ek.write(EVENTS, "raw.aedat", format="npz")
    module = ModuleType(__name__)
    for example in in_blocks(ROOT / "docs/architecture.md"):
        exec(example.text, vars(module))
    return module


def test_the_format(page, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "eventkit.formats.xytp", page)
    monkeypatch.setattr(formats, "FORMATS", [(rb"XYTP", "xytp"), *formats.FORMATS])
    rows = np.rec.fromarrays(EVENTS.columns, page.RECORD)
    with pytest.warns(ek.EventkitWarning) as notes:
        events = ek.read(saved(b"XYTP" + rows.tobytes() + b"cut"))
    np.testing.assert_array_equal(events.columns, EVENTS.columns)
    assert any("cut short" in str(note.message) for note in notes)


def test_the_source(page, tmp_path, monkeypatch):
    monkeypatch.setitem(LAYOUTS, "campus", page.CAMPUS)
    for place in ("train/0007_cam1", "train/0007_cam2", "test/0008_cam1"):
        tracklet(tmp_path / "campus" / place)
    table = ek.simulate_dataset("campus", layout="campus").store.table
    assert table.groupby(["group", "split"], observed=True).size().to_dict() == {
        ("0007", "train"): 2,
        ("0008", "test"): 1,
    }


def test_the_representation(page, cli, monkeypatch):
    monkeypatch.setitem(CLASSES, "capped", page.Capped)
    monkeypatch.setattr("eventkit.store.sample.REPRESENTATIONS", tuple(CLASSES))
    counts = ek.to_frames(EVENTS, frames=5).frames
    np.testing.assert_array_equal(page.stack.frames, np.minimum(counts, 2))
    ek.write_frames(EVENTS, "capped.h5", representation="capped")
    assert ek.read_sample_file("capped.h5").frames.max() == 3
    assert cli("eventkit", "show", "capped.h5").exit_code == 0
