"""Starts a sidecar on a Unix socket and stops it again, for the pytest fixtures and for the `runvars` command."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_START_SECONDS = 60
_STOP_SECONDS = 30
_SERVING = b"\x08\x01"  # A HealthCheckResponse. The client does not depend on the package that defines it.


class LaunchError(Exception):
    """The sidecar did not start. The message is what it logged."""


def isolated_environment() -> dict[str, str]:
    """The environment without the user's settings, which might lead to their Redis, collector or proxy."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RUNVARS_", "OTEL_")) and not name.lower().endswith("_proxy")
    }


@contextlib.contextmanager
def child(
    command: Sequence[str], environment: Mapping[str, str], stdout: int, stderr: int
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
def running_sidecar(
    program: Sequence[str], environment: Mapping[str, str], *, keep_data: bool = False
) -> Iterator[str]:
    """The address of a sidecar that `program`, the `runvars` command, serves during the block. Raises LaunchError.

    Its data is gone afterwards, or with `keep_data` is where `runvars serve` keeps it.
    """
    # Not under a caller's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="runvars-") as directory:
        address, log_path = f"unix:{directory}/grpc", Path(directory, "log")
        command = [*program, "serve", "--listen", address, "--admin-listen", "off", "--log-level", "error"]
        command += ["--log-format", "text", *([] if keep_data else ["--data-dir", directory, "--durability", "none"])]
        with log_path.open("wb") as log, child(command, environment, log.fileno(), log.fileno()) as process:
            deadline = time.monotonic() + _START_SECONDS
            # Kept data may be in the user's own Redis. If that is down, the first call says why.
            while (health := _health(address)) is None or not (keep_data or health == _SERVING):
                if process.poll() is not None or time.monotonic() > deadline:
                    logged = log_path.read_text(errors="replace").strip().removeprefix("Error: ")
                    raise LaunchError(logged or f"no answer in {_START_SECONDS} s")
                time.sleep(0.03)
            yield address


def _health(address: str) -> bytes | None:
    """The sidecar's encoded answer to a health check, or None if it gives none."""
    import grpc  # pytest loads this module in every project that has the client, so it must cost little.

    # With a pool of its own, a failed try does not make other channels wait before they connect.
    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary("/grpc.health.v1.Health/Check")
        try:
            return check(b"", timeout=5)
        except grpc.RpcError:
            return None
