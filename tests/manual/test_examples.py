"""Runs every example in the README, the manual and `--help`, on drawn data.

A page's blocks run in order in one folder, as a reader would follow them. An example in help or in
prose runs alone. Training is cut down to a toy, and a cluster is one on loopback.
"""

import ast
import glob
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from string import Template
from types import SimpleNamespace

import pytest

import eventkit as ek
from tests.encoders import random_events
from tests.faults.running import run
from tests.manual import examples
from tests.manual.examples import PAGES, PROGRAMS, ROOT, command_named
from tests.manual.inputs import Inputs
from tests.model_tests.toys import SET_OPTIONS
from vepar.config import load_config

pytestmark = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")

# A command that has one of these options gets these arguments last, where they win. The example's
# own --config is checked, and dropped.
SHRINK = {
    "--config": [*SET_OPTIONS, "--set=epochs=1", "--set=weights=random"],
    "--seeds": ["--seeds=2"],
}
SLOW = re.compile(r"vepar ablate|torchrun|dask")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return Inputs(tmp_path_factory.mktemp("inputs"))


class Reader:
    """Types examples into a shell and a Python session, in the current folder."""

    def __init__(self, cli, inputs, stack):
        self.cli, self.inputs, self.stack = cli, inputs, stack
        self.variables, self.session = {}, {"__name__": __name__}

    def follow(self, example):
        print(example.text)
        getattr(self, example.language)(example.text)

    def python(self, text):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.inputs.supply(node.value.strip("/"))
        exec(text.replace('"/data/', f'"{Path.cwd()}/data/'), self.session)

    def sh(self, text):
        words = shlex.split(Template(text).substitute(self.variables), comments=True)
        if setting := re.fullmatch(r"(\w+)=(.*)", words[0]):
            self.variables[setting[1]] = setting[2]
            return
        arguments = []
        for before, word in pairwise(words):
            word = re.sub(r"tcp://.*", lambda _: self.address, word.replace("/data/", "data/"))
            if before not in ("-o", "--output"):
                self.inputs.supply(word.partition("*")[0].rstrip("/"))
            arguments += sorted(glob.glob(word)) if "*" in word else [word]  # noqa: PTH207
        if words[0] in PROGRAMS:
            self.ours(words[0], arguments)
        else:
            getattr(self, Path(words[0]).name.replace("python", "benchmarks"))(arguments)

    def ours(self, program, arguments):
        result = self.cli(program, *shrunk(program, arguments))
        assert result.exit_code == 0 and result.stdout, result.output

    def torchrun(self, arguments):
        from tests.model_tests.test_processes import TORCHRUN

        own = shrunk("vepar", arguments[arguments.index("vepar") + 1 :])
        result = run(*TORCHRUN, *own, cwd=".")
        assert result.returncode == 0, result.stderr

    def dask(self, arguments):
        from tests.faults.test_dask import cluster

        if arguments[0] == "scheduler":
            self.address, _ = self.stack.enter_context(cluster(Path.cwd(), workers=1))
            slurm = SimpleNamespace(scheduler_address=self.address, scale=lambda jobs: None)
            self.stack.enter_context(pytest.MonkeyPatch.context()).setitem(
                sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=lambda **_: slurm)
            )
        assert run("dask", *arguments, "--help", cwd=".").returncode == 0  # it knows the options

    # These three take minutes, and have their own tests. Here, what they name must exist.

    def make(self, arguments):
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)

    def pip(self, arguments):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        extras = re.fullmatch(r"\.(?:\[(.*)\])?", arguments[-1])[1]
        assert set(extras.split(",") if extras else []) <= set(project["optional-dependencies"])

    def benchmarks(self, arguments):
        assert arguments[:2] == ["-m", "benchmarks"]
        for name in arguments[2:]:
            is_option = f'"{name}"' in (ROOT / "benchmarks/__main__.py").read_text()
            assert is_option or (ROOT / f"benchmarks/bench_{name}.py").exists()


def shrunk(program, arguments):
    while "--config" in arguments:
        at = arguments.index("--config")
        load_config(arguments[at + 1])
        arguments = arguments[:at] + arguments[at + 2 :]
    flags = {flag for option in command_named(program, arguments[0]).params for flag in option.opts}
    return arguments + [word for flag in SHRINK if flag in flags for word in SHRINK[flag]]


def nmnist(folder, train):
    """Stands in for tonic's, which is a download."""
    events = [random_events(500, size=(34, 34), seed=k + 10 * train) for k in range(10)]
    return [(ek.transforms.to_array(each), digit) for digit, each in enumerate(events)]


@pytest.fixture
def reader(cli, inputs):
    with ExitStack() as stack:
        yield Reader(cli, inputs, stack)


def case(name, series):
    is_slow = any(SLOW.search(example.text) for example in series)
    return pytest.param(series, id=name, marks=[pytest.mark.slow] * is_slow)


ALONE = {
    *(example for found in examples.in_help().values() for example in found),
    *(example for page in PAGES for example in examples.in_prose(page)),
}
CASES = [
    *(case(page.name, series) for page in PAGES if (series := examples.in_blocks(page))),
    *(case(example.text, [example]) for example in sorted(ALONE)),
]


@pytest.mark.parametrize("series", CASES)
def test_the_examples_run(series, reader, monkeypatch):
    if any("import tonic\n" in example.text for example in series):
        monkeypatch.setattr(pytest.importorskip("tonic").datasets, "NMNIST", nmnist)
    for example in series:
        reader.follow(example)


def test_each_help_has_an_example_of_its_own_command():
    for name, found in examples.in_help().items():
        assert found and all(example.text.startswith(name) for example in found), name


@pytest.mark.slow
def test_make_demo(tmp_path):
    settings = f"BIN={Path(sys.executable).parent}", f"DEMO={tmp_path}"
    line = ["make", "--assume-old=.venv/with-train", "demo", *settings]
    subprocess.run(line, cwd=ROOT, check=True)
    assert (tmp_path / "predictions.png").exists()
