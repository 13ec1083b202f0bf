"""The decoders' property tests once more, with numba checking every index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FORMATS = Path(__file__).parent


@pytest.mark.parametrize(
    "tests",
    [
        [FORMATS / "test_every_format.py", "-m", "hypothesis"],
        pytest.param(
            [
                FORMATS,
                FORMATS.parent / "processing",
                FORMATS.parent / "test_converting.py",
                "-k",
                "not bounds_checked",
            ],
            marks=pytest.mark.slow,
        ),
    ],
    ids=["main formats", "all kernels"],
)
def test_bounds_checked(tests, tmp_path):
    # The usual cache holds kernels without the checks.
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    line = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *map(str, tests)]
    result = subprocess.run(line, env=checked, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:]
