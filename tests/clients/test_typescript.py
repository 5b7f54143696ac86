import functools
import json
import os
import re
from pathlib import Path

import pytest

from tests.clients.packages import blocks_in_readme, output_of
from tests.harness.processes import tool
from tests.scenarios.drivers.typescript import CLIENT, OUT, build

run = functools.partial(output_of, cwd=CLIENT)
readme_blocks = functools.partial(blocks_in_readme, CLIENT)


def passes_in(folder, **env):
    """How many of the tests in a folder of the client's ran. It fails if any of them does."""
    build()
    sources = (CLIENT / folder).glob("*.test.mts")
    files = [OUT / "clients/typescript" / folder / source.with_suffix(".mjs").name for source in sources]
    return int(
        re.search(r"^# pass (\d+)", run("node", "--test", "--test-reporter=tap", *files, **env), re.MULTILINE)[1]
    )


def test_unit_tests_pass():
    assert passes_in("test") > 0


def test_tests_that_need_a_sidecar_pass(sidecar):
    assert passes_in("test/with-sidecar", RUNVARS_ADDRESS=sidecar.address) > 0


def path_with_node_20():
    if run("node", "--version").startswith("v20."):
        return os.environ["PATH"]
    return f"{Path(tool('node-20')).parent}:{os.environ['PATH']}"


@pytest.mark.timeout(600)
def test_the_readme_works_in_an_empty_project_on_node_20_with_the_newest_and_oldest_dependencies(sidecar, tmp_path):
    build()
    run("npm", "pack", "--ignore-scripts", "--pack-destination", tmp_path)
    (project := tmp_path / "project").mkdir()
    env = {"PATH": path_with_node_20(), "RUNVARS_ADDRESS": sidecar.address}
    env |= {"npm_config_audit": "false", "npm_config_fund": "false"}
    setting_up, running = readme_blocks("sh")
    run("bash", "-ec", setting_up.replace("/path/to/runvars/clients/typescript", ".."), cwd=project, **env)
    names = ["example", *(f"example{number}" for number in range(1, len(readme_blocks("ts"))))]
    for name, code in zip(names, readme_blocks("ts"), strict=True):
        (project / f"{name}.mts").write_text(code)

    def printed_by(names):
        return [run("node", "--throw-deprecation", f"{name}.mjs", cwd=project, **env) for name in names]

    assert [run("bash", "-ec", running, cwd=project, **env), *printed_by(names[1:])] == readme_blocks("text")
    assert run("node", "--print", "typeof require('runvars').Client", cwd=project, **env) == "function\n"
    # The package's declarations must hold for those who check their libraries too.
    run("node_modules/.bin/tsc", "--noEmit", "--skipLibCheck", "false", cwd=project, **env)

    package = json.loads((CLIENT / "package.json").read_text())
    allowed = package["dependencies"] | package["peerDependencies"]
    oldest = [f"{name}@{versions.removeprefix('^')}" for name, versions in allowed.items()]
    run("npm", "install", "--prefer-offline", "--save-exact", *oldest, cwd=project, **env)
    assert not (project / "node_modules/runvars/node_modules").exists()
    assert printed_by(names) == readme_blocks("text")


def test_lock_file_holds_no_download_addresses():
    packages = json.loads((CLIENT / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
