"""A pytest plugin that gives your tests a real sidecar. pytest loads it by itself, and it starts nothing until asked.

def test_each_row_is_counted(runvars_execution):
    process_rows(runvars_execution, ["a", "b"])
    assert runvars_execution.get("processed") == 2
"""

from __future__ import annotations

import shutil
import sysconfig
import uuid
from collections.abc import Iterator

import pytest

import runvars
from runvars._launch import LaunchError, isolated_environment, running_sidecar


@pytest.fixture(scope="session")
def runvars_sidecar() -> Iterator[str]:
    """The address of a sidecar with a Redis of its own, which lasts for the test session."""
    program = shutil.which("runvars", path=sysconfig.get_path("scripts")) or shutil.which("runvars")
    if program is None:
        pytest.fail(
            "The runvars fixtures need the sidecar, and there is no `runvars` command here or on PATH. "
            "The runvars-client package has only the client: install the runvars project, for example with pipx.",
            pytrace=False,
        )
    try:
        with running_sidecar([program], isolated_environment()) as address:
            yield address
    except LaunchError as error:
        pytest.fail(f"`runvars serve` did not start:\n{error}", pytrace=False)


def _point_at(address: str, environment: pytest.MonkeyPatch) -> None:
    for name in ("TOKEN_FILE", "TLS", "TLS_CA_FILE", "CLIENT_CERT_FILE", "CLIENT_KEY_FILE"):
        environment.delenv(f"RUNVARS_{name}", raising=False)
    environment.setenv("RUNVARS_ADDRESS", address)


@pytest.fixture
def runvars_client(runvars_sidecar: str, monkeypatch: pytest.MonkeyPatch) -> Iterator[runvars.Client]:
    """A client of that sidecar. RUNVARS_ADDRESS points there too, so your own `Client()` or `AsyncClient()` finds it.

    Every execution is deleted after the test, so tests may use the same ids.
    """
    _point_at(runvars_sidecar, monkeypatch)
    with runvars.Client() as client, runvars.Client() as cleaner:
        yield client
        for execution in list(cleaner.executions()):
            cleaner.execution(execution.id).delete_execution()


@pytest.fixture
def runvars_execution(runvars_client: runvars.Client) -> runvars.Execution:
    """A handle on a new execution."""
    return runvars_client.execution(f"test-{uuid.uuid4()}")
