import json
import uuid
from datetime import datetime

import pytest

from tests.expressions.caller import refusal


def test_only_a_string_that_is_wholly_a_program_is_evaluated(run):
    run.set("tricky", '"${ 1 }"')
    literal = {"${ 1 }": 1, "before": "a ${ 1 }", "after": "${ 1 } b", "two": "${a} and ${b}", "jinja": "{{ 1 }}"}
    computed = {"first": "${ 1, error }", "none": "${ $data.nope.x }", "deep": [{"k": "${ {a: {}} }"}]}
    result = run.task(set=literal | computed | {"copy": "${ $data.tricky }"}).result_json
    assert json.loads(result) == literal | {"first": 1, "none": None, "deep": [{"k": {"a": {}}}], "copy": "${ 1 }"}


def test_whitespace_around_a_program_is_ignored_as_after_a_yaml_block(run):
    reply = run.task(set={"a": "${ 1 +\n 1 }\n", "b": " \t${ 3 } ", "text": " a\n"})
    assert json.loads(reply.result_json) == {"a": 2, "b": 3, "text": " a\n"}


@pytest.mark.parametrize(
    ("program", "value"),
    [
        *(("1e20 * 2", 2e20), ("6.022e23 / 2", 3.011e23), ("pow(10; 20)", 1e20), ("$data.mass * 2 - $data.mass", 2e30)),
        *(("$data.s * 1000000000", 1798877954 * 10**9), ("$data.s * 1e9 | floor", 1.798877954e18)),
        *(("$data.ns / 1e9 | floor", 1798877954), ("$data.ns | floor", 1798877954123456789)),
        ('[$data.ns, null] | [add, "a" + "b", [1, 2] - [1], 7 % 4, "a,b" / ","][1:]', ["ab", [2], 3, ["a", "b"]]),
    ],
)
def test_large_floats_and_nanoseconds_can_be_computed_with(run, program, value):
    for name, text in {"mass": "2e30", "s": "1798877954", "ns": "1798877954123456789"}.items():
        run.set(name, text)
    assert json.loads(run.jq(program)) == value


def test_a_large_integer_nearby_does_not_make_building_an_array_quadratic(run):
    assert run.jq("9007199254740993 as $id | reduce range(40000) as $n ([]; . + [$n]) | length") == "40000"


def test_programs_see_the_state_before_the_task_and_other_variables_stay(run):
    run.task(set={"a": 1, "b": 2, "other": 0})
    reply = run.task(set={"a": "${ $data.b }", "b": "${ $data.a }", "all": "${ $data | keys }"})
    assert run.variables() == {"a": "2", "b": "1", "other": "0", "all": '["a","b","other"]'}
    assert reply.revision == 2
    assert [change.name for change in run.events()[1].changes] == ["a", "b", "all"]


def test_set_may_be_one_program_that_gives_an_object(run):
    run.task(set="${ {a: 1} + . }", context={"jq": {"task_input_json": '{"b":2}'}})
    assert run.variables() == {"a": "1", "b": "2"}


def test_the_callers_inputs_and_the_workflows_are_visible(run):
    assert run.jq("[., $input, $context, $output, $env, $data]") == "[null,null,null,null,{},{}]"
    run.start(workflow_input_json='{"id":1.10}')
    jq = {"env": {"ZONE": 'e"u'}, "bindings_json": {"item": "[1]"}}
    assert run.jq("[$input.id, $env, $item, env, $ENV]", jq=jq, scope=["a"]) == '[1.10,{"ZONE":"e\\"u"},[1],{},{}]'


def test_output_and_export_see_the_result_and_the_updated_data(run):
    run.set("a", '{"old":1}')
    reply = run.task(
        set={"a": {"n": 2}}, output_as="${ [., $data.a.n, $data.a.old] }", export_as=["${ . }", "${ $output }"]
    )
    assert (reply.result_json, reply.output_json) == ('{"a":{"n":2}}', '[{"a":{"n":2}},2,null]')
    assert reply.context_json == f"[{reply.result_json},{reply.output_json}]"
    later = run.task(set={"b": "${ $output[1] }"})
    assert (later.output_json, later.context_json) == ('{"b":2}', reply.context_json)
    assert list(run.variables()) == ["a", "b"]


def test_output_and_export_may_be_bare_programs(run):
    reply = run.task(set={"id": 1, "text": ".id"}, output_as=" .id # the id\n", export_as="$context + {seen: $output}")
    assert (reply.result_json, reply.output_json, reply.context_json) == ('{"id":1,"text":".id"}', "1", '{"seen":1}')
    literal = run.task(result=1, output_as={"a": ".id"}, export_as='${ "$5" }')
    assert (literal.output_json, literal.context_json) == ('{"a":".id"}', '"$5"')
    assert refusal(run.task, result=1, output_as="$5").reason == "EXPRESSION_FAILED"


def test_context_and_output_are_written_in_the_callers_scope_and_read_nearest_first(run):
    run.task(set={"x": 0}, export_as="run")
    run.task(set={"x": 1}, export_as='${ $context + "+a" }', context={"scope": ["a"]})
    run.task(set={"x": 2}, local=True, context={"scope": ["b"]})
    assert run.jq("[$context, $output.x, $data.x]", scope=["a", "deeper"]) == '["run+a",1,1]'
    assert run.jq("[$context, $output.x, $data.x]", scope=["b"]) == '["run",2,2]'
    assert run.jq("[$context, $output.x, $data.x]") == '["run",0,1]'
    rows = run.define("seen", {"jq_json": '"${ $context }"'}, {"a": 0, "b": 0}).rows
    assert [row.value_json for row in rows] == ['"run+a"', '"run"']
    run.call("CloseScope", {"scope": ["a"]})
    assert run.jq("$context", scope=["a"]) == '"run"'


def test_another_tasks_result_is_not_evaluated_and_writes_no_variable(run):
    reply = run.task(result={"body": "${ 1 }"}, export_as="${ .body }")
    assert (reply.output_json, reply.context_json) == ('{"body":"${ 1 }"}', '"${ 1 }"')
    assert run.variables() == {}


def test_generated_values_are_fresh_at_every_use_and_replay(run):
    task = {"ids": "${ [range(500) | uuid] }", "id": "${ uuid }", "same": "${ uuid }", "at": "${ timestamp }"}
    task["iso"] = "${ timestamp_iso8601 }"
    first = run.task(set=task, context={"idempotency_key": "t"})
    result = json.loads(first.result_json)
    ids = [*result["ids"], result["id"], result["same"]]
    assert all(str(uuid.UUID(each, version=4)) == each for each in ids)
    assert len({each[:13] for each in ids}) == len({each[-12:] for each in ids}) == 502
    assert isinstance(result["at"], int)
    assert datetime.strptime(result["iso"], "%Y-%m-%dT%H:%M:%S%z").timestamp() == result["at"]
    run.task(set={"id": 0}, export_as=1)
    again = run.task(set=task, context={"idempotency_key": "t", "jq": {"env": {"OTHER": "worker"}}})
    assert (again.result_json, again.context_json, again.replayed) == (first.result_json, "null", True)
    assert run.variables()["id"] == "0"
    assert refusal(run.task, set={}, context={"idempotency_key": "t"}).reason == "IDEMPOTENCY_KEY_REUSED"


def test_a_task_may_have_as_many_programs_as_variables(run):
    run.task(set={f"v{n}": f"${{ {n} + 1 }}" for n in range(1000)})
    assert run.variables() == {f"v{n}": str(n + 1) for n in range(1000)}


def test_large_integers_pass_through_exactly(run):
    numbers = "[9007199254740993,-123456789012345678901234567890,9007199254740992,0.10]"
    run.set("l", numbers)
    assert run.jq("$data.l") == run.jq("[$data.l[] | tostring | tonumber] + []") == numbers
    assert run.jq('["id-\\($data.l[0])", $data.l[0] > $data.l[2], ($data.l | length) + 1]') == (
        '["id-9007199254740993",true,5]'
    )


@pytest.mark.parametrize(
    "program",
    [
        *("$data.odd + 0", "$data.even + 1", "[$data.even, $data.odd * 1]", "$data.odd % 10", "$data.odd - $data.even"),
        *("$data.odd + 2 | tostring", '"\\($data.odd / 3)"', "[$data.odd, 2] | add | tojson", "pow(3; 40)"),
        *("4294967297 * 4294967297", "94906267 as $n | $n * $n | tostring", "9007199254740993 + 2"),
        *("100000000000000000000 + 1", "99999999999 * 100000000001", "$data.odd + 1e9", "$data.odd * 0.5"),
        *("timestamp * 1000000000 + 1 | tostring", "100000000 as $n | $n * $n + 1", "9007199254740991 as $n | $n + 2"),
    ],
)
def test_an_integer_that_arithmetic_rounded_is_never_stored(run, program):
    run.set("odd", "9007199254740993")
    run.set("even", "9007199254740992")
    assert refusal(run.task, set={"x": f"${{ {program} }}"}).reason == "EXPRESSION_FAILED"


def test_a_rounded_integer_fails_only_its_own_row(run):
    reply = run.define("x", {"jq_json": '"${ pow(3; .) }"'}, {"a": 1, "b": 34, "c": 2, "d": 35})
    assert {row.index: row.value_json for row in reply.rows} == {0: "3", 2: "9"}
    assert [error.key for error in reply.errors] == ["b", "d"]


@pytest.mark.parametrize(
    "program",
    [
        *("empty", "error", "error(null)", "1 + {}", "nan", "[infinite]", "input", "halt", '"x" | halt_error', "$nope"),
        *('import "a" as a; 1', 'include "a"; 1', '"a" | modulemeta', "1) | (2", "1))] | [((2", "(1", '"a', "", "1\0"),
    ],
)
def test_a_program_without_a_json_result_fails_the_whole_task(run, program):
    assert refusal(run.task, set={"a": 1, "b": f"${{ {program} }}"}).reason == "EXPRESSION_FAILED"
    assert refusal(run.task, set={"a": 1}, export_as=f"${{ {program} }}").reason == "EXPRESSION_FAILED"
    assert run.variables() == {}


@pytest.mark.parametrize(
    ("program", "value"),
    [
        ("1 # a comment )", "1"),
        ("1 # a comment \\", "1"),
        ('"})\\("(")"', '"})("'),
        ("$__loc__.line", "1"),
        ("def uuid: 1; {timestamp: uuid}", '{"timestamp":1}'),
        ("{} | .a.b = 4 / 2", '{"a":{"b":2}}'),
    ],
)
def test_a_program_is_plain_jq(run, program, value):
    assert run.evaluate("jq_json", json.dumps("${" + program + "}")) == value


def test_an_error_points_at_the_place_and_suggests_a_near_match(run):
    message = refusal(run.jq, "1 +\n $dta.x").message
    assert "line 2, column 2:" in message
    assert message.endswith("'$data'?")


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({}, "INVALID_REQUEST"),
        ({"set": {}, "context": {"idempotency_key": ""}}, "INVALID_REQUEST"),
        ({"set": {}, "context": {"jq": {"bindings_json": {"data": "1"}}}}, "INVALID_REQUEST"),
        ({"set": {}, "context": {"jq": {"bindings_json": {"a} | {$b": "1"}}}}, "INVALID_REQUEST"),
        ({"set": {}, "context": {"jq": {"bindings_json": {"a": "1,2"}}}}, "INVALID_VALUE"),
        ({"set": [1]}, "INVALID_VALUE"),
        ({"set": "${ 1 }"}, "INVALID_VALUE"),
        ({"set": {"a.b": 1}}, "INVALID_NAME"),
        ({"set": {"\x01context": 1}}, "INVALID_NAME"),
        ({"set": dict.fromkeys(map(str, range(1001)))}, "LIMIT_EXCEEDED"),
        ({"set": {"a": "${ reduce range(200) as $n (0; [.]) }"}}, "LIMIT_EXCEEDED"),
        ({"set": {"a": '${ "x" * 1500000 }'}, "output_as": "${ [.] }", "export_as": "${ {b: .} }"}, "LIMIT_EXCEEDED"),
    ],
)
def test_a_bad_task_is_refused(run, parts, reason):
    assert refusal(run.task, **parts).reason == reason
    assert run.variables() == {}


@pytest.mark.parametrize(
    ("program", "advice"),
    [("'hi'", "double quotes"), ("“hi”", "straight"), ("\xa01", "invisible"), ("$data.retry-count", "hyphen")],
)
def test_a_habit_from_elsewhere_gets_its_remedy(run, program, advice):
    assert advice in refusal(run.jq, program).message
