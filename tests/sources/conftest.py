import warnings

import pytest

from eventkit import EventkitWarning


@pytest.fixture
def root(tmp_path):
    """An empty folder for a dataset."""
    (tmp_path / "people").mkdir()
    return tmp_path / "people"


@pytest.fixture(autouse=True)
def quiet_notes():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EventkitWarning)
        yield
