"""The distribution, installed into an empty environment outside the checkout.

These tests need a package index, so `make test` leaves them out. `make test-wheel` runs the first.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import eventkit as ek
from eventkit.demo.figures import draw_dataset
from tests.formats import ros_encoders

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "eventkit", ROOT / "vepar", ROOT / "cli/eventkit_cli"]
TRAIN = "vepar train duke.store --config demo --set epochs=1"
NEED_AN_EXTRA = {
    TRAIN: "train",
    "vepar eval duke.run": "train",
    "vepar predict duke.run duke.store": "train",
    "vepar ablate duke.store --study components": "train",
    "vepar export duke.run": "train,onnx",
    "eventkit info raw.bag": "ros",
    "eventkit info raw.mcap": "ros",
    "eventkit simulate duke --scheduler tcp://127.0.0.1:0": "dask",
}

pytestmark = pytest.mark.slow


class Environment:
    """An empty virtual environment, and beside it a folder of inputs where its commands run."""

    def __init__(self, folder):
        self.bin, self.work = folder / "venv/bin", folder / "work"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        draw_dataset(self.work / "duke", persons=16)
        rows = [(k % 346, k % 260, k, k % 2) for k in range(1000)]
        ek.write(ek.Events(*zip(*rows, strict=True), 346, 260), self.work / "raw.aedat")
        message = ("/events", *ros_encoders.message(rows, "dvs", is_cdr=False))
        for container in ("bag", "mcap"):
            ros_encoders.write(self.work / f"raw.{container}", container, [message])

    def install(self, requirement):
        pip("--python", self.bin / "python", "install", "--no-compile", requirement)

    def borrow_libraries(self):
        """See this environment's libraries after its own. An editable install does not follow."""
        [site] = self.bin.parent.glob("lib/*/site-packages")
        (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, line, status=0):
        program, *arguments = line.split()
        result = subprocess.run(
            [self.bin / program, *arguments],
            cwd=self.work,
            env=without_python_settings(),
            capture_output=True,
            text=True,
        )
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return result

    def check_eventkit(self):
        self.run("eventkit frame raw.aedat --frames 5")
        assert ek.read_sample_file(self.work / "raw.h5").frames.sum() == 1000
        self.run("eventkit simulate duke")
        assert len(ek.Store(self.work / "duke.store")) == 19

    def check_advice(self, line):
        assert f"[{NEED_AN_EXTRA[line]}]" in self.run(line, status=1).stderr

    def check_vepar(self):
        assert "Test split" in self.run(TRAIN).stdout


def without_python_settings():
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def pip(*arguments):
    line = [sys.executable, "-m", "pip", "--quiet", *arguments]
    subprocess.run(line, check=True, env=without_python_settings())


@pytest.fixture
def wheel(tmp_path):
    """Built from a copy, since setuptools leaves a `build` folder whose old files it reuses."""
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    shutil.copytree(ROOT, tmp_path / "source", ignore=leftovers)
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "source")
    shutil.rmtree(tmp_path / "source")
    return next(tmp_path.glob("*.whl"))


@pytest.fixture
def git_url():
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture
def environment(tmp_path):
    yield Environment(tmp_path)
    shutil.rmtree(tmp_path / "venv")  # gigabytes, with torch


def test_the_wheel_is_whole_and_works(wheel, environment):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert {"eventkit/py.typed", "eventkit/__init__.pyi", "vepar/presets/tiny.toml"} <= shipped
    assert shipped == {
        path.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for path in package.rglob("*")
        if path.suffix in (".py", ".pyi", ".typed", ".toml")
    }

    environment.install(wheel)
    environment.check_eventkit()
    for line in NEED_AN_EXTRA:
        environment.check_advice(line)
    environment.borrow_libraries()  # torch takes minutes to install
    environment.check_vepar()


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_the_extras_bring_all_that_their_commands_need(origin, environment, request):
    where = request.getfixturevalue(origin)
    url = where.as_uri() if origin == "wheel" else where
    environment.install(f"eventkit-vepar[train] @ {url}")
    environment.check_eventkit()
    environment.check_vepar()
    environment.check_advice("vepar export duke.run")

    environment.install(f"eventkit-vepar[onnx,ros] @ {url}")
    environment.run("vepar export duke.run")
    environment.run("eventkit info raw.bag")
