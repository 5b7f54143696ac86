"""`runvars demo` as someone who installed the package runs it: outside the checkout, and from its files alone."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cli.processes import environment_with_redis, processes_naming
from tests.clients.python_projects import build_wheel, new_environment, oldest_allowed
from tests.harness.processes import ROOT, RUNVARS, wait_until


@pytest.fixture
def scratch():
    """A folder for the demo to run in and to use for temporary files, with a path that is short enough for sockets."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)
        wait_until(lambda: not processes_naming(directory), "the demo's processes to end")
        assert os.listdir(directory) == []


def in_folder(scratch, **env):
    return {"cwd": scratch, "env": environment_with_redis(TMPDIR=str(scratch), HOME=str(scratch), **env), "text": True}


def wheel_with_oldest_dependencies(tmp_path):
    if sys.version_info >= (3, 12):
        pytest.skip("some of the oldest dependencies have no wheel for this Python")
    return [build_wheel(ROOT, tmp_path), *oldest_allowed(ROOT)]


def git_url_with_newest_dependencies(tmp_path):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("this is not a git checkout")
    return [f"git+{ROOT.as_uri()}"]


@pytest.mark.parametrize("source", [wheel_with_oldest_dependencies, git_url_with_newest_dependencies])
def test_the_installed_demo_works_and_leaves_nothing_behind(source, tmp_path, scratch):
    venv = tmp_path / "venv"
    python = new_environment(venv, *source(tmp_path))
    origin = [python, "-c", "import runvars, runvars_sidecar; print(runvars.__file__, runvars_sidecar.__file__)"]
    assert all(path.startswith(str(venv)) for path in subprocess.check_output(origin, **in_folder(scratch)).split())
    page = "runvars_sidecar/cli/inspector/page"
    (installed,) = venv.glob(f"lib/*/site-packages/{page}")
    assert {it.name for it in installed.rglob("*")} == {it.name for it in (ROOT / "sidecar" / page).rglob("*")}

    absent = f"unix://{scratch}/absent"
    settings = {"RUNVARS_REDIS_URL": absent, "RUNVARS_TOKEN_FILE": "absent", "OTEL_TRACES_SAMPLER": "always_off"}
    demo = subprocess.run([python, venv / "bin/runvars", "demo"], capture_output=True, **in_folder(scratch, **settings))
    assert (demo.returncode, demo.stderr) == (0, "")
    assert "processed is 6" in demo.stdout
    assert "the step `refund` on worker-1" in demo.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_demo_that_is_stopped_leaves_nothing_behind(number, scratch):
    with subprocess.Popen(
        [RUNVARS, "demo"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **in_folder(scratch)
    ) as demo:
        demo.stdout.readline()
        demo.send_signal(number)
        try:
            assert (demo.communicate(timeout=120)[1], demo.returncode) == ("", 128 + number)
        finally:
            demo.terminate()


def test_without_redis_the_demo_says_how_to_get_it(scratch):
    options = in_folder(scratch)
    options["env"]["PATH"] = str(scratch)
    demo = subprocess.run([RUNVARS, "demo"], capture_output=True, **options)
    assert demo.returncode == 4
    assert "install" in demo.stderr
