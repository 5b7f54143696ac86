"""Splits a template at its placeholders and decides its shape from the author's text alone, in linear time.

A template that is JSON, with each placeholder in the place of a value or inside a string, gives that structure. Any
other gives a string. One that opens as an object or an array and has a slip, such as `{a: 1}` or `[1, 2`, gets
INVALID_VALUE, while `[urgent]` and `[1, 2] are missing` are text. What a placeholder gives is never parsed again.

Inside text, a string appears as itself and any other value as compact JSON. For two opening braces, write `{{ "{{" }}`.
A templated name gets INVALID_NAME if a placeholder gives null, an array or an object, or is a path to an empty string,
so that rows with a missing field don't pile up under one name.
"""

import re
from collections.abc import Sequence

import msgspec

from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.layout import Code, Hole, Layout, check_keys
from runvars_sidecar.model import json_slips, values
from runvars_sidecar.model.errors import Reason
from runvars_sidecar.model.limits import Limits

_OPENING = re.compile(r"\{\{(?:-(?=\s))?|\{%[-+]?(?=\s*+(?P<keyword>if|elif|else|endif|for|endfor)\b)")
_NOT_IN_A_BLOCK = re.compile(r"\{%[-+]?\s*+(?P<word>else_?if|elsif|elif|else|break|continue)\b", re.IGNORECASE)
"""As text, these would make a block take a branch or a pass that its author did not mean."""

_IN_CODE = re.compile(
    r"""
      "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+'
    | (?P<escaped> \\"(?:[^"\\]|\\[^"\\]|\\\\(?:\\.|[^"\\]))*+\\" | \\[nrt] )
    | (?P<brace> [{}] )
    | (?P<unclosed> ["'] )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_SPACES = re.compile(r'("(?:[^"\\]|\\.)*+"?)|[ \t\r\n]++', re.DOTALL)
_MARK = "\ue000"
"""Stands for a placeholder in a string while the shape is worked out. It continues no escape sequence."""


def split(template: str) -> tuple[list[str], list[Hole]]:
    """The text around the holes, and the holes. A statement is one hole, with all that it encloses."""
    pieces: list[str] = []
    holes: list[Hole] = []
    parts: list[str | Code] = []
    open_tags: list[re.Match[str]] = []
    at, start, trims_next = 0, 0, False
    while True:
        opening = _OPENING.search(template, at)
        text = template[at : opening.start() if opening else None]
        if open_tags and (stray := _NOT_IN_A_BLOCK.search(text)):
            advice = " A block has elif and else, and a loop can leave out elements with {% for x in xs if … %}."
            raise Fault(f"There is no {{% {stray['word']} %}}", at + stray.start(), advice)
        # Jinja's dashes, as in `{{- x -}}`, drop the whitespace beside them.
        text = text.lstrip() if trims_next else text
        (parts if open_tags else pieces).append(text.rstrip() if opening and opening[0].endswith("-") else text)
        if opening is None:
            break
        start = start if open_tags else opening.start()
        code, at, trims_next = _code(template, opening)
        parts.append(code)
        _follow_nesting(opening, open_tags)
        if not open_tags:
            holes.append(Hole(tuple(parts), start, at))
            parts = []
    if open_tags:
        keyword = open_tags[-1]["keyword"]
        raise Fault(f"This {{% {keyword} %}} has no {{% end{keyword} %}}", open_tags[-1].start())
    return pieces, holes


def _follow_nesting(opening: re.Match[str], open_tags: list[re.Match[str]]) -> None:
    keyword = opening["keyword"]
    if keyword in ("if", "for"):
        open_tags.append(opening)
    elif keyword and not open_tags:
        advice = ' For the text itself, write {{ "{%" }} in place of {%.'
        raise Fault(f"This {{% {keyword} %}} has no {{% if %}} or {{% for %}} before it", opening.start(), advice)
    elif keyword in ("endif", "endfor"):
        open_tags.pop()


def _code(template: str, opening: re.Match[str]) -> tuple[Code, int, bool]:
    """The code of a placeholder or tag, where the text goes on, and whether its first whitespace is dropped."""
    start, is_tag, depth, escaped = opening.end(), bool(opening["keyword"]), 0, False
    for token in _IN_CODE.finditer(template, start):
        if token.lastgroup == "unclosed":
            raise Fault("This quote is never closed", token.start())
        escaped |= token.lastgroup == "escaped"
        if token.lastgroup != "brace":
            continue
        if token[0] == "{":
            depth += 1
        elif depth:
            depth -= 1
        elif template.startswith("%}" if is_tag else "}}", end := token.start() - is_tag):
            text = _unescaped(template[start:end], opening.start()) if escaped else template[start:end]
            trims = text.endswith("-") and (is_tag or text[-2:-1].isspace())
            return Code(text[:-1] if trims or (is_tag and text.endswith("+")) else text, start, is_tag), end + 2, trims
    if is_tag:
        raise Fault("This tag is never closed with %}", opening.start())
    raise Fault("This placeholder is never closed", opening.start(), ' For the braces themselves, write {{ "{{" }}.')


def _unescaped(code: str, offset: int) -> str:
    """A JSON encoder escapes the quotes of a placeholder in a string. Jinja has no other use for such a backslash."""
    try:
        return _string_of(code)
    except msgspec.DecodeError:
        raise Fault("This placeholder has a backslash outside its quotes", offset) from None


def _string_of(inside_quotes: str) -> str:
    return msgspec.json.decode(f'"{inside_quotes}"', type=str)


def text_layout(template: str) -> Layout:
    """The layout of a template whose result is a string."""
    return _as_string(*split(template))


def value_layout(template: str, limits: Limits) -> Layout:
    """The layout of a template that is JSON around its placeholders, or else a bare string."""
    pieces, holes = split(template)
    in_string = False
    for piece, hole in zip(pieces, holes, strict=False):
        in_string ^= _ESCAPE.sub("", piece).count('"') % 2 == 1
        hole.in_string = in_string
    try:
        layout = Layout(pieces, [_in_json(hole) for hole in holes])
        # The spaces keep `-{{ a }}` and `{{ a }}.{{ b }}` from passing as one number.
        sample = layout.joined([f"{_MARK}{n}{_MARK}" if hole.in_string else " 0 " for n, hole in enumerate(holes)])
        msgspec.json.decode(sample, type=msgspec.Raw)
    except msgspec.DecodeError:
        _refuse_a_slip(template, holes)
        return _as_string(pieces, holes)
    except RecursionError:
        raise limits.exceeded("max_json_depth", "The template has nesting that") from None
    keys = check_keys(values.compact(sample, "The template", limits))
    starts = ["", *('"' * hole.in_string for hole in holes)]
    compact = [_SPACES.sub(r"\1", start + piece)[len(start) :] for start, piece in zip(starts, pieces, strict=True)]
    return Layout(compact, layout.holes, computed_keys=bool(holes) and any(_MARK in key for key in keys))


def _in_json(hole: Hole) -> Hole:
    """A statement gives text, so in JSON it can only stand within one string, whose escapes its own text has too."""
    if hole.is_statement and not hole.in_string:
        raise msgspec.DecodeError
    parts = tuple(_string_of(part) if isinstance(part, str) else part for part in hole.parts)
    return Hole(parts, hole.start, hole.end, hole.in_string)


def _refuse_a_slip(template: str, holes: Sequence[Hole]) -> None:
    """Refuse a template that is not JSON but was plainly meant to be."""
    sample: list[str] = []
    at = 0
    for hole in holes:
        stand_in = "".join(_stand_in(part, hole.in_string) for part in hole.parts)
        sample += template[at : hole.start], stand_in.ljust(hole.end - hole.start)
        at = hole.end
    slip = json_slips.slip_in("".join(sample) + template[at:])
    statement = next((hole for hole in holes if hole.is_statement and not hole.in_string), None)
    if statement and (slip or json_slips.starts_as_json("".join(sample))):
        slip = json_slips.Slip("a statement gives text, so it cannot shape JSON; use an expression", statement.start)
    if slip:
        advice = " If it is meant as text, send it as a text template."
        raise Fault(f"The template looks like JSON, but {slip.cause}", slip.offset, advice, Reason.INVALID_VALUE)


def _stand_in(part: str | Code, in_string: bool) -> str:
    return part if isinstance(part, str) else "" if part.is_tag or in_string else " 0 "


def _as_string(pieces: list[str], holes: list[Hole]) -> Layout:
    escaped = [values.string(piece)[1:-1] for piece in pieces]
    escaped[0] = '"' + escaped[0]
    escaped[-1] += '"'
    return Layout(escaped, [Hole(hole.parts, hole.start, hole.end, in_string=True) for hole in holes])
