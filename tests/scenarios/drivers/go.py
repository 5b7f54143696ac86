"""Builds the Go client's scenario driver and polyglot worker."""

import fcntl
import functools
import shutil
import subprocess

from tests.harness.processes import ROOT, ToolMissing


def go(*arguments, directory):
    """The output of the go command, which must succeed."""
    if not shutil.which("go"):
        raise ToolMissing("Go 1.26 or later")
    done = subprocess.run(["go", *arguments], cwd=directory, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"go {arguments[0]} failed in {directory}:\n{done.stdout}{done.stderr}")
    return done.stdout


@functools.cache
def build(module):
    """The path of the program in a folder of the checkout. One process builds at a time, so gRPC compiles once."""
    program = ROOT / "build/go" / module.replace("/", "-")
    program.parent.mkdir(parents=True, exist_ok=True)
    with (program.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        go("build", "-buildvcs=false", "-o", program, directory=ROOT / module)
    return str(program)


def command():
    return [build("tests/scenarios/drivers/go_driver")]


def polyglot_command():
    return [build("examples/polyglot/go")]
