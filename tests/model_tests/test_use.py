"""Scoring, predicting and exporting with a trained model."""

import csv
import io
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from safetensors.torch import load_file, save_file

import vepar
from eventkit.errors import EventkitError, EventkitWarning
from eventkit.model_input import model_pictures
from tests.model_tests.toys import ATTRIBUTES, toy_config, toy_store
from vepar import exporting, sheet, tables
from vepar.checkpoint import read_card


def test_eval_repeats_the_runs_test_scores(cli, run):
    assert json.loads(cli("vepar", "eval", run, "--json").stdout) == json.loads(
        (run / "test.json").read_text()
    )
    lines = cli("vepar", "eval", run, "--ignore", "green").stdout.splitlines()
    assert lines[1].split() == ["red", "100.0", "100.0", "100.0", "100.0", "4", "4"]
    assert [line.split()[0] for line in lines[1:] if line] == ["red", "busy", "mA"]


def test_eval_matches_attributes_by_name(cli, run, tmp_path):
    def never_busy(split, labels):
        return *labels[:2], 0

    toy_store(tmp_path / "other", attributes=["tall", "red", "busy"], edit=never_busy)
    result = cli("vepar", "eval", run, "other", "--json")
    # The column named red now follows the green light, so the model is right by chance alone.
    assert json.loads(result.stdout)["per_attribute"] == {"red": 0.5, "busy": 0.5}
    assert "the model lacks them: 'tall'" in result.stderr
    assert "no labels for them: 'green'" in result.stderr
    assert "no positives in this split, so an mA of at most 50%, for 'busy'" in result.stderr


def test_what_eval_refuses(run, tmp_path):
    model, other = vepar.load(run), toy_store(tmp_path / "other", test=0, attributes="abc")
    with pytest.raises(EventkitError, match="no labelled sample in the split 'test'"):
        model.evaluate(other)
    with pytest.raises(EventkitError, match="none of the attributes"):
        model.evaluate(other, split="all")
    with pytest.raises(EventkitError, match="no attribute 'blue' to ignore"):
        model.evaluate(ignore=["blue"])


@pytest.mark.filterwarnings("ignore::eventkit.errors.EventkitWarning")
def test_eval_knows_the_persons_that_a_run_held_out(tmp_path):
    store = toy_store(tmp_path / "s", train=30, val=0)
    model = vepar.load(vepar.train(store, tmp_path / "run", toy_config(epochs=1)).folder)
    assert [model.evaluate(split=name).samples for name in ("train", "val", "all")] == [27, 3, 38]


def test_the_checkpoint_stands_alone(run, store, tmp_path):
    model = vepar.load(shutil.copy(run / "model.safetensors", tmp_path / "copy.safetensors"))
    assert ((model.predict(store, split="test") > 0.5) == store.split("test").labels).all(axis=None)
    with pytest.raises(EventkitError, match="no longer at"):
        model.evaluate()


def test_loading_does_not_fetch_the_starting_weights(run, tmp_path):
    card = read_card(run / "model.safetensors")
    card.config = card.config.changed({"weights": str(tmp_path / "gone.pth")})
    tensors = load_file(run / "model.safetensors")
    save_file(tensors, tmp_path / "model.safetensors", {"vepar": card.model_dump_json()})
    assert vepar.load(tmp_path).attributes == ATTRIBUTES


def test_bad_checkpoints(run, tmp_path):
    good, bad = run / "model.safetensors", tmp_path / "model.safetensors"
    tensors, card = load_file(good), read_card(good).model_dump_json()
    with pytest.raises(EventkitError, match="no trained model"):
        vepar.load(tmp_path)
    bad.write_bytes(good.read_bytes()[:-100])
    with pytest.raises(EventkitError, match="damaged"):
        vepar.load(tmp_path)
    for kept, metadata, message in [
        (tensors, None, "not a vepar checkpoint"),
        (tensors, {"vepar": '{"format_version": 3}'}, "format version 3.*Upgrade"),
        (tensors, {"vepar": "[]"}, "damaged"),
        ({"head.bias": tensors["head.bias"]}, {"vepar": card}, "damaged"),
    ]:
        save_file(kept, bad, metadata)
        with pytest.raises(EventkitError, match=message):
            vepar.load(tmp_path)


def test_the_three_forms_of_prediction_agree(cli, run, store):
    command = ["vepar", "predict", run, store.path, "--split", "test"]
    table = pd.read_csv(io.StringIO(cli(*command, "--csv").stdout), index_col="id")
    assert np.allclose(table, vepar.load(run).predict(store.split("test")), atol=1e-4)
    objects = map(json.loads, cli(*command, "--json").stdout.splitlines())
    assert {row["id"]: row["probabilities"] for row in objects} == table.to_dict("index")
    lines = cli(*command).stdout.splitlines()
    assert lines[:2] == ["test0  (none)", f"test1  red {table.loc['test1', 'red']:.2f}"]


def test_names_stay_text():
    table = pd.DataFrame([[0.75, 0.25]], pd.Index(["=1+1\x1b[2J"], name="id"), ["@hat", "a,b"])
    assert list(csv.reader(tables.predictions_csv(table).splitlines())) == [
        ["id", "'@hat", "a,b"],
        [r"'=1+1\x1b[2J", "0.7500", "0.2500"],
    ]
    assert tables.predictions_table(table, [0.5, 0.5]) == r"=1+1\x1b[2J  @hat 0.75"


@pytest.mark.parametrize(
    ("chance", "label", "green", "red"),
    [
        (0.95, 1, True, False),
        (0.95, 0, False, True),
        (0.95, -1, False, False),
        (0.89, 1, False, False),
    ],
)
def test_the_sheet_colours_sure_attributes_by_their_truth(store, chance, label, green, red):
    table, labels = pd.DataFrame({"HHHHHHHH": [chance]}), np.array([[label]], np.int8)
    picture = sheet.prediction_sheet([store[0]], table, labels, "title").astype(int)
    words = picture[:, 310:]  # right of the pictures
    assert (words[..., 1] - words[..., 0] > 60).any() == green
    assert (words[..., 0] - words[..., 1] > 60).any() == red


def test_the_sheet_is_not_replaced_unasked(cli, run, store, tmp_path):
    command = ["vepar", "predict", run, store.path, "--picture", "sheet.png"]
    assert cli(*command).exit_code == 0
    assert cv2.imread(str(tmp_path / "sheet.png")).shape[0] > 2 * sheet.TILE[1]
    assert "already exists" in cli(*command).stderr


def test_a_picture_with_its_recording_equals_the_stored_sample(cli, run, store, tmp_path):
    sample = store.split("test")[5]
    frame, polarity, y, x = np.nonzero(sample.frames)
    np.savez(tmp_path / "person.npz", x=x, y=y, t=frame * 1000, p=polarity)
    cv2.imwrite(str(tmp_path / "person.png"), sample.rgb[0, ..., ::-1])
    cli("eventkit", "frame", "person.npz", "--frames", 5)
    model = vepar.load(run)
    with pytest.warns(EventkitWarning, match="no sensor size"):
        found = model.predict("person.png", "person.npz", "person.png", "person.h5")
    assert np.allclose(found, model.predict(sample, sample), atol=1e-6)

    cli("eventkit", "frame", "person.npz", "--frames", 3, "--overwrite")
    for inputs, message in {
        ("person.png", "person.h5"): "3 event frames, and the model takes 5",
        ("person.png",): "a picture needs its recording",
        ("person.npz",): "name its picture before it",
    }.items():
        with pytest.raises(EventkitError, match=message):
            model.predict(*inputs)


def test_bad_inputs_are_named_and_the_others_predicted(cli, run, store):
    result = cli("vepar", "predict", run, "absent", store.path, "--split", "val")
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 8)
    assert "Error: absent does not exist" in result.stderr


def test_onnx_takes_any_batch_and_agrees_with_torch(cli, run, store):
    assert cli("vepar", "export", run, "-o", "toy.onnx").exit_code == 0
    session = onnxruntime.InferenceSession("toy.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["attributes"]) == ATTRIBUTES
    samples = list(store.select(range(7)))
    [found] = session.run(["probabilities"], model_pictures(samples, (32, 48))._asdict())
    assert np.allclose(found, vepar.load(run).predict(*samples), atol=1e-5)
    assert "already exists" in cli("vepar", "export", run, "-o", "toy.onnx").stderr


@pytest.mark.slow
def test_an_export_that_disagrees_is_not_written(run, tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *_: [np.full(3, 2.0)])
    with pytest.raises(EventkitError, match="differ by"):
        exporting.export_onnx(vepar.load(run), tmp_path / "toy.onnx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        {"restore": False, "level_exposure": False, "head": "attention", "learned_banks": True},
        {"six_pass": True},
        {"frequency_filter": "dft", "banks": "rgb"},
        {"prompter": False},
    ],
)
def test_other_forms_export(store, tmp_path, form):
    model = vepar.load(vepar.train(store, tmp_path / "run", toy_config(**form)).folder)
    assert exporting.export_onnx(model, tmp_path / "toy.onnx") < 1e-5


def test_without_torch_help_works_and_commands_say_how_to_install():
    script = "import sys; sys.modules['torch'] = None; from eventkit_cli.main import vepar; vepar()"

    def vepar_command(*arguments):
        return subprocess.run(
            [sys.executable, "-c", script, *arguments], capture_output=True, text=True
        )

    assert "predict" in vepar_command("--help").stdout
    assert vepar_command("train").stderr.endswith("checkout, run: pip install -e '.[train]'\n")
