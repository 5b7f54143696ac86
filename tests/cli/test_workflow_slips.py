"""What YAML reads otherwise than its author meant is refused with the cause, and never run as something else."""

import json
import re

import pytest

from runvars_sidecar.cli.workflow.document import Unrunnable, read_workflow

TASK = "do:\n  - first:\n      set:\n        a: 1\n"
"""The cases below go on from here, at line 5, and are indented as a member of `set`."""


def document(rest):
    return TASK + "".join(f"        {line}\n" for line in rest.split("\n"))


def shaped(rest):
    return document(rest).replace(TASK, TASK + "      output:\n")


def assert_refused(text, line, cause, encoding="utf-8", **options):
    with pytest.raises(Unrunnable) as caught:
        read_workflow(text.encode(encoding), **options)
    (fault,) = caught.value.faults
    assert (fault.line, cause in str(fault)) == (line, True), str(fault)


@pytest.mark.parametrize(
    ("rest", "line", "cause"),
    [
        ("o: ${ {a: 1} }", 5, "`: `"),
        ('o: ${ "total: \\(.n)" }', 5, "`: `"),
        ("o: ${ .a\n  | {a: 1} }", 5, "`: `"),
        ("o: ${ {a:\n  1} }", 5, "`: `"),
        ("o:\n  ${ {a: 1} }", 6, "`: `"),
        ("o:\n  - ${ {a: 1} }", 6, "`: `"),
        ('o:\n  - ${ "a}: b" }', 6, "`: `"),
        ("o:\n  - ${ {a: {b: 1}} }", 6, "`: `"),
        ('o: ${ "item #1" }', 5, "` #`"),
        ('o: ${ {a} | "item #1" }', 5, "` #`"),
        ('o: ${ "{a} #1" }', 5, "` #`"),
        ("o: ${ {a} # why\n  | .a }", 5, "` #`"),
        ("o: [${ .a }, 2]", 5, "inside YAML's"),
        ("o: {b: ${ .a }}", 5, "inside YAML's"),
        ("o: [\n  1,\n  ${ .a, .b }]", 7, "inside YAML's"),
        ("o: ${ .a", 5, "no `}`"),
        ("o: >\n  ${ .a # why\n  + 1 }", 5, "joins the lines"),
        ("o: '${ .a # why\n  + 1 }'", 5, "joins the lines"),
        ('o: "${ "a" }"', 5, "single quotes"),
        ("o: ${ 1 +\xa02 }", 5, "no-break space"),
        ("o: |\n  \xa0${ 1 }", 5, "no-break space"),
    ],
)
def test_a_program_that_yaml_misreads_is_refused_with_the_cause(rest, line, cause):
    assert_refused(document(rest), line, cause)
    assert_refused(document(rest).replace("\n", "\r\n"), line, cause, "utf-16")


@pytest.mark.parametrize(
    ("rest", "line", "cause"),
    [
        ("as: $context + {seen: .id}", 6, "`: `"),
        ("as:\n  $context + {seen: .id}", 7, "`: `"),
        ("as:\n  .a | def f: 1; f", 7, "`: `"),
        ('as: .name + " #1"', 6, "` #`"),
        ("{as: .items[0]}", 6, "inside YAML's"),
        ("as: >\n  .a # why\n  + 1", 6, "joins the lines"),
        *((f"as: {data}", 6, "YAML data") for data in ("{id: .id}", "{id}", "{a, b}", "[.a, 1]", "{a: {b: $input}}")),
    ],
)
def test_a_bare_program_that_yaml_misreads_is_refused_with_the_cause(rest, line, cause):
    assert_refused(shaped(rest), line, cause)


@pytest.mark.parametrize(
    ("rest", "value"),
    [
        ("o: ${ .a } # a comment }", "${ .a }"),
        ('o: ${ "\\("{")" + "\\"(" } # a comment', '${ "\\("{")" + "\\"(" }'),
        ("o: ${ {a:1}\n  | .a }", "${ {a:1} | .a }"),
        ("o: ${HOME}/bin (or\xa0not # a comment", "${HOME}/bin (or\xa0not"),
        ("o: '${ {a: \"\xa0#1\"} }'", '${ {a: "\xa0#1"} }'),
        ("o: |\n  ${ {a: 1} # why\n  | .a }", "${ {a: 1} # why\n| .a }\n"),
        ('o: >\n  ${ "#1"\n  + "b" # why\n  }', '${ "#1" + "b" # why }\n'),
        ("o:\n  ${ key }: ${ 1 }", {"${ key }": "${ 1 }"}),
        ('o: $5 for 6" # inches', '$5 for 6"'),
        ("o: [.pdf, {id}]", [".pdf", {"id": None}]),
        ("o: Note:\xa010\xa0km, item\xa0#5", "Note:\xa010\xa0km, item\xa0#5"),
        ("o:\n  - Prix\xa0:\xa010", ["Prix\xa0:\xa010"]),
        ("o: '\xa0a:\xa0'", "\xa0a:\xa0"),
        ("o: |\n  \u3000a:\xa0b", "\u3000a:\xa0b\n"),
    ],
)
def test_what_yaml_reads_as_it_was_meant_is_kept(rest, value):
    (step,) = read_workflow(document(rest).encode()).steps
    assert json.loads(step.set_json)["o"] == value


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *((".id # a comment", ".id"), ("'$context + {seen: .id}'", "$context + {seen: .id}"), ("$a[0]", "$a[0]")),
        *(("{ext: '.pdf', price: $5, none: }", {"ext": ".pdf", "price": "$5", "none": None}), ("[.5]", [0.5])),
    ],
)
def test_a_bare_program_and_plain_data_reach_the_sidecar_as_typed(typed, value):
    (step,) = read_workflow(shaped(f"as: {typed}").encode()).steps
    assert json.loads(step.output_as_json) == value


SPACES = {"\xa0": "no-break space", "\u202f": "U+202F", "\u3000": "U+3000", "\u200b": "U+200B", "\ufeff": "U+FEFF"}
SPACED = """\
document: {dsl: 1.0.0, name: "a"}
do:
  - first:
      set:
        id: ${uuid}
        list:
          - 1
          - name: 'a'
        text: |
          a

        last: 2 # comment
"""


@pytest.mark.parametrize("space", SPACES)
def test_an_invisible_space_anywhere_in_the_syntax_is_named_with_its_line(space):
    swapped = [(found.start(), found.end()) for found in re.finditer("(?<!#) ", SPACED)]
    added = [(found.start(),) * 2 for found in re.finditer("(?<!comment)[:\n]", SPACED)]
    for start, end in swapped + added:
        line = SPACED.count("\n", 0, start) + 1
        is_in_the_text_block = line == 10 and start > SPACED.index("          a\n") + 8
        if not is_in_the_text_block:
            assert_refused(SPACED[:start] + space + SPACED[end:], line, SPACES[space])


def test_an_invisible_space_in_json_is_named():
    assert_refused('{"do": [\n{"a":\xa0{"set": {}}}]}', 2, "no-break space", is_json=True)


def test_an_invisible_space_in_text_is_not_blamed_for_another_fault():
    assert_refused(document("o: 'a:\xa0b'\nb: 1\n c: 2"), 7, "not valid YAML")
