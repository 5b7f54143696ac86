"""Calls that meet a run which has been paused, has ended, or has made way for another under its id."""

import struct
import time

import pytest

from runvars.v1 import execution_pb2 as pb
from tests.core.pipeline import increment, outcome
from tests.core.run import Run
from tests.core.test_lifecycle import expire
from tests.harness.processes import wait_until
from tests.harness.proxy import Proxy
from tests.harness.stub import reason_of


def delete(run, **fields):
    return run.stub.DeleteExecution(execution=run.id, **fields).existed


def reuse(run):
    delete(run)
    run.set("newer", "true")


def complete_and_reuse(run):
    run.record("completed")
    reuse(run)


@pytest.mark.parametrize("end", [delete, reuse, complete_and_reuse, expire, lambda run: run.record("completed")])
@pytest.mark.parametrize("resent_after_ms", [0, 5], ids=["held up", "resent"])
def test_a_copy_of_an_applied_write_never_applies_after_its_run(run, open_pipeline, end, resent_after_ms):
    pipeline = open_pipeline()
    assert outcome(pipeline.exchange(increment(run.id, 1))[0]) == "1"
    end(run)
    (reply,) = pipeline.exchange(increment(run.id, 1, resent_after_ms=resent_after_ms))
    assert (outcome(reply), reply.error.resend) == ("OUTCOME_UNKNOWN", False)
    assert run.get("n", peek=True) is None


def test_a_write_and_the_completion_in_one_batch_are_both_remembered(run, open_pipeline):
    pipeline = open_pipeline()
    completion = {"context": {"execution": run.id}, "lifecycle": pb.LIFECYCLE_COMPLETED}
    calls = [increment(run.id, 1), {"sequence": 2, "record_lifecycle": completion}]
    pipeline.exchange(*calls)
    reuse(run)
    assert list(map(outcome, pipeline.exchange(*calls))) == ["OUTCOME_UNKNOWN"] * 2
    assert run.get("newer") == "true"


def test_a_resend_that_was_never_applied_is_told_so_and_its_first_copy_stays_out(run, open_pipeline):
    pipeline = open_pipeline()
    pipeline.exchange(increment(run.id, 1))
    run.record("completed")
    assert outcome(pipeline.exchange(increment(run.id, 2, resent_after_ms=5))[0]) == "EXECUTION_COMPLETED"
    reuse(run)
    assert outcome(pipeline.exchange(increment(run.id, 2))[0]) == "OUTCOME_UNKNOWN"
    assert outcome(pipeline.exchange(increment(run.id, 3))[0]) == "1"


def test_the_sidecars_own_resend_never_lands_in_a_newer_run(run, start_sidecar, redis_server):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy:
        stub = start_sidecar("--redis-timeout", "60s", redis_url=f"redis://{proxy.address}").stub
        with proxy.losing_replies_after(b"lost-reply"):
            first = stub.future(
                "Increment", context={"execution": run.id, "node": "lost-reply"}, variable={"name": "n"}
            )
            wait_until(lambda: run.get("n") == "1")
            reuse(run)
        assert reason_of(first) == "OUTCOME_UNKNOWN"
    assert run.get("n") is None


def test_an_event_with_if_state_is_skipped_in_any_other_state(run):
    assert reason_of(run.record, "completed", if_state=["STATE_RUNNING"]) == "EXECUTION_NOT_FOUND"
    run.increment("n")
    run.record("paused", reason="approval")
    skipped = run.record("completed", if_state=["STATE_RUNNING"], idempotency_key="end")
    assert (skipped.skipped, skipped.replayed, skipped.execution.state) == (True, False, pb.STATE_PAUSED)
    assert (run.get("n"), run.describe().revision, run.describe().reason) == ("1", 2, "approval")
    assert not run.record("resumed", if_state=["STATE_FAILED", "STATE_PAUSED"]).skipped
    assert run.record("completed", if_state=["STATE_RUNNING"], idempotency_key="end").execution.revision == 4
    assert run.record("completed", if_state=["STATE_RUNNING"]).replayed
    assert reason_of(run.record, "failed", if_state=["STATE_COMPLETED"]) == "INVALID_REQUEST"


def test_a_scope_cannot_end_the_whole_run(run):
    run.increment("n")
    assert reason_of(run.record, "completed", scope=["sub"]) == "INVALID_REQUEST"
    assert reason_of(delete, run, scope=["sub"]) == "INVALID_REQUEST"
    assert run.get("n") == "1"


@pytest.mark.parametrize("newer_ends", [False, True])
def test_a_stale_token_deletes_no_newer_run(run, newer_ends):
    stale = run.increment("n").state_token
    reuse(run)
    own = run.increment("n").state_token
    run.record("completed" if newer_ends else "paused")
    assert reason_of(delete, run, state_token=stale) == "STATE_LOST"
    assert reason_of(delete, run, state_token="nonsense") == "INVALID_REQUEST"
    assert [delete(run, state_token=own), delete(run, state_token=own)] == [True, False]


def test_a_remembered_token_tells_a_loss_from_a_deletion(run, redis_server):
    token = run.increment("n").state_token
    redis_server.client.delete(*run.redis_keys, run.recent_key)
    for newer_run in (False, True):
        assert reason_of(run.get, "n", remembered_token=token) == "STATE_LOST"
        assert reason_of(run.increment, "n", remembered_token=token) == "STATE_LOST"
        assert run.increment("n").result.value_json == str(1 + newer_run)
    delete(run)
    assert run.increment("n", remembered_token=token).result.value_json == "1"


def test_a_remembered_token_says_nothing_once_its_run_may_have_been_forgotten(run):
    def token(minutes_ago):
        return f"{'a' * 12}.{1:010x}.{int((time.time() - 60 * minutes_ago) * 1e6):x}"

    assert reason_of(run.get, "n", remembered_token=token(50)) == "STATE_LOST"
    assert run.get("n", remembered_token=token(61)) is None


def test_what_outlasts_a_deletion_has_no_id_or_value_and_expires(stub, redis_server):
    run = Run(stub, "customer-hunter2")
    run.set("x", f'"{"hunter2" * 1000}"')
    delete(run)
    assert redis_server.client.exists(*run.redis_keys) == 0
    assert "hunter2" not in str((run.recent_key, redis_server.client.hgetall(run.recent_key)))
    assert 0 < redis_server.client.ttl(run.recent_key) <= 3600


def test_the_clients_of_earlier_runs_do_not_pile_up_under_an_id(run, redis_server):
    redis_server.client.hset(run.recent_key, mapping={f"{n:020}": struct.pack("<dd", 1, 0) for n in range(500)})
    run.increment("n")
    delete(run)
    assert redis_server.client.hlen(run.recent_key) == 2  # The deletion, and this sidecar.
