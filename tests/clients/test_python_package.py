"""The client as a worker's project gets it: built alone, and installed outside the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Runs Python in a new project that has only the client's wheel and pytest."""
    directory = tmp_path_factory.mktemp("project")
    python, pip = directory / "venv/bin/python", [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory / "venv"], check=True)
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", directory, CLIENT], check=True)
    (wheel,) = directory.glob("runvars_client-*.whl")
    subprocess.run([*pip, "--python", python, "install", "--no-compile", wheel, "pytest"], check=True)
    (directory / "test_mine.py").write_text(USERS_TESTS)

    def run(*arguments, **env):
        env = clean_environment(**env)
        return subprocess.run([python, *arguments], cwd=directory, env=env, capture_output=True, text=True)

    return run


def test_the_wheel_runs_the_readmes_example_and_its_fixtures_find_a_sidecar(project, start_sidecar, execution):
    example, expected = re.findall(r"```(?:python|text)\n(.*?)```", (CLIENT / "README.md").read_text(), re.S)
    done = project("-c", example, RUNVARS_ADDRESS=start_sidecar("--namespace", execution).address)
    assert (done.stdout, done.stderr) == (expected, "")

    without_sidecar = project("-m", "pytest", PATH="")
    assert without_sidecar.returncode == 1
    assert "need the sidecar" in without_sidecar.stdout

    # The fixtures must not use the settings of the developer's real deployment.
    real = {"RUNVARS_REDIS_URL": "not-a-url", "RUNVARS_TOKEN_FILE": "no-such-file"}
    done = project("-m", "pytest", PATH=f"{Path(RUNVARS).parent}:{Path(tool('redis-server')).parent}", **real)
    assert "3 passed" in done.stdout, done.stdout
