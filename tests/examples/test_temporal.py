import dataclasses
import subprocess
import sys
import uuid

from temporalio.testing import ActivityEnvironment

from runvars import Client
from runvars.temporal import current_execution, idempotency_key
from tests.harness.processes import ROOT, clean_environment, tool


def test_an_order_survives_a_worker_that_dies_between_writing_and_reporting(sidecar):
    done = subprocess.run(
        [sys.executable, "-m", "examples.temporal", tool("temporal")],
        cwd=ROOT,
        env=clean_environment(RUNVARS_ADDRESS=sidecar.address),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    told = dict(line.split(": ", 1) for line in done.stdout.splitlines() if ": " in line)

    payment = told["first worker died after writing"]
    assert uuid.UUID(payment).version == 4
    assert told["second worker's retry returned"] == told["vars.payment_id"] == payment
    assert int(told["attempts"]) >= 2
    assert (told["vars.charges"], told["vars.total_cents"]) == ("1", "4769")
    assert int(told["events replayed"]) > 0
    with Client(sidecar.address) as client:
        left = client.execution(told["execution"]).read(peek=True)
    assert (left.state, left.variables) == ("COMPLETED", [])


def test_only_another_attempt_of_the_same_activity_is_a_replay(sidecar, execution):
    def count(label="n", id=None, **info):
        environment = ActivityEnvironment()
        info = {"workflow_id": "é" * 1000, "workflow_run_id": execution, "activity_id": "a"} | info
        environment.info = dataclasses.replace(environment.info, **info)

        def body():
            run = current_execution(client, id)
            return run.id, run.increment("n", idempotency_key=idempotency_key(label))

        return environment.run(body)

    with Client(sidecar.address) as client:
        first_run, total = count()
        assert total == count(attempt=2)[1] == 1
        assert [count("b/n")[1], count(activity_id="a/b")[1]] == [2, 3]
        assert count(workflow_run_id=f"{execution}-next")[1] == 1
        assert count(id=first_run, workflow_run_id=f"{execution}-next")[1] == 4
