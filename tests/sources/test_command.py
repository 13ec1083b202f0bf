import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import eventkit as ek
from eventkit.demo.figures import ATTRIBUTES, draw_dataset
from tests.sources.drawn import texture, write
from tests.store.made import everything


def test_the_demos_figures(cli):
    draw_dataset("duke", persons=5)
    result = cli("eventkit", "simulate", "duke/")
    store = ek.Store("duke.store")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.splitlines()[:5] == [
        "duke.store: 6 samples (train 4, test 2)",
        "  layout   duke",
        "  labels   13 attributes from labels.csv",
        f"  events   {sum(int(sample.frames.sum()) for sample in store):,}",
        "  skipped  0",
    ]
    assert store.attributes == list(ATTRIBUTES)

    result = cli("eventkit", "simulate", "duke", "--pos-thres", 0.3)
    assert result.exit_code == 1 and "pos_thres was 0.2 and is now 0.3" in result.stderr
    write(sorted(Path("duke/train/0002/0001").iterdir())[0])
    assert "changed files (00020001)" in cli("eventkit", "simulate", "duke").stderr
    assert cli("eventkit", "simulate", "duke", "--overwrite").exit_code == 0


def test_skipped_items_are_listed_and_set_the_exit_status(cli, root):
    jpeg = write(root / "good.jpg", texture(size=(128, 256))).read_bytes()
    write(root / "unlabelled.jpg")
    (root / "cut.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    (root / "empty.jpg").touch()
    (root / "gone.jpg").symlink_to("nowhere")
    (root / "labels.csv").write_text("file,split\ngood,val\ncut,val\nempty,val\ngone,val\nx,val")
    result = cli("eventkit", "simulate", root)
    assert result.exit_code == 1 and "  skipped  4\n" in result.stdout
    for text in (
        "no sample for 1 row: x.",
        "skipped unlabelled.jpg: it has no label",
        "cut.jpg is not a readable picture",
        "empty.jpg is not a readable picture",
        "gone.jpg cannot be read",
    ):
        assert text in result.stderr
    assert [sample.id for sample in ek.Store("people.store")] == ["good.jpg"]
    assert cli("eventkit", "simulate", root).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent"], 1, "absent is not an existing"),
        (["."], 1, "holds no pictures or videos"),
        ([".", "--keep-events"], 2, "for a single video"),
        ([".", "--labels", "a.csv", "--no-labels"], 2, "choose one"),
        ([".", "--split", "80"], 2, "such as 80/10/10"),
    ],
)
def test_mistakes(cli, arguments, status, message):
    result = cli("eventkit", "simulate", *arguments)
    assert result.exit_code == status and message in result.stderr


@pytest.mark.parametrize("stop", ["SIGKILL", pytest.param("SIGINT", marks=pytest.mark.slow)])
def test_a_stopped_build_resumes_to_the_same_content(cli, root, stop):
    picture = write(root / "0.jpg")
    for k in range(1, 600):
        os.link(picture, root / f"{k}.jpg")
    command = [Path(sys.executable).with_name("eventkit"), "simulate", root, "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as build:
        while not list(Path().glob("people.store/shards/0*.h5")):
            assert build.poll() is None
            time.sleep(0.002)
        (os.kill if stop == "SIGKILL" else os.killpg)(build.pid, getattr(signal, stop))
        errors = build.communicate(timeout=60)[1]  # ends once the workers have gone too
    assert b"Traceback" not in errors
    with pytest.raises(ek.EventkitError, match="unfinished"):
        ek.Store("people.store")

    assert "600 samples in" not in cli("eventkit", "simulate", root, "--workers", 1).stdout
    cli("eventkit", "simulate", root, "-o", "whole.store", "--workers", 1)
    assert everything(ek.Store("people.store")) == everything(ek.Store("whole.store"))
    assert not list(Path().glob("people.store/**/.partial*"))
