"""`runvars demo` as someone who installed the package runs it: outside the checkout, and from its files alone."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from tests.cli.processes import environment_with_redis, processes_naming
from tests.harness.processes import ROOT, RUNVARS, wait_until

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ALONE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture
def scratch():
    """A folder for the demo to run in and to use for temporary files, with a path that is short enough for sockets."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)
        wait_until(lambda: not processes_naming(directory), "the demo's processes to end")
        assert os.listdir(directory) == []


def in_folder(scratch, **env):
    return {"cwd": scratch, "env": environment_with_redis(TMPDIR=str(scratch), HOME=str(scratch), **env), "text": True}


def wheel(tmp_path):
    subprocess.run([*PIP, "wheel", *ALONE, "--wheel-dir", tmp_path, ROOT], check=True)
    return next(tmp_path.glob("*.whl"))


def git_url(tmp_path):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_demo_works_and_leaves_nothing_behind(source, tmp_path, scratch):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run([*PIP, "install", *ALONE, "--ignore-installed", "--prefix", venv, source(tmp_path)], check=True)
    # This lends it our dependencies. The .pth files among them are not read, so the checkout stays out of reach.
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = venv / "bin/python"
    origin = [python, "-c", "import runvars, runvars_sidecar; print(runvars.__file__, runvars_sidecar.__file__)"]
    assert all(path.startswith(str(venv)) for path in subprocess.check_output(origin, **in_folder(scratch)).split())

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
        assert (demo.communicate()[1], demo.returncode) == ("", 128 + number)


def test_without_redis_the_demo_says_how_to_get_it(scratch):
    options = in_folder(scratch)
    options["env"]["PATH"] = str(scratch)
    demo = subprocess.run([RUNVARS, "demo"], capture_output=True, **options)
    assert demo.returncode == 4
    assert "install" in demo.stderr
