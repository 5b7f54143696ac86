"""How executions and watches share a client, by the rules in pipeline.proto."""

import collections
import itertools
import json
import uuid

import pytest

from runvars.v1.history_pb2 import WatchResponse
from runvars.v1.pipeline_pb2 import PipelineRequest, PipelineResponse, Reply
from tests.scenarios.relay import Script, grpc_server, pipeline_handler, stream_handler
from tests.scenarios.runner import raw

KIB, MIB = 1 << 10, 1 << 20
WINDOW, RESERVE, CALL_COST = 8 * MIB, 8 * MIB, 8 * KIB


def append(execution, value=0):
    return {"op": "append", "execution": execution, "name": "list", "value": raw(value)}


def load(step, callers, count, **fields):
    return {"op": "load", "step": step, "callers": callers, "count": count} | fields


def appended(call):
    return Reply(sequence=call.sequence, append={"result": {"length": 1}})


def ends_load(call):
    return Reply(sequence=call.sequence, error={"reason": "ERROR_REASON_STORE_FULL"})


def cost(calls):
    return sum(call.append.ByteSize() + CALL_COST for call in calls)


class Bystander:
    """An execution that makes one small call after another, each of which shows what the client sent before it."""

    def __init__(self, relay):
        self.step = load(append("bystander"), 1, 1_000_000)
        self._relay = relay

    def outlast(self, enough):
        """The other executions' calls, left unanswered until they cost `enough` and the bystander has made 20 more."""
        held, total, passed = [], 0, 0
        while True:
            (call,) = self._relay.take().calls
            if call.append.context.execution != "bystander":
                held.append(call)
                total += cost([call])
            elif (passed := passed + (total >= enough)) <= 20:
                self._relay.deliver(appended(call))
            else:
                self._relay.deliver(ends_load(call))
                return held


def answer_all(relay, held, count):
    """Answers the held calls and those that follow them, `count` in all."""
    relay.deliver(*map(appended, held))
    for _ in range(count - len(held)):
        relay.deliver(appended(relay.take().calls[0]))


@pytest.mark.parametrize(("count", "size", "batch"), [(750, 1, 250), (24, 300_000, 4)], ids=["small", "large"])
def test_a_stalled_execution_takes_half_the_window_in_order(driver, relay, execution, stored, count, size, batch):
    bystander, padding = Bystander(relay), {"data_json": json.dumps("x" * size)}
    driver.send("burst", steps=[*(append(execution, n) | padding for n in range(count)), bystander.step])
    calls = bystander.outlast(WINDOW * 0.49)
    assert cost(calls[:-1]) <= WINDOW / 2 + CALL_COST

    client_id = uuid.uuid4().hex
    for start in range(0, count, batch):
        calls += [relay.take().calls[0] for _ in range(start + batch - len(calls))]
        relay.deliver(*relay.execute_all(PipelineRequest(client_id=client_id, calls=calls[start : start + batch])))
    burst = driver.receive()
    sequences = [call.sequence for call in calls]
    order = [int(call.append.value.json) for call in calls]
    assert sequences == sorted(sequences)
    assert json.loads(stored("list")) == order
    assert [burst.answers[n].length for n in order] == list(range(1, count + 1))
    if burst.in_order:
        assert order == list(range(count))


@pytest.mark.parametrize(
    ("executions", "count", "size", "least"),
    [(300, 1500, 1, WINDOW), (3, 1500, 1, WINDOW * 0.74), (12, 12, 1_000_000, WINDOW)],
    ids=["many executions", "a few", "large calls"],
)
def test_stalled_executions_together_leave_room_for_a_quiet_one(driver, relay, executions, count, size, least):
    bystander = Bystander(relay)
    crowd = load(append("crowd", "x" * size), count, count, executions=executions)
    driver.send("burst", steps=[crowd, bystander.step])
    held = bystander.outlast(least)
    in_reserve = executions * (CALL_COST + KIB) if size == 1 else 0
    assert cost(held[:-1]) <= WINDOW + in_reserve
    answer_all(relay, held, count)
    assert driver.receive().answers[0]["count"] == count


def test_a_crowd_of_quiet_executions_fills_both_rooms_and_starves_no_large_call(driver):
    def serve(frames, context):
        """Answers a call only when both rooms are full, so that a new small call is always there to take its place."""
        yield PipelineResponse()
        held, total, saw_large = collections.deque(), 0, False
        for frame in frames:
            held += frame.calls
            total += cost(frame.calls)
            totals.append(total)
            saw_large |= any(call.append.context.execution == "large" for call in frame.calls)
            is_over = saw_large and max(totals) >= full
            replies = []
            while held and (is_over or total >= full):
                total -= cost([call := held.popleft()])
                replies.append(
                    ends_load(call) if is_over and call.append.context.execution != "large" else appended(call)
                )
            yield PipelineResponse(replies=replies)

    totals, full = [], WINDOW + RESERVE - 64 * KIB
    crowd = load(append("crowd", "x" * 15_000), 900, 1_000_000, executions=5000)
    with grpc_server(pipeline_handler(serve)) as address:
        driver.connect(address=address, timeout_ms=60_000)
        answers = driver.burst(steps=[crowd, append("large", "x" * 2_000_000) | {"delay_ms": 1000}]).answers
    assert (answers[0].error.reason, answers[1].length) == ("STORE_FULL", 1)
    assert max(totals) <= WINDOW + RESERVE + 2 * MIB


def test_loads_run_side_by_side_and_count_their_failures(driver, execution):
    driver.set(name="list", value=raw("not a list"))
    steps = [load(append(each), 2, 10, count_failures=True) for each in (execution, f"{execution}-other")]
    answers = driver.burst(steps=steps).answers
    assert [answer.pick("count", "failures") for answer in answers] == [(10, {"TYPE_MISMATCH": 10}), (10, None)]


def endless_watch(pages):
    """A handler that sends a watch pages of 256 KiB for as long as they are taken, and counts them in `pages`."""

    def serve(request, context):
        yield WatchResponse()
        for revision in itertools.count(1):
            pages.append(revision)
            yield WatchResponse(
                revision=revision, events=[{"revision": revision, "time": {}, "reason": "x" * 256 * KIB}]
            )

    return stream_handler("Watch", serve)


def test_a_watch_that_is_not_read_holds_back_the_sidecar_and_no_call(driver, execution):
    pages = []
    with grpc_server(endless_watch(pages), Script(appended).handler) as address:
        driver.connect(address=address)
        driver.watch()
        assert [driver.next_event().event.revision for _ in range(40)] == list(range(1, 41))
        assert driver.load(step=append(execution), count=300)["count"] == 300
        assert len(pages) <= 40 + 6
        assert [driver.next_event().event.revision for _ in range(10)] == list(range(41, 51))


def test_watches_that_take_all_the_streams_of_a_connection_keep_no_call_out(driver):
    handlers = endless_watch([]), Script(appended).handler
    with grpc_server(*handlers, options=[("grpc.max_concurrent_streams", 1)]) as address:
        driver.connect(address=address, timeout_ms=20_000)
        driver.watch()
        assert driver.append(name="list", value=raw(0)).length == 1
