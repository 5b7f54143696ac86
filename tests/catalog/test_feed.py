"""WatchAll."""

import itertools

from runvars.v1 import execution_pb2 as pb
from tests.catalog.test_listing import record_many
from tests.core.run import Run
from tests.core.test_lifecycle import expire
from tests.harness.stub import reason_of


class Feed:
    """An open WatchAll stream."""

    def __init__(self, stub, **fields):
        self._replies = stub.WatchAll(**fields)
        self.first_cursor = next(self._replies).cursor
        self._events = (event for reply in self._replies for event in reply.events)

    def take(self, count):
        return list(itertools.islice(self._events, count))


def reason_for(stub, cursor):
    return reason_of(Feed, stub, cursor=cursor)


def shown(events):
    return [(each.execution, pb.Lifecycle.Name(each.lifecycle)[10:], each.revision) for each in events]


def test_the_feed_has_each_lifecycle_event_and_nothing_else_through_any_sidecar(start_own):
    run, other = Run(start_own().stub, "a"), start_own().stub
    Run(other, "earlier").record("started")
    feed = Feed(other)
    run.record("started", workflow="orders", labels={"order": "1"}, workflow_input_json='"hunter2"')
    run.record("started")
    run.set("x", '"hunter2"')
    run.record("failed", reason="hunter2", idempotency_key="k")
    run.record("failed", reason="hunter2", idempotency_key="k")
    run.record("completed", if_state=["STATE_RUNNING"])
    expire(run)
    events = feed.take(4)
    assert shown(events) == [("a", "STARTED", 1), ("a", "FAILED", 3), ("a", "PAUSED", 4), ("a", "EXPIRED", 5)]
    assert {(each.workflow, each.labels["order"]) for each in events} == {("orders", "1")}
    assert "hunter2" not in str(events)
    assert shown(Feed(run.stub, cursor=events[1].cursor).take(2)) == shown(events[2:])
    assert Feed(other, cursor=feed.first_cursor).take(4) == events
    assert shown(Feed(other, from_oldest=True).take(1)) == [("earlier", "STARTED", 1)]


def test_events_that_a_killed_sidecar_had_not_passed_on_still_come_once(start_own):
    doomed, names = start_own(), [f"run-{n}" for n in range(400)]
    stub = start_own().stub
    feed = Feed(stub)
    record_many(doomed.stub, pb.LIFECYCLE_STARTED, names)
    doomed.kill()
    assert sorted(each.execution for each in feed.take(400)) == sorted(names)
    Run(stub, "last").record("completed")
    assert shown(feed.take(1)) == [("last", "COMPLETED", 1)]


def test_a_consumer_is_told_that_it_fell_behind(start_own):
    stub = start_own("--max-feed-events", "50").stub
    cursor = Feed(stub).first_cursor
    record_many(stub, pb.LIFECYCLE_STARTED, [f"run-{n}" for n in range(60)])
    assert reason_for(stub, cursor) == "HISTORY_TRIMMED"
    oldest = Feed(stub, from_oldest=True)
    assert Feed(stub, cursor=oldest.first_cursor).take(50) == oldest.take(50)
    assert reason_for(stub, "nonsense") == "INVALID_REQUEST"


def test_a_cursor_past_what_redis_has_lost_is_refused_even_once_others_have_its_position(start_redis, start_sidecar):
    redis = start_redis()
    stub = start_sidecar(redis_url=redis.url).stub
    Run(stub, "a").record("started")
    cursor = Feed(stub).first_cursor
    redis.client.flushall()
    assert reason_for(stub, cursor) == "STATE_LOST"
    record_many(stub, pb.LIFECYCLE_STARTED, ["b", "c"])
    assert reason_for(stub, cursor) == "STATE_LOST"
