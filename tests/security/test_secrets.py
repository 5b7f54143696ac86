"""What is secret, who sees it, and what is computed from it."""

import json
import random
import re

import pytest

from tests.core.pipeline import Pipeline
from tests.core.run import Run
from tests.harness.stub import Refused, reason_of

MASK, KEY = '"[secret]"', '"sk-live-1"'


def evaluate(run, name, rpc="Set", **source):
    return run.call(rpc, variable={"name": name}, value=source).result.value_json


def secrets_of(run, **fields):
    return {each.name for page in run.pages(peek=True, **fields) for each in page.variables if each.masked}


def test_a_worker_reads_a_secret_and_an_observer_gets_a_mask(run):
    run.set("token", KEY, secret=True)
    run.set("creds", '{"user":{"pin":[1,2]}}', secret=True, scope=["row"], local=True)
    run.set("open", "1")
    assert (run.get("token"), run.get("creds.user.pin.1", scope=["row"])) == (KEY, "2")
    assert run.call("Evaluate", value={"text_template": "Bearer {{ vars.token }}"}).value_json == '"Bearer sk-live-1"'
    for observing in ({"peek": True}, {"at_revision": 3}, {"at_revision": 2}):
        assert run.get("token", **observing) == MASK
        for path in ("creds.user", "creds.nope", "creds.user.pin.9"):
            assert (
                run.get(path, scope=["row"], **observing)
                == run.get(path, include_descendants=True, **observing)
                == MASK
            )
        assert run.get("creds", scope=["row"], limit=1, **observing) == MASK
    assert secrets_of(run, include_descendants=True) == {"token", "creds"}
    assert run.get("open", peek=True) == "1"


def test_later_writes_are_secret_until_it_is_deleted_and_history_never_shows_them(run):
    events = run.watch()
    run.set("v", '"public"')
    run.set("v", '{"sk-a":[1]}', secret=True)
    run.apply(("append", "v.sk-a", '"sk-b"'), ("increment", "v.sk-n", "77"), ("merge", "v", '{"sk-c":1}'))
    assert run.apply(("take", "v.sk-a", "-1")).results[0].value_json == '["sk-b"]'
    run.set("v", json.dumps("sk-d" * 5000))
    run.delete("v")
    run.set("v", '"public again"')
    history = run.history()
    assert [next(events) for _ in history] == history
    assert [{change.masked for change in event.changes} for event in history] == [{False}, *[{True}] * 5, {False}]
    assert "sk-" not in str(history)
    increment = history[2].changes[1]
    assert (increment.value_json, increment.total_json, increment.previous_json, increment.path) == (MASK, MASK, "", [])
    assert [run.get("v", at_revision=revision) for revision in range(2, 8)] == [*[MASK] * 4, None, '"public again"']
    found, missed = (run.history(filter={"names": [path]}) for path in ("v.sk-a", "v.wrong-guess"))
    assert found == missed


@pytest.mark.parametrize("count", [3, 1100])
def test_closing_a_scope_shows_none_of_its_secrets(run, count):
    for first in range(0, count, 1000):
        sets = [("set", f"v{n}", KEY) for n in range(first, min(first + 1000, count))]
        revision = run.apply(*sets, scope=["row"], local=True, secret=True).results[0].revision
    run.call("CloseScope", scope=["row"])
    assert len(secrets_of(run, scope=["row"], at_revision=revision)) == count
    assert b"sk-live" not in run.export() + str(run.history()).encode()


def test_a_secret_stays_one_when_it_is_split_or_merged_into_later(run):
    run.set("big", json.dumps({"sk-list": ["sk-item"] * 2000}), secret=True)
    assert reason_of(run.increment, "big.sk-list.0") == "TYPE_MISMATCH"
    assert run.get("big", peek=True) == MASK
    run.merge("big", json.dumps({f"sk-{n}": n for n in range(20_000)}))
    assert (run.get("big", peek=True), run.get("big.sk-19999")) == (MASK, "19999")
    assert b"sk-" not in run.export()


@pytest.mark.parametrize(
    "source",
    [
        {"template": '{"auth": "Bearer {{ vars.token }}"}'},
        {"expression": "vars.token | length"},
        {"expression": "1 if vars.token == 'a' else 2"},
        {"expression": "vars['to' ~ 'ken']"},
        {"expression": "vars"},
        {"jq_json": '"${ $data.token | ascii_upcase }"'},
        {"jq_json": '"${ $data | to_entries }"'},
        {"expression": "input.key"},
    ],
    ids=str,
)
def test_what_is_computed_from_a_secret_is_secret(run, source):
    run.record("started", workflow_input_json='{"key":1}', secret=True)
    run.set("token", KEY, secret=True)
    run.set("open", "1")
    mutations = [{"variable": {"name": "derived"}, "value": source}]
    run.call("Apply", mutations=[*mutations, {"variable": {"name": "other"}, "value": {"expression": "vars.open"}}])
    evaluate(run, "list", "Append", expression="vars.derived")
    run.call("Define", node="once", name="defined", value=source)
    run.call("Define", node="each", name="per-row", value=source, mode="MODE_PER_ROW", rows=[{"key": "a"}])
    assert secrets_of(run, include_descendants=True) == {"token", "derived", "list", "defined", "per-row"}
    described = run.stub.GetExecution(execution=run.id, with_input=True)
    assert (described.workflow_input_json, described.input_masked) == (MASK, True)


def test_a_write_in_a_batch_is_not_computed_from_a_secret_that_it_took_for_public(run):
    def call(sequence, name, **value):
        request = {"context": {"execution": run.id, "scope": ["row"] * (sequence > 1)}, "variable": {"name": name}}
        return {"sequence": sequence, "set": request | {"value": value}}

    run.set("x", "1")
    run.set("x", "2", scope=["row"], local=True, secret=True)
    pipeline = Pipeline(run.stub)
    pipeline.exchange(call(1, "a", expression="vars.x"), call(2, "x", json=KEY), call(3, "b", expression="vars.x"))
    pipeline.close()
    assert (run.get("b"), secrets_of(run)) == (KEY, {"b"})


def test_a_task_makes_secret_only_what_depends_on_one(run):
    def task(key, **documents):
        return run.call("RunTask", idempotency_key=key, **{f"{k}_json": json.dumps(v) for k, v in documents.items()})

    run.set("token", KEY, secret=True)
    assert task("1", set={"a": "${ $data.token }", "b": "${ 1 }"}).output_json == f'{{"a":{KEY},"b":1}}'
    task("2", set={"from_output": "${ $output.b }"})
    task("3", set={"c": 3}, export_as="${ {t: $data.token} }")
    task("4", set={"d": "${ $output.c }"})
    task("5", set={"from_context": "${ $context.t }"})
    task("6", set={"token": "sk-live-2"})
    task("7", set="${ {repeated: $output.token} }")
    assert secrets_of(run) == {"token", "a", "from_output", "from_context", "repeated"}
    assert b"sk-live" not in run.export()


def test_no_name_is_computed_from_a_secret(run):
    run.set("token", KEY, secret=True)
    for template in ("{{ vars.token }}", "seen.{{ vars.token }}"):
        assert (
            reason_of(run.call, "Set", variable={"name_template": template}, value={"json": "1"}) == "INVALID_REQUEST"
        )
    assert (
        reason_of(run.call, "RunTask", idempotency_key="k", set_json='"${ {($data.token): 1} }"') == "INVALID_REQUEST"
    )
    assert run.describe().revision == 1


FAILING = [
    {"expression": "vars.token + 1"},
    {"expression": "sum([vars.token])"},
    {"expression": "vars[vars.token]"},
    {"expression": "vars.creds.sk_live_kex"},
    {"expression": "vars.token | date"},
    {"template": '{"{{ vars.token }}": 1, "{{ vars.token | string }}": 2}'},
    {"jq_json": '"${ $data.token | tonumber }"'},
    {"jq_json": '"${ error($data.token) }"'},
]


@pytest.mark.parametrize("source", FAILING, ids=str)
def test_no_error_quotes_a_secret(run, source):
    run.apply(("set", "token", KEY), ("set", "creds", '{"sk_live_key":1}'), secret=True)
    calls = [lambda: evaluate(run, "x", **source), lambda: run.call("Evaluate", value=source)]
    if "jq_json" in source:
        calls.append(lambda: run.call("RunTask", idempotency_key="k", set_json=f'{{"x":{source["jq_json"]}}}'))
    shown = [str(run.call("Define", node="n", name="x", value=source)), str(run.history())]
    for call in calls:
        with pytest.raises(Refused) as refused:
            call()
        assert "details are hidden" in refused.value.message
        shown.append(str(refused.value.error.trailing_metadata()))
    assert "sk-live" not in str(shown)
    assert "sk_live_key" not in str(shown)


def test_history_has_nothing_of_a_write_to_a_secret_that_failed(run):
    run.set("token", KEY, secret=True)
    run.set("token", KEY, secret=True, scope=["a"], local=True)
    node = {"name": "token", "value": {"expression": "row.k | float"}}
    rows = [{"key": "a", "json": '{"k":"sk-live-2"}'}, {"key": "b", "json": '{"k":"open"}'}]
    assert run.call("Define", node="once", rows=rows, **node).errors
    _, open_row = run.call("Define", node="each", rows=rows, mode="MODE_PER_ROW", **node).errors
    assert "'open'" in open_row.message
    assert reason_of(evaluate, run, "token", expression="'sk-live-3' | float") == "EXPRESSION_FAILED"
    task = json.dumps({"token": '${ "sk-live-4" | tonumber }'})
    assert reason_of(run.call, "RunTask", idempotency_key="k", set_json=task) == "EXPRESSION_FAILED"
    assert b"sk-live" not in run.export() + str(run.history()).encode()


def test_an_error_still_gives_the_place_and_a_missing_variables_name(run):
    run.set("token", KEY, secret=True)
    with pytest.raises(Refused, match=r"no variable 'tpyo' at line 1, column \d+.*the secret 'token'"):
        evaluate(run, "x", text_template="{{ vars.token }} {{ vars.tpyo }}")
    with pytest.raises(Refused, match="details are hidden") as waited:
        run.stub.replies("WaitUntil", context={"execution": run.id}, expression="vars.token + 1")
    assert "sk-live" not in waited.value.message


@pytest.mark.parametrize("value", [{"json": '{"sk-live":1,"sk-live":2}'}, {"expression": "'sk-live' + 1"}], ids=str)
def test_a_secret_calls_own_value_is_not_quoted(run, value):
    with pytest.raises(Refused) as refused:
        run.call("Set", variable={"name": "x"}, value=value, secret=True)
    assert "sk-live" not in refused.value.message


def _set(**value):
    return lambda name: ("Set", {"variable": {"name": name}, "value": value})


TWICE = '{"sk-live":1,"sk-live":2}'
FAILING_WRITES = {
    "literal": _set(json=TWICE),
    "slip": _set(template="{'sk-live': {{ 1 }}}"),
    "expression": _set(expression="'sk-live' | float"),
    "jq": _set(jq_json=json.dumps('${ "sk-live" | tonumber }')),
    "node": lambda name: ("Define", {"node": "n", "name": name, "value": {"json": TWICE}}),
    "task": lambda name: (
        "RunTask",
        {"idempotency_key": name, "set_json": json.dumps({name: '${ error("sk-live") }'})},
    ),
    "computed name": lambda name: (
        "Set",
        {"variable": {"name_template": f"{{{{ '{name}' }}}}"}, "value": {"expression": "'sk-live' | float"}},
    ),
}


@pytest.mark.parametrize("kind", FAILING_WRITES)
def test_a_failed_write_to_what_is_secret_already_does_not_quote_its_value(run, kind):
    def refusal(name):
        rpc, fields = FAILING_WRITES[kind](name)
        with pytest.raises(Refused) as refused:
            run.call(rpc, scope=["inner"], **fields)
        return refused.value

    usual = refusal("open")
    assert "sk-live" in usual.message
    run.set("token", KEY, secret=True)
    hidden = refusal("token")
    assert hidden.reason == usual.reason
    assert "sk-live" not in hidden.message + str(hidden.error.trailing_metadata())
    assert kind in ("node", "computed name") or refusal("open").message == usual.message


def prepare_to_copy(run):
    run.set("open", "1", node="first")
    run.set("token", KEY, secret=True, idempotency_key="set")
    run.increment("pin", "4711", secret=True, idempotency_key="count")
    run.set("token", '"sk-live-2"', node="last")


def test_a_fork_and_an_export_with_secrets_keep_them_secret(run, stub):
    prepare_to_copy(run)
    imported = Run(stub, stub.import_(run.export(include_secrets=True), execution=f"{run.id}-in").execution.id)
    for copy, token in ((run.fork(f"{run.id}-fork", before_node="last"), KEY), (imported, '"sk-live-2"')):
        assert (copy.get("token"), secrets_of(copy)) == (token, {"token", "pin"})
        assert copy.increment("pin", "4711", secret=True, idempotency_key="count").result.value_json == "4711"
        assert b"sk-live" not in copy.export() + str(copy.history()).encode()


def test_a_run_that_is_imported_without_a_secret_fails_loudly_until_that_is_set(run, stub):
    prepare_to_copy(run)
    *_, last = stub.replies("Export", execution=run.id)
    assert last.secrets_left_out
    assert not re.search(rb'sk-live|[":]4711\b', last.data)
    imported = Run(stub, stub.import_(last.data, execution=f"{run.id}-in").execution.id)
    for copy in (imported, imported.fork(f"{run.id}-fork", before_node="last")):
        needing_it = [
            copy.read,
            lambda copy=copy: copy.get("token.part"),
            lambda copy=copy: evaluate(copy, "x", expression="vars.token | default('')"),
            lambda copy=copy: copy.increment("pin"),
            lambda copy=copy: copy.increment("pin", "4711", secret=True, idempotency_key="count"),
        ]
        assert {reason_of(call) for call in needing_it} == {"SECRET_WITHHELD"}
        assert (copy.get("open"), copy.get("token", peek=True)) == ("1", MASK)
        assert copy.set("token", KEY, secret=True, idempotency_key="set").result.replayed
        assert list(stub.replies("Export", execution=copy.id, include_secrets=True))[-1].secrets_left_out
        copy.set("token", '"mine"')
        assert (copy.get("token"), copy.get("token", peek=True)) == ('"mine"', MASK)


def without_secrets(run):
    return Run(run.stub, run.stub.import_(run.export(), execution=f"{run.id}-in").execution.id)


def test_a_once_only_node_takes_the_secret_that_is_set_in_place_of_a_withheld_one(run):
    def define(run):
        return run.call("Define", node="n", name="v", value={"expression": "vars.token"}).value_json

    run.set("token", KEY, secret=True)
    define(run)
    copy = without_secrets(run)
    copy.set("token", '"other"')
    assert reason_of(define, copy) == "SECRET_WITHHELD"
    copy.delete("v")
    copy.set("v", '"public"')
    assert reason_of(define, copy) == "SECRET_WITHHELD"
    copy.set("v", KEY, secret=True)
    assert define(copy) == KEY
    copy.delete("v")
    assert define(copy) == KEY
    assert b"sk-live" not in copy.export()


def test_a_start_gives_a_withheld_input_again_and_it_stays_secret(run):
    run.record("started", workflow_input_json=KEY, secret=True)
    copy = without_secrets(run)
    assert reason_of(evaluate, copy, "x", expression="input") == "SECRET_WITHHELD"
    copy.record("started", workflow_input_json=KEY)
    copy.record("started", workflow_input_json='"too late"')
    assert evaluate(copy, "x", expression="input") == KEY
    assert b"sk-live" not in copy.export() + str(copy.history()).encode()


def test_a_task_replaces_a_withheld_context_and_output(run):
    run.call("RunTask", idempotency_key="1", result_json=KEY, export_as_json='"."', secret=True)
    copy = without_secrets(run)
    with pytest.raises(Refused, match=r"\$context.*export\.as"):
        copy.call("RunTask", idempotency_key="2", set_json='{"step":2}')
    copy.call("RunTask", idempotency_key="3", result_json="1", export_as_json="{}")
    assert copy.call("RunTask", idempotency_key="2", set_json='{"step":"${ $output }"}').output_json == '{"step":1}'


@pytest.mark.parametrize("seed", range(3))
def test_secrecy_agrees_with_a_model(run, seed):
    rng, secret, states = random.Random(seed), {}, [{}]
    for _ in range(60):
        name, source, flag = rng.choice("abcd"), rng.choice([None, *secret]), rng.random() < 0.15
        if rng.random() < 0.25:
            run.delete(name)
            secret.pop(name, None)
        else:
            value = {"expression": f"vars.{source}"} if source else {"json": "1"}
            run.call("Set", variable={"name": name}, value=value, secret=flag)
            secret[name] = flag or secret.get(name, False) or secret.get(source, False)
        states.append({name for name in secret if secret[name]})
        assert secrets_of(run) == states[-1]
    for revision in range(1, len(states)):
        assert secrets_of(run, at_revision=revision) >= states[revision]
