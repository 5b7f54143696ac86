import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from runvars.v1 import execution_pb2 as pb
from tests.core.pipeline import increment
from tests.core.run import Run
from tests.harness.processes import resident_mib, wait_until
from tests.harness.stub import Stub, reason_of


def watch_reason(events):
    return reason_of(lambda: list(events()))


def test_an_event_says_what_changed_what_it_replaced_and_who(run):
    run.apply(("set", "n", "1.10"), ("set", "o", '{"a":1,"b":[2]}'), ("set", "l", "[1]"), ("set", "gone", '{"x":[]}'))
    run.apply(
        *[("increment", "n", "2"), ("merge", "o", '{"b":3,"c":4}'), ("append", "l", "[2]"), ("delete", "gone")],
        node="step",
        caller="worker 7",
        idempotency_key="k",
        metadata=[("traceparent", f"00-{'ab' * 16}-{'cd' * 8}-01")],
    )
    event = run.history()[1]
    assert (event.node, event.caller, event.idempotency_key, event.trace_id) == ("step", "worker 7", "k", "ab" * 16)
    assert abs(event.time.seconds - time.time()) < 300
    assert [
        (c.name, c.value_json, c.previous_json, c.previous_revision, c.total_json, c.length) for c in event.changes
    ] == [
        ("n", "2", "1.10", 1, "3.10", 0),
        ("o", '{"b":3,"c":4}', '{"b":[2]}', 1, "", 0),
        ("l", "[2]", "", 1, "", 2),
        ("gone", "", '{"x":[]}', 1, "", 0),
    ]


def test_filters_match_names_scopes_and_nodes(run):
    run.set("x", "1", node="a")
    run.set("x", "2", scope=["rows", "1"], local=True, node="b")
    run.set("y", "3", scope=["rows", "10"], local=True, node="b")
    run.call("CloseScope", scope=["rows"])

    def revisions(**parts):
        return [event.revision for event in run.history(filter=parts)]

    assert revisions(names=["x"]) == [1, 2, 4]
    assert revisions(scope=["rows", "1"]) == [2, 4]
    assert revisions(node="b", names=["y"]) == [3]
    assert list(run.history()[3].closed_scope) == ["rows"]
    assert revisions(operations=["OPERATION_DELETE"], names=["y"]) == [4]

    run.increment("shared", scope=["rows", "1", "inner"])
    assert revisions(scope=["rows", "1"], names=["shared"]) == revisions(operations=["OPERATION_INCREMENT"]) == [5]
    assert (run.history()[4].scope, run.history()[4].changes[0].scope) == (["rows", "1", "inner"], [])


def test_history_pages_both_ways_and_trims_oldest_first(start_sidecar, open_pipeline, execution):
    run = Run(start_sidecar("--max-history-bytes", "256KiB").stub, execution)
    pipeline = open_pipeline(stub=run.stub)
    for first in range(1, 8001, 1000):  # One execution may have only 4,096 calls waiting.
        pipeline.exchange(*[increment(run.id, n, lowest=first) for n in range(first, first + 1000)])
    oldest = run.stub.GetHistory(execution=run.id).oldest_revision
    assert 1 < oldest < 6000
    assert [event.revision for event in run.history()] == list(range(oldest, 8001))
    assert [event.revision for event in run.history(newest_first=True)] == list(range(8000, oldest - 1, -1))
    assert len(run.history(after_revision=oldest - 1)) == 8001 - oldest
    assert run.get("n", at_revision=oldest - 1) == str(oldest - 1)
    assert reason_of(run.history, after_revision=oldest - 2) == "HISTORY_TRIMMED"
    assert reason_of(run.get, "n", at_revision=oldest - 2) == "HISTORY_TRIMMED"
    assert watch_reason(lambda: run.watch(after_revision=0)) == "HISTORY_TRIMMED"
    assert reason_of(run.get, "n", at_revision=8001) == "INVALID_REQUEST"


def test_values_too_large_to_send_are_marked_and_can_still_be_read(run):
    first, second = (json.dumps(letter * 2_000_000) for letter in "ab")
    run.set("x", first)
    run.set("x", second)
    event = run.history()[-1]
    assert (event.values_omitted, event.changes[0].value_json, event.changes[0].previous_json) == (True, second, "")
    assert run.get("x", at_revision=1) == first
    run.append("l", first), run.append("l", second)
    run.delete("l")
    assert run.get("l", at_revision=4) == f"[{first},{second}]"


def test_a_watch_opens_early_and_sees_each_event_once_through_any_sidecar(run, start_sidecar):
    events = Run(start_sidecar().stub, run.id).watch()
    assert reason_of(run.describe) == "EXECUTION_NOT_FOUND"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: run.increment("n"), range(300)))
    run.record("completed", reason="done")
    seen = list(events)
    assert [event.revision for event in seen] == list(range(1, 302))
    assert (seen[-1].lifecycle, seen[-1].reason) == (pb.LIFECYCLE_COMPLETED, "done")


def test_history_outlasts_completion_only_briefly_and_only_for_a_watch(run, redis_server):
    run.set("x", "1")
    events = run.watch(filter={"names": ["other"]})
    run.set("x", "2")
    run.record("completed")
    assert [event.lifecycle for event in events] == [pb.LIFECYCLE_COMPLETED]
    assert redis_server.client.pttl(run.history_key) in (-2, *range(10_001))
    assert run.history() == []


def test_a_watch_ends_with_expiry_and_does_not_put_it_off(run):
    def watched_until_expiry():
        run.stub.DeleteExecution(execution=run.id)
        run.increment("n")
        events = run.watch()
        run.record("paused", ttl={"seconds": 1})
        with contextlib.suppress(grpc.RpcError):  # On a busy machine the event may expire before it is read.
            return [(event.revision, event.lifecycle) for event in events]

    assert wait_until(watched_until_expiry) == [(2, pb.LIFECYCLE_PAUSED), (3, pb.LIFECYCLE_EXPIRED)]
    assert [event.lifecycle for event in run.watch()] == [pb.LIFECYCLE_EXPIRED]
    assert list(run.watch(after_revision=3)) == []
    assert watch_reason(lambda: run.watch(after_revision=1)) == "HISTORY_TRIMMED"


def test_a_watch_notices_that_its_execution_was_replaced(run):
    run.increment("n")
    events = run.watch()
    run.stub.DeleteExecution(execution=run.id)
    run.increment("n"), run.increment("n")
    assert watch_reason(lambda: events) == "STATE_LOST"


def test_hundreds_of_watches_use_a_few_connections(start_redis, start_sidecar):
    redis = start_redis()
    stub = start_sidecar(redis_url=redis.url).stub
    runs = [Run(stub, f"run-{i}") for i in range(150)]
    watches = [run.watch() for run in runs] + [runs[0].watch() for _ in range(150)]
    assert len(redis.client.client_list()) <= 4
    for run in runs:
        run.increment("n")
    assert [next(events).revision for events in watches] == [1] * 300


def test_a_stalled_watcher_does_not_grow_the_sidecar_or_stop_writers(start_sidecar, execution):
    sidecar = start_sidecar()
    run = Run(sidecar.stub, execution)
    # A channel of its own, whose window stays small, is one that really stops reading.
    options = [("grpc.http2.bdp_probe", 0), ("grpc.use_local_subchannel_pool", 1)]
    events = Run(Stub(sidecar.address, grpc.insecure_channel(sidecar.address, options)), execution).watch(timeout=240)
    value = json.dumps("x" * 200_000)
    for _ in range(50):
        run.set("x", value)
    before = resident_mib(sidecar.process.pid)
    for _ in range(400):
        run.set("x", value)
    assert resident_mib(sidecar.process.pid) - before < 30
    seen = [next(events) for _ in range(450)]
    assert [event.revision for event in seen] == list(range(1, 451))
    assert [(event.values_omitted, event.changes[0].value_json) for event in (seen[200], seen[-1])] == [
        (True, ""),
        (False, value),
    ]
