import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cli.values import json_values
from tests.harness.processes import RUNVARS, clean_environment


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        *[(text, text) for text in ("42", "-5", "-1e3", "1.10", "9007199254740993", "null", '"hi"', "[]", '"-"')],
        ('{"b": 1.10, "a": [true]}', '{"b":1.10,"a":[true]}'),
        *[(text, json.dumps(text)) for text in ("hello", "007", "NaN", "", "[draft] a, b", "{id}", '"a" b')],
        *[(text, json.dumps(text)) for text in ("{{ 1 + 1 }}", "${ 1 + 1 }", "[2027-01-02] started")],
    ],
)
def test_a_value_is_json_or_else_a_string_and_is_not_evaluated(cli, execution, typed, stored):
    assert cli("set", execution, "v", typed) == ""
    assert cli("get", execution, "v") == stored


@settings(max_examples=40)
@given(json_values)
def test_any_json_comes_back(cli, execution, value):
    cli("set", execution, "v", "-", input=json.dumps(value, ensure_ascii=False))
    assert json.loads(cli("get", execution, "v")) == value


@settings(max_examples=40)
@given(st.text())
def test_any_string_comes_back_raw(cli, execution, text):
    cli("set", execution, "v", "--string", "-", input=f"{text}\r\n".encode("utf-8-sig"))
    assert cli.result("get", execution, "v", "--raw").stdout_bytes.decode() == text + "\n"


@pytest.mark.parametrize("typed", ['{"a": 1', "{a:1}", "{'a': 1}", "[1, 2", "[a,b]", '{"a":1,}', '{"n": {{ data.n }}}'])
def test_broken_json_is_stored_only_when_called_a_string(cli, execution, typed):
    assert cli.failure("set", execution, "v", typed) == (2, "INVALID_INPUT")
    cli("set", execution, "v", typed, "--string")
    assert cli("get", execution, "v", "-r") == typed


@pytest.mark.parametrize(
    ("args", "input"),
    [
        (["-"], b""),
        (["-"], b"caf\xe9"),
        (["--locl"], None),
        (["-5h"], None),
        (["\udcff"], None),
        (["1", "--text", "--jq"], None),
        (["1", "--key", ""], None),
        (["1", "--data", "{"], None),
        (["1", "--scope", "rows/"], None),
        (["1", "--if-revision", "-1"], None),
        (["1", "--timeout", "soon"], None),
    ],
)
def test_a_mistake_on_the_command_line_writes_nothing(cli, execution, args, input):
    assert cli.result("set", execution, "v", *args, input=input).exit_code == 2
    assert cli.failure("show", execution) == (3, "EXECUTION_NOT_FOUND")


def test_the_mutations_print_what_they_came_to(cli, execution):
    assert cli("increment", execution, "n") == "1"
    assert cli("increment", execution, "n", "-0.10", "--node", "refund") == "0.90"
    assert [cli("append", execution, "list", value) for value in ("a", "[1]")] == ["1", "2"]
    cli("merge", execution, "user", '{"a": 1, "b": 2}')
    cli("merge", execution, "user", '{"a": null}')
    assert cli("get", execution) == '{"list":["a",[1]],"n":0.90,"user":{"a":null,"b":2}}'
    assert cli("get", execution, "user.b", "n") == '{"user.b":2,"n":0.90}'
    assert cli("get", execution, "list", "--offset", 1, "--limit", 1) == "[[1]]"
    assert cli("get", execution, "n", "--at", 1) == "1"
    assert [cli.json("delete", execution, "n")["existed"] for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("args", "value"),
    [
        (["--template", '{"n": {{ data.n }}}', "--data", '{"n": 1.10}'], '{"n":1.10}'),
        (["--text", "{{ vars.n }}"], '"2"'),
        (["--expression", "vars.n * 2"], "4"),
        (["--jq", "{n: $data.n, z: $env.Z} # why", "--env", "Z=a=b"], '{"n":2,"z":"a=b"}'),
        (["--jq", '["${ .x }", "plain"]', "--task-input", '{"x": 1}'], '[1,"plain"]'),
        (["--jq", "${ $data.n }"], "2"),
    ],
)
def test_a_flag_has_a_value_evaluated(cli, execution, args, value):
    cli("set", execution, "n", 2)
    assert cli("eval", execution, *args) == cli("set", execution, "v", *args) == cli("get", execution, "v") == value


def test_eval_takes_an_expression_and_a_name_may_be_a_template(cli, execution):
    cli("increment", execution, "count_{{ data.region }}", "--name-template", "--data", '{"region": "eu"}')
    assert cli("eval", execution, "vars.count_eu + 1") == "2"
    assert cli.failure("eval", execution, "vars.count_us") == (1, "EXPRESSION_FAILED")


def test_scopes_are_paths_or_arrays(cli, execution):
    cli("set", execution, "v", "outer")
    assert cli.json("set", execution, "v", 1, "--scope", "rows/17", "--local")["scope"] == ["rows", "17"]
    cli("set", execution, "v", 2, "--scope", '["rows/17"]', "--local")
    assert cli("get", execution, "v", "--scope", "rows", "--scope", "17") == "1"
    cli("close-scope", execution, "rows")
    assert cli("get", execution, "v", "--scope", "rows/17") == '"outer"'
    assert cli.records("show", execution)[-1] == ['["rows/17"]', "v", "3", "2"]


def test_digits_that_a_float_would_round_are_printed_everywhere(cli, execution):
    total = "65.27000000000000004"
    cli("increment", execution, "n", "65.27")
    assert cli("increment", execution, "n", "0.00000000000000004") == total
    for command, *rest in (["get", "n"], ["get"], ["show"], ["history"], ["diff", 1, 2], ["increment", "n", 0]):
        assert total in cli(command, execution, *rest)
        assert total in cli(command, execution, *rest, "--json")
        assert total in cli.screen(command, execution, *rest, columns=200)
    for command, *rest in (["eval"], ["set", "copy"], ["define", "defined", "--node", "n"]):
        assert cli(command, execution, *rest, "--template", "{{ vars.n }}") == total
        assert total in cli(command, execution, *rest, "--template", "{{ vars.n }}", "--json")


def test_a_repeated_key_counts_once_and_says_so(cli, execution):
    cli("start", execution)
    first, second = [cli.result("increment", execution, "n", "--key", "k") for _ in range(2)]
    assert (first.stdout, first.stderr, second.stdout) == ("1\n", "", "1\n")
    assert "Replayed" in second.stderr
    assert cli.failure("increment", execution, "n", 2, "--key", "k") == (1, "IDEMPOTENCY_KEY_REUSED")
    assert cli("increment", execution, "n", 2, "--key", "k", "--first-wins") == "1"


def test_exit_codes_tell_failures_apart(cli, execution):
    assert cli.failure("get", execution, "v") == (3, "EXECUTION_NOT_FOUND")
    assert cli.failure("set", execution, "v", 1, "--must-exist") == (3, "EXECUTION_NOT_FOUND")
    cli("set", execution, "v", "text", "--if-revision", 0)
    assert cli.failure("get", execution, "v", "nope") == (3, "VARIABLE_NOT_FOUND")
    assert cli.failure("increment", execution, "v") == (1, "TYPE_MISMATCH")
    assert cli.failure("set", execution, "v", 1, "--if-revision", 0) == (6, "REVISION_MISMATCH")
    assert cli.failure("start", execution, "--must-be-new") == (6, "EXECUTION_EXISTS")
    (variable,) = cli.json("get", execution, "v")["variables"]
    token = cli.json("set", execution, "v", 1, "--if-revision", variable["revision"])["state_token"]
    cli("delete-execution", execution)
    assert cli.failure("get", execution, "v", "--state-token", token) == (1, "STATE_LOST")


def test_an_execution_goes_through_its_life(cli, execution):
    started = cli.json("start", execution, "--workflow", "orders", "--input", '{"id": 7}', "--ttl", "1h30m")
    assert (started["state"], started["workflow"], started["expires_in_seconds"]) == ("RUNNING", "orders", 5400)
    assert cli("eval", execution, "--jq", "$input.id") == "7"
    for command, state in [("pause", "PAUSED"), ("resume", "RUNNING"), ("fail", "FAILED"), ("cancel", "CANCELLED")]:
        after = cli.json(command, execution, "--reason", command)
        assert (after["state"], after["reason"]) == (state, command)
    cli("complete", execution)
    assert cli.failure("set", execution, "v", 1) == (1, "EXECUTION_COMPLETED")
    assert cli.json("delete-execution", execution) == {"existed": True}
    cli("set", execution, "v", 1)


@pytest.mark.parametrize("command", ["set run name -", "import -"])
def test_a_closed_standard_input_is_bad_input(cli, command):
    env = clean_environment(RUNVARS_ADDRESS=cli.address)
    ended = subprocess.run(["sh", "-c", f'exec "$0" {command} --json <&-', RUNVARS], env=env, capture_output=True)
    assert "closed" in json.loads(ended.stderr)["error"]["message"]
