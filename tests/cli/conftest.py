"""Runs the `runvars` command: in this process, as a process of its own, or on a terminal."""

import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from runvars_sidecar.cli.main import runvars
from tests.harness.processes import RUNVARS, clean_environment


class Cli:
    """The command in this process, which is quick, or with `spawn` as a process of its own."""

    def __init__(self, address):
        self.address = address

    def result(self, *args, input=None, **env):
        unset = dict.fromkeys(os.environ.keys() - clean_environment().keys() | {"FORCE_COLOR", "NO_COLOR", "TERM"})
        env = unset | {"RUNVARS_ADDRESS": self.address} | env
        return CliRunner().invoke(runvars, [str(arg) for arg in args], input, env, catch_exceptions=False)

    def __call__(self, *args, **keywords):
        """The output of a command that must succeed, without its last line feed."""
        result = self.result(*args, **keywords)
        assert result.exit_code == 0, result.output
        return result.stdout.removesuffix("\n")

    def json(self, *args, **keywords):
        return json.loads(self(*args, "--json", **keywords))

    def records(self, *args, **keywords):
        return [line.split("\t") for line in self(*args, **keywords).splitlines()]

    def screen(self, *args, columns=100, colour=False):
        """The output as a terminal gets it."""
        return self(*args, FORCE_COLOR="1", NO_COLOR="" if colour else "1", COLUMNS=str(columns))

    def failure(self, command, *args, **keywords):
        """The exit code and reason of a command that must fail."""
        result = self.result(command, "--json", *args, **keywords)
        return result.exit_code, json.loads(result.stderr)["error"]["reason"]

    def spawn(self, *args, **extra):
        env = clean_environment(RUNVARS_ADDRESS=self.address, **extra)
        return subprocess.Popen([RUNVARS, *args], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env)

    def on_terminal(self, *args, typed="", stdout=None):
        """The exit code, and all that a real terminal is sent."""
        ours, theirs = pty.openpty()
        env = clean_environment(RUNVARS_ADDRESS=self.address, TERM="xterm")
        with subprocess.Popen([RUNVARS, *args], stdin=theirs, stdout=stdout or theirs, stderr=theirs, env=env) as ran:
            os.close(theirs)
            os.write(ours, typed.encode())
            shown = b""
            with contextlib.suppress(OSError):  # This is how Linux says that the other side has closed.
                while part := os.read(ours, 65536):
                    shown += part
        os.close(ours)
        return ran.returncode, shown.decode()

    def paste(self, message):
        """Run the command with which a message ends, in a shell that has none of our variables."""
        env = clean_environment(PATH=f"{Path(RUNVARS).parent}{os.pathsep}{os.environ['PATH']}")
        hint = message.splitlines()[-1]
        assert f"--address {self.address}" in hint
        return subprocess.run(["bash", "-c", hint], env=env, capture_output=True, text=True, timeout=60)


@pytest.fixture
def cli(sidecar):
    return Cli(sidecar.address)


@pytest.fixture
def elsewhere(start_sidecar, execution):
    """The command, on a namespace that is empty."""
    return Cli(start_sidecar("--namespace", execution).address)


@pytest.fixture
def offline(tmp_path_factory):
    """The command, with nothing at its address."""
    return Cli(f"unix:{tmp_path_factory.mktemp('no')}/s")
