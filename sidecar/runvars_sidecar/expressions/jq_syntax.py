"""Finds the jq programs in a JSON document and tells what they name. libjq is the judge of their syntax."""

import re
from collections.abc import Iterator

import msgspec

from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.inputs import JQ_STATE, Needs
from runvars_sidecar.expressions.layout import Code, Hole, Layout
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Refusal, quoted
from runvars_sidecar.model.invisible import INVISIBLE_SPACE
from runvars_sidecar.model.limits import Limits

NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
OPENING = ("(", "[", "{", "\\(")

_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(:)?')
_MAY_BE_A_PROGRAM = re.compile(r'"[$ \\]')
_MAY_BE_BARE = re.compile(r'\s*+" *+(?:[.\\]|\$(?!\{))')
_IN_CODE = re.compile(rf'\#(?:\\\r?\n|\\.|[^\n])*+|\${NAME}|[(\[{{}}\])"]|{INVISIBLE_SPACE}')
_IN_STRING = re.compile(r'\\.|"', re.DOTALL)
_KEYS = re.compile(rf'(?:\.({NAME})|\.?\["([^"\\]*+)"\]|\."([^"\\]*+)")(?:\.({NAME}))?')
_OPENER = {")": "(", "]": "[", "}": "{"}


def document_layout(document: str, limits: Limits) -> Layout:
    """The document with a hole for each string value that is wholly `${ ... }`, whitespace around it aside."""
    text = values.compact(document, "The document", limits)
    pieces, holes, at = [], [], 0
    for match in _JSON_STRING.finditer(text):
        if match[2] or not _MAY_BE_A_PROGRAM.match(text, match.start()):
            continue
        string = msgspec.json.decode(match[1], type=str).strip(" \t\r\n")
        if string.startswith("${") and string.endswith("}") and _closes_at_its_end(string):
            pieces.append(text[at : match.start()])
            holes.append(Hole((Code(string[2:-1], match.start()),), *match.span()))
            at = match.end()
    pieces.append(text[at:])
    return Layout(pieces, holes)


def with_bare_program(document: str) -> str:
    """An `output.as` or `export.as`, in which a lone string that starts with `.` or `$` is a program as it is."""
    if not _MAY_BE_BARE.match(document):
        return document
    try:
        string = msgspec.json.decode(document, type=str).strip(" \t\r\n")
    except msgspec.DecodeError:
        return document
    if not string.startswith((".", "$")) or string.startswith("${"):
        return document
    return values.string("${" + string + ("\n}" if "#" in string else "}"))


def refusal(fault: Fault, code: str) -> Refusal:
    """The refusal that points into a program."""
    program = "${" + code + "}"
    if fault.offset is None:
        return fault.within(program)
    return fault.within(program, 2, f"in {quoted(program, 40)}, ")


def marks(code: str) -> Iterator[re.Match[str]]:
    """Each quote and comment, and outside those each bracket, `$name` and invisible space.

    An interpolation counts as a pair of brackets.
    """
    resumes_string: list[bool] = []
    at, in_string = 0, False
    while match := (_IN_STRING if in_string else _IN_CODE).search(code, at):
        at, text = match.end(), match[0]
        if text == '"':
            in_string = not in_string
        elif text in OPENING:
            resumes_string.append(in_string)
            in_string = False
        elif text in _OPENER:
            in_string = bool(resumes_string) and resumes_string.pop()
        elif in_string:
            continue
        yield match


def _first_stray(code: str) -> re.Match[str] | None:
    """The first bracket that closes nothing, or the wrong thing."""
    opened: list[str] = []
    for mark in marks(code):
        if mark[0] in _OPENER:
            if not opened or opened.pop() != _OPENER[mark[0]]:
                return mark
        elif mark[0] in OPENING:
            opened.append(mark[0][-1])
    return None


def _closes_at_its_end(string: str) -> bool:
    """False for text such as `${a} and ${b}`. A program with other faults is still a program, so that it fails."""
    code = string[2:-1]
    stray = _first_stray(code)
    return stray is None or stray[0] != "}" or "${" not in code[stray.end() :]


def check_brackets(code: str) -> None:
    """Refuse a program that would close a bracket that it did not open."""
    if stray := _first_stray(code):
        raise Fault(f"This {stray[0]} matches no opening bracket", stray.start())


def names_in(code: str) -> set[str]:
    """The `$names` that a program mentions, without the dollar sign."""
    return {mark[0][1:] for mark in marks(code) if mark[0][0] == "$"}


def code_needs(code: str) -> Needs:
    """What a program may read: all variables unless each `$data` is followed by a fixed key."""
    mentions = [(mark[0][1:], _KEYS.match(code, mark.end())) for mark in marks(code) if mark[0][0] == "$"]
    keys = [key for name, key in mentions if name == "data"]
    variables = frozenset((key[1] or key[2] or key[3] or "", key[4]) for key in keys if key)
    state = frozenset((name, key and key[1]) for name, key in mentions if name in JQ_STATE)
    return Needs(variables, not all(keys), state, varies=True)
