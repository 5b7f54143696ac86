"""A sidecar that a command starts for itself, on a Unix socket, and stops when it is done."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from runvars_sidecar.cli.commands import CONNECTION_OPTIONS, Sidecar, Unreachable
from runvars_sidecar.cli.exits import Exit, Failure

_START_SECONDS = 60
_STOP_SECONDS = 20


def python_command(module: str) -> list[str]:
    """The command that calls a module's `main`. It imports nothing from the working directory."""
    return [sys.executable, "-P", "-c", f"from {module} import main; main()"]


def isolated_environment() -> dict[str, str]:
    """The environment without the user's settings, which might lead to their Redis, collector or proxy."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RUNVARS_", "OTEL_")) and not name.lower().endswith("_proxy")
    }


@contextlib.contextmanager
def child(
    command: list[str], environment: Mapping[str, str], stdout: int, stderr: int
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that has ended by the time the block has."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            finally:
                process.kill()


@contextlib.contextmanager
def own_sidecar(environment: Mapping[str, str], *, keep_data: bool = False) -> Iterator[Sidecar]:
    """A running `runvars serve`. Its data is gone afterwards, or with `keep_data` is where `runvars serve` keeps it."""
    with _unwinding_on_signals(), tempfile.TemporaryDirectory(prefix="runvars-") as directory:
        address, log_path = f"unix:{directory}/grpc", Path(directory, "log")
        command = [*python_command("runvars_sidecar.cli.main"), "serve", "--listen", address, "--admin-listen", "off"]
        command += ["--log-level", "error", "--log-format", "text", *([] if keep_data else ["--data-dir", directory])]
        # An empty option keeps the client from looking at its variable.
        sidecar = Sidecar(dict.fromkeys(CONNECTION_OPTIONS, "") | {"address": address, "timeout": "30s"})
        with log_path.open("wb") as log, child(command, environment, log.fileno(), log.fileno()) as process:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(sidecar):
                if process.poll() is not None or time.monotonic() > deadline:
                    cause = log_path.read_text(errors="replace").strip() or f"no answer in {_START_SECONDS} s"
                    message = f"Can't start a sidecar: {cause.removeprefix('Error: ')}"
                    raise Failure(Exit.UNAVAILABLE, "STORE_UNAVAILABLE", message)
                time.sleep(0.03)
            yield sidecar


def _answers(sidecar: Sidecar) -> bool:
    try:
        sidecar.probe()
    except Unreachable:
        return False
    return True


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """By default these signals end Python without running any `finally`."""
    numbers = (signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, lambda number, _: sys.exit(128 + number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
