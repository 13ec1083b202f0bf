import numpy as np
import pandas as pd
import pytest

import vepar
from eventkit.errors import EventkitError
from tests.model_tests.toys import SET_OPTIONS, noise, outline, toy_config, toy_network, toy_store
from vepar.ablation.bootstrap import gain_interval
from vepar.ablation.cost import count_flops
from vepar.ablation.study import STUDIES, load_study
from vepar.ablation.trial import Answers, Trial
from vepar.config import Config
from vepar.model.backbone import fit_to_backbone
from vepar.training import Watcher


def study_file(folder, text, name="own.toml"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("name", STUDIES)
def test_every_variant_of_a_study_builds_a_model_that_runs(name):
    variants = load_study(name, Config()).variants
    assert len(set(variants.values())) == len(variants) > 1
    for config in map(fit_to_backbone, variants.values()):
        with outline(config) as (network, rgb, events):
            assert network(rgb, events).shape == (1, 50)


def test_the_papers_studies_have_its_rows():
    def rows(name, *keys):
        variants = load_study(name, Config()).variants.values()
        return [tuple(getattr(config, key) for key in keys) for config in variants]

    on = (False, True)
    assert rows("components", "memory", "prompter") == [(m, p) for m in on for p in on]
    for name in ("components", "rgb-frames", "prompt-blocks", "banks"):
        assert set(rows(name, "level_exposure", "restore")) == {(False, False)}
    assert rows("rgb-frames", "rgb_frames") == [(1,), (2,), (3,), (4,), (5,)]
    blocks = [(8,), (10,), (6, 8), (8, 10), (6, 8, 10)]
    assert rows("prompt-blocks", "memory", "frequency_filter", "prompt_blocks") == [
        *((False, "dct", own) for own in blocks),
        *((False, "dft", own) for own in blocks[2:]),
    ]
    assert rows("banks", "bank_centres", "banks") == [
        (k, banks) for k in (100, 200, 500) for banks in ("both", "rgb", "event")
    ]


def test_a_file_crosses_its_variants_with_its_grid(tmp_path):
    text = "epochs = 7\n[variants]\na = {}\nb = { epochs = 8 }\n[grid]\nprompt_blocks = [2, [2, 3]]"
    name, variants = load_study(study_file(tmp_path, text), toy_config())
    assert name == "own"
    assert {label: (c.epochs, c.prompt_blocks, c.height) for label, c in variants.items()} == {
        "a prompt_blocks=2": (7, (2,), 48),
        "a prompt_blocks=2,3": (7, (2, 3), 48),
        "b prompt_blocks=2": (8, (2,), 48),
        "b prompt_blocks=2,3": (8, (2, 3), 48),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs = [1, 2]", r"varies nothing.*\[grid\]"),
        ("[grid]\nepochs = 2", "give each setting a list"),
        ("[grid]\nepochs = []", "give each setting a list"),
        ("[grid]\nepoch = [1]", "own.toml: there is no setting 'epoch'. Did you mean epochs"),
        ("[grid]\nepochs = [1, 0]", "epochs cannot be 0"),
        ("[grid]\nseed = [1, 2]", "--seeds"),
        ('[grid]\nprecision = ["fp32", "bf16"]', "precision says how a machine works"),
        ("[variants]\nmemory = false", r"under \[variants\]"),
        ("[Grid]\nepochs = [1]", r"no section \[Grid\]"),
        ("[grid]\nprompt_blocks = [2, 99]", "has blocks 1 to 6"),
        ("[grid]\nrgb_frames = [1, 2]", "hold at most 1 RGB picture"),
        (f"[grid]\nepochs = {[*range(1, 50)]}\nprompts = {[*range(1, 50)]}", "2,401 variants"),
    ],
)
def test_a_bad_study_is_refused_before_anything_trains(store, tmp_path, text, message):
    with pytest.raises(EventkitError, match=message):
        vepar.ablate(store, study_file(tmp_path, text), toy_config(), folder=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_the_users_is_left_alone(store, tmp_path):
    (tmp_path / "components.md").write_text("mine")
    with pytest.raises(EventkitError, match="holds no study"):
        vepar.ablate(store, "components", toy_config(), folder=tmp_path)
    assert (tmp_path / "components.md").read_text() == "mine"


def test_the_command_shows_that_only_a_model_with_events_sees_them(cli, store, tmp_path):
    options = [*SET_OPTIONS, "--set=epochs=20", "--set=precision=fp32", "--seeds=1"]
    ignored = ["--ignore=red", "--ignore=green"]
    text = """prompter = false
        memory = false
        [variants]
        "RGB only" = {}
        both = { six_pass = true }"""
    done = cli(
        "vepar", "ablate", store.path, "--study", study_file(tmp_path, text), *options, *ignored
    )
    assert done.exit_code == 0, done.output
    folder = tmp_path / "toy.ablation"
    assert (folder / "own.md").read_text().startswith(done.stdout)
    assert (folder / "own.png").read_bytes().startswith(b"\x89PNG")
    table = pd.read_csv(folder / "own.csv", index_col="variant")
    plain, full = table.loc["RGB only"], table.loc["both"]
    assert plain["test_mA"] == plain["test_mA_rgb"] == plain["test_mA_shuffled"] < 80
    assert full["test_auc"] >= full["test_mA"] > 80 > 70 > full["test_mA_rgb"]
    assert full["test_mA_shuffled"] < 30  # the toy's second half is busy and its first is not
    assert full["test_gain"] == pytest.approx(full["test_mA"] - plain["test_mA"])
    assert full["flops"] > plain["flops"]

    model = vepar.load(folder / full["runs"])
    assert full["parameters"] == sum(p.numel() for p in model.network.parameters())
    for inputs, column in [("both", "test_mA"), ("events", "test_mA_events")]:
        scores = model.evaluate(inputs=inputs, ignore=["red", "green"])
        assert full[column] == pytest.approx(100 * scores.mA, abs=1e-3)


def test_a_built_in_study_runs(store, tmp_path):
    table = vepar.ablate(store, "components", toy_config(epochs=1), seeds=1, folder=tmp_path)
    assert table.index.tolist() == ["RGB only", "prompter only", "memory only", "full"]
    assert table["parameters"].is_monotonic_increasing and table["parameters"].is_unique


def test_a_study_resumes_and_shares_its_runs(store, tmp_path):
    def ablate(text, seeds, stop_at=None):
        said = []

        def say(line):
            said.append(line.strip())
            if sum(line.startswith("Epoch") for line in said) == stop_at:
                raise KeyboardInterrupt

        study, config = study_file(tmp_path, text), toy_config(memory=False)
        options = {"seeds": seeds, "folder": tmp_path / "out", "watcher": Watcher(say)}
        return vepar.ablate(store, study, config, **options), said

    with pytest.raises(KeyboardInterrupt):
        ablate("[grid]\nflip = [true, false]", 2, stop_at=3)
    table, said = ablate("[grid]\nflip = [true, false]", 2)
    assert said[0] == "4 runs, 1 finished already"
    assert "Resuming after 3 steps" in said
    each = [
        vepar.load(tmp_path / "out" / run).evaluate().f1 for run in table["runs"].iloc[1].split()
    ]
    assert table.iloc[1][["test_f1", "test_f1_sd"]].tolist() == pytest.approx(
        [100 * np.mean(each), 100 * np.std(each, ddof=1)]
    )

    text = '[variants]\n"=1|<b>$x^$" = { flip = false }\nsame = { flip = false }'
    other, said = ablate(text, 2)
    assert said == ["2 runs, 2 finished already"]
    assert other["test_mA"].tolist() == [table["test_mA"].iloc[1]] * 2
    assert other.loc["same", ["val_gain", "val_gain_low", "val_gain_high"]].tolist() == [0, 0, 0]
    assert "\n'=1|<b>" in (tmp_path / "out/own.csv").read_text()
    assert r"| =1\|\<b\>" in (tmp_path / "out/own.md").read_text()


def test_a_run_of_the_papers_network_has_the_name_that_0_1_0_gave_it(store, tmp_path, monkeypatch):
    monkeypatch.setattr("vepar.ablation.trial.fingerprint", lambda store: 7)
    paper = Config(level_exposure=False, restore=False)
    assert Trial(store, paper, tmp_path).folder.path.name == "ac4134fd9c-seed605.run"
    assert (
        Trial(store, Config(restore=False), tmp_path).folder != Trial(store, paper, tmp_path).folder
    )


@pytest.mark.filterwarnings("ignore::eventkit.errors.EventkitWarning")
def test_a_study_needs_one_split_to_score(tmp_path):
    study, options = study_file(tmp_path, "[grid]\nepochs = [1, 2]"), {"seeds": 1}
    store = toy_store(tmp_path / "a.store", train=8, val=0)
    table = vepar.ablate(store, study, toy_config(), folder=tmp_path / "a", **options)
    assert "test_gain" in table and "val_mA" not in table
    store = toy_store(tmp_path / "b.store", train=8, val=0, test=0)
    with pytest.raises(EventkitError, match="no validation or test samples"):
        vepar.ablate(store, study, toy_config(), folder=tmp_path / "b", **options)


def answers(right, per_person=1):
    """One attribute that every other person has, answered rightly where `right` is true."""
    truth = np.arange(len(right)) % 2 == 0
    said, labels, persons = (
        np.repeat(column, per_person) for column in (truth == right, truth, np.arange(len(right)))
    )
    return Answers(
        {"both": said[:, None].astype(np.float32)},
        np.array([0.5]),
        labels[:, None].astype(np.int8),
        ["hat"],
        persons.astype(str),
    )


def test_the_interval_is_the_normal_one_for_paired_persons():
    place = np.arange(1000)
    before, after = place >= 300, place >= 200  # a tenth more are right, and none is lost
    margin = 1.96 * np.sqrt(0.1 * 0.9 / 1000)
    for per_person in (1, 5):  # more pictures of the same persons are no more evidence
        interval = gain_interval([answers(after, per_person)], [answers(before, per_person)])
        assert interval == pytest.approx((0.1 - margin, 0.1 + margin), abs=0.002)


def test_seeds_that_disagree_widen_the_interval():
    place = np.arange(1000)
    low, high = gain_interval(
        [answers(place >= 100), answers(place >= 400)], [answers(place >= 300)] * 2
    )
    assert (low, high) == pytest.approx((0.05 - 12.71 * 0.15, 0.05 + 12.71 * 0.15), abs=0.02)


def test_flops_are_those_of_a_count_by_hand():
    network = toy_network(prompter=False, memory=False)
    patches, dim, hidden, blocks = 6, 64, 192, 6
    tokens = patches + 1
    block = tokens * (4 * dim * dim + 2 * dim * hidden) + 2 * tokens * tokens * dim
    expected = patches * 768 * dim + blocks * block + 3 * dim
    assert count_flops(network, noise(1, 1), noise(1, 5)) == expected
