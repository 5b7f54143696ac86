"""The client as a worker's project gets it: built alone, and installed outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients.python_projects import build_wheel, install, new_environment, oldest_allowed
from tests.docs.pages import examples
from tests.harness.processes import ROOT, RUNVARS, clean_environment, tool

CLIENT = ROOT / "clients/python"
USERS_TESTS = """
import pytest
from runvars import Client

@pytest.mark.parametrize("attempt", [1, 2])
def test_own_client_starts_clean(runvars_client, attempt):
    with Client() as client:
        assert client.execution("same-id").increment("n") == 1
    runvars_client.execution("same-id").complete()

def test_handle(runvars_execution):
    assert runvars_execution.append("list", 1) == 1
"""
GUIDES = ["concepts.md", "nested-state.md", "set-variable.md", "variable-nodes.md", "finding.md", "rerunning.md"]
STOCK_STUBS = """
import os, grpc
from runvars.v1 import mutation_pb2, pipeline_pb2_grpc, service_pb2_grpc

with grpc.insecure_channel(os.environ["RUNVARS_ADDRESS"]) as channel:
    request = mutation_pb2.SetRequest(context={"execution": "stock"}, variable={"name": "n"}, value={"json": "41"})
    service_pb2_grpc.VariableServiceStub(channel).Set(request, timeout=60)
    pipeline_pb2_grpc.PipelineServiceStub(channel)
service_pb2_grpc.add_VariableServiceServicer_to_server(service_pb2_grpc.VariableServiceServicer(), grpc.server(None))
"""

pytestmark = pytest.mark.xdist_group("python package")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(CLIENT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def newest(wheel, tmp_path_factory):
    """The Python of a new project that has only the client, the newest of its dependencies, and pytest."""
    return new_environment(tmp_path_factory.mktemp("newest"), wheel, "pytest")


@pytest.fixture
def check_examples(start_sidecar, start_redis, tmp_path):
    """Checks that the examples of the README and the guides, and the stock stubs, work with no warning."""
    redis = start_redis()
    address = start_sidecar(redis_url=redis.url).address
    pages = [CLIENT / "README.md", *(ROOT / "docs" / name for name in GUIDES)]
    blocks = [block for page in pages for block in examples(page.read_text("utf-8"), ["python"])]
    program = "".join([*(block["code"] for block in blocks), STOCK_STUBS])
    expected = "".join(block["output"] or "" for block in blocks)

    def check(python, **env):
        redis.client.flushall()
        done = run(python, "-W", "always", "-c", program, cwd=tmp_path, RUNVARS_ADDRESS=address, **env)
        assert (done.returncode, done.stderr) == (0, ""), env
        assert done.stdout.startswith(expected)

    return check


def run(*command, cwd, **env):
    return subprocess.run(command, cwd=cwd, env=clean_environment(**env), capture_output=True, text=True)


def test_the_examples_work_on_the_oldest_and_newest_dependencies_and_protobufs_between(
    wheel, newest, check_examples, tmp_path
):
    check_examples(newest)
    # These two warn of code that was generated for the major version before theirs, which later ones do not.
    for version in ("6.30.0", "6.31.0"):
        install("--python", newest, "--target", tmp_path / version, f"protobuf=={version}")
        check_examples(newest, PYTHONPATH=str(tmp_path / version))
    if sys.version_info >= (3, 13):
        pytest.skip("the oldest grpcio has no wheel for this Python")
    check_examples(new_environment(tmp_path / "oldest", wheel, *oldest_allowed(CLIENT)))


def test_the_pytest_fixtures_find_a_sidecar(newest, tmp_path):
    (tmp_path / "test_mine.py").write_text(USERS_TESTS)
    without_sidecar = run(newest, "-m", "pytest", cwd=tmp_path, PATH="")
    assert without_sidecar.returncode == 1
    assert "need the sidecar" in without_sidecar.stdout

    # The fixtures must not use the settings of the developer's real deployment.
    real = {"RUNVARS_REDIS_URL": "not-a-url", "RUNVARS_TOKEN_FILE": "no-such-file"}
    path = f"{Path(RUNVARS).parent}:{Path(tool('redis-server')).parent}"
    done = run(newest, "-m", "pytest", cwd=tmp_path, PATH=path, **real)
    assert "3 passed" in done.stdout, done.stdout
