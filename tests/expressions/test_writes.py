"""Mutations whose names or operands are evaluated, and Evaluate."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from tests.expressions.caller import Caller, refusal


def mutation(operation, name, **value):
    return {"operation": f"OPERATION_{operation}", "variable": {"name_template": name}, "value": value or None}


def test_every_operation_takes_a_templated_name_and_an_evaluated_operand(run):
    run.set("old_eu", "1")
    mutations = [
        mutation("SET", "set_{{data.r}}", text_template="{{ data.n }}"),
        mutation("INCREMENT", "count_{{data.r}}", expression="data.n * 2"),
        mutation("APPEND", "list_{{data.r}}", jq_json='["${ $data.old_eu }"]'),
        mutation("MERGE", "map_{{data.r}}", template='{"{{ data.r }}": {{ data.n }}}'),
        mutation("SET", "literal_{{data.r}}", string_value="{{ data.n }}"),
        mutation("DELETE", "old_{{data.r}}"),
    ]
    results = run.call("Apply", {"data_json": '{"r":"eu","n":2}'}, mutations=mutations).results
    assert [each.value_json for each in results] == ['"2"', "4", "[1]", '{"eu":2}', "", ""]
    assert {each.revision for each in results} == {2}
    assert run.variables() == {
        "set_eu": '"2"',
        "count_eu": "4",
        "list_eu": "[[1]]",
        "map_eu": '{"eu":2}',
        "literal_eu": '"{{ data.n }}"',
    }


def test_operands_see_the_state_before_the_call(run):
    run.set("a", "1")
    run.set("b", "2")
    run.call("Apply", mutations=[mutation("SET", "a", expression="vars.b"), mutation("SET", "b", expression="vars.a")])
    assert run.variables() == {"a": "2", "b": "1"}


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (mutation("SET", "b", expression="vars.a"), "EXPRESSION_FAILED"),
        (mutation("SET", "{{ 1.5 }}", json="1"), "INVALID_NAME"),
        (mutation("SET", "{{ '' }}", json="1"), "INVALID_NAME"),
        (mutation("INCREMENT", "b", template="{{ '1' }}"), "INVALID_VALUE"),
        (mutation("MERGE", "b", expression="[1]"), "INVALID_VALUE"),
        (mutation("SET", "b", jq_json="{"), "INVALID_VALUE"),
        (mutation("APPEND", "a", expression="1"), "TYPE_MISMATCH"),
        (mutation("SET", "b", expression="'x' * 3000000"), "LIMIT_EXCEEDED"),
    ],
)
def test_a_failure_changes_nothing(run, second, reason):
    assert refusal(run.call, "Apply", mutations=[mutation("SET", "a", json="1"), second]).reason == reason
    assert run.variables() == {}


def test_generated_values_are_stored_and_replayed(run):
    operand = {"expression": "[uuid(), uuid(), now()]"}
    first = run.set("made", operand, idempotency_key="k")
    one, other, now = json.loads(first.value_json)
    assert uuid.UUID(one).version == 4
    assert one != other
    assert datetime.fromisoformat(now).tzname() == "UTC"
    again = run.set("made", operand, idempotency_key="k")
    assert (again.value_json, again.replayed) == (first.value_json, True)


def test_a_replay_gets_its_first_result_even_if_it_could_not_be_evaluated_now(run):
    run.set("a", "1")
    fields = {"variable": {"name_template": "n{{ vars.a }}"}, "value": {"expression": "vars.a + 1"}}
    run.call("Set", {"idempotency_key": "k"}, **fields)
    run.call("Delete", variable={"name": "a"})
    result = run.call("Set", {"idempotency_key": "k"}, **fields).result
    assert (result.name, result.value_json, result.replayed) == ("n1", "2", True)


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("expression", "uuid()"),
        ("template", "{{ now() | default(1) }}"),
        *(("jq_json", f'"${{ {each} }}"') for each in ("uuid", "now", "timestamp", "try timestamp_iso8601 catch 1")),
    ],
)
def test_evaluate_refuses_what_a_replay_would_change(run, kind, source):
    assert refusal(run.evaluate, kind, source).reason == "NON_DETERMINISTIC"


def test_evaluate_creates_nothing_and_respects_the_executions_state(run):
    assert run.evaluate("expression", "1 + 1") == run.evaluate("json", " 2 ") == "2"
    assert refusal(run.evaluate, "expression", "1", must_exist=True).reason == "EXECUTION_NOT_FOUND"
    assert refusal(run.call, "Evaluate").reason == "INVALID_VALUE"
    assert refusal(run.evaluate, "expression", "1", data_json="{").reason == "INVALID_VALUE"
    run.set("a", "1")
    assert run.call("Evaluate", value={"expression": "vars.a"}).revision == 1
    run.call("RecordLifecycle", lifecycle="LIFECYCLE_COMPLETED")
    assert refusal(run.evaluate, "expression", "1").reason == "EXECUTION_COMPLETED"
    assert refusal(run.set, "a", {"expression": "nope"}).reason == "EXECUTION_COMPLETED"


def test_an_evaluation_fetches_only_what_it_names(start_redis, start_sidecar):
    redis = start_redis()
    run = Caller(start_sidecar(redis_url=redis.url).stub, "wide")
    run.set("unnamed", json.dumps("x" * 1_000_000))
    run.set("named", json.dumps({"small": 1, "large": "x" * 1_000_000}))
    before = redis.client.info("stats")["total_net_output_bytes"]
    assert run.evaluate("template", "{{ vars.named.small }}") == "1"
    # The first path into a large value has it split, which fetches it once.
    assert redis.client.info("stats")["total_net_output_bytes"] - before < 1_100_000
    before = redis.client.info("stats")["total_net_output_bytes"]
    assert run.evaluate("template", "{{ vars.named.small }}") == "1"
    assert run.evaluate("expression", "vars.named['small'] + 1") == run.jq("$data.named.small + 1") == "2"
    assert redis.client.info("stats")["total_net_output_bytes"] - before < 100_000


def test_a_thousand_writes_that_read_lose_nothing_across_sidecars_beside_a_steady_writer(run, start_sidecar):
    callers = [run, Caller(start_sidecar().stub, run.execution)]
    run.set("x", "0")
    finished = threading.Event()

    def steady():
        count = 0
        while not finished.is_set():
            callers[count % 2].call("Increment", variable={"name": "x"})
            count += 1
        return count

    def read_then_write(n):
        return callers[n % 2].set("x", {"template": "{{ vars.x + 1 }}"}).value_json

    with ThreadPoolExecutor(33) as pool:
        plain = pool.submit(steady)
        try:
            totals = list(pool.map(read_then_write, range(1000)))
        finally:
            finished.set()
    assert len(set(totals)) == 1000
    assert plain.result() > 0
    assert run.variables() == {"x": str(1000 + plain.result())}


def test_first_wins_returns_the_first_evaluation_whatever_the_operand_is_now(run):
    key = {"idempotency_key": "k", "first_wins": True}
    first = run.set("id", {"expression": "uuid()"}, **key)
    for operand in ("1", {"expression": "2"}, {"expression": "vars.nope"}):
        again = run.set("id", operand, **key)
        assert (again.value_json, again.replayed) == (first.value_json, True)
    assert run.variables() == {"id": first.value_json}
