import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runvars_sidecar.cli.workflow.document import Unrunnable, read_workflow
from runvars_sidecar.cli.workflow.document_error import DocumentError
from runvars_sidecar.cli.workflow.yaml_nodes import read_yaml
from tests.cli.values import json_values

ONE_TASK = "do:\n  - first:\n      set:\n        city: Zürich\n        note: |\n          a\n          b\n"


def faults_of(text):
    with pytest.raises(Unrunnable) as caught:
        read_workflow(text.encode())
    return [(fault.line, str(fault)) for fault in caught.value.faults]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[
            (text, json.dumps(text))
            for text in ("no", "Yes", "on", "2027-01-02", "1_000", "12:30", "0b11", "-0x1", "=")
        ],
        *[(number, number) for number in ("1.10", "9007199254740993", "1" + "0" * 40, "-0.0", "1e3", "1.5E-7", "0")],
        *[("0o17", "15"), ("0x1F", "31"), ("017", "17"), ("+1", "1"), (".5", "0.5"), ("-1.", "-1.0"), ("00", "0")],
        *[("~", "null"), ("", "null"), ("NULL", "null"), ("True", "true"), ("tRue", '"tRue"'), ("<<", '"<<"')],
        *[("'1'", '"1"'), ("!!str 1.10", '"1.10"'), ("! 12", '"12"'), ('!!int "7"', "7"), ("{1: a}", '{"1":"a"}')],
    ],
)
def test_scalars_mean_what_the_core_schema_says(typed, meant):
    assert read_yaml(f"key: {typed}".encode()).json() == f'{{"key":{meant}}}'


@given(json_values, st.sampled_from([None, 2, "\t"]), st.sampled_from([",", ", "]))
def test_any_json_is_read_as_json(value, indent, comma):
    text = json.dumps({"key": value}, indent=indent, separators=(comma, ":"))
    assert json.loads(read_yaml(text.encode()).json()) == {"key": value}


@given(st.text("-?:,[]{}#&*!|>'\"%@`\\ \n\tab1.<$\xa0\u200b", max_size=24))
def test_any_text_is_read_or_refused_with_a_line(text):
    try:
        json.loads(read_yaml(text.encode()).json())
    except DocumentError as fault:
        assert 1 <= fault.line <= text.count("\n") + 1  # noqa: PT017


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(encoding):
    (step,) = read_workflow(ONE_TASK.replace("\n", "\r\n").encode(encoding)).steps
    assert step.set_json == '{"city":"Zürich","note":"a\\nb\\n"}'


def test_another_encoding_is_refused_at_its_line():
    with pytest.raises(DocumentError, match="UTF-8") as caught:
        read_yaml(ONE_TASK.encode("cp1252"))
    assert caught.value.line == 4


def test_a_bare_word_in_json_is_not_taken_for_text():
    with pytest.raises(DocumentError, match="NaN"):
        read_yaml(b'{"a": NaN}', is_json=True)


def test_anchors_and_merges_are_expanded():
    text = b"a: &base {x: 1, y: 2}\nb: *base\nc: {x: 0, <<: *base}\nd: {<<: [{y: 3}, *base], x: 4}\ne: {'<<': 1}"
    assert json.loads(read_yaml(text).json()) == {
        "a": {"x": 1, "y": 2},
        "b": {"x": 1, "y": 2},
        "c": {"x": 0, "y": 2},
        "d": {"y": 3, "x": 4},
        "e": {"<<": 1},
    }


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\nb: 2\na: 3", 3, "also on line 1"),
        ("a: 1\nb: .inf", 2, ".inf"),
        ("a: 1e999", 1, "1e999"),
        ("a: 0x" + "f" * 5000, 1, "not a number"),
        ("a: &x [*x]", 1, "*x"),
        ("a: !!binary aGk=", 1, "!!binary"),
        ("a: !!python/object:os.system {}", 1, "!!python"),
        ("a: !!int x", 1, "!!int"),
        ("a: {{ vars.x }}", 1, "quotes"),
        ("a:\n\tb: 1", 2, "tabs"),
        ('a: "\\ud800"', 1, "surrogate"),
        ("a: 1\n---\nb: 2", 2, "second document"),
        ("%YAML 1.1\n---\na: no", 2, "1.2"),
        ('a: é\nb: "x\x85y"', 2, "\\u0085"),
        ("# nothing\n", 1, "empty"),
        ("[" * 1000, 1, "nested"),
        ("- &a0 [xxxxxxxx]\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(30)), 7, "expand"),
        ("- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(300)), 200, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_refused_at_its_line(text, line, cause):
    with pytest.raises(DocumentError, match=re.escape(cause)) as caught:
        read_yaml(text.encode()).json()
    assert caught.value.line == line


def test_nested_lists_become_steps_in_order_with_keys_of_their_own():
    workflow = read_workflow(b"""
        document: {dsl: 1.0.0, name: orders}
        do:
          - outer:
              do:
                - same: {set: {a: 1}, metadata: {limit: .inf}}
                - same: {set: "${ {a: 2} }"}
              export: {as: "${ . }"}
        output: {as: "${ .a }"}
    """)
    assert workflow.name == "orders"
    assert [(step.name, step.set_json, step.output_as_json, step.export_as_json) for step in workflow.steps] == [
        ("same", '{"a":1}', None, None),
        ("same", '"${ {a: 2} }"', None, None),
        ("outer", None, None, '"${ . }"'),
        ("output", None, '"${ .a }"', None),
    ]
    assert len({step.key for step in workflow.steps}) == 4


def test_everything_unsupported_is_named_with_its_task_and_line():
    faults = faults_of("""use: {}
do:
  - fetch: {call: http, with: {}}
  - loop: {for: {in: x}, do: []}
  - outer:
      do:
        - jump: {set: {a: 1}, then: end}
        - maybe: {set: {a: 1}, if: "${ true }"}
  - typed: {set: {a: 1}, output: {schema: {}}}
  - dotted: {set: {a.b: 1}}
  - listed: {set: [1]}
  - huge: {set: {a: .nan}}
  - bare: {}
""")
    expected = [
        (1, "workflow", "use"),
        (3, "fetch", "call"),
        (4, "loop", "for"),
        (7, "jump", "then"),
        (8, "maybe", "if"),
        (9, "typed", "output.schema"),
        (10, "dotted", "a.b"),
        (11, "listed", "set"),
        (12, "huge", ".nan"),
        (13, "bare", "set"),
    ]
    for (line, message), (expected_line, *words) in zip(faults, expected, strict=True):
        assert line == expected_line
        assert all(word in message for word in words)


@pytest.mark.parametrize("text", ["[]", "document: {}", "do: []", "do: {a: {set: {}}}", "do:\n- a:\n  set: {b: 1}"])
def test_a_document_of_the_wrong_shape_is_refused(text):
    assert len(faults_of(text)) == 1
