"""Holds expressions and statements to stock Jinja2, wherever the manual does not say that they differ.

So the inputs here have nothing undefined, order no mixed types, and print no boolean, null or array as text. Their
fractions are halves and quarters, which doubles hold exactly.
"""

import json
from collections.abc import Iterator

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.expressions.caller import Caller, refusal

DATA = {
    "n": 3,
    "half": 0.5,
    "s": " Ab,c d ",
    "l": [4, -5, 6, 4],
    "o": {"k": 2, "B": 1},
    "rows": [{"id": 2, "g": "x"}, {"id": 1, "g": "Y"}, {"id": 3, "g": "x"}],
}
STOCK = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)


def forms(*templates, **parts):
    """Any of these, with each `{name}` filled from the strategy of that name."""
    return st.one_of(
        st.fixed_dictionaries({name: part for name, part in parts.items() if f"{{{name}}}" in each}).map(
            each.format_map
        )
        for each in templates
    )


integers = st.deferred(
    lambda: (
        st.sampled_from(["0", "1", "2", "0x10", "data.n", "data.l[1]", "data.l.2", "data['o'].k", "data.l[-1]"])
        | forms(
            *(
                "{a} + {b}",
                "{a} - {b}",
                "{a} * {b}",
                "({a}) // ({b})",
                "({a}) % ({b})",
                "({a} or {b})",
                "({a} and {b})",
            ),
            *("-({a})", "({a})|abs", "({a}) ** 2", "({a} if {c} else {b})", "{l}|length", "{l}|sum", "({t})|length"),
            *("({l} + [{a}])|max", "({l} + [{a}])|first", "({x})|int", "({a})|default(9)", "{{'k': {a} }}.k"),
            *("({t})|wordcount", "({t}).count('a')", "data.rows|sum(attribute='id')", "({x})|round|int"),
            a=integers,
            b=integers,
            x=numbers,
            c=conditions,
            l=lists,
            t=texts,
        )
    )
)
numbers = st.deferred(
    lambda: (
        integers
        | st.sampled_from(["1.5", "data.half", "2.25"])
        | forms("{x} + {y}", "{x} - {y}", "({x}) * ({a})", "({x}) / 4", "({x}) % 2", x=numbers, y=numbers, a=integers)
    )
)
conditions = st.deferred(
    lambda: (
        st.sampled_from(["true", "false", "data.n is defined", "data.s is string", "data.o is mapping"])
        | forms(
            *("{x} < {y}", "{x} <= {y} == {a}", "{x} != {y} > {a}", "not {c}", "{c} and {d}", "({c} or {d})"),
            *(
                "{a} in {l}",
                "{a} not in {l}",
                "({t}) < ({u})",
                "({t}) in ({u})",
                "(({a}) is odd)",
                "(({x}) is ge({y}))",
            ),
            *("(({a}) is divisibleby 3)", "({t}).startswith({u})", "(({t}) is lower)"),
            a=integers,
            x=numbers,
            y=numbers,
            c=conditions,
            d=conditions,
            l=lists,
            t=texts,
            u=texts,
        )
    )
)
texts = st.deferred(
    lambda: (
        st.sampled_from(["'a'", '""', "'é\\n'", "data.s", "data.rows[1].g"])
        | forms(
            *("{t} ~ {u}", "{t} ~ ({a})", "(({t}) + ({u}))", "({t})[1:]", "({t})[::-1]", "({t})|replace('a', {u})"),
            *(f"({{t}})|{name}" for name in ("upper", "lower", "title", "capitalize", "trim", "urlencode", "reverse")),
            *("({t})|center(9)", "({t})|truncate(5, true, '.', 0)", "({t})|indent(2)", "({t}).strip()", "'-' * 2"),
            *("{l}|join({t})", "'%s:%05.2f:%3d'|format({t}, {x}, {a})", "({t} if {c} else {u})", "({a})|string"),
            *("data.rows|sort(attribute='g')|join(',', attribute='id')", "({t}).split(',')|last"),
            *("data.rows|groupby('g')|map(attribute='grouper')|join", "data.o|dictsort|map('first')|join"),
            t=texts,
            u=texts,
            a=integers,
            x=numbers,
            l=lists,
            c=conditions,
        )
    )
)
lists = st.deferred(
    lambda: (
        st.sampled_from(["[]", "data.l", "data.rows|map(attribute='id')|list", "data.o.values()|list", "range(3)|list"])
        | forms(
            *("[{a}, {b}]", "({l} + {m})", "({l})[1:3]", "{l}|sort", "{l}|sort(reverse=true)", "{l}|unique|list"),
            *("{l}|reverse|list", "{l}|select('gt', {a})|list", "{l}|reject('odd')|list", "{l}|map('abs')|list"),
            *("{l}|batch(2)|map('sum')|list", "data.rows|selectattr('id', 'ge', {a})|map(attribute='id')|list"),
            a=integers,
            b=integers,
            l=lists,
            m=lists,
        )
    )
)
templates = st.deferred(
    lambda: (
        st.sampled_from(["", "a ", "\n b\n"])
        | forms(
            *("{p}{q}", "{{{{ {t} }}}}", " {{{{- {a} -}}}} ", "{{% if {c} %}}{p}{{% endif %}}"),
            "{{% if {c} -%}} {p}{{% elif {a} %}}{q} {{%- else %}}-{{% endif %}}",
            "{{% for x in {l} %}}{{{{ x }}}}/{{{{ loop.revindex }}}}{p}{{% else %}}{q}{{% endfor %}}",
            "{{% for x in {l} %}}{{{{ loop.cycle(1, 2) }}}}{{% if not loop.first %}}{p}{{% endif %}}{{% endfor %}}",
            "{{% for k, v in data.o.items() if v > {a} %}}{{{{ k ~ v ~ loop.length }}}}{p}{{% endfor %}}",
            p=templates,
            q=templates,
            t=texts,
            a=integers,
            c=conditions,
            l=lists,
        )
    )
)


@pytest.fixture(scope="module")
def run(sidecar):
    return Caller(sidecar.stub, "against-jinja2")


def check(run, kind, source, stock):
    def ours():
        return json.loads(run.evaluate(kind, source, data_json=json.dumps(DATA)))

    try:
        expected = stock()
    except ZeroDivisionError:
        assert refusal(ours).reason == "EXPRESSION_FAILED"
    else:
        found = ours()
        assert found == (list(expected) if isinstance(expected, Iterator) else expected)
        assert isinstance(found, bool) == isinstance(expected, bool)


@settings(max_examples=400)
@given(numbers | conditions | texts | lists)
def test_an_expression_gives_what_jinja2_does(run, expression):
    check(run, "expression", expression, lambda: STOCK.compile_expression(expression)(data=DATA))


@settings(max_examples=150)
@given(templates)
def test_a_template_gives_what_jinja2_does(run, template):
    check(run, "text_template", template, lambda: STOCK.from_string(template).render(data=DATA))
