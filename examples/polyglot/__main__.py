"""Runs the example: `python -m examples.polyglot`, from the root of the checkout."""

import signal
import sys
import tempfile
from pathlib import Path

from examples.polyglot.engine import run_workflow
from examples.polyglot.report import report
from tests.harness.processes import ToolMissing

# Raising an exception lets the engine stop the servers that it started.
signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
print("Building the workers and starting Redis and four sidecars...", file=sys.stderr)
try:
    with tempfile.TemporaryDirectory(prefix="runvars-polyglot-") as directory:
        print(report(run_workflow(Path(directory))))
except ToolMissing as missing:
    sys.exit(f"This example needs {missing}")
