"""The Redis that `runvars serve` starts for itself when it is given no URL."""

import contextlib
import fcntl
import logging
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote

from runvars_sidecar.model.errors import StartupError

log = logging.getLogger(__name__)

_HOW_TO_INSTALL = (
    "No --redis-url was given, and neither redis-server nor valkey-server is on PATH. Give the URL of a Redis, or "
    "install one: `apt-get install redis-server`, `brew install redis` or `conda install -c conda-forge redis-server`."
)
_OPTIONS = ("--port", "0", "--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0

# Redis must not outlive a sidecar that is killed. This shell stops it when its input, a pipe from the sidecar, closes.
# The shell ends when Redis does, and with its status.
_KEEPER = """
exec 3<&0
folder=$1; shift
"$@" & redis=$!
{ read -r _ <&3; rm -r "$folder"; kill "$redis"; } &
wait "$redis"
"""


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "runvars"


@contextlib.contextmanager
def private_redis(data_dir: Path, *, syncs_each_write: bool) -> Iterator[str]:
    """Run a Redis on a Unix socket that only this user can reach, with its data on disk. Yields its URL.

    If it ends during the block, it is started again on the same socket and data.
    """
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise StartupError(_HOW_TO_INSTALL)
    log_path = data_dir / "redis.log"
    with contextlib.ExitStack() as stack:
        lock, output = stack.enter_context(_locked(data_dir)), stack.enter_context(log_path.open("w"))
        # The data folder's path may be too long for a socket.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runvars-"))
        path = os.path.join(folder, "redis.sock")
        command = [program, *_OPTIONS, "--unixsocket", path, "--dir", str(data_dir.resolve())]
        command += "--appendfsync", "always" if syncs_each_write else "everysec"
        # Every keeper reads the same pipe, so closing it also stops one that is only just starting.
        keepers_end, our_end = os.pipe()
        stack.callback(os.close, keepers_end)

        def start() -> subprocess.Popen[bytes]:
            # In a session of its own it misses the terminal's Ctrl-C, and so serves the sidecar's last calls.
            return subprocess.Popen(
                ["/bin/sh", "-c", _KEEPER, "runvars-redis", folder, *command],
                stdin=keepers_end,
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

        keeper, stopping = start(), threading.Event()
        supervisor = threading.Thread(target=_keep_running, args=(keeper, start, stopping, log_path), daemon=True)
        try:
            while not _accepts(path):
                if keeper.poll() is not None:
                    raise StartupError(f"{program} did not start:\n{log_path.read_text(errors='replace')[-2000:]}")
                time.sleep(0.005)
            supervisor.start()
            yield f"unix://{quote(path)}"
        finally:
            stopping.set()
            os.close(our_end)
            if supervisor.is_alive():
                supervisor.join()
            elif keeper.returncode is None:
                _wait_for(keeper)


def _keep_running(
    first: subprocess.Popen[bytes],
    start: Callable[[], subprocess.Popen[bytes]],
    stopping: threading.Event,
    log_path: Path,
) -> None:
    """Start Redis again each time that it ends, with a pause that grows for as long as it keeps ending soon."""
    keeper: subprocess.Popen[bytes] | None = first
    pause = _SHORTEST_PAUSE
    while True:
        started = time.monotonic()
        status = _wait_for(keeper) if keeper else None
        if stopping.is_set():
            return
        if time.monotonic() - started > _LONGEST_PAUSE:
            pause = _SHORTEST_PAUSE
        facts = {"status": status, "pause_seconds": pause, "redis_log": str(log_path)}
        log.error("the private Redis ended, and will be started again", extra=facts)
        if stopping.wait(pause):
            return
        pause = min(2 * pause, _LONGEST_PAUSE)
        try:
            keeper = start()
        except OSError as error:
            keeper = None
            log.error("the private Redis could not be started", extra={"cause": error.strerror})


def _wait_for(keeper: subprocess.Popen[bytes]) -> int:
    """The keeper's status, once it and all that it started have ended."""
    status = keeper.wait()
    # This ends the pipe's reader, any child that was rewriting Redis's files, and Redis if the shell was killed.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(keeper.pid, signal.SIGKILL)
    return status


def _locked(data_dir: Path) -> IO[bytes]:
    """The open lock file. Redis inherits it, so the folder stays locked for as long as that may write."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "lock").open("wb")
    except OSError as error:
        raise StartupError(f"Cannot keep data in {data_dir}: {error.strerror}. Choose a --data-dir.") from None
    # The Redis of a sidecar that was just killed needs a moment to stop.
    for _ in range(100):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(0.02)
    lock.close()
    raise StartupError(f"Another sidecar keeps its data in {data_dir}. Use that one, or choose another --data-dir.")


def _accepts(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0
