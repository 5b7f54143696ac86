import json
import subprocess
import sys
import uuid

import pytest

from tests.cli.processes import environment_with_redis

WORKFLOW = """\
document: {dsl: 1.0.0, name: trial}
do:
  - base:
      set:
        id: ${ uuid }
        user: ${ $input.user }
        env: ${ $env }
        kept: [no, 2027-01-02, 1.10, 9007199254740993]
      export: {as: "${ {id} }"}
  - inner:
      do:
        - next:
            set:
              same: ${ .id == $context.id and $data.id == $output.id }
      output: {as: "${ $data + {from_inner: .same} }"}
"""


def test_a_document_runs_and_prints_its_output(cli):
    output = cli("run", "-", "--input", '{"user": 3}', "--env-prefix", "ZIGGY", input=WORKFLOW, ZIGGY_ZONE="eu")
    assert '["no","2027-01-02",1.10,9007199254740993]' in output
    found = json.loads(output)
    assert (found["user"], found["env"], found["from_inner"]) == (3, {"ZONE": "eu"}, True)
    assert uuid.UUID(found["id"]).version == 4
    assert json.loads(cli("run", "-", input=WORKFLOW))["id"] != found["id"]
    assert cli("ls", "--workflow", "trial", "--since", "1m").count("run-") == 0


def test_the_same_execution_gives_the_same_uuids(cli, execution):
    args = ["run", "-", "--execution", execution]
    first, second = [cli.json(*args, "--input", '{"user": 3}', input=WORKFLOW) for _ in range(2)]
    assert (first["replayed"], second["replayed"], second["output"]) == (0, 3, first["output"])
    assert cli("get", execution, "id", "--raw") == first["output"]["id"]
    assert cli.failure(*args, "--input", '{"user": 4}', input=WORKFLOW) == (1, "IDEMPOTENCY_KEY_REUSED")


def test_an_unsupported_task_is_refused_before_anything_is_written(cli, execution):
    result = cli.result("run", "-", "--execution", execution, input=WORKFLOW + "  - fetch:\n      call: http\n")
    assert result.exit_code == 2
    assert "<stdin>:17: Task 'fetch' is a `call` task" in result.stderr
    assert cli.failure("show", execution) == (3, "EXECUTION_NOT_FOUND")


def test_a_failed_task_is_named_and_the_mended_document_goes_on(cli, execution):
    broken = WORKFLOW + "  - last:\n      set:\n        n: ${ 1 + {} }\n"
    result = cli.result("run", "-", "--execution", execution, input=broken)
    assert result.exit_code == 1
    assert "<stdin>:16: Task 'last'" in result.stderr
    assert cli.json("show", execution)["execution"]["state"] == "FAILED"
    mended = cli.json("run", "-", "--execution", execution, input=broken.replace("{} }", "1 }"))
    assert (mended["output"], mended["replayed"]) == ({"n": 2}, 3)
    assert cli.json("show", execution)["execution"]["state"] == "RUNNING"


def test_the_whole_environment_is_never_shown(offline):
    assert offline.failure("run", "-", "--env-prefix", "", input=WORKFLOW) == (2, "INVALID_INPUT")


def test_a_sidecar_that_was_named_is_not_replaced(offline):
    assert offline.failure("run", "-", input=WORKFLOW) == (4, "STORE_UNAVAILABLE")


@pytest.fixture
def run_with_no_sidecar(offline, tmp_path):
    """Runs the command with its default address moved to a socket of this test's, where nothing listens."""
    program = (
        "from runvars_sidecar.cli import commands, main\n"
        "resolve = commands.resolve\n"
        f"commands.resolve = lambda address, **options: resolve(address or {offline.address!r}, **options)\n"
        "main.main()"
    )

    def run(*args):
        env = environment_with_redis(XDG_DATA_HOME=str(tmp_path))
        command = [sys.executable, "-c", program, "run", "-", *args]
        return json.loads(subprocess.check_output(command, input=WORKFLOW, text=True, env=env))

    return run


def test_with_no_sidecar_a_trial_keeps_nothing(run_with_no_sidecar, tmp_path):
    assert run_with_no_sidecar()["from_inner"] is True
    assert list(tmp_path.iterdir()) == []


def test_with_no_sidecar_a_named_execution_still_replays(run_with_no_sidecar):
    assert run_with_no_sidecar("--execution", "a") == run_with_no_sidecar("--execution", "a")


def test_a_program_that_yaml_misreads_is_refused_before_anything_is_written(cli, execution):
    misread = WORKFLOW + "  - last:\n      set:\n        list:\n          - ${ {a: 1} }\n"
    result = cli.result("run", "-", "--execution", execution, input=misread)
    assert result.exit_code == 2
    assert "<stdin>:19: The program '${ {a: 1} }' has no quotes" in result.stderr
    assert cli.failure("show", execution) == (3, "EXECUTION_NOT_FOUND")
