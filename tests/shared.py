"""Real data, which lives in a folder named `shared` beside the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared(relative):
    """The path of a real file or folder. Skips the test where it is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs the real data in ../shared/{relative}")
    return path
