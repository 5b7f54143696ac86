"""The helper that starts or resumes an execution, runs the caller's code, and records how that ended."""

import uuid

import pytest

from runvars.v1.execution_pb2 import LIFECYCLE_COMPLETED, STATE_RUNNING, State
from runvars.v1.pipeline_pb2 import PipelineRequest
from tests.scenarios.relay import Relay, Script, grpc_server

STOPPED = ["PAUSED", "FAILED", "CANCELLED"]


def test_the_run_helper_fails_then_resumes_then_completes(driver):
    assert driver.run(workflow="orders", fail=True).rethrown
    failed = driver.get_execution()
    assert failed.pick("state", "workflow") == ("FAILED", "orders")
    assert failed.reason
    assert "s3cret" not in failed.reason
    assert not driver.run(keep_history_ms=3_600_000).rethrown
    events = driver.history().events
    assert [event.lifecycle for event in events[-3:]] == ["RESUMED", None, "COMPLETED"]
    assert events[-2].changes[0].previous_json == "1"


def test_the_run_helper_records_a_cancellation_as_one(driver):
    assert driver.run(cancel=True).rethrown
    cancelled = driver.get_execution()
    assert cancelled.state == "CANCELLED"
    assert "s3cret" not in cancelled.reason


@pytest.mark.parametrize("state", STOPPED)
def test_a_run_that_stopped_itself_keeps_its_state_and_variables(driver, stored, state):
    assert driver.run(inside=state).state_inside == "RUNNING"
    assert driver.get_execution().pick("state", "reason") == (state, "inside")
    assert stored("attempts") == "1"
    assert driver.run().state_inside == "RUNNING"
    assert driver.get_execution().state == "COMPLETED"


def test_a_run_may_complete_itself(driver):
    driver.run(inside="COMPLETED")
    assert driver.get_execution().state == "COMPLETED"


@pytest.mark.parametrize("state", STOPPED)
def test_a_run_that_another_worker_stops_at_the_last_moment_is_left_alone(
    driver, relay, stub, execution, stored, state
):
    driver.send("run")
    while (frame := relay.take()).calls[0].record_lifecycle.lifecycle != LIFECYCLE_COMPLETED:
        relay.pass_on(frame)
    stub.RecordLifecycle(context={"execution": execution}, lifecycle=f"LIFECYCLE_{state}")
    relay.pass_on(frame)
    driver.receive()
    assert stub.GetExecution(execution=execution).execution.state == State.Value(f"STATE_{state}")
    assert stored("attempts") == "1"


@pytest.mark.parametrize("end", ["succeed", "fail", "cancel"])
def test_a_run_that_deleted_itself_leaves_a_newer_run_under_its_id_alone(driver, sidecar, stub, execution, stored, end):
    def answer(call):
        reply = Relay(sidecar.address).execute(PipelineRequest(client_id=client_id, calls=[call]))
        if call.HasField("delete_execution"):
            stub.Increment(context={"execution": execution}, variable={"name": "newer"})
        return reply

    script, client_id = Script(answer), uuid.uuid4().hex
    with grpc_server(script.handler) as address:
        driver.connect(address=address)
        answered = driver.run(delete=True, fail=end == "fail", cancel=end == "cancel")
    assert bool(answered.rethrown) == (end != "succeed")
    assert script.calls[-1].HasField("delete_execution")
    assert stub.GetExecution(execution=execution).execution.state == STATE_RUNNING
    assert stored("newer") == "1"


@pytest.mark.parametrize("first", [{"fail": True}, {"cancel": True}, {"inside": "PAUSED"}], ids=lambda step: min(step))
def test_a_second_attempt_under_the_same_key_runs_in_the_running_state(driver, first):
    driver.run(idempotency_key="k", **first)
    assert driver.run(idempotency_key="k").state_inside == "RUNNING"
    assert driver.get_execution().state == "COMPLETED"
