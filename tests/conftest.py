import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import eventkit as ek
from eventkit_cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder: `cli("eventkit", "info", path)`. A traceback fails."""
    monkeypatch.chdir(tmp_path)

    def run(program, *arguments):
        command = getattr(main, program)
        return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture
def threads():
    """`threads(n)` sets the thread count until the test ends."""
    yield ek.set_threads
    ek.set_threads(None)
