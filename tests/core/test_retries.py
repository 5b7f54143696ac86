import msgspec
import pytest

from tests.core.pipeline import increment, outcome
from tests.core.run import Run
from tests.harness.stub import Refused, reason_of


def test_a_resend_through_another_sidecar_gets_the_first_result(run, open_pipeline, start_sidecar):
    first = open_pipeline()
    calls = [increment(run.id, n) for n in range(1, 1001)]
    assert list(map(outcome, first.exchange(*calls))) == [str(n) for n in range(1, 1001)]
    second = open_pipeline(first.client_id, start_sidecar().stub)
    again = second.exchange(*[call | {"resent_after_ms": 5} for call in calls], increment(run.id, 1001))
    assert list(map(outcome, again)) == [str(n) for n in range(1, 1002)]
    assert not again[0].increment.result.replayed


def templated_set(execution, template):
    context = {"execution": execution, "data_json": '{"k": "a", "n": 2}'}
    request = {"context": context, "variable": {"name_template": "n_{{ data.k }}"}, "value": {"template": template}}
    return {"sequence": 1, "lowest_unanswered": 1, "set": request}


FROM_THE_REQUEST, WITH_A_GUARD = "{{ data.n * 2 }}", "{{ vars.absent | default(data.n * 2) }}"


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (FROM_THE_REQUEST, FROM_THE_REQUEST),
        (FROM_THE_REQUEST, WITH_A_GUARD),
        (WITH_A_GUARD, FROM_THE_REQUEST),
        ("{{ uuid() }}", "{{ uuid() }}"),
        ("{{ now() }}", "{{ now() }}"),
    ],
)
def test_an_evaluated_resend_gets_the_first_result_whichever_way_each_copy_goes(run, open_pipeline, first, again):
    """A busy sidecar sends any write the guarded way. Here a template of the same value stands in for that."""
    pipeline = open_pipeline()
    results = [pipeline.exchange(templated_set(run.id, each))[0].set.result for each in (first, again)]
    assert results[0] == results[1]
    assert (results[0].name, results[0].value_json, results[0].revision) == ("n_a", run.get("n_a"), 1)


def test_a_resend_that_can_no_longer_be_evaluated_is_not_told_that_it_failed(run, open_pipeline):
    pipeline = open_pipeline()
    pipeline.exchange(templated_set(run.id, FROM_THE_REQUEST))
    assert outcome(pipeline.exchange(templated_set(run.id, "{{ data.absent }}"))[0]) == "OUTCOME_UNKNOWN"
    assert run.get("n_a") == "4"


def test_a_reused_key_is_told_the_revision_that_had_it(run):
    run.increment("n")
    run.increment("n", idempotency_key="k")
    run.increment("n")
    with pytest.raises(Refused, match="at revision 2"):
        run.increment("m", idempotency_key="k")


def test_a_copy_that_was_held_up_never_applies(run, open_pipeline):
    pipeline = open_pipeline()
    pipeline.exchange(increment(run.id, 2, lowest=2))
    assert outcome(pipeline.exchange(increment(run.id, 1))[0]) == "OUTCOME_UNKNOWN"
    assert run.get("n") == "1"


def test_a_refused_call_stays_refused_when_its_copy_arrives(run, open_pipeline):
    pipeline = open_pipeline()
    run.set("n", '"text"')
    assert outcome(pipeline.exchange(increment(run.id, 1))[0]) == "TYPE_MISMATCH"
    run.set("n", "0")
    assert outcome(pipeline.exchange(increment(run.id, 1))[0]) == "TYPE_MISMATCH"


def test_a_resend_too_late_to_be_told_is_unknown(run, open_pipeline):
    run.increment("n")
    (reply,) = open_pipeline().exchange(increment(run.id, 1, resent_after_ms=121_000))
    assert (outcome(reply), reply.error.resend) == ("OUTCOME_UNKNOWN", False)


def test_bookkeeping_grows_with_calls_in_flight_not_calls_made(run, open_pipeline, redis_server):
    pipeline = open_pipeline()
    for first in range(1, 20_000, 500):
        pipeline.exchange(*[increment(run.id, n, lowest=first) for n in range(first, first + 500)])
    pipeline.exchange(increment(run.id, 20_001, lowest=20_001))
    for _ in range(200):
        run.increment("n")
    assert sum(map(len, redis_server.client.hvals(run.state_key))) < 1000


def test_clients_that_went_quiet_are_forgotten(run, open_pipeline, redis_server):
    client = redis_server.client
    for _ in range(5):
        open_pipeline().exchange(increment(run.id, 1))
    # Their records are aged in place: each is floor, highest, last use, and the outcomes.
    for field, packed in client.hgetall(run.state_key).items():
        if field.startswith(b"c"):
            record = msgspec.msgpack.decode(b"\x95" + packed, type=list[msgspec.Raw])
            client.hset(run.state_key, field, b"".join([*record[:2], b"\x00", *record[3:]]))
        elif field.startswith(b"q"):
            client.hset(run.state_key, field, packed[:-9] + b"\x00")
        elif field == b"head":
            client.hset(run.state_key, field, packed[:132] + bytes(8) + packed[140:])  # sweep_at
    run.increment("n")
    assert sorted(field[:1] for field in client.hkeys(run.state_key)) == [b"c", b"h", b"q", b"v"]
    assert client.hlen(run.recent_key) == 1


def test_one_executions_calls_apply_in_the_order_sent(run, open_pipeline):
    context, calls = {"execution": run.id}, []
    for n in range(60):
        value = [{"json": str(n)}, {"template": "{{ data }}"}, {"expression": "len(vars.l)"}][n % 3]
        calls.append(
            {"append": {"context": context | {"data_json": str(n)}, "variable": {"name": "l"}, "value": value}}
        )
        calls.append({"read": {"context": context, "names": ["l"] * (n % 2)}})
    replies = open_pipeline().exchange(*[call | {"sequence": n} for n, call in enumerate(calls, 1)])
    seen = [reply.read.variables[0].value_json for reply in replies[1::2]]
    assert seen == [f"[{','.join(map(str, range(n + 1)))}]" for n in range(60)]


def test_a_slow_call_holds_up_no_other_execution_and_what_waits_behind_it_can_be_dropped(run, open_pipeline):
    endless = {
        "context": {"execution": run.id},
        "variable": {"name": "x"},
        "value": {"jq_json": '"${last(repeat(1))}"'},
    }
    pipeline = open_pipeline()
    pipeline.send(
        {"sequence": 1, "set": endless},
        increment(run.id, 2, timeout_ms=50),
        increment(run.id, 3),
        increment(run.id, 4),
        increment(run.id + "-other", 5),
    )
    pipeline.send(cancelled=[3])
    replies = [(reply.sequence, outcome(reply)) for reply in pipeline.receive(5)]
    assert replies[0] == (5, "1")
    assert sorted(replies[1:]) == [(1, "LIMIT_EXCEEDED"), (2, "DEADLINE_EXCEEDED"), (3, "DEADLINE_EXCEEDED"), (4, "1")]


def test_a_malformed_call_spoils_only_itself(run, open_pipeline):
    replies = open_pipeline().exchange({"sequence": 1}, increment(run.id, 2, lowest=3), increment(run.id, 3))
    assert list(map(outcome, replies)) == ["INVALID_REQUEST", "INVALID_REQUEST", "1"]


def test_a_key_belongs_to_its_scope_and_node(run):
    for context in ({}, {"scope": ["a"]}, {"node": "a"}, {"scope": ["a"], "node": "b"}, {"scope": ["a", "b"]}):
        assert not run.increment("n", idempotency_key="k", **context).result.replayed
        assert run.increment("n", idempotency_key="k", **context).result.replayed
    assert run.get("n") == "5"


def test_caller_and_token_may_differ_under_a_key_but_the_target_may_not(run):
    token = run.increment("n", idempotency_key="k", caller="attempt 1").state_token
    assert run.increment("n", idempotency_key="k", caller="attempt 2", state_token=token).result.replayed
    assert reason_of(run.increment, "n", idempotency_key="k", data_json="1") == "IDEMPOTENCY_KEY_REUSED"
    assert run.increment("n", "2", idempotency_key="k", data_json="1", first_wins=True).result.replayed
    assert reason_of(run.increment, "m", idempotency_key="k", first_wins=True) == "IDEMPOTENCY_KEY_REUSED"


def test_a_refused_call_uses_up_no_key(run):
    run.set("n", "null")
    assert reason_of(run.increment, "n", idempotency_key="k") == "TYPE_MISMATCH"
    assert not run.set("n", "1", idempotency_key="k").result.replayed


def test_receipts_count_toward_size_and_outlast_their_scope(run):
    run.increment("n", scope=["row"], local=True, idempotency_key="k")
    run.call("CloseScope", scope=["row"])
    assert run.describe().size_bytes > 0
    assert run.increment("n", scope=["row"], local=True, idempotency_key="k").result.replayed
    assert run.read(scope=["row"]) == []


def test_a_rerun_close_or_event_changes_nothing(run):
    run.call("CloseScope", scope=["row"], idempotency_key="close")
    failed = run.record("failed", idempotency_key="fail")
    run.record("resumed")
    run.set("x", "1", scope=["row"], local=True)
    assert run.call("CloseScope", scope=["row"], idempotency_key="close").replayed
    again = run.record("failed", idempotency_key="fail")
    assert (again.replayed, again.execution) == (True, failed.execution)
    assert (run.get("x", scope=["row"]), run.describe().revision) == ("1", 4)


def test_every_earlier_token_stays_good(run):
    tokens = [run.increment("n").state_token for _ in range(5)]
    assert [run.get("n", state_token=token) for token in tokens] == ["5"] * 5
    assert reason_of(run.get, "n", state_token="nonsense") == "INVALID_REQUEST"
    assert reason_of(Run(run.stub, run.id + "2").get, "n", state_token=tokens[0]) == "STATE_LOST"


@pytest.mark.parametrize("later_writes", [0, 1, 2, 10])
def test_a_copy_restored_in_place_is_noticed(run, redis_server, later_writes):
    client = redis_server.client
    kept = run.increment("n").state_token
    copy = {key: client.dump(key) for key in run.redis_keys if client.exists(key)}
    lost = run.increment("n").state_token
    for key, dump in copy.items():
        client.restore(key, 3_600_000, dump, replace=True)
    for _ in range(later_writes):
        run.increment("n")
    assert reason_of(run.increment, "n", state_token=lost) == "STATE_LOST"
    assert run.get("n", state_token=kept) == str(1 + later_writes)


def test_losing_one_key_is_loud_even_without_a_token(run, redis_server):
    run.set("x", "1")
    redis_server.client.delete(run.history_key)
    assert reason_of(run.history, after_revision=0) == "HISTORY_TRIMMED"
    run.set("y", "2")
    assert [event.revision for event in run.history()] == [2]
    redis_server.client.delete(run.names_key)
    assert reason_of(run.read) == "STATE_LOST"
    redis_server.client.delete(run.state_key)
    assert reason_of(run.increment, "n") == "STATE_LOST"


def test_orphaned_keys_do_not_leak_into_a_new_run(run, redis_server):
    run.set("old", "1")
    redis_server.client.delete(run.state_key, run.marker_key)
    run.set("new", "2")
    assert run.read() == [((), "new", "2", 1)]
    assert [event.changes[0].name for event in run.history()] == ["new"]
