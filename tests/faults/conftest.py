import pytest

import eventkit as ek
from tests.faults.running import write_recordings
from tests.store.made import everything


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """A folder of 20 shards' worth of recordings, and the content of its unbroken build."""
    folder = tmp_path_factory.mktemp("faults") / "Daten für später"
    build = ek.import_dataset(write_recordings(folder, 640), folder.with_name("whole"))
    return folder, everything(build.store)
