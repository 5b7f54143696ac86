"""Finding programs, picking ports and waiting on conditions."""

import functools
import os
import random
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RUNVARS = str(Path(sys.executable).with_name("runvars"))


class ToolMissing(Exception):
    """A program is not here and could not be installed. Outside CI, this skips the test."""


@functools.cache
def tool(name):
    """The path of a program in scripts/tool's list, which is installed on first use."""
    found = subprocess.run([ROOT / "scripts/tool", name], capture_output=True, text=True)
    if found.returncode:
        raise ToolMissing(f"{name}: {found.stderr.strip()[-300:]}")
    return found.stdout.strip()


def clean_environment(**extra):
    """This process's environment without the settings of runvars or OpenTelemetry, plus `extra`."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("RUNVARS_", "OTEL_"))} | extra


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it while its server restarts."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", random.SystemRandom().randrange(10000, 32000)))
            except OSError:
                continue
            return probe.getsockname()[1]


def wait_until(condition, what="the condition", timeout=60):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


def resident_mib(pid, *, peak=False):
    """A process's resident memory, now or at its highest."""
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        raise ToolMissing("/proc, to read a process's memory")
    return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status.read_text())[1]) / 1024


class Server:
    """A child process that can be stopped and started again. Its output goes to `log_path`."""

    def __init__(self, command, log_path, env=None):
        self.command = [str(word) for word in command]
        self.log_path = Path(log_path)
        self.env = env
        self.process = None

    def is_ready(self):
        raise NotImplementedError

    def start(self, wait=True):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env
            )
        if wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self):
        try:
            wait_until(lambda: self.process.poll() is not None or self.is_ready(), self.command[0])
        except TimeoutError:
            self.kill()
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command[0]} ended with {self.process.returncode}:\n{self.log()[-3000:]}")

    def stop(self):
        """Send SIGTERM and return the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
