import json

import pytest

from tests.scenarios.runner import failure, raw


def rows_of(values):
    return [{"key": f"r{index}", "json": json.dumps(value)} for index, value in enumerate(values)]


def test_each_kind_of_operand_is_evaluated(driver):
    driver.set(name="scores", value=raw([1, 2]))
    for operand, expected in [
        ({"template": '{"n": {{ data.n }}}'}, '{"n":5}'),
        ({"text": "{{ data.n }}"}, '"5"'),
        ({"expression": "sum(vars.scores)"}, "3"),
    ]:
        assert driver.evaluate(value=operand, data_json='{"n":5}').value_json == expected
    inputs = {"task_input_json": "7", "env": {"E": "e"}, "bindings_json": {"item": "[]"}}
    program = {"jq": '"${ [., $env.E, $item, $data.scores[1]] }"'}
    assert driver.evaluate(value=program, **inputs).value_json == '[7,"e",[],2]'
    assert failure(driver.evaluate, value={"text": "{{ vars.nope }}"}).reason == "EXPRESSION_FAILED"
    assert failure(driver.evaluate, value={"expression": "uuid()"}).reason == "NON_DETERMINISTIC"


def test_a_name_may_be_a_template(driver):
    result = driver.set(name_template="n_{{ data.r }}", value={"template": "{{ data.r }}"}, data_json='{"r":"eu"}')
    assert result.pick("name", "value_json") == ("n_eu", '"eu"')


def test_define_once_passes_every_row_or_none(driver):
    node = {"node": "first", "name": "v", "value": {"template": "{{ row.id }}"}}
    failed = driver.define(**node, rows=rows_of([{}, {"id": 2}]))
    assert (failed.passed, len(failed.errors)) == (None, 1)
    # Together these rows are more than a request holds, so only the first can have been sent.
    defined = driver.define(**node, rows=rows_of([{"id": 1}, *["x" * (2 << 20)] * 2]))
    assert defined.pick("passed", "value_json", "replayed") == (["r0", "r1", "r2"], "1", None)
    assert driver.define(**node, rows=rows_of([{"id": 9}])).pick("value_json", "replayed") == ("1", True)
    assert driver.define(node="second", name="v", value=raw(2)).overwrote_node == "first"


def test_define_splits_many_rows_and_puts_the_answers_together(driver):
    bad = {3, 1500}
    rows = rows_of({} if index in bad else {"id": index} for index in range(2100))
    step = {"node": "n", "name": "v", "value": {"template": "{{ row.id }}"}, "per_row": True, "rows": rows}
    defined = driver.define(**step, idempotency_key="k")
    good = [index for index in range(2100) if index not in bad]
    assert defined.passed == [f"r{index}" for index in good]
    assert defined.values_json == [str(index) for index in good]
    assert [error.pick("index", "key") for error in defined.errors] == [(3, "r3"), (1500, "r1500")]
    assert driver.get(scope=["r2099"], name="v").native == "2099"
    assert driver.define(**step, idempotency_key="k") == defined | {"replayed": True}
    assert [event.idempotency_key for event in driver.history().events] == ["k/0", "k/1000", "k/2000"]


def test_define_splits_large_rows(driver):
    rows = rows_of({"id": index, "pad": "x" * 700_000} for index in range(6))
    defined = driver.define(node="n", name="v", value={"template": "{{ row.id }}"}, per_row=True, rows=rows)
    assert defined.values_json == list("012345")


def test_check_graph_names_the_shared_nodes(driver):
    nodes = [{"id": "a"}, {"id": "b"}, {"id": "v", "defines": "x"}, {"id": "w", "defines": "x"}]
    edges = [{"source": source, "target": target} for source, target in ("av", "bv", "aw")]
    assert driver.check_graph(nodes=nodes, edges=edges).pick("must_run_serially", "shared", "duplicate_names") == (
        True,
        [{"node": "v", "sources": ["a", "b"]}],
        ["x"],
    )


def test_a_set_task_replays_its_generated_values(driver):
    driver.lifecycle(lifecycle="STARTED", input_json='{"n":9007199254740993}')
    task = {"set_json": '{"id":"${ uuid }","n":"${ $input.n }"}', "output_as_json": '"${ .n }"', "idempotency_key": "t"}
    first, again = driver.run_task(**task), driver.run_task(**task)
    assert first.pick("output_json", "replayed") == ("9007199254740993", None)
    assert again.pick("result_json", "replayed") == (first.result_json, True)
    other = driver.run_task(result_json='{"code":200}', export_as_json='"${ .code }"', idempotency_key="u")
    assert other.context_json == "200"


@pytest.mark.parametrize(
    ("output_as", "export_as", "output", "context", "left_out"),
    [
        ("${ . }", "${ . }", "v", "v", (True, True)),
        ("${ {w: .v} }", "${ $output }", "w", "w", (False, True)),
        ("${ {w: .v} }", "${ . }", "w", "v", (False, True)),
        ("${ . }", "${ {w: .v} }", "v", "w", (True, False)),
    ],
    ids=["all the same", "context is output", "context is result", "output is result"],
)
def test_a_large_task_gives_the_parts_that_its_reply_leaves_out(
    driver, stub, execution, output_as, export_as, output, context, left_out
):
    text = "x" * 1_500_000
    parts = {"set_json": {"v": text}, "output_as_json": output_as, "export_as_json": export_as}
    task = {field: json.dumps(part) for field, part in parts.items()}
    answer = driver.run_task(**task, idempotency_key="t")
    given = [json.loads(part) for part in answer.pick("result_json", "output_json", "context_json")]
    assert [(list(part), text in part.values()) for part in given] == [([key], True) for key in ("v", output, context)]
    sent = stub.RunTask(context={"execution": execution, "idempotency_key": "t"}, **task)
    assert (not sent.output_json, not sent.context_json) == left_out
    assert driver.delete_execution().existed
