import os
import subprocess
import sys

import h5py

import eventkit as ek


def _run(folder, *arguments):
    """The command's standard error, and the modules that it imported."""
    script = (
        "import sys\nfrom eventkit_cli.main import eventkit\n"
        "eventkit(standalone_mode=False)\nprint('\\n', *sys.modules)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    line = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr, set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_numerical_library(tmp_path):
    assert not _run(tmp_path, "--help")[1] & {"numpy", "numba", "h5py", "cv2", "rich"}


def test_only_the_first_run_compiles_and_it_says_so_once(tmp_path):
    ek.write(ek.Events([1, 2], [3, 4], [5, 60], [0, 1], 346, 260), tmp_path / "two.aedat")
    notes, _ = _run(tmp_path, "frame", "two.aedat")
    assert notes.count("Note: compiling") == 1
    compiled = {path.name.partition(".")[0] for path in (tmp_path / "cache").rglob("*.nbi")}
    assert "aedat2" in compiled and not compiled & {"evt3", "voxels", "noise", "pixels"}

    notes, modules = _run(tmp_path, "frame", "two.aedat", "--overwrite")
    assert not notes and not modules & {"scipy.linalg", "cv2", "pandas"}
    with h5py.File(tmp_path / "two.h5") as file:
        assert file["frames"][0, 0, 3, 1] == file["frames"][4, 1, 4, 2] == 1
