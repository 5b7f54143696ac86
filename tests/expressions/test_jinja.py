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
        ("[0.1 + 0.2, 7 / 2, vars.big + 1]", "[0.3,3.5,9007199254740994]"),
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
        ("[2 < 3 == 3, 2 == 2 < 3, 1 < 2 < 2, 1 in [1] == [1], 3 > 2 != 1]", "[true,true,false,true,true]"),
        ("[[1, 'a', null] | sort, [{'a': 1}, {'a': 1.0}] | unique]", '[[null,1,"a"],[{"a":1}]]'),
        (r"""['\ud83d\ude00', "a\/b", '\N{EM DASH}']""", '["😀","a/b","—"]'),
        (
            "[vars.s | split, [1, 2] | zip('ab'), [1] | chain([2]), 2 | pluralize]",
            '[["Ab","c"],[[1,"a"],[2,"b"]],[1,2],"s"]',
        ),
        (
            "['<b>x</b> &amp;' | striptags, 'a b' | wordwrap(1), max(*vars.l), dict(**vars.o).get]",
            '["x &","a\\nb",3,7]',
        ),
    ],
)
def test_an_expression_gives_its_value(run, expression, value):
    assert run.evaluate("expression", expression) == value


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (
            "[19.99 * 3 + 0.1 * 3 + 5, 1 - 0.9, 19.5 * 2, 1.10 + 1.10, sum([0.1, 0.2]), mean([0.1, 0.2])]",
            "[65.27,0.1,39,2.2,0.3,0.15]",
        ),
        (
            "[1 / 3, 2 / 3, 1 / 1024, 10 ** 20 / 3]",
            "[0.3333333333333333,0.6666666666666667,0.0009765625,33333333333333333333]",
        ),
        ("[1000 / 12 * 12, -(100 / 3) * 3, sum([1 / 3, 2 / 3]), 10 / 3 * 3 == 10]", "[1000,-100,1,true]"),
        ("[1 / 3 * 2, 1 / 3 / 3 * 9, 1 / 3 + 1e-99999]", "[0.6666666666666667,1,0.3333333333333333]"),
        ("[-7.5 // 2, -7.5 % 2, 0.3 % 0.1, 1.1 ** 2, 2 ** -2, 2 ** 0.5]", "[-4,0.5,0,1.21,0.25,1.414213562373095]"),
        ("[2.675 | round(2), 2.5 | round, 2.01 | round(1, 'ceil'), 1250 | round(-2)]", "[2.68,2,2.1,1200]"),
        (
            "'%.2f|%08.3f|%-6.1f|%d' | format(12345678901234567.895, -1.5, 2, 3.9)",
            '"12345678901234567.90|-001.500|2.0   |3"',
        ),
        ("[vars.wide[0] + 1 - vars.wide[0], '0.1234567890123456789012' | float * 10]", "[1,1.234567890123456789012]"),
        (
            "[data | default(0), data if true, data | sort, data | max, data[0] or 1]",
            "[[1.10,1E2],[1.10,1E2],[1.10,1E2],1E2,1.10]",
        ),
        (
            "[data | join(' '), data[0] ~ '', vars.nope | default(0.00), data | tojson]",
            '["1.10 1E2","1.10",0.00,"[1.10,1E2]"]',
        ),
    ],
)
def test_numbers_are_exact_decimals_and_keep_their_digits_on_the_way_through(run, expression, value):
    assert run.evaluate("expression", expression, data_json="[1.10,1E2]") == value


def test_a_long_loop_of_products_never_runs_out_of_digits(sidecar, execution):
    run = Caller(sidecar.stub, execution)
    run.set("x", "1")
    for _ in range(6):
        value = run.set("x", {"expression": "vars.x" + " * 1.0123" * 50}).value_json
        assert len(value) <= 701
    assert float(value) == pytest.approx(1.0123**300)


@pytest.mark.parametrize(
    "expression",
    ["data.text * 2", "2 * data.text", "data.list * 2", "(data.text | trim) * 2", "data.text % 2", "data.text + 1"],
)
def test_only_what_the_author_wrote_out_is_repeated(run, expression):
    refused = refusal(run.evaluate, "expression", expression, data_json='{"text":"19.5","list":[1]}')
    assert refused.reason == "EXPRESSION_FAILED"
    assert run.evaluate("expression", "['-' * vars.n, 2 * 'a', [0] * 2, '%s%%' % 5]") == '["--","aa",[0,0],"5%"]'


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1772359200 | date", "2026-03-01T10:00:00Z"),
        ("-0.5 | date('%F %T.%f')", "1969-12-31 23:59:59.500000"),
        ("'2026-07-01t10:00:00+05:30' | date(tz='Europe/Oslo')", "2026-07-01T06:30:00+02:00"),
        (
            "'2026-03-01T10:00:00.123456789Z' | date('%s %z %:z %Z', tz='America/St_Johns')",
            "1772359200 -0330 -03:30 NST",
        ),
        ("'2026-03-01' | date('%A %-d %B, 100%%', tz='America/New_York')", "Sunday 1 March, 100%"),
        ("0 | date('%:z', tz='Africa/Monrovia')", "-00:44:30"),
    ],
)
@pytest.mark.parametrize("in_a_child", ["", " ~ '' * 0"])
def test_a_date_is_in_utc_unless_it_is_given_a_zone(run, expression, value, in_a_child):
    assert run.evaluate("expression", f"({expression}){in_a_child}") == f'"{value}"'


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        *(("1772359200000 | date", "milliseconds"), ("'1772359200' | date", "| int"), ("null | date", "null")),
        *(("'2026-02-30' | date", "RFC 3339"), ("'01/03/2026' | date", "RFC 3339"), ("0 | date('%Q')", "%%")),
        *(("0 | date(tz='Europe/Olso')", "Europe/Oslo"), ("0 | date(tz='../zones')", "time zone")),
        *(("0 | date('YYYY-MM-DD')", "%Y-%m-%d"), ("0 | date('Europe/Oslo')", "tz=")),
    ],
)
def test_what_is_not_a_time_is_refused_with_the_cause(run, expression, advice):
    assert advice in refusal(run.evaluate, "expression", expression).message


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
        "vars.wide[0] ** 7",
        "int('9' * 400)",
        "1.5 // 0",
        "0 ** -1",
        "(-8) ** 0.5",
        "1e999",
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
TOKENS = [*"()[]{},:.|~-*=<1", "is", "not", "if", "else", "in", "row.l", "'a'", "default", "first", "odd", "range"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(TOKENS)))
@example(["1", "~", "not"])
def test_any_run_of_tokens_gives_a_value_or_a_clear_failure(run, tokens):
    outcome = run.define("x", " ".join(tokens), {"k": DATA}, scope=["rows"])
    assert len(outcome.rows) + len(outcome.errors) == 1
