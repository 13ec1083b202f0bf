import os
import signal

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import eventkit as ek
from eventkit_cli import main

# Tests run side by side, and torch's idle threads spin on each other's cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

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


@pytest.fixture
def saved(tmp_path):
    """`saved(data)` puts bytes in a file whose name says nothing about its format."""

    def save(data, name="recording.bytes"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.fixture
def small_chunks(monkeypatch, threads):
    """Three threads and tiny chunks, so that a small file has many borders."""
    from eventkit import framing
    from eventkit.formats import aedat4, words

    for name, value in (("CHUNK_WORDS", 97), ("PROBE_WORDS", 16), ("SHORTEST_SPAN", 100)):
        monkeypatch.setattr(words, name, value)
    monkeypatch.setattr(aedat4, "CHUNK_EVENTS", 97)
    monkeypatch.setattr(aedat4, "SHORTEST_SPAN_BYTES", 100)
    monkeypatch.setattr(framing, "EVENTS_WORTH_A_THREAD", 10)
    threads(3)
