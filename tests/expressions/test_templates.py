import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.expressions.caller import Caller, refusal

DATA = '{"zip":"123","n":5,"a":1,"b":10,"s":"x\\",\\"y","exact":[1.10,1E2,0]}'


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("42", "42"),
        ("true", "true"),
        ("1.10", "1.10"),
        (' { "a" : [1, 2] } ', '{"a":[1,2]}'),
        ("hello", '"hello"'),
        ("007", '"007"'),
        ("NaN", '"NaN"'),
        ("", '""'),
        ("{# a #} {% b %} }}\n", '"{# a #} {% b %} }}\\n"'),
        ("{{ data.zip }}", '"123"'),
        (" {{ data.n }}\n", "5"),
        ('"{{ data.n }}"', '"5"'),
        ('{"n": {{ data.n }}, "s": "id {{ data.n }}"}', '{"n":5,"s":"id 5"}'),
        ('{"n":{{ data.n }}}', '{"n":5}'),
        ("{{ data.a }}.{{ data.b }}", '"1.10"'),
        ("{{ data.a }}{{ data.b }}", '"110"'),
        ("-{{ data.a }}", '"-1"'),
        ("[{{ data.a }}, {{ data.b }}] are missing", '"[1, 10] are missing"'),
        ("[{{ data.a }} {{ data.b }}] [[x]] {y}", '"[1 10] [[x]] {y}"'),
        ("[{{ data.a }} sent, {{ data.b }} lost]", '"[1 sent, 10 lost]"'),
        ('{"{{ data.s }}": 1}', '{"x\\",\\"y":1}'),
        ('"\\{{ data.n }}"', '"\\"\\\\5\\""'),
        ("{{ data.exact }}", "[1.10,1E2,0]"),
        ("{{ row.exact.0 }}", "1.10"),
        ('{{ "{{" }} {{ "}}" }}', '"{{ }}"'),
        ('{{ {"a":{"b":1}} }}', '{"a":{"b":1}}'),
        ('["{{ data["n"] }}"]', '["5"]'),
        (json.dumps(['{{ data["zip"] ~ "\\"" }}']), '["123\\""]'),
    ],
)
def test_the_authors_text_decides_the_value(run, template, value):
    assert run.evaluate("template", template, data_json=DATA) == value


@pytest.mark.parametrize("template", ['{"{{ data.n }}":1,"5":2}', '[{"a":1,"a":2}]', "a {{ b", '{{ "a }}', "{{ }}"])
def test_a_repeated_key_or_a_broken_placeholder_fails(run, template):
    assert refusal(run.evaluate, "template", template, data_json=DATA).reason == "EXPRESSION_FAILED"


@pytest.mark.parametrize(
    ("template", "cause", "column"),
    [
        ('{"a": {{ data.n }},}', "comma", 19),
        ('{"a": 1};', "trailing", 9),
        ("[{{ data.n }}, 2,]", "comma", 17),
        ("{'a': {{ data.n }}}", "double quotes", 2),
        ("{“a”: {{ data.n }}}", "curly quotes", 2),
        ('{"a": "{{ data.n }}", "b": True}', "true, false", 28),
        ('{"a":\u00a0{{ data.n }}}', "no-break space", 6),
        ("[1\u00a0]", "no-break space", 3),
        ('\ufeff{"a": 1}', "byte order mark", 1),
        ('{ // why\n"a": 1}', "comments", 3),
        ('{"a": {{ data.n }}', "ends early", 19),
        ("{a: {{ data.n }}}", "keys", 2),
        ('{"é": {{ data.n }} "b": 2}', "expected", 20),
        ("[{% for n in data.exact %}{{ n }},{% endfor %}]", "statement", 2),
        ('{% if data.n %}{"a": 1}{% else %}{"a": 2}{% endif %}', "statement", 1),
    ],
)
def test_json_with_a_slip_is_refused_with_its_cause_and_place(run, template, cause, column):
    refused = refusal(run.evaluate, "template", template, data_json=DATA)
    assert refused.reason == "INVALID_VALUE"
    assert cause in refused.message
    assert f"column {column}:" in refused.message
    assert run.evaluate("text_template", template, data_json=DATA).startswith('"')


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{% if data.n > 5 %}more{% elif data.n == 5 %}five{% else %}less{% endif %}!", '"five!"'),
        (
            "{% for row in data.exact if row %}{{ loop.index }}:{{ row }}{{ '' if loop.last else ',' }}{% endfor %}",
            '"1:1.10,2:1E2"',
        ),
        (
            "{% for k, v in {'a': 1}.items() %}{{ k }}={{ v }}{% endfor %}{% for x in [] %}x{% else %}-{% endfor %}",
            '"a=1-"',
        ),
        (
            "a\n  {%- for x in [{'p': 3, 'q': 1}] -%}\n {{ x.p-x.q }}\n{%- endfor %} {% raw %} {# b",
            '"a2 {% raw %} {# b"',
        ),
        ('{"to": "{% if data.n %}a\\"{{ data.s }}{% endif %}", "n": {{ data.n }}}', '{"to":"a\\"x\\",\\"y","n":5}'),
        ("{% if data.n %}1{% endif %}", '"1"'),
        ('{{ "{%" }} if %}', '"{% if %}"'),
        (
            "{% for x in [{'a-1': 7, 'a': 3, 'b': 3}] %}{{ x.a-1 }} {{ x.b-1 }} {{ loop.index-1 }}{% endfor %}",
            '"7 2 0"',
        ),
        ("{% break %} {% elseif %}", '"{% break %} {% elseif %}"'),
    ],
)
def test_text_can_branch_and_loop(run, template, value):
    assert run.evaluate("template", template, data_json=DATA) == value


@pytest.mark.parametrize(
    "template",
    [
        *("{% endif %}", "{% if 1 %}{% endfor %}", "{% if 1 %}a{% else %}b{% else %}c{% endif %}", "{% if 1"),
        *("{% if data.nope %}{% endif %}", "{% for x in data.n %}{% endfor %}", "{% for a, b in data %}{% endfor %}"),
        *("{% for x in [1] %}{% endfor %}{{ x }}", "{% if data.n > 1,000 %}{% endif %}", "{{ data.n * 1,5 }}"),
        *(f"{{% if 1 %}}a{{% {tag} %}}b{{% endif %}}" for tag in ("elseif 1", "elsif 1", "ELSE", "break", "continue")),
    ],
)
def test_a_broken_statement_fails(run, template):
    assert refusal(run.evaluate, "text_template", template, data_json=DATA).reason == "EXPRESSION_FAILED"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        *(("vars.retry-count | default(0)", 2), ("vars.retry-count-1", 1), ("vars.no-such | default(7)", 7)),
        *(("vars.retry-data.n", 5), ("vars.retry-len('abc')", 7), ("vars.retry-1e1", 0), ("vars.retry - 1", 9)),
        *(("vars.o.opt-in + vars.o.step-2b + vars.o.2fa", 111), ("vars.o.raw-data-size + 0", 3)),
    ],
)
def test_a_hyphen_joins_a_name_unless_a_root_a_call_or_a_number_follows(run, source, value):
    run.set("retry", "10")
    run.set("retry-count", "2")
    run.set("o", '{"opt-in":1,"step-2b":10,"2fa":100,"raw-data-size":3}')
    assert run.evaluate("expression", source, data_json=DATA) == str(value)
    assert run.evaluate("template", f"{{{{ ({source}) }}}}", data_json=DATA) == str(value)


def test_a_path_with_a_root_after_a_hyphen_subtracts_only_if_there_is_no_such_name(run):
    run.set("total", "10")
    assert run.evaluate("template", "{{ vars.total-data.n }}", data_json=DATA) == "5"
    run.set("total-data", '{"n":"mine"}')
    assert run.evaluate("template", "{{ vars.total-data.n }}", data_json=DATA) == '"mine"'
    assert '["item-1"]' in refusal(run.evaluate, "expression", "vars.item-1 | default(0)").message


def test_a_path_means_the_same_within_a_statement(run):
    run.set("form-data", '{"age":3}')
    paths, data = (
        "{{ data.order-id }} {{ data.step-1 }} {{ vars.form-data.age }}",
        '{"order":9,"order-id":7,"step-1":5}',
    )
    for template in (paths, "{% for id in [1] %}" + paths + "{% endfor %}"):
        assert run.evaluate("text_template", template, data_json=data) == '"7 5 3"'


@pytest.mark.parametrize("data", ["null", "[1]", '{"a":1}', '""'])
@pytest.mark.parametrize("name", ["n_{{ data }}", "{{ data }}_n"])
def test_a_name_is_not_built_from_nothing(run, name, data):
    def increment(template):
        return run.call("Increment", {"data_json": data}, variable={"name_template": template}).result.name

    assert refusal(increment, name).reason == "INVALID_NAME"
    if data != '""':
        assert refusal(increment, "{{ 'n_' ~ data }}").reason == "INVALID_NAME"
        assert refusal(increment, "n{% if true %}{{ data }}{% endif %}").reason == "INVALID_NAME"
    assert increment("n{{ data.nope | default('') }}_{{ 7 }}_{{ true }}") == "n_7_true"


def test_a_template_sees_the_runs_input_and_jq_reads_its_time(run):
    assert run.evaluate("expression", "input.id | default(0)") == "0"
    run.start(workflow_input_json=json.dumps({"id": 7, "large": "x" * 200_000}))
    assert run.evaluate("template", "[{{ input.id }}, {{ input.large | length }}]") == "[7,200000]"
    assert "'id'?" in refusal(run.evaluate, "expression", "input.idd").message
    run.set("at", {"expression": "now()"})
    assert run.jq("$data.at | fromdate | floor | todate") == run.evaluate("expression", "vars.at | date")


TEXT = st.text(st.sampled_from('"\\{}[],:\n\0 a1é😀')) | st.just("{{ vars.secret }}")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
SHAPES = st.recursive(
    st.sampled_from(["value", "text", "computed value", "computed text", "literal"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)


def written_and_expected(shape, value):
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    if isinstance(shape, list):
        parts = [written_and_expected(each, value) for each in shape]
        return "[" + ", ".join(written for written, _ in parts) + "]", [expected for _, expected in parts]
    if isinstance(shape, dict):
        parts = {key: written_and_expected(each, value) for key, each in shape.items()}
        members = [f'"{key}{{{{ data }}}}": {written}' for key, (written, _) in parts.items()]
        return "{" + ", ".join(members) + "}", {key + text: expected for key, (_, expected) in parts.items()}
    return {
        "value": ("{{ data }}", value),
        "text": ('"<{{ data }}>"', f"<{text}>"),
        "computed value": ("{{ [data][0] }}", value),
        "computed text": ('"{{ "<" ~ data }}>"', f"<{text}>"),
        "literal": ('"\\"}}"', '"}}'),
    }[shape]


@settings(max_examples=200)
@given(SHAPES, VALUES)
def test_no_data_changes_a_templates_shape(sidecar, shape, value):
    template, expected = written_and_expected(shape, value)
    got = Caller(sidecar.stub, "shapes").evaluate("template", template, data_json=json.dumps(value, ensure_ascii=False))
    assert json.dumps(json.loads(got)) == json.dumps(expected)


def test_a_path_copies_exactly_and_may_have_hyphens(run):
    wide = "1" + "0" * 60
    run.set("batch-id", f'{{"a-b":[{wide},0.10]}}')
    run.set("n", "3")
    assert run.evaluate("template", "{{ vars.batch-id.a-b }}") == f"[{wide},0.10]"
    assert run.evaluate("template", "[{{ vars.n - 1 }}, {{ vars.batch-id.a-b.1 }}]") == "[2,0.10]"
    assert run.evaluate("expression", "vars.n-1") == "2"
    assert "spaces" in refusal(run.evaluate, "template", "{{ vars.n-1 }}").message


def test_large_templates_and_values_give_the_same_as_small_ones(run):
    run.set("big", json.dumps({"pad": "x" * 400_000, "l": [1.5, {"k": None}]}))
    assert json.loads(run.evaluate("template", "{{ vars.big }}"))["l"] == [1.5, {"k": None}]
    assert json.loads(run.evaluate("template", "[" + ",".join(["{{ vars.big.l.0 }}"] * 3000) + "]")) == [1.5] * 3000
    assert refusal(run.evaluate, "text_template", "{{ vars.big.pad }}" * 400).reason == "LIMIT_EXCEEDED"


def test_the_nearest_variable_wins_and_comes_before_a_built_in(run):
    run.start(workflow="orders")
    run.set("x", "1")
    run.set("x", "2", local=True, scope=["a"])
    run.set("workflow", '"mine"', local=True, scope=["a"])
    template = '[{{ vars.x }}, {{ VAR("x") + 0 }}, {{ exec.x }}, {{ exec.workflow }}, {{ exec.runId }}]'
    assert json.loads(run.evaluate("template", template, scope=["a", "b"])) == [2, 2, 2, "mine", run.execution]
    assert json.loads(run.evaluate("template", template, scope=["c"])) == [1, 1, 1, "orders", run.execution]
    assert run.evaluate("template", "{{ vars }}", scope=["a"]) == '{"workflow":"mine","x":2}'


def test_the_batch_timestamp_is_the_runs_start_even_in_the_write_that_starts_it(run):
    assert refusal(run.evaluate, "template", "{{ exec.batchTimestamp }}").reason == "EXPRESSION_FAILED"
    first = run.set("at", {"template": "{{ exec.batchTimestamp }}"}).value_json
    assert run.evaluate("template", "{{ exec.batchTimestamp }}") == first
    started = run.stub.GetExecution(execution=run.execution).execution.started_at.ToDatetime()
    assert json.loads(first) == started.isoformat(timespec="milliseconds") + "Z"


@pytest.mark.parametrize(
    ("template", "place", "suggested"),
    [
        ("Hi {{ vars.usre.email }}", "column 12", "'user'"),
        ("Hi\n{{ vars.user.emial | upper }}", "line 2, column 14", "'email'"),
        ("{{ exec.runid }}", "column 9", "'runId'"),
        ("{{ var.user }}", "column 4", "'vars'"),
        ("é {{ 'é' | uper }}", "column 12", "'upper'"),
        ("{{ summ([1]) }}", "column 4", "'sum'"),
        ("{{ 'é' ~ (1 + []) }}", "column 11", ""),
        ("{{ 'é' ~ ) }}", "column 10", ""),
        ("{{ 'a' > 1 }}", "column 4", ""),
        ("{{ “a” }}", "column 4", "straight quotes"),
        ("{{ 1 && 2 }}", "column 6", "Write and"),
        ("{{ 1 || 2 }}", "column 7", "Write or"),
        ("{{ row.Unit Price }}", "column 13", '["Unit Price"]'),
        ("{{ {{ vars.n }} }}", "column 14", "without {{"),
        ("{{ 1 === 2 }}", "column 8", "Write =="),
        ("{% if 1 %}{% else if 2 %}{% endif %}", "column 19", "elif"),
        ("{{ vars.user.email.length }}", "column 20", "| length"),
    ],
)
def test_an_error_points_at_the_place_and_suggests_a_near_match(run, template, place, suggested):
    run.set("user", '{"email":"a@example.com"}')
    refused = refusal(run.evaluate, "text_template", template)
    assert refused.reason == "EXPRESSION_FAILED"
    assert f"{place}:" in refused.message
    assert suggested in refused.message.rpartition(").")[2]


def test_hidden_state_is_not_a_variable(run):
    run.start(workflow_input_json='"secret"')
    assert run.evaluate("expression", 'VAR("\x01input", 0)') == "0"
    assert run.evaluate("expression", "vars") == "{}"
