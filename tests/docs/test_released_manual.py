"""The examples of the last release's manual still run on today's sidecar, with today's client and with its own."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import examples, lines_of, run_examples
from tests.harness.processes import ROOT, RUNVARS, clean_environment
from tests.harness.redis_server import redis_program
from tests.harness.released import FORMAT_1, released_command

# The changelog has the step for this: today's Python client gives a fraction as a float unless asked for a Decimal.
CHANGED = {"Decimal('100000000000000000001.10')": "1e+20"}
RANDOM_ID = re.compile(r'^\{"id":"[-0-9a-f]{36}",')


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


@pytest.mark.parametrize("client", ["today's", "released"])
def test_the_released_examples_print_what_their_pages_said(client, start_sidecar, start_redis, tmp_path):
    released = released_command(tmp_path / "released")
    python, command = (released[0], released) if client == "released" else (sys.executable, [str(RUNVARS)])
    (launcher := tmp_path / "runvars").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o700)
    environment = clean_environment(RUNVARS_ADDRESS=start_sidecar(redis_url=start_redis().url).address)
    environment["PATH"] = f"{tmp_path}:{environment['PATH']}:{Path(redis_program()).parent}"

    changed, checked = {} if client == "released" else CHANGED, 0
    for name in git("ls-tree", "--name-only", FORMAT_1, "README.md", "clients/python/README.md", "docs/").split():
        blocks = examples(git("show", f"{FORMAT_1}:{name}")) if name.endswith(".md") else []
        for block, lines in run_examples(blocks, python, tmp_path / "pages" / name, environment):
            # That manual leaves out a random id, and some whole lines.
            remaining = (RANDOM_ID.sub("", line) for line in lines)
            shown = [changed.get(line, line) for line in lines_of(block["output"]) if not line.startswith("Replayed:")]
            assert all(line in remaining for line in shown), f"{name}: {block['code']}{lines}"
            checked += 1
    assert checked >= 20
