import json

import minijinja
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.expressions.caller import Caller, refusal

VARIABLES = {
    "l": "[1,2,3]",
    "o": '{"k":null,"get":7}',
    "s": '"Ab c"',
    "n": "2",
    "big": "9007199254740993",
    "wide": "[1" + "0" * 50 + "]",
    "rows": '[{"id":2,"g":"x","ok":true},{"id":1,"g":"x","ok":false}]',
}


@pytest.fixture(scope="module")
def run(sidecar):
    run = Caller(sidecar.stub, "jinja")
    for name, value in VARIABLES.items():
        run.set(name, value)
    yield run
    assert run.variables() == VARIABLES


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("[sum(vars.l), min(vars.l), max(4, 9), mean(vars.l), len(vars.s), abs(-2)]", "[6,1,9,2,4,2]"),
        ('[round(2.567, 2), int("12"), int(2.9), float("1.5"), string(vars.o.k)]', '[2.57,12,2,1.5,"null"]'),
        ("[null, none, vars.o.k is none, vars.o.k is null]", "[null,null,true,true]"),
        ("[0.1 + 0.2, 7 / 2, vars.big + 1]", "[0.30000000000000004,3.5,9007199254740994]"),
        ('true ~ null ~ vars.l ~ {"a": false} ~ -1', '"truenull[1,2,3]{\\"a\\":false}-1"'),
        ("[true, null, [1, 2]] | join(' ')", '"true null [1,2]"'),
        ("'%s %s %.1f' | format(true, vars.l, 2)", '"true [1,2,3] 2.0"'),
        ("[null | upper, [true] | map('string') | first, [1, '<'] | tojson]", '["NULL","true","[1,\\"<\\"]"]'),
        ("[vars.l[-1], vars.l.0, vars.l[1:vars.n], vars['l'][::2], vars.s[0]]", '[3,1,[2],[1,3],"A"]'),
        ("[vars['ro' ~ 'ws'][0].id, VAR('l' if true else 's')[0]]", "[2,1]"),
        ("[vars.s.lower().split(' '), vars.o.get('q', 1), vars.o.get, vars.o.keys()]", '[["ab","c"],1,7,["k","get"]]'),
        ("vars.rows | selectattr('ok') | map(attribute='id') | list", "[2]"),
        ("vars.rows | rejectattr('id', 'gt', 1) | sum(attribute='id')", "1"),
        ("[(vars.rows | sort(attribute='id') | first).id, (vars.rows | max(attribute='id')).id]", "[1,2]"),
        ("vars.rows | groupby('g') | map(attribute='list') | map('length') | list", "[2]"),
        ("[vars.nope | default(1), vars.o.a.b | d(2), vars.l[9] | default(3), [] | first | default(4)]", "[1,2,3,4]"),
        ("[vars.n | default(vars.nope), (1 if false) | default(5), '' | default(6, true)]", "[2,5,6]"),
        ("[vars.nope is defined, vars.o.k is defined, vars.o.items is not defined]", "[false,true,true]"),
        ("[VAR('nope', null), VAR('n', 0), vars.nope is defined and vars.nope]", "[null,2,false]"),
        ("vars.rows | map(attribute='q', default=0) | list", "[0,0]"),
        ("vars.rows | selectattr('items', 'defined') | list", "[]"),
        ("[1 < vars.n + 1 <= 3, 'a' > 'b', [1, 2] | select('gt', 1) | list, not 2 < 1]", "[true,false,[2],true]"),
        ("{'a b': true, 'c': null} | urlencode", '"a%20b=true&c=null"'),
        (
            "['n/a' | int(0), null | int(default=1), 'ff' | int(base=16), '' | float(0.5), '2.9' | int]",
            "[0,1,255,0.5,2]",
        ),
        ("['abc def ghi jkl' | truncate(9, true, '..', 0), vars.l | sort(true)]", '["abc def..",[3,2,1]]'),
        ("[vars.s | wordcount, vars.s | center(6), '<' | forceescape]", '[2," Ab c ","&lt;"]'),
        ("[-vars.n | default(0), len(vars.o), vars.s | length, vars.o | first, vars.l | last + 1]", '[-2,2,4,"k",4]'),
        ("vars.wide", VARIABLES["wide"]),
    ],
)
def test_an_expression_gives_its_value(run, expression, value):
    assert run.evaluate("expression", expression) == value


def test_jinjas_dashes_trim_whitespace_and_do_not_negate(run):
    assert run.evaluate("template", "{{- vars.n }}") == "2"
    assert run.evaluate("template", "a\n {{- vars.n -}} b {{-1}} {{ - vars.n }}") == '"a2b -1 -2"'


@pytest.mark.parametrize(
    "expression",
    [
        *("nope", "vars.nope", "data", "[vars.o.nope]", "{'a': vars.nope}", "vars.o.nope | length", "vars.l[5]"),
        *("[vars.nope] | join", "vars.o.k.x", "vars.s[9]", "{'a': 1}.b", "VAR('nope')", "string(vars.nope)"),
        *("[] | first", "[] | last", "min([])", "[] | max", "mean([])", "[[]] | map('first') | list", "1 if false"),
        *("vars.nope | default(vars.neither)", "vars.o | attr('q')", "vars.nope or 1", "vars.nope[1:]", "null | int"),
        *(f"vars.rows | {each}(attribute='q')" for each in ("map", "sort", "unique", "sum", "min", "join", "groupby")),
        "vars.rows | selectattr('q')",
        *("len(vars.nope)", "vars.nope | first", "len(1 if false)"),
    ],
)
def test_undefined_never_becomes_empty_or_null(run, expression):
    assert refusal(run.evaluate, "expression", expression).reason == "EXPRESSION_FAILED"


@pytest.mark.parametrize(
    "expression",
    [
        *("vars.l.append(3)", "vars.o.clear()", "vars.o.items", "vars.l.__class__", "'{0.x}'.format(1)", "debug()"),
        *("[vars.l] | map(attribute='append') | list", "len", "namespace()", "_root(0, 'vars')", "1 | _need"),
    ],
)
def test_an_expression_changes_nothing_and_reaches_only_data(run, expression):
    assert refusal(run.evaluate, "expression", expression).reason == "EXPRESSION_FAILED"


@pytest.mark.parametrize(
    "expression",
    [
        "vars.wide[0] + 1",
        "int('9' * 50)",
        "1 / 0",
        "1e308 * 10",
        "sum(['a'])",
        "int('a')",
        "len()",
        "",
        "1 is lt()",
        "(" * 500,
    ],
)
def test_what_has_no_exact_answer_fails(run, expression):
    assert refusal(run.evaluate, "expression", expression).reason == "EXPRESSION_FAILED"


@pytest.mark.parametrize(
    "expression", ["'50' > 100", "null < 1", "'1' is gt 0", "['1'] | select('>', 0)", "max(1, 'a')"]
)
def test_values_of_different_types_have_no_order(run, expression):
    assert refusal(run.evaluate, "expression", expression).reason == "EXPRESSION_FAILED"


DATA = {"n": 3, "l": [4, 5, 6], "o": {"k": 2}}
NUMBERS = st.recursive(
    st.sampled_from(["1", "2", "0x10", "1.5", "data.n", "data.l[1]", "data.l.2", "data['o'].k", "data.l[1:]|length"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "//", "%", "and", "or"]), inner),
        st.builds("({} if {} {} {} else {})".format, inner, inner, st.sampled_from(["<", "==", ">="]), inner, inner),
        st.builds("(1 if not {} is divisibleby {} else 0)".format, inner, inner),
        st.builds("(({})|int ~ 2 * data.n ~ -data.o.k)|length".format, inner),
        *(st.builds(form.format, inner) for form in ("-{}", "({})", "{}|abs", "[{}, 1][0]", "{{'a': {} }}.a")),
        *(st.builds(form.format, inner) for form in ("dict(a={}).a", "[{}]|first", "({})|default(9)")),
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(NUMBERS)
def test_rewriting_keeps_the_meaning_of_an_expression(run, expression):
    def ours():
        return json.loads(run.evaluate("expression", expression, data_json=json.dumps(DATA)))

    try:
        expected = minijinja.Environment(undefined_behavior="strict").eval_expr(expression, data=DATA)
    except minijinja.TemplateError:
        assert refusal(ours).reason == "EXPRESSION_FAILED"
    else:
        assert ours() == expected


TOKENS = [*"()[]{},:.|~-*=<1", "is", "not", "if", "else", "in", "row.l", "'a'", "default", "first", "odd", "range"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(TOKENS)))
@example(["1", "~", "not"])
def test_any_run_of_tokens_gives_a_value_or_a_clear_failure(run, tokens):
    outcome = run.define("x", " ".join(tokens), {"k": DATA}, scope=["rows"])
    assert len(outcome.rows) + len(outcome.errors) == 1
