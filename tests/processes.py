"""The real commands, as processes of their own."""

import subprocess
import sys
from pathlib import Path

import pytest


def command_line(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def run_measured(program, *arguments):
    """Run a command that must succeed, and return its peak memory in MB."""
    if sys.platform != "linux":
        pytest.skip("measures memory as Linux reports it")
    # A child starts from its parent's peak, so a small process stands between.
    go_between = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", go_between, *command_line(program, *arguments)]
    return int(subprocess.check_output(line)) / 1024
