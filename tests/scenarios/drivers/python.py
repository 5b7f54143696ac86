"""Launches the driver of the blocking Python client."""

import sys

from tests.harness.processes import ROOT


def command():
    return [sys.executable, str(ROOT / "tests/scenarios/drivers/python_driver.py")]


def polyglot_command():
    return [sys.executable, str(ROOT / "examples/polyglot/python/worker.py")]
