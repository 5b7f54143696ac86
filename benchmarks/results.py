"""The files of results, one for each suite. Each row records the conditions under which it was measured."""

import json
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

from tests.harness.processes import ROOT
from tests.harness.redis_server import redis_program
from tests.scenarios.drivers.go import go

NO_DAPRD = "none was given"


def conditions(lab):
    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    server, release = re.match(r"(\w+) server v=(\S+)", output(redis_program(), "--version")).groups()
    return {
        "Processor": processor[1] if processor else platform.machine(),
        "Python": platform.python_version(),
        "grpcio": version("grpcio"),
        "Go": go("env", "GOVERSION", directory=ROOT).strip().removeprefix("go"),
        "Store": f"{server} {release}",
        "daprd --version": output(lab.daprd, "--version") if lab.daprd else NO_DAPRD,
        "--seconds": f"{lab.seconds:g}",
        "--seed": str(lab.seed),
    }


def load(directory, suite):
    path = directory / f"{suite}.json"
    return json.loads(path.read_text()) if path.exists() else []


def save(directory, suite, ids, row_id, result):
    """Replace one row's result, or with None remove it. The file keeps the rows in `ids`, in that order."""
    rows = {row["id"]: row for row in load(directory, suite)} | {row_id: result}
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{suite}.json").write_text(json.dumps([rows[each] for each in ids if rows.get(each)], indent=1))
