"""The jq programs that only copy, combine and generate values. They need no libjq, and so no child.

They are made of paths, literals, `uuid` and the time, arrays, objects, strings with `\\(…)`, arithmetic, `//` and
`| length`. Wherever the answer is not plain, as with any error or a number with many digits, it is left to libjq.
"""

import math
import operator
import re
import time
from collections.abc import Callable
from typing import TypeVar

import msgspec

from runvars_sidecar.expressions.inputs import new_uuid
from runvars_sidecar.expressions.jq_syntax import NAME
from runvars_sidecar.expressions.lookup import Missing, Names, Variables, child_of
from runvars_sidecar.expressions.meter import NATIVE, Meter, NeedsChild
from runvars_sidecar.model import json_tree
from runvars_sidecar.model.json_tree import Node

T = TypeVar("T")
_Function = Callable[[Names], Node]
_Operation = Callable[[Node, Node, Meter], Node]

_LONGEST = 400
_TEXT = r'(?:[^"\\]|\\[^(])*+'
_STEP = re.compile(rf'\.({NAME})|\.?\["([^"\\]*+)"\]|\[(0|-?[1-9][0-9]{{0,8}})\]')
_PLAIN_NUMBER = re.compile(rb"-?(?=.{1,16}\Z)[0-9]{1,15}(?:\.[0-9]+)?").fullmatch
_PLAIN_IN_TEXT = re.compile(rb"true|false|null|0|-?[1-9][0-9]{0,14}").fullmatch
_NULL = Node(b"null")
_QUOTE, _BRACKET, _BRACE = b'"[{'
_encode, _decode_string = msgspec.json.encode, msgspec.json.Decoder(str).decode


def shortcut(code: str, meter: Meter) -> Callable[[Names], str] | None:
    """A function that gives the program's JSON, if it is that simple. It raises NeedsChild to leave a run to libjq."""
    if len(code) > _LONGEST:
        return None
    meter.spend(len(code))
    parser = _Parser(code)
    try:
        function = parser.pipeline(r"\Z")
    except (NeedsChild, RecursionError, msgspec.DecodeError):
        return None
    return lambda names: _paid(function(names).data, names.meter).data.decode()


class _Parser:
    """Raises NeedsChild at anything that it does not know."""

    def __init__(self, code: str) -> None:
        self._code, self._at = code, 0

    def _take(self, pattern: str, *, skip_spaces: bool = True) -> re.Match[str] | None:
        match = re.compile(rf"[ \t\n]*+(?:{pattern})" if skip_spaces else pattern).match(self._code, self._at)
        self._at = match.end() if match else self._at
        return match

    def _expect(self, pattern: str, *, skip_spaces: bool = True) -> re.Match[str]:
        if match := self._take(pattern, skip_spaces=skip_spaces):
            return match
        raise NeedsChild

    def pipeline(self, end: str) -> _Function:
        function = self._binary()
        is_measured = self._take(r"\|[ \t\n]*+length")
        self._expect(end)
        return (lambda names: _length(function(names), names.meter)) if is_measured else function

    def _binary(self, level: int = 0) -> _Function:
        if level == len(_OPERATORS):
            return self._term()
        function = self._binary(level + 1)
        while symbol := self._take(_OPERATORS[level]):
            function = _combined(function, _OPERATIONS[symbol[1]], self._binary(level + 1))
        return function

    def _term(self) -> _Function:
        if literal := self._take(r"(true|false|null|(?:0|[1-9][0-9]{0,8})(?:\.[0-9]{1,6})?)(?![\w.])"):
            constant = Node(literal[1].encode())
            return lambda names: constant
        if generator := self._take(rf"({'|'.join(_GENERATORS)})\b"):
            return _generated(_GENERATORS[generator[1]])
        if self._take('"'):
            return self._string()
        if self._take(r"\("):
            return self.pipeline(r"\)")
        if self._take(r"\["):
            items = [] if self._take(r"\]") else self._listed(self._binary, r"\]")
            return lambda names: _paid(b"[%b]" % b",".join([item(names).data for item in items]), names.meter)
        if self._take(r"\{"):
            pairs = [] if self._take(r"\}") else self._listed(self._member, r"\}")
            return lambda names: _object({key: msgspec.Raw(value(names).data) for key, value in pairs}, names.meter)
        root = self._expect(rf"\$({NAME})|(?=\.[A-Za-z_])|\.(?![.0-9])")[1]
        steps: list[str | int] = []
        while step := self._take(_STEP.pattern, skip_spaces=False):
            steps.append(int(step[3]) if step[3] else step[1] or step[2])
        return _path(root, steps)

    def _listed(self, item: Callable[[], T], end: str) -> list[T]:
        items = [item()]
        while self._take(","):
            items.append(item())
        self._expect(end)
        return items

    def _member(self) -> tuple[str, _Function]:
        name = self._expect(rf'({NAME})|"([^"\\]*+)"')
        key = name[1] or name[2]
        return key, self._binary() if self._take(":(?!:)") else _path(None, [key])

    def _string(self) -> _Function:
        texts, holes = [], []
        while True:
            text, end = self._expect(rf'({_TEXT})("|\\\()', skip_spaces=False).groups()
            texts.append(_encode(_decode_string(f'"{text}"'))[1:-1])
            if end == '"':
                break
            holes.append(self.pipeline(r"\)"))

        def string(names: Names) -> Node:
            parts = [b'"', texts[0]]
            for hole, text in zip(holes, texts[1:], strict=True):
                parts += _inside_a_string(hole(names).data), text
            return _paid(b"".join([*parts, b'"']), names.meter)

        return string


def _paid(data: bytes, meter: Meter) -> Node:
    meter.spend(2 + len(data) * NATIVE)
    return Node(data)


def _inside_a_string(data: bytes) -> bytes:
    if data[0] == _QUOTE:
        return data[1:-1]
    if _PLAIN_IN_TEXT(data):
        return data
    raise NeedsChild


def _generated(generate: Callable[[float], object]) -> _Function:
    def function(names: Names) -> Node:
        if names.inputs.now is None:
            raise NeedsChild
        return _paid(_encode(generate(names.inputs.now)), names.meter)

    return function


def _path(root: str | None, steps: list[str | int]) -> _Function:
    if root == "data" and not (steps and isinstance(steps[0], str)):
        raise NeedsChild

    def follow(names: Names) -> Node:
        found = _root(names, root)
        for step in steps:
            if isinstance(found, Variables):
                child = found.child(step, None)
            elif found.data[0] == (_BRACE if isinstance(step, str) else _BRACKET):
                child = child_of(found, step, names.meter, None)
            elif found.data == b"null":
                break
            else:
                raise NeedsChild
            found = _NULL if isinstance(child, Missing) else child
        assert isinstance(found, Node)
        return found

    return follow


def _root(names: Names, name: str | None) -> Node | Variables:
    if name is None:
        return names.node(names.row.data or names.inputs.jq_input)
    if name == "data":
        return Variables(names)
    if text := names.row.jq_names.get(name) or names.inputs.jq_names.get(name):
        return names.node(text)
    raise NeedsChild


def _object(members: json_tree.Members, meter: Meter) -> Node:
    return _paid(json_tree.json_of(members), meter)


def _length(value: Node, meter: Meter) -> Node:
    meter.spend(len(value.data) * NATIVE)
    if value.data[0] not in b'"[{n':
        raise NeedsChild
    return Node(b"%d" % len(_decode_string(value.data) if value.data[0] == _QUOTE else value.parts))


def _combined(left: _Function, operation: _Operation, right: _Function) -> _Function:
    return lambda names: operation(left(names), right(names), names.meter)


def _add(a: Node, b: Node, meter: Meter) -> Node:
    if b"null" in (a.data, b.data):
        return b if a.data == b"null" else a
    kind = a.data[0]
    if kind != b.data[0] or kind not in b'"[{':
        return _add_numbers(a, b, meter)
    if kind == _BRACE:
        meter.spend((len(a.data) + len(b.data)) * 4 * NATIVE)
        assert isinstance(a.parts, dict)
        assert isinstance(b.parts, dict)
        return _object(a.parts | b.parts, meter)
    comma = b"," if kind == _BRACKET and len(a.data) > 2 and len(b.data) > 2 else b""
    return _paid(b"".join((a.data[:-1], comma, b.data[1:])), meter)


def _on_doubles(compute: Callable[[float, float], float]) -> _Operation:
    def operation(a: Node, b: Node, meter: Meter) -> Node:
        if not (_PLAIN_NUMBER(a.data) and _PLAIN_NUMBER(b.data)) or (compute is operator.truediv and not float(b.data)):
            raise NeedsChild
        result = compute(float(a.data), float(b.data))
        if not (1e-4 <= abs(result) < 1e15 or repr(result) == "0.0"):
            raise NeedsChild
        return _paid(repr(result).removesuffix(".0").encode(), meter)

    return operation


_add_numbers = _on_doubles(operator.add)
_OPERATORS = (r"(//)(?!=)", r"([-+])(?!=)", r"(\*|/(?!/))(?!=)")
"""From those that bind least."""
_OPERATIONS: dict[str, _Operation] = {
    "//": lambda a, b, meter: b if a.data in (b"null", b"false") else a,
    "+": _add,
    "-": _on_doubles(operator.sub),
    "*": _on_doubles(operator.mul),
    "/": _on_doubles(operator.truediv),
}
_GENERATORS: dict[str, Callable[[float], object]] = {
    "uuid": lambda now: new_uuid(),
    "timestamp": math.floor,
    "timestamp_iso8601": lambda now: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
}
