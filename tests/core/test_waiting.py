"""WaitUntil, on a stock stub."""

import json
import random

import grpc
import pytest

from tests.core.pipeline import increment
from tests.core.run import Run
from tests.core.test_lifecycle import expire
from tests.harness.stub import Refused


class Wait:
    """An open WaitUntil call. It has looked at the present by the time this is made."""

    def __init__(self, run, expression, after_revision=None, **context):
        context = {"execution": run.id, **context}
        self._replies = run.stub.WaitUntil(context=context, expression=expression, after_revision=after_revision)
        self.last = self.reason = None
        self._next()

    def _next(self):
        try:
            self.last = next(self._replies)
        except grpc.RpcError as error:
            self.reason = Refused(error).reason

    def end(self):
        """The revision and value at which it was met, or else the reason."""
        while not (self.reason or self.last.met):
            self._next()
        return self.reason or (self.last.revision, self.last.value_json)


def test_what_is_true_already_ends_the_wait_at_once(run):
    run.set("order", '{"total":1.10}')
    assert Wait(run, "vars.order.total").end() == (1, "1.10")


def test_a_wait_through_another_sidecar_sees_a_moment_that_lasts_one_revision(run, start_sidecar, open_pipeline):
    wait = Wait(Run(start_sidecar().stub, run.id), "vars.stats.done == 700")
    open_pipeline().exchange(*[increment(run.id, n, name="stats.done") for n in range(1, 1500)])
    assert wait.end() == (700, "true")


@pytest.mark.parametrize("size", [1, 100_000])
def test_what_was_true_just_before_completion_is_not_missed(run, open_pipeline, size):
    run.set("order", json.dumps({"notes": "x" * size}))
    wait, context = Wait(run, "vars.order.approved"), {"execution": run.id}
    open_pipeline().exchange(
        {"sequence": 1, "set": {"context": context, "variable": {"name": "order.approved"}, "value": {"json": "1"}}},
        {"sequence": 2, "record_lifecycle": {"context": context, "lifecycle": "LIFECYCLE_COMPLETED"}},
    )
    assert wait.end() == (2, "1")


def test_a_wait_ends_with_the_reason_for_which_the_run_did(stub, execution):
    runs = [Run(stub, f"{execution}-{n}") for n in range(3)]
    for run in runs:
        run.increment("n")
    waits = [Wait(run, "vars.n > 1") for run in runs]
    runs[0].record("completed")
    expire(runs[1])
    stub.DeleteExecution(execution=runs[2].id)
    assert [wait.end() for wait in waits] == ["EXECUTION_COMPLETED", "EXECUTION_EXPIRED", "STATE_LOST"]
    assert Wait(runs[0], "true").end() == "EXECUTION_COMPLETED"


def test_a_wait_outlasts_a_failure_and_renews_no_lifetime(run, redis_server):
    run.record("failed")
    redis_server.client.pexpire(run.state_key, 500_000)
    wait = Wait(run, "vars.fixed")
    assert redis_server.client.pttl(run.state_key) <= 500_000
    run.set("fixed", "true")
    assert wait.end() == (2, "true")


def test_a_wait_may_begin_before_the_run_and_creates_nothing(run, redis_server):
    wait = Wait(run, "input.go and exec.workflow == 'w'")
    assert not redis_server.client.exists(run.state_key)
    run.record("started", workflow="w", workflow_input_json='{"go":true}')
    assert wait.end() == (1, "true")
    assert Wait(Run(run.stub, run.id + "-absent"), "true", must_exist=True).end() == "EXECUTION_NOT_FOUND"


def test_either_side_of_an_or_may_be_missing(run):
    wait = Wait(run, "vars.approved or vars.rejected.reason")
    run.set("rejected", "null")
    run.set("rejected", '{"reason":"late"}')
    assert wait.end() == (2, '"late"')


@pytest.mark.parametrize("expression", ["approved", "vars.n >= data.count", "data['n']", "vars.n >", "vars.n + 'a'"])
def test_an_expression_that_could_never_be_true_is_refused(run, expression):
    run.increment("n")
    assert Wait(run, expression, data_json='{"cuont":1}').end() == "EXPRESSION_FAILED"


def test_the_clock_and_a_large_request_are_refused(run):
    assert Wait(run, "now() > '2030'").end() == "NON_DETERMINISTIC"
    assert Wait(run, "data.x", data_json=json.dumps({"x": "x" * 40_000})).end() == "LIMIT_EXCEEDED"


def test_a_resumed_wait_looks_at_each_revision_after_its_own(run):
    for value in "010":
        run.set("flag", value)
    run.set("flag", "2")
    assert [Wait(run, "vars.flag", after).end() for after in (0, 1, 2)] == [(2, "1"), (2, "1"), (4, "2")]


CONDITIONS = [
    "vars.a.n == 2",
    "vars.a.l | length == 2 and vars.b.n",
    "vars.a | length == 3",
    "vars.b.0 == 2",
    "vars.b[-1] == 1 and vars.b | length > 1",
    "vars.a.l.1 == 2",
    "vars.a.n == 1 and vars.a.m == 1",
    "vars | length == 2 and vars['a' ~ ''].m == 2",
    "vars.a is not defined and vars.b == 2",
]
WRITES = [
    *[("increment", name) for name in ("a.n", "a.m", "b.n", "b.0", "a.l.-1", "b")],
    *[("append", name, "1") for name in ("a.l", "b")],
    *[("take", "a.l"), ("take", "b", "-1"), ("extend", "a.l", "[1,2]"), ("trim", "a.l", "2")],
    *[("delete", name) for name in ("a", "b", "b", "a.n", "a.l", "b.0")],
    *[("merge", "a", '{"n":2,"o":0}'), ("set", "a", '{"m":1}'), ("set", "a.pad", json.dumps("x" * 9000))],
]


@pytest.mark.parametrize("seed", range(4))
def test_a_wait_ends_at_the_first_revision_at_which_evaluating_finds_it_true(run, seed):
    rng, scope = random.Random(seed), ["row", "1"]
    waits, expected = [], {}
    for count in range(120):
        where = scope[: rng.choice([0, 0, 1, 2])]
        try:
            if where and rng.random() < 0.1:
                run.call("CloseScope", scope=where)
            else:
                run.apply(*rng.choices(WRITES, k=rng.choice([1, 1, 2])), scope=where, local=rng.random() < 0.3)
        except Refused:
            continue
        if count % 4 == 0:
            expression = f"({rng.choice(CONDITIONS)}) is true"
            waits.append((expression, Wait(run, expression, scope=scope)))
        unmet = {index: expression for index, (expression, _) in enumerate(waits) if index not in expected}
        found = {expression: _evaluated(run, expression, scope) for expression in set(unmet.values())}
        expected |= {index: found[expression] for index, expression in unmet.items() if found[expression]}
    run.record("completed")
    assert [wait.end() for _, wait in waits] == [expected.get(n, "EXECUTION_COMPLETED") for n in range(len(waits))]
    assert any(isinstance(each, tuple) for each in expected.values())


def _evaluated(run, expression, scope):
    try:
        reply = run.call("Evaluate", value={"expression": expression}, scope=scope)
    except Refused as refused:
        return None if "not defined" in refused.message else refused.reason
    return (reply.revision, "true") if reply.value_json == "true" else None
