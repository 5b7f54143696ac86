"""What the sidecar evaluates in its own process gives what a child would, and is never much work."""

import json
import math
import random
import tracemalloc
from decimal import Decimal

import pytest

from runvars_sidecar.expressions import jq_shortcuts
from runvars_sidecar.expressions.child.jq_engine import JqEngine
from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.inputs import Inputs, Kind, Row, Source
from runvars_sidecar.expressions.jinja import library
from runvars_sidecar.expressions.lookup import Names
from runvars_sidecar.expressions.meter import Meter, NeedsChild
from runvars_sidecar.expressions.programs import Programs
from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.model.limits import MIB, Limits

LIMITS = Limits()
VALUES = [
    *("null", "false", "0", "3", "-2", "1.10", "0.1", "1e2", "123456789012345", "9007199254740993", '""', '"a\\"é"'),
    *("[]", '[1,{"a":2}]', "{}", '{"a":1,"b":{"a":"x"}}', '{"b":[0],"c":null,"x y":2}'),
]
TERMS = [
    *(".", ".a", ".b.a", '.["x y"]', ".[0]", ".[-1].a", "$data.a", "$data.b[0]", '$data["a"].b', "$data.nope.a"),
    *("$input", "$input.a", "$item", "$nope", "1", "0", "2.50", '"t\\n"', "null", "true", "timestamp", "[]", "{}"),
    *("timestamp_iso8601", "{a}", '{"x y", b: 1}'),
]
FORMS = [
    *("{} + {}", "{} + {}", "{} - {}", "{} * {}", "{}/{}", "{} // {}", "[{}, {}]", "{{a: {}, b: {}}}", "({})"),
    *('"<\\({})\\\\"', "({} | length)", "{} | length", "{}{}", "{}, {}"),
]


def program(chance, depth=3):
    if not depth or chance.random() < 0.3:
        return chance.choice(TERMS)
    return chance.choice(FORMS).format(program(chance, depth - 1), program(chance, depth - 1))


def exact(text):
    return json.loads(text, parse_float=Decimal, object_pairs_hook=lambda pairs: ("object", pairs))


def test_a_jq_shortcut_gives_what_libjq_does():
    chance, libjq, compared = random.Random(1), JqEngine(LIMITS), 0
    for _ in range(1500):
        code = program(chance)
        shortcut = jq_shortcuts.shortcut(code, Meter(math.inf))
        for _ in range(6 if shortcut else 0):
            a, b, dot, given, item = chance.choices(VALUES, k=5)
            inputs = Inputs({"a": a, "b": b}, jq_input=dot, jq_names={"input": given, "item": item}, now=1772359200.5)
            try:
                ours = shortcut(Names(inputs, Row(), LIMITS, Meter()))
            except NeedsChild:
                continue
            (theirs,) = libjq.outcomes(code, inputs, [Row()])
            assert not isinstance(theirs, Refusal), (code, inputs)
            assert exact(ours) == exact(theirs), (code, inputs)
            compared += 1
    assert compared > 2000


ARGUMENTS = [
    "",
    "(data.text)",
    "(data.list)",
    "(999999999)",
    "('', data.text)",
    "('tojson', 999999)",
    "('center', 999999)",
]
GROWING = [
    "{% for a in data.list %}{% for b in data.list %}{% for c in data.list %}{% endfor %}{% endfor %}{% endfor %}",
    "".join(f"{{% for {new} in [[{', '.join(old * 9)}]] %}}" for old, new in zip("1abcdefg", "abcdefgh", strict=True))
    + "{{ h }}"
    + "{% endfor %}" * 8,
    "{{ " + "[" * 30 + "'\"'" + "] ~ ''" * 30 + " }}",
    "{{ " + "{" * 30 + "'\"'" + ": 1}" * 30 + " }}",
    "{{ '\"'" + "|tojson" * 30 + " }}",
    "{{ ['\"']" + "|map('tojson')" * 30 + " }}",
    *("{{ data.text.join(data.list | map('string')) }}", "{{ '1'.zfill(999999999) }}", "{{ 'a' * 999999999 }}"),
    *("{{ range(999999999) }}", "{{ '%.999999999f' % 1 }}", "{{ 1 | tojson(indent=999999999) }}"),
    *(
        f"{{{{ data.{value} | {name}{arguments} }}}}"
        for name in library.FILTERS
        for value in ("text", "list")
        for arguments in ARGUMENTS
    ),
]


@pytest.mark.timeout(600)
def test_no_template_makes_the_sidecar_itself_do_much():
    """Without the meter, these would take gigabytes or hours."""
    inputs = Inputs(data=json.dumps({"text": "a b" * 20_000, "list": [1] * 1000}, separators=(",", ":")))
    programs, finished = Programs(LIMITS), 0
    tracemalloc.start()
    try:
        for template in GROWING:
            before = tracemalloc.get_traced_memory()[0]
            tracemalloc.reset_peak()
            try:
                programs.of(Source(Kind.TEXT_TEMPLATE, template), Meter()).value(Names(inputs, Row(), LIMITS, Meter()))
                finished += 1
            except (NeedsChild, Fault, Refusal):
                pass
            assert tracemalloc.get_traced_memory()[1] - before < 2 * MIB, template
    finally:
        tracemalloc.stop()
    assert 0 < finished < len(GROWING)
