"""A pytest plugin that gives your tests a real sidecar. pytest loads it by itself, and it starts nothing until asked.

def test_each_row_is_counted(runvars_execution):
    process_rows(runvars_execution, ["a", "b"])
    assert runvars_execution.get("processed") == 2
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

import runvars

_START_SECONDS = 60
_STOP_SECONDS = 30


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
    # Not under tmp_path, whose names can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="runvars-") as directory:
        address, log = f"unix:{directory}/grpc.sock", Path(directory, "sidecar.log")
        command = [program, "serve", "--listen", address, "--admin-listen", "off", "--data-dir", f"{directory}/data"]
        # A developer's RUNVARS_REDIS_URL must not send the tests' writes to a real Redis.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("RUNVARS_", "OTEL_"))}
        with log.open("wb") as output:
            sidecar = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)
        try:
            if not _serves(sidecar, address):
                pytest.fail(f"`runvars serve` did not start:\n{log.read_text(errors='replace')}", pytrace=False)
            yield address
        finally:
            sidecar.terminate()
            try:
                sidecar.wait(_STOP_SECONDS)
            finally:
                sidecar.kill()


def _serves(sidecar: subprocess.Popen[bytes], address: str) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    with pytest.MonkeyPatch.context() as environment:
        _point_at(address, environment)
        client = runvars.Client(timeout=0.2)
    with client:
        while sidecar.poll() is None and time.monotonic() < deadline:
            try:
                client.execution("probe").read(peek=True)
            except (runvars.StoreUnavailableError, runvars.DeadlineExceededError):
                continue
            return True
    return False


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
