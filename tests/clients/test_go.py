import functools
import re
import shutil
import subprocess

from tests.clients.packages import blocks_in_readme
from tests.harness.processes import ROOT, clean_environment
from tests.scenarios.drivers.go import go

CLIENT = ROOT / "clients/go"
EXAMPLE_EXECUTIONS = [["order-1042"]]

readme_blocks = functools.partial(blocks_in_readme, CLIENT)


def test_the_unit_tests_pass():
    assert re.search(r"^ok\s+runvars.example/client\s", go("test", "-timeout", "120s", ".", directory=CLIENT), re.M)


def test_the_readme_works_in_an_empty_project_with_the_oldest_and_newest_dependencies(sidecar, stub, tmp_path):
    # A Go module's package is its folder, so a copy shows that it needs nothing else from the checkout.
    shutil.copytree(CLIENT, tmp_path / "runvars/clients/go")
    (project := tmp_path / "worker").mkdir()
    go("mod", "init", "worker.example/orders", directory=project)

    def check(example, script):
        (project / "main.go").write_text(readme_blocks("go")[example])
        for execution in EXAMPLE_EXECUTIONS[example]:
            stub.DeleteExecution(execution=execution)
        environment = clean_environment(RUNVARS_ADDRESS=sidecar.address)
        command = ["bash", "-ec", f"{script}\ngo run ."]
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, readme_blocks("text")[example]), done.stderr
        for execution in EXAMPLE_EXECUTIONS[example]:
            assert stub.DeleteExecution(execution=execution).existed

    # Go takes the oldest versions that go.mod allows, until it is asked for others.
    for example in range(len(readme_blocks("go"))):
        check(example, readme_blocks("sh")[0].replace("/path/to", ".."))
    released = re.findall(r"^\t(\S+) v[\d.]+$", (CLIENT / "go.mod").read_text(), re.MULTILINE)
    assert "google.golang.org/grpc" in released
    check(example, f"go get {' '.join(f'{module}@latest' for module in released)}")
