"""Builds the TypeScript client with its scenario driver, unit tests and polyglot worker."""

import fcntl
import functools
import shutil
import subprocess

from tests.harness.processes import ROOT, ToolMissing

CLIENT = ROOT / "clients/typescript"
# What tsconfig.dev.json compiles lands here, under its path in the checkout.
OUT = CLIENT / "out"


@functools.cache
def build():
    """Compile whatever has changed, one process at a time."""
    if not (shutil.which("node") and shutil.which("npm")):
        raise ToolMissing("Node.js 20 or later, with npm")
    with (CLIENT / "tsconfig.dev.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for step in ([CLIENT / "install"], [CLIENT / "node_modules/.bin/tsc", "--build", "tsconfig.dev.json"]):
            done = subprocess.run(step, cwd=CLIENT, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{step[0]} failed:\n{done.stdout}{done.stderr}")


def command():
    build()
    return ["node", str(OUT / "tests/scenarios/drivers/typescript/main.mjs")]


def polyglot_command():
    build()
    return ["node", str(OUT / "examples/polyglot/typescript/worker.mjs")]
