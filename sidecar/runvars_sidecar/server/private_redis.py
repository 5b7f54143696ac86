"""The Redis that `runvars serve` starts for itself when it is given no URL."""

import contextlib
import fcntl
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote

from runvars_sidecar.model.errors import StartupError

_HOW_TO_INSTALL = (
    "No --redis-url was given, and neither redis-server nor valkey-server is on PATH. Give the URL of a Redis, or "
    "install one: `apt-get install redis-server`, `brew install redis` or `conda install -c conda-forge redis-server`."
)
_OPTIONS = ("--port", "0", "--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction")

# Redis must not outlive a sidecar that is killed. This shell stops it when its input, a pipe from the sidecar, closes.
_KEEPER = """
exec 3<&0
folder=$1; shift
"$@" & redis=$!
{ read -r _ <&3; kill "$redis"; } &
wait "$redis"
rm -r "$folder"
"""


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "runvars"


@contextlib.contextmanager
def private_redis(data_dir: Path) -> Iterator[str]:
    """Run a Redis on a Unix socket that only this user can reach, with its data on disk. Yields its URL."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise StartupError(_HOW_TO_INSTALL)
    log_path = data_dir / "redis.log"
    with _locked(data_dir) as lock, log_path.open("w") as log:
        # The data folder's path may be too long for a socket.
        folder = tempfile.mkdtemp(prefix="runvars-")
        path = os.path.join(folder, "redis.sock")
        command = [program, *_OPTIONS, "--unixsocket", path, "--dir", str(data_dir.resolve())]
        # In a session of its own it misses the terminal's Ctrl-C, and so serves the sidecar's last calls.
        keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER, "runvars-redis", folder, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        with keeper:
            while not _accepts(path):
                if keeper.poll() is not None:
                    raise StartupError(f"{program} did not start:\n{log_path.read_text(errors='replace')[-2000:]}")
                time.sleep(0.005)
            yield f"unix://{quote(path)}"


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
