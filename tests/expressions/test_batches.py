"""Evaluated writes that are queued together, which the sidecar computes one from another and commits as a batch."""

import contextlib
import json
import random
import threading

import pytest

from tests.core.pipeline import Pipeline, outcome
from tests.expressions.caller import Caller, refusal
from tests.harness.processes import wait_until

NAMES = ["a", "b", "o"]
SCOPES = [[], [], ["r"], ["s"], ["r", "1"]]
OPERANDS = [
    *({"expression": f"VAR('{name}', 0) + 1"} for name in "ab"),
    *({"expression": each} for each in ("vars.a * 2 % 1000", "vars.o.k", "{'k': vars.b}", "vars | length", "[]")),
    *({"expression": each} for each in ("len(vars.o)", "{'k': 1, 'pad': 'x' * 5000}", "exec.workflow ~ vars.a")),
    *({"jq_json": json.dumps(each)} for each in ("${ $data.a + 1 }", "${ [$data.b, $data.o.k] | max }")),
    *({"json": each} for each in ("7", '{"k":3}', "{}")),
]


def some_call(chance):
    """A field of the Pipeline's Call, and its request."""
    context = {"scope": chance.choice(SCOPES)}
    if chance.random() < 0.15:
        context |= {"idempotency_key": chance.choice("xy"), "first_wins": True}
    variable = {"name": chance.choice(NAMES), "local": chance.random() < 0.2}
    if chance.random() < 0.1:
        variable = {"name_template": "{{ 'a' if VAR('b', 0) == 7 else 'b' }}"}
    task = {"set_json": '{"b":"${ $context.n }"}', "export_as_json": '"${ {n: ($context.n + 1)} }"'}
    kind, request = chance.choice(
        [
            *[("set", {"variable": variable, "value": chance.choice(OPERANDS)})] * 10,
            ("increment", {"variable": variable, "by": chance.choice(OPERANDS)}),
            ("merge", {"variable": variable, "value": chance.choice(OPERANDS)}),
            ("delete", {"variable": variable}),
            ("evaluate", {"value": chance.choice(OPERANDS)}),
            ("read", {"names": chance.choice([NAMES, []])}),
            ("close_scope", {}),
            ("run_task", task),
            ("define", {"name": "a", "value": chance.choice(OPERANDS), "mode": "MODE_PER_ROW", "rows": [{"key": "1"}]}),
        ]
    )
    if kind in ("run_task", "define"):
        context |= {"idempotency_key": f"{chance.randrange(20)}", "node": kind}
    return kind, request | {"context": context}


def frame(execution, calls, first=1):
    return [
        {
            "sequence": n,
            "lowest_unanswered": 1,
            kind: request | {"context": request["context"] | {"execution": execution}},
        }
        for n, (kind, request) in enumerate(calls, first)
    ]


def shown(reply):
    if reply.HasField("error"):
        return outcome(reply)
    response = getattr(reply, reply.WhichOneof("outcome"))
    response.ClearField("state_token")
    return response


@pytest.mark.parametrize("seed", range(6))
def test_calls_that_are_sent_together_give_what_they_would_one_by_one(stub, execution, seed):
    chance = random.Random(seed)
    calls = [some_call(chance) for _ in range(150)]
    together, singly = f"{execution}-together", f"{execution}-singly"
    for each in (together, singly):
        Caller(stub, each).start(workflow="w")
    with contextlib.closing(Pipeline(stub)) as stream:
        expected = [shown(stream.exchange(call)[0]) for call in frame(singly, calls)]
        found = [shown(reply) for reply in stream.exchange(*frame(together, calls, first=1000))]
    for call, one, other in zip(calls, found, expected, strict=True):
        assert one == other, call


def count_up(scope=()):
    return "set", {"variable": {"name": "x"}, "value": {"expression": "vars.x + 1"}, "context": {"scope": scope}}


def test_writes_that_read_share_their_round_trips_even_from_different_scopes(start_redis, start_sidecar):
    redis = start_redis()
    run = Caller(start_sidecar(redis_url=redis.url).stub, "batch")
    run.set("x", "0")
    redis.client.config_resetstat()
    with contextlib.closing(Pipeline(run.stub)) as stream:
        replies = stream.exchange(*frame("batch", [count_up(["rows", str(n)]) for n in range(400)]))
    assert [(each.set.result.value_json, each.set.result.revision) for each in replies] == [
        (str(n), n + 1) for n in range(1, 401)
    ]
    # Each batch that writes saves the execution's marker once.
    assert redis.client.info("commandstats")["cmdstat_set"]["calls"] < 100


def test_a_batch_keeps_its_order_while_another_sidecar_changes_what_it_reads(run, start_sidecar):
    other, finished = Caller(start_sidecar().stub, run.execution), threading.Event()
    run.set("x", "0")

    def interfere():
        while not finished.is_set():
            other.call("Increment", variable={"name": "x"})

    read = "read", {"names": ["x"], "context": {}}
    plain = "increment", {"variable": {"name": "x"}, "context": {}}
    thread = threading.Thread(target=interfere)
    thread.start()
    try:
        with contextlib.closing(Pipeline(run.stub)) as stream:
            replies = stream.exchange(*frame(run.execution, [count_up(), count_up(), plain, read] * 125))
            replies += stream.exchange(*frame(run.execution, [count_up(), read] * 250, first=501))
    finally:
        finished.set()
        thread.join()
    seen = []
    for reply in replies:
        result = reply.read.variables[0] if reply.HasField("read") else shown(reply).result
        assert int(result.value_json) == result.revision - 1
        seen.append((result.revision, reply.HasField("read")))
    assert seen == sorted(seen)
    assert seen[-1][0] > 1 + 375 + 250


def test_a_write_that_runs_out_of_time_gives_up_its_lease(start_redis, start_sidecar):
    """The lease would otherwise hold the other sidecar's write for ten minutes."""
    redis = start_redis()
    slow, other = (
        Caller(start_sidecar("--max-evaluation-seconds", "600", redis_url=redis.url).stub, "lease") for _ in range(2)
    )
    slow.set("x", "0")
    endless_on_two = {"jq_json": json.dumps("${ if $data.x == 2 then last(repeat(1)) else 0 end }")}
    first = (
        "set",
        {"variable": {"name": "x"}, "value": {"expression": "vars.x + 2"}, "context": {"idempotency_key": "k"}},
    )
    with contextlib.closing(Pipeline(slow.stub)) as stream:
        stream.exchange(*frame("lease", [first]))
        # The replay is expected to give 4 but leaves 2, so the next write conflicts and takes the lease.
        second = "set", {"variable": {"name": "y"}, "value": endless_on_two, "context": {}}
        stream.send(*frame("lease", [first, second], first=2))
        assert stream.receive(1)[0].set.result.replayed

        def is_held_back():
            with contextlib.suppress(pytest.fail.Exception):
                return refusal(other.call, "Increment", variable={"name": "n"}, timeout=0.3)

        wait_until(is_held_back, "the lease to be taken")
        stream.send(cancelled=[3])
        assert outcome(stream.receive(1)[0]) == "DEADLINE_EXCEEDED"
    assert other.set("z", "1").revision
