import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.expressions.caller import Caller, refusal
from tests.harness.collector import Collector


def values(reply):
    return {row.index: row.value_json for row in reply.rows}


def test_once_is_evaluated_on_the_first_row_and_stored_for_the_whole_run(run):
    run.set("who", "0", local=True, scope=["branch"])
    first = run.define("who", "row.id", [{"id": 1}, {"id": 2}], scope=["branch"])
    assert (first.value_json, first.replayed, first.overwrote_node) == ("1", False, "")
    assert run.variables() == {"who": "1"}
    later = run.define("who", "row.id", [{"id": 3}], scope=["other"])
    assert (later.value_json, later.replayed, later.revision) == ("1", True, first.revision)
    assert len(run.events()) == 2


def test_once_needs_no_row_and_takes_a_literal(run):
    assert run.define("a", "data.n", data_json='{"n":4}').value_json == "4"
    assert run.define("b", {"string_value": "{{ x }}"}).value_json == '"{{ x }}"'


def test_racing_passes_get_one_value(run, start_sidecar):
    callers = [run, Caller(start_sidecar().stub, run.execution)]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda n: callers[n % 2].define("id", "uuid()", scope=[str(n)]), range(32)))
    assert {reply.value_json for reply in replies} == {run.variables()["id"]}
    assert [reply.replayed for reply in replies].count(False) == 1


def test_a_failed_pass_stores_nothing_and_a_later_one_tries_again(run):
    failed = run.define("who", "row.id", [{}, {"id": 2}])
    assert (failed.value_json, [error.index for error in failed.errors]) == ("", [0])
    assert run.variables() == {}
    assert run.define("who", "row.id", [{"id": 3}]).value_json == "3"


def test_a_later_node_overwrites_and_the_earlier_one_still_replays_its_own_value(run):
    run.define("x", "1", node="a")
    assert run.define("x", "2", node="b").overwrote_node == "a"
    assert run.define("x", "3", node="a").value_json == "1"
    assert run.variables() == {"x": "2"}
    assert run.define("y", "1", {"k": 0}, node="a").overwrote_node == ""
    assert run.define("y", "2", {"k": 0}, node="a").overwrote_node == ""
    assert run.define("y", "3", {"new": 0, "k": 0}, node="b").overwrote_node == "a"


@pytest.mark.parametrize(
    "operand",
    [
        {"expression": "VAR('net') * vars.rate + row"},
        {"expression": "vars['n' ~ 'et'] * vars.rate + data"},
        {"jq_json": '"${ $data.net * $data.rate + . }"'},
        {"jq_json": '"${ . as $row | $data | .net * .rate + $row }"'},
    ],
)
def test_each_row_sees_its_own_earlier_variables_then_the_shared_ones(run, operand):
    run.set("rate", "2")
    run.set("net", "100")
    run.define("net", "row", {"a": 1, "c": 3}, scope=["rows"])
    reply = run.define("gross", operand, {"a": 0, "b": 0, "c": 1}, scope=["rows"])
    assert values(reply) == {0: "2", 1: "200", 2: "7"}
    assert run.variables(scope=["rows", "c"]) == {"gross": "7", "net": "3", "rate": "2"}
    assert "gross" not in run.variables(scope=["rows"])


@pytest.mark.parametrize(
    "operand", [{"template": "[{{ row.n.0 }}]"}, {"expression": "[row.n[0]]"}, {"jq_json": '["${ .n[] }"]'}]
)
def test_a_failing_row_does_not_stop_the_others(run, operand):
    reply = run.define("x", operand, {str(n): {"n": [n] if n % 7 else []} for n in range(1000)})
    assert values(reply) == {n: f"[{n}]" for n in range(1000) if n % 7}
    assert [(error.index, error.key) for error in reply.errors] == [(n, str(n)) for n in range(0, 1000, 7)]


@pytest.mark.parametrize("operand", [{"template": "{{ row"}, {"expression": "1 +"}, {"jq_json": '"${ 1 + }"'}])
def test_a_broken_source_fails_every_row_and_not_the_call(run, operand):
    assert [error.key for error in run.define("x", operand, {"a": 1, "b": 2}).errors] == ["a", "b"]


@pytest.mark.parametrize("step", [1, 7, 50])
def test_a_computed_name_finds_each_rows_own_variable_among_other_rows(run, step):
    run.set("net", "-1")
    run.define("net", "row", {str(n): n for n in range(1000) if n % 3}, scope=["rows"])
    run.set("net", "-2", local=True, scope=["rows", "0", "deeper"])
    wanted = range(0, 1000, step)
    reply = run.define("x", "vars[row]", dict.fromkeys(map(str, wanted), "net"), scope=["rows"])
    assert [int(row.value_json) for row in reply.rows] == [n if n % 3 else -1 for n in wanted]


def test_each_row_gets_its_own_uuid_and_a_key_replays_them(run):
    rows, operand = dict.fromkeys(map(str, range(100)), 0), {"jq_json": '"${ uuid }"'}
    first = run.define("id", operand, rows, idempotency_key="k")
    again = run.define("id", operand, rows, idempotency_key="k")
    assert len(set(values(first).values())) == 100
    assert (values(again), again.replayed, again.revision) == (values(first), True, first.revision)


def test_a_call_that_defines_or_fails_is_one_event_with_the_nodes_id(run):
    run.define("x", "row.n", {"a": {"n": 1}, "b": {}}, node="some")
    run.define("y", "vars.nope", node="none")
    run.define("z", "1", node="once")
    nothing = run.define("x", "row.n", {}, node="empty")
    assert (nothing.revision, nothing.replayed) == (3, False)
    watch = run.stub.Watch(execution=run.execution, after_revision=0)
    events = []
    while len(events) < 3:
        events += next(watch).events
    watch.cancel()
    seen = [(event.node, [change.name for change in event.changes], len(event.errors)) for event in events]
    assert seen == [("some", ["x"], 1), ("none", [], 1), ("once", ["z"], 0)]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"context": {}}, "INVALID_REQUEST"),
        ({"name": "a.b"}, "INVALID_NAME"),
        ({"value": None}, "INVALID_VALUE"),
        ({"mode": 9}, "INVALID_REQUEST"),
        ({"rows": [{"json": "1"}]}, "INVALID_REQUEST"),
        ({"rows": [{"key": "a"}, {"key": "a"}]}, "INVALID_REQUEST"),
        ({"rows": [{"key": "a", "json": "{"}]}, "INVALID_VALUE"),
        ({"rows": [{"key": "k" * 513}]}, "LIMIT_EXCEEDED"),
        ({"rows": [{"key": str(n)} for n in range(1001)]}, "LIMIT_EXCEEDED"),
        ({"context": {"node": "n", "scope": ["s"] * 32}}, "LIMIT_EXCEEDED"),
        ({"value": {"json": json.dumps("x" * 10_000)}}, "LIMIT_EXCEEDED"),
        ({"value": {"expression": "'x' * 1000000"}}, "LIMIT_EXCEEDED"),
    ],
)
def test_a_bad_request_is_refused_whole(run, fields, reason):
    rows = [{"key": str(n)} for n in range(1000)]
    request = {"context": {"node": "n"}, "name": "x", "value": {"json": "1"}, "mode": "MODE_PER_ROW", "rows": rows}
    assert refusal(run.call, "Define", **request | fields).reason == reason
    assert refusal(run.events).reason == "EXECUTION_NOT_FOUND"


def test_a_failed_row_has_a_span_in_its_scope(start_sidecar, execution):
    with Collector() as collector:
        run = Caller(start_sidecar(env=collector.env()).stub, execution)
        run.define("x", "row.n", {"bad": {}, "good": {"n": 1}})
        collector.wait_for_spans(2, execution)
        seen = [span.attributes for span in collector.spans(execution)]
    assert [(each["runvars.operation"], *each["runvars.scope"]) for each in seen] == [
        ("set", "good"),
        ("row_error", "bad"),
    ]
