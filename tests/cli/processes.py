"""Helpers for commands that start processes of their own, such as `runvars demo`."""

import os
import subprocess
from pathlib import Path

from tests.harness.processes import clean_environment, tool


def environment_with_redis(**extra):
    """For a command that starts its own Redis."""
    return clean_environment(PATH=f"{Path(tool('redis-server')).parent}{os.pathsep}{os.environ['PATH']}", **extra)


def processes_naming(path):
    """The command lines that have this path in them."""
    listed = subprocess.check_output(["ps", "-Aww", "-o", "args="], text=True, errors="replace")
    return [line for line in listed.splitlines() if str(path) in line]
