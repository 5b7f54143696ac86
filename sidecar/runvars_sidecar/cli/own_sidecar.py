"""A sidecar that a command starts for itself, on a Unix socket, and stops when it is done."""

import contextlib
import signal
import sys
from collections.abc import Iterator, Mapping

from runvars._launch import LaunchError, running_sidecar
from runvars_sidecar.cli.commands import CONNECTION_OPTIONS, Sidecar
from runvars_sidecar.cli.exits import Exit, Failure


def python_command(module: str) -> list[str]:
    """The command that calls a module's `main`. It imports nothing from the working directory."""
    return [sys.executable, "-P", "-c", f"from {module} import main; main()"]


@contextlib.contextmanager
def own_sidecar(environment: Mapping[str, str], *, keep_data: bool = False) -> Iterator[Sidecar]:
    """A running `runvars serve`. Its data is gone afterwards, or with `keep_data` is where `runvars serve` keeps it."""
    program = python_command("runvars_sidecar.cli.main")
    try:
        with _unwinding_on_signals(), running_sidecar(program, environment, keep_data=keep_data) as address:
            # An empty option keeps the client from looking at its variable.
            yield Sidecar(dict.fromkeys(CONNECTION_OPTIONS, "") | {"address": address, "timeout": "30s"})
    except LaunchError as error:
        raise Failure(Exit.UNAVAILABLE, "STORE_UNAVAILABLE", f"Can't start a sidecar: {error}") from None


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
