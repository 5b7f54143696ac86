import re
import shutil
import subprocess

from tests.harness.processes import ROOT, clean_environment
from tests.scenarios.drivers.go import go

CLIENT = ROOT / "clients/go"


def test_the_unit_tests_pass():
    assert re.search(r"^ok\s+runvars.example/client\s", go("test", "-timeout", "120s", ".", directory=CLIENT), re.M)


def test_the_readme_example_runs_in_a_new_project(sidecar, stub, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (CLIENT / "README.md").read_text(), re.S))
    # A Go module's package is its folder, so a copy shows that it needs nothing else from the checkout.
    shutil.copytree(CLIENT, tmp_path / "runvars/clients/go")
    project = tmp_path / "worker"
    project.mkdir()
    (project / "main.go").write_text(blocks["go"])
    go("mod", "init", "worker.example/orders", directory=project)
    stub.DeleteExecution(execution="order-1042")

    script = blocks["sh"].replace("/path/to", "..") + "go run ."
    environment = clean_environment(RUNVARS_ADDRESS=sidecar.address)
    done = subprocess.run(["bash", "-ec", script], cwd=project, env=environment, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, blocks["text"]), done.stderr
    assert stub.DeleteExecution(execution="order-1042").existed
