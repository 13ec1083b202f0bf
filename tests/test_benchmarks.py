import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import __main__ as runner
from benchmarks import harness, report
from benchmarks.rows import Row


def test_every_benchmark_runs_in_quick_mode_and_writes_nothing():
    pages = sorted((harness.ROOT / "docs").glob("benchmarks.*"))
    before = [page.read_bytes() for page in pages]
    line = [sys.executable, "-m", "benchmarks", "--quick"]
    result = subprocess.run(line, cwd=harness.ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    for name in runner.NAMES:
        assert result.stdout.split(f"# {name}")[1].strip(), f"{name} printed nothing"
    assert [page.read_bytes() for page in pages] == before


def test_a_peer_that_disagrees_or_fails_is_left_out():
    def absent():
        raise ImportError

    peers = {"right": lambda: 1, "wrong": lambda: 2, "absent": absent, "broken": lambda: 1 / 0}
    harness.compare("job", lambda: 1, peers, agree=int.__eq__, amount=1, unit="/s", goal=2)
    row = harness.recorded.pop()
    assert list(row.peers) == ["right"] and len(row.left_out) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems cannot reset the peak")
def test_memory_is_the_peak_of_the_job_alone(tmp_path):
    np.ones(200 << 20, np.uint8)
    assert 45 < harness.cost(lambda: np.ones(50 << 20, np.uint8).sum()).megabytes < 60
    process = harness.Process([sys.executable, "-c", "b'x' * (80 << 20)"], tmp_path)
    assert 80 < harness.cost(process).megabytes < 120


@pytest.mark.parametrize(
    ("details", "verdict"),
    [
        ({"goal": 2, "peers": {"a": 50, "b": 10}}, "met"),
        ({"goal": 2, "peers": {"a": 51, "b": 10}}, "short"),
        ({"goal": 2, "peers": {"a": 90}, "limit": ("memory", 130)}, "at the limit"),
        ({"goal": 2, "peers": {"a": 90}, "limit": ("memory", 140)}, "short"),
        ({"most": 100}, "met"),
        ({"most": 99}, "short"),
        ({"goal": 2}, ""),
    ],
)
def test_verdicts(details, verdict):
    assert Row("job", 100, "/s", **details).verdict == verdict


def test_a_run_replaces_only_its_own_rows_and_a_failure_replaces_none(tmp_path, monkeypatch):
    (docs := tmp_path / "docs").mkdir()
    (docs / report.PAGE).write_text("# By hand\n")
    for name in ("simulator", "tables"):
        row = Row(f"old {name}", 3, "/s", goal=2, peers={"peer": 2}, why=f"Slow {name}.")
        report.update(docs, name, report.Result("a machine", 1, [row]))
    monkeypatch.setattr(harness, "ROOT", tmp_path)

    monkeypatch.setattr("benchmarks.bench_tables.run", lambda *_: harness.timed("new", time.time))
    assert CliRunner().invoke(runner.main, ["tables"]).exit_code == 0
    monkeypatch.setattr("benchmarks.bench_simulator.run", lambda *_: 1 / 0)
    assert CliRunner().invoke(runner.main, ["simulator"]).exit_code == 1

    page = (docs / report.PAGE).read_text()
    assert page.startswith("# By hand\n") and page.count("## Results") == 1
    assert "| old simulator | 3 /s |  | peer 2 |  | 1.5x | 2x |  | **short** (1) |" in page
    assert "1. Slow simulator." in page and "| new |" in page and "old tables" not in page
    assert "simulator" in (docs / report.CHART).read_text()
