"""Splits a template at its placeholders and decides its shape from the author's text alone, in linear time."""

import re

import msgspec

from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.layout import Hole, Layout, check_keys
from runvars_sidecar.model import values
from runvars_sidecar.model.limits import Limits

_IN_A_PLACEHOLDER = re.compile(
    r"""
      "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+'
    | (?P<escaped> \\"(?:[^"\\]|\\[^"\\]|\\\\(?:\\.|[^"\\]))*+\\" | \\[nrt] )
    | (?P<brace> [{}] )
    | (?P<unclosed> ["'] )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_MARK = "\ue000"
"""Stands for a placeholder in a string while the shape is worked out. It continues no escape sequence."""


def split(template: str) -> tuple[list[str], list[Hole]]:
    """The text around the placeholders, and the placeholders."""
    pieces, holes, at = [], [], 0
    while (opening := template.find("{{", at)) >= 0:
        pieces.append(template[at:opening])
        hole, at = _placeholder(template, opening + 2)
        holes.append(hole)
    pieces.append(template[at:])
    return pieces, holes


def _placeholder(template: str, start: int) -> tuple[Hole, int]:
    """The placeholder whose code begins at `start`, and where the text goes on."""
    depth, escaped = 0, False
    for token in _IN_A_PLACEHOLDER.finditer(template, start):
        if token.lastgroup == "unclosed":
            raise Fault("This quote is never closed", token.start()).within(template)
        escaped |= token.lastgroup == "escaped"
        if token.lastgroup != "brace":
            continue
        if token[0] == "{":
            depth += 1
        elif depth:
            depth -= 1
        elif template.startswith("}}", token.start()):
            code = template[start : token.start()]
            return Hole(_unescaped(code, template, start) if escaped else code, start), token.start() + 2
    advice = ' For the braces themselves, write {{ "{{" }}.'
    raise Fault("This placeholder is never closed", start - 2, advice).within(template)


def _unescaped(code: str, template: str, start: int) -> str:
    """A JSON encoder escapes the quotes of a placeholder in a string. Jinja has no other use for such a backslash."""
    try:
        return msgspec.json.decode(f'"{code}"', type=str)
    except msgspec.DecodeError:
        raise Fault("This placeholder has a backslash outside its quotes", start - 2).within(template) from None


def _trimmed(pieces: list[str], holes: list[Hole]) -> tuple[list[str], list[Hole]]:
    """Jinja's `{{- x -}}`, which drops the whitespace beside it. Otherwise the first dash would negate."""
    for index, hole in enumerate(holes):
        code = hole.code
        if code[:1] == "-" and code[1:2].isspace():
            code, pieces[index] = " " + code[1:], pieces[index].rstrip()
        if code[-1:] == "-" and code[-2:-1].isspace():
            code, pieces[index + 1] = code[:-1], pieces[index + 1].lstrip()
        holes[index] = Hole(code, hole.start)
    return pieces, holes


def text_layout(template: str) -> Layout:
    """The layout of a template whose result is a string."""
    return _as_string(*_trimmed(*split(template)))


def value_layout(template: str, limits: Limits) -> Layout:
    """The layout of a template that is JSON around its placeholders, or else a bare string."""
    pieces, holes = _trimmed(*split(template))
    placed, in_string = [], False
    for piece, hole in zip(pieces, holes, strict=False):
        in_string ^= _ESCAPE.sub("", piece).count('"') % 2 == 1
        placed.append(Hole(hole.code, hole.start, in_string))
    layout = Layout(pieces, placed)
    # The spaces keep `-{{ a }}` and `{{ a }}.{{ b }}` from passing as one number.
    sample = layout.joined([f"{_MARK}{n}{_MARK}" if hole.in_string else " 0 " for n, hole in enumerate(placed)])
    try:
        msgspec.json.decode(sample, type=msgspec.Raw)
    except msgspec.DecodeError:
        return _as_string(pieces, holes)
    except RecursionError:
        raise limits.exceeded("max_json_depth", "The template has nesting that") from None
    keys = check_keys(values.compact(sample, "The template", limits))
    return Layout(pieces, placed, computed_keys=bool(holes) and any(_MARK in key for key in keys))


def _as_string(pieces: list[str], holes: list[Hole]) -> Layout:
    escaped = [values.string(piece)[1:-1] for piece in pieces]
    escaped[0] = '"' + escaped[0]
    escaped[-1] += '"'
    return Layout(escaped, [Hole(hole.code, hole.start, in_string=True) for hole in holes])
