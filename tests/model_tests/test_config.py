import re
from pathlib import Path

import pytest

from eventkit.errors import EventkitError
from vepar.config import PRESETS, Config, load_config
from vepar.model.backbone import fit_to_backbone


@pytest.mark.parametrize("name", PRESETS)
def test_presets_suit_their_backbones_and_survive_a_file(name, tmp_path):
    config = load_config(name)
    (tmp_path / "saved.toml").write_text(config.to_toml())
    assert load_config(tmp_path / "saved.toml") == fit_to_backbone(config) == config
    assert config != Config()


def test_later_sources_win(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbfepochs = 7\r\nseed = 1\r\n")
    config = load_config("tiny", tmp_path / "mine.toml", assignments=["seed=2"])
    assert (config.backbone[:8], config.epochs, config.seed) == ("vit_tiny", 7, 2)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("learning-rate = 1e-3", "learning_rate", 0.001),
        ("memory=False", "memory", False),
        ("prompter=off", "prompter", False),
        ("prompt_blocks=6,8", "prompt_blocks", (6, 8)),
        ("prompt_blocks=[6, 8]", "prompt_blocks", (6, 8)),
        ("prompt_blocks=10", "prompt_blocks", (10,)),
        (r"weights=C:\my weights\a=b.pth", "weights", r"C:\my weights\a=b.pth"),
        ("workers=3", "workers", 3),
    ],
)
def test_assignments(text, key, value):
    assert getattr(load_config(assignments=[text]), key) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch=3", "no setting 'epoch'. Did you mean epochs?"),
        ("lr=3", "Did you mean learning_rate?"),
        ("epochs", "Write KEY=VALUE"),
        ("epochs=many", "epochs cannot be 'many': should be a valid integer."),
        ("rgb_frames=6", "rgb_frames cannot be 6: should be less than or equal to 5."),
        ("banks=all", "should be 'both', 'rgb' or 'event'"),
        ("learning_rate=nan", "learning_rate cannot be nan"),
    ],
)
def test_bad_assignments(text, message):
    with pytest.raises(EventkitError, match=re.escape(message)):
        load_config(assignments=[text])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"batchsize = 4", "Did you mean batch_size"),
        (b"[train]\nepochs = 4", "no sections"),
        (b"seed = 1\nbanks = rgb", "not valid TOML.*line 2"),
        ("seed = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(EventkitError, match=f"mine.toml.*{message}"):
        load_config(tmp_path / "mine.toml")


def test_an_unknown_preset_lists_the_known():
    with pytest.raises(
        EventkitError, match=r"tinny is neither.*\(best, best-base, demo, paper, tiny\)"
    ):
        load_config("tinny")


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "training.md").read_text()
    assert [name for name in Config.model_fields if f"`{name}`" not in manual] == []
