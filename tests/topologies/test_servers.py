"""The store's tests again, on each server that is supported."""

import subprocess
import sys

import pytest

from tests.harness.processes import ROOT, clean_environment, tool
from tests.harness.redis_server import redis_program

STORE_TESTS = ["tests/cases", "tests/core/test_against_model.py", "tests/core/test_lifecycle.py"]
STORE_TESTS += ["tests/core/test_retries.py", "tests/topologies/test_redis_access.py", "tests/storage"]
STORE_TESTS += ["tests/core/test_ended_runs.py"]
STORE_TESTS += ["tests/core/test_batches.py::test_a_lifetime_shorter_than_a_batch_leaves_no_key_without_an_expiry"]
STORE_TESTS += ["tests/server/test_load.py::test_with_redis_full_reads_and_completion_work_and_free_the_space"]


def version(program):
    return subprocess.run([program, "--version"], capture_output=True, text=True).stdout.split(" sha=")[0]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("server", ["redis-7", "redis-8", "valkey"])
def test_the_store_behaves_the_same(server, tmp_path):
    if version(tool(server)) == version(redis_program()):
        pytest.skip("every other test runs on this server")
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/t", "-p", "no:cacheprovider", *STORE_TESTS]
    environment = clean_environment(TEST_REDIS_SERVER=tool(server))
    ran = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-5000:]
