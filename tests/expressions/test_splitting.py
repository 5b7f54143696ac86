"""The code that reads sources, with no sidecar. To fuzz it: `pip install atheris`, then run this file as a module."""

import contextlib
import json
import math
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runvars_sidecar.expressions import templates
from runvars_sidecar.expressions.cache import Cache
from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.inputs import Kind, Needs, Source
from runvars_sidecar.expressions.meter import Meter
from runvars_sidecar.expressions.programs import Programs
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits

LIMITS = Limits()
FRAGMENTS = [
    *("{{", "}}", "{{ data.a }}", "{{ vars.b-c.0 }}", '{{ VAR("}}") }}', "{{ {'a':{}} }}", '{{ VAR(\\"a\\") }}'),
    *"{}[]\"'\\,: \n\0é😀\ue000",
    *("{% if 1 %}", "{% endif %}"),
    *('"a"', '"k":', "1", "-", ".", "e", "null", "\\u00", "\\ud83d", "{#", "{%", '"${', '}"', "$data", "\\(", ")", "#"),
]


def compiled(kind, text):
    return Programs(LIMITS).of(Source(kind, text), Meter(math.inf))


def shape(value):
    """The structure without the text of its keys and strings."""
    if isinstance(value, dict):
        return {"object": [shape(each) for each in value.values()]}
    return [shape(each) for each in value] if isinstance(value, list) else "" if isinstance(value, str) else value


def check_source(text):
    """Any text is refused cleanly, or gives JSON whose shape the strings put into it cannot change."""
    for kind in Kind:
        try:
            layout = compiled(kind, text).layout
            count = len(layout.holes)
            tame = layout.fill([f'"<{n}>"' for n in range(count)], LIMITS)
            wild = layout.fill([json.dumps(f'{n}\\",{{{{"x":[}}}}\n\\') for n in range(count)], LIMITS)
        except (Refusal, Fault) as refused:
            reasons = [Reason.EXPRESSION_FAILED, Reason.INVALID_VALUE, Reason.LIMIT_EXCEEDED]
            assert refused.reason in reasons + [Reason.INVALID_NAME] * (kind is Kind.NAME)  # noqa: PT017
            continue
        assert shape(json.loads(tame)) == shape(json.loads(wild))
        if kind is Kind.TEXT_TEMPLATE:
            pieces, holes = templates.split(text)
            assert json.loads(tame) == "".join(f"{piece}<{n}>" for n, piece in enumerate(pieces[:-1])) + pieces[-1]
            if "-" not in text:
                assert (
                    "".join(p + text[h.start : h.end] for p, h in zip(pieces, holes, strict=False)) + pieces[-1] == text
                )


def test_any_source_is_refused_or_keeps_its_shape():
    chance = random.Random(3)
    for _ in range(5000):
        check_source("".join(chance.choices(FRAGMENTS, k=chance.randrange(10))))


@pytest.mark.parametrize(
    "unit", ["{{", "{", "{{a}}", '{{"', '\\"', '{{\\"', "\\", '"${', "[", "vars.", "$data", "#\\", "{% ", "[1,", "a-"]
)
def test_a_long_hostile_source_is_read_in_linear_time(unit):
    """Quadratic work on this much would outlast the test's timeout."""
    text = unit * (200_000 // len(unit))
    outcomes = []
    for kind, source in [*((kind, text) for kind in Kind), (Kind.JQ, json.dumps("${" + text + "}"))]:
        with contextlib.suppress(Refusal, Fault):
            outcomes.append(compiled(kind, source))
    assert outcomes


@pytest.mark.parametrize(
    ("kind", "text", "variables", "more"),
    [
        (Kind.TEMPLATE, "{{ vars.batch-id }} {{ vars.user.email.x }}", {("batch-id", None), ("user", "email")}, {}),
        (Kind.EXPRESSION, "vars.a[1:vars.n]", {("a", None), ("n", None)}, {}),
        (Kind.EXPRESSION, 'vars["c"][0] ~ VAR("d").e ~ VAR("f", 1).g', {("c", "0"), ("d", "e"), ("f", None)}, {}),
        (Kind.EXPRESSION, "vars.o.get('k') ~ data.vars ~ 'vars'", {("o", None)}, {}),
        (Kind.EXPRESSION, "exec.runId", {("runId", None)}, {"built_ins": {"runId"}}),
        (
            Kind.TEXT_TEMPLATE,
            "{% for x in vars.a.b %}{{ input.c.d }}{% endfor %}",
            {("a", "b")},
            {"state": {("input", "c")}},
        ),
        (
            Kind.JQ,
            '"${ $data.a.b + $data[\\"c\\"] + $input }"',
            {("a", "b"), ("c", None)},
            {"state": {("input", None)}, "varies": True},
        ),
        (
            Kind.JQ,
            '"${ \\"$data \\\\($context)\\" # $output\\n }"',
            set(),
            {"state": {("context", None)}, "varies": True},
        ),
        (Kind.TEMPLATE, "{{ data.a | default(uuid()) }}", set(), {"varies": True}),
        (Kind.TEXT_TEMPLATE, "{% if data.a %}{{ now().lower() }}{% endif %}", set(), {"varies": True}),
        (Kind.TEMPLATE, "{{ data.now ~ 'uuid()' }}", set(), {}),
    ],
)
def test_a_source_needs_only_what_it_names(kind, text, variables, more):
    assert compiled(kind, text).needs == Needs(variables, False, **more)


@pytest.mark.parametrize("text", ["vars", "vars[data.k]", 'VAR("a" ~ data.k)', 'vars.get("a")'])
def test_a_computed_name_needs_every_variable(text):
    assert compiled(Kind.EXPRESSION, text).needs.all_variables


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 40))))
def test_the_cache_stays_within_its_bounds(entries):
    cache = Cache(most_entries=8, most_bytes=100)
    for key, size in entries:
        cache.put(key, size, size)
        assert size > 25 or cache.get(key)
    kept = [size for key in range(21) if (size := cache.get(key))]
    assert len(kept) <= 8
    assert sum(kept) <= 100


if __name__ == "__main__":
    import atheris

    def fuzz(data):
        check_source("".join(FRAGMENTS[byte % len(FRAGMENTS)] if byte > 127 else chr(byte) for byte in data))

    atheris.instrument_all()
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
