import json
import re
import subprocess

import pytest

from tests.harness.processes import clean_environment
from tests.scenarios.drivers.typescript import CLIENT, OUT, build


def run(*command, cwd=CLIENT, **env):
    done = subprocess.run(command, cwd=cwd, env=clean_environment(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def readme_block(language):
    return re.search(f"```{language}\n(.*?)```", (CLIENT / "README.md").read_text(), re.DOTALL)[1]


def test_unit_tests_pass():
    build()
    files = [
        OUT / "clients/typescript/test" / source.with_suffix(".mjs").name for source in CLIENT.glob("test/*.test.mts")
    ]
    assert re.search(r"^# pass [1-9]", run("node", "--test", "--test-reporter=tap", *files), re.MULTILINE)


@pytest.mark.timeout(600)
def test_package_runs_the_readme_example_in_a_new_project(sidecar, tmp_path):
    build()
    run("npm", "pack", "--ignore-scripts", "--pack-destination", tmp_path)
    [package] = tmp_path.glob("runvars-*.tgz")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", package, cwd=tmp_path)
    (tmp_path / "main.ts").write_text(readme_block("ts"))

    options = ["--strict", "--module", "nodenext", "--target", "es2022", "--types", "node"]
    run(CLIENT / "node_modules/.bin/tsc", *options, "main.ts", cwd=tmp_path)
    assert run("node", "main.js", cwd=tmp_path, RUNVARS_ADDRESS=sidecar.address) == readme_block("text")
    assert run("node", "--print", "typeof require('runvars').Client", cwd=tmp_path) == "function\n"


def test_lock_file_holds_no_download_addresses():
    packages = json.loads((CLIENT / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
