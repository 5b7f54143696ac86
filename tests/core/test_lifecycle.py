import pytest

from runvars.v1 import execution_pb2 as pb
from tests.core.run import Run
from tests.harness.processes import wait_until
from tests.harness.stub import reason_of

DAY = 86_400_000


def expire(run):
    run.record("paused", ttl={"nanos": 20_000_000})
    wait_until(lambda: run.describe().state == pb.STATE_EXPIRED)


def test_a_read_creates_nothing(run, redis_server):
    assert run.read() == run.read("x") == []
    assert redis_server.client.exists(*run.redis_keys) == 0
    assert reason_of(run.describe) == reason_of(run.history) == "EXECUTION_NOT_FOUND"
    assert reason_of(run.read, "x", must_exist=True) == "EXECUTION_NOT_FOUND"


def test_a_refused_first_write_creates_nothing(run, redis_server):
    assert reason_of(run.set, "x", "1", if_revision=3) == "REVISION_MISMATCH"
    assert redis_server.client.exists(*run.redis_keys) == 0


def test_started_only_fills_in_what_is_unset(run):
    run.increment("n")
    run.record("failed", reason="boom")
    assert run.record("started", workflow="orders").execution.workflow == "orders"
    again = run.record("started", workflow="other")
    assert (again.replayed, again.execution.workflow, again.execution.revision) == (True, "orders", 3)
    assert (again.execution.state, again.execution.reason) == (pb.STATE_FAILED, "boom")


@pytest.mark.parametrize("event", ["paused", "failed", "cancelled"])
def test_a_stopped_run_keeps_everything_accepts_writes_and_resumes(run, event):
    run.increment("n")
    assert run.record(event).execution.state == pb.State.Value(f"STATE_{event.upper()}")
    run.increment("n")
    assert run.describe().state != pb.STATE_RUNNING
    assert run.record("resumed").execution.state == pb.STATE_RUNNING
    assert run.get("n") == "2"


def test_every_key_lasts_a_day_and_the_marker_thirty_more(run, redis_server):
    run.set("x", f'"{"x" * 5000}"')
    *left, marker = map(redis_server.client.pttl, run.redis_keys)
    assert left == pytest.approx([DAY] * 4, abs=60_000)
    assert marker == pytest.approx(31 * DAY, abs=60_000)
    assert len(set(map(redis_server.client.pexpiretime, run.redis_keys[:4]))) == 1


def test_use_renews_the_lifetime_and_observing_does_not(run, redis_server):
    def expiry():
        return redis_server.client.pexpiretime(run.state_key)

    run.record("started", ttl={"seconds": 30})
    run.set("x", "1")
    uses = [
        lambda: run.get("x"),
        run.read,
        lambda: run.call("Evaluate", value={"template": "1"}),
        lambda: run.increment("n"),
        lambda: run.record("paused"),
    ]
    for use in uses:
        before = expiry()
        wait_until(lambda: redis_server.client.pttl(run.state_key) < 30_000)
        run.get("x", peek=True), run.read(peek=True), run.describe(), run.history(), run.watch()
        run.stub.ListExecutions()
        assert expiry() == before
        use()
        assert expiry() > before


def test_completion_leaves_only_a_marker_with_no_values(run, redis_server):
    run.record("started", workflow_input_json='"hunter2"')
    token = run.set("secret", '"hunter2"', idempotency_key="k").state_token
    run.record("completed", reason="hunter2")
    assert [key for key in run.redis_keys if redis_server.client.exists(key)] == [run.marker_key]
    assert b"hunter2" not in redis_server.client.get(run.marker_key)
    assert redis_server.client.pttl(run.marker_key) == pytest.approx(6 * 60_000, abs=60_000)
    assert run.describe().expires_in.ToMilliseconds() == pytest.approx(7 * DAY, abs=60_000)
    assert run.record("completed").replayed
    assert (run.describe().state, run.read(peek=True), run.history()) == (pb.STATE_COMPLETED, [], [])
    for lifecycle in ("started", "resumed", "failed"):
        assert reason_of(run.record, lifecycle) == "EXECUTION_COMPLETED"
    foreign = "0" * 12 + token[12:]
    assert reason_of(run.set, "secret", '"hunter2"', idempotency_key="k", state_token=foreign) == "EXECUTION_COMPLETED"


def test_the_marker_lasts_as_long_as_kept_history(run, redis_server):
    run.record("started", keep_history={"seconds": 7200})
    run.record("completed")
    assert [event.lifecycle for event in run.history()] == [pb.LIFECYCLE_STARTED, pb.LIFECYCLE_COMPLETED]
    assert redis_server.client.pexpiretime(run.marker_key) >= redis_server.client.pexpiretime(run.history_key) > 0


def test_a_kept_run_shows_its_final_variables_whatever_history_has_lost(start_sidecar, execution):
    run = Run(start_sidecar("--max-history-bytes", "2000").stub, execution)
    run.record("started", workflow_input_json='{"order":1}', keep_history={"seconds": 60})
    run.set("first", f'"{"x" * 9000}"')
    for _ in range(100):
        run.increment("n")
    run.record("completed")
    assert run.history()[0].revision > 2
    assert (run.get("n", peek=True), len(run.get("first", peek=True))) == ("100", 9002)
    assert run.stub.GetExecution(execution=run.id, with_input=True).workflow_input_json == '{"order":1}'
    assert reason_of(run.get, "n") == reason_of(run.increment, "n") == "EXECUTION_COMPLETED"


def test_a_completed_id_is_refused_after_its_marker_has_gone_until_it_is_forgotten(run, redis_server, start_sidecar):
    run.record("started", workflow="orders", labels={"order": "1"})
    token = run.increment("charged", idempotency_key="k").state_token
    completed = run.record("completed").execution
    redis_server.client.delete(run.marker_key, run.recent_key)
    assert reason_of(run.increment, "charged", idempotency_key="k") == "EXECUTION_COMPLETED"
    described = run.describe()
    described.expires_in.CopyFrom(completed.expires_in)
    assert described == completed
    assert [event.lifecycle for event in run.watch(after_revision=2, state_token=token)] == [pb.LIFECYCLE_COMPLETED]
    assert run.stub.DeleteExecution(execution=run.id, state_token=token).existed

    brief = Run(start_sidecar("--remember-completed", "1s", "--namespace", run.id).stub, run.id)
    brief.record("completed")
    wait_until(lambda: reason_of(brief.describe) == "EXECUTION_NOT_FOUND")
    assert (brief.increment("n").result.revision, len(brief.stub.listed())) == (1, 1)


def test_any_write_can_give_a_reason(run):
    run.increment("n", reason="refund 17")
    run.call("CloseScope", scope=["rows"], reason="x" * 5000)
    assert [event.reason for event in run.history()] == ["refund 17", "x" * 4096]
    assert run.describe().reason == ""


def test_keep_history_is_also_a_setting(start_sidecar, execution):
    run = Run(start_sidecar("--keep-history", "1m", "--ttl", "2h").stub, execution)
    run.set("x", "1")
    assert run.describe().expires_in.seconds in range(7100, 7201)
    run.record("completed")
    assert run.history()[0].changes[0].value_json == "1"


def test_an_expired_run_does_not_count_again_from_zero(run, redis_server):
    token = run.increment("n").state_token
    expire(run)
    assert redis_server.client.exists(*run.redis_keys[:-1]) == 0
    assert reason_of(run.increment, "n") == reason_of(run.get, "n", state_token=token) == "EXECUTION_EXPIRED"
    assert reason_of(run.record, "completed") == "EXECUTION_EXPIRED"
    assert run.call("Read", peek=True).state == pb.STATE_EXPIRED


@pytest.mark.parametrize(
    "end", [lambda run: None, lambda run: run.record("completed", keep_history={"seconds": 600}), expire]
)
def test_deleting_an_execution_frees_its_id(run, redis_server, end):
    run.increment("n")
    end(run)
    assert run.stub.DeleteExecution(execution=run.id).existed
    assert redis_server.client.exists(*run.redis_keys) == 0
    assert not run.stub.DeleteExecution(execution=run.id).existed
    assert run.increment("n").result.revision == 1


def test_namespaces_share_nothing(run, start_sidecar):
    run.set("x", "1")
    other = Run(start_sidecar("--namespace", "default.other").stub, run.id)
    assert other.read() == []
    assert not other.stub.ListExecutions().executions


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"lifecycle": pb.LIFECYCLE_EXPIRED},
        {"lifecycle": pb.LIFECYCLE_PAUSED, "workflow": "w"},
        {"lifecycle": pb.LIFECYCLE_STARTED, "ttl": {}},
        {"lifecycle": pb.LIFECYCLE_STARTED, "ttl": {"seconds": 2**62}},
        {"lifecycle": pb.LIFECYCLE_STARTED, "keep_history": {"seconds": -1}},
    ],
)
def test_a_malformed_event_is_refused(run, fields):
    assert reason_of(run.call, "RecordLifecycle", **fields) == "INVALID_REQUEST"
