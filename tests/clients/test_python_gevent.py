"""The Python client under gevent's monkey patching, which needs a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.processes import clean_environment


@pytest.mark.parametrize("patched", ["first", "after_import", "after_client"])
def test_the_client_works_under_gevent(sidecar, execution, patched):
    command = [sys.executable, Path(__file__).with_name("python_gevent_worker.py"), patched, execution]
    env = clean_environment(RUNVARS_ADDRESS=sidecar.address)
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "all checks passed\n"), done.stderr
