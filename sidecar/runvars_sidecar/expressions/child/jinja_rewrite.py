"""Rewrites a well-formed Jinja expression so that MiniJinja never looks anything up or prints anything itself.

Left alone it turns undefined into null or 0 in many places, reaches Python's methods, and prints `True`. So
`a.b ~ c` becomes, in outline, `_concatenate(_root("a")|_get("b")|_need, _root("c")|_need)`, with the functions of
`jinja_values`. Each lookup is told its place in the author's code.
"""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.jinja_syntax import Token, tokens

_CONSTANTS = {"true": "true", "false": "false", "none": "none", "null": "none"}
_CONSTANTS |= {"True": "true", "False": "false", "None": "none"}
_KEYWORDS = {"and", "or", "not", "in", "if", "else"}
_WITHIN_A_CONCATENATION = {"~", "*", "/", "//", "%", "**"}
_ORDERS = {"<", "<=", ">", ">="}
_WITHIN_AN_ORDER = {"+", "-", *_ORDERS}
_DEFAULTS = {"default", "d"}
_MAY_FIND_NOTHING = {"first", "last", "min", "max", "mean", "attr", *_DEFAULTS}
_TAKE_A_LOOKUP = {"len", "length", "count", "first", "last", *_DEFAULTS}
"""These get what a lookup found as it is: a Missing, or a value that is not parsed yet."""
_CLOSER = {"(": ")", "[": "]", "{": "}"}

Pieces = list[tuple[str, int]]
"""Code, in pieces that each know where they came from."""

_Part = Pieces | Token
"""An operand or an operator."""

NameCheck = Callable[[str, Token], None]
"""Raises Fault unless the token names a known "function", "filter" or "test"."""


class _Item(NamedTuple):
    """A token, or an opening bracket with all that it encloses."""

    token: Token
    inside: list["_Item"]


def rewrite(code: str, check: NameCheck) -> Pieces:
    """The code to run in place of `code`."""
    stack: list[list[_Item]] = [[]]
    for token in tokens(code):
        if token.text in _CLOSER.values():
            stack.pop()
            continue
        stack[-1].append(item := _Item(token, []))
        if token.text in _CLOSER:
            stack.append(item.inside)
    return _Expression(stack[0], check, may_be_missing=False).pieces()


def _split(items: Sequence[_Item], separators: set[str]) -> Iterator[tuple[list[_Item], Token | None]]:
    part: list[_Item] = []
    for item in items:
        if item.token.text in separators:
            yield part, item.token
            part = []
        else:
            part.append(item)
    yield part, None


class _Expression:
    """One expression with no comma of its own. `may_be_missing` lets its value be a Missing, as before `|default`."""

    def __init__(self, items: list[_Item], check: NameCheck, *, may_be_missing: bool) -> None:
        self._items, self._check, self._may_be_missing = items, check, may_be_missing
        self._at = 0

    def pieces(self) -> Pieces:
        parts: list[_Part] = []
        open_if: Token | None = None
        while self._at < len(self._items):
            token = self._items[self._at].token
            if not (parts and isinstance(parts[-1], list)) and self._starts_an_operand():
                parts.append(self._operand())
                continue
            parts.append(self._take().token)
            if token.text in _KEYWORDS and not self._ahead():
                raise Fault(f"Syntax error: `{token.text}` needs something after it", token.start)
            if token.text == "if" and open_if:
                raise Fault("This `if` needs an `else`", open_if.start)
            if token.text in ("if", "else"):
                open_if = token if token.text == "if" else None
        pieces = _flat(_folded(_folded(parts, _WITHIN_A_CONCATENATION, _concatenation), _WITHIN_AN_ORDER, _order))
        if open_if:
            need = "" if self._may_be_missing else f"|_need({open_if.start})"
            pieces.append((f" else _no_else({open_if.start}){need}", open_if.start))
        return pieces

    def _ahead(self, distance: int = 0) -> str:
        at = self._at + distance
        return self._items[at].token.text if at < len(self._items) else ""

    def _take(self) -> _Item:
        self._at += 1
        return self._items[self._at - 1]

    def _tolerated(self, first: int) -> bool:
        """Whether the value that began at item `first` and ends here goes somewhere that accepts a Missing."""
        if self._ahead() == "|":
            return self._ahead(1) in _TAKE_A_LOOKUP
        if self._ahead() == "is":
            return self._ahead(2 if self._ahead(1) == "not" else 1) in ("defined", "undefined")
        is_the_value = self._ahead() in ("", "if") and (first == 0 or self._items[first - 1].token.text == "else")
        return self._may_be_missing and is_the_value

    def _operand(self) -> Pieces:
        """A value with its lookups, filters and tests."""
        first = self._at
        pieces = self._chain()
        while self._ahead() in ("|", "is"):
            operator = self._take().token
            negation = self._take().token.text + " " if operator.text == "is" and self._ahead() == "not" else ""
            name = self._take().token
            self._check("filter" if operator.text == "|" else "test", name)
            pieces += [(f" {operator.text} {negation}", operator.start), (name.text, name.start)]
            if self._ahead() == "(":
                pieces += self._bracketed(self._take(), may_be_missing=name.text in _DEFAULTS)
            elif operator.text == "is" and self._starts_an_operand():  # As in `x is divisibleby 3`.
                pieces += [("(", name.start), *self._chain(), (")", name.start)]
            if operator.text == "|" and name.text in _MAY_FIND_NOTHING and not self._tolerated(first):
                pieces.append((f"|_need({name.start})", name.start))
        return pieces

    def _starts_an_operand(self) -> bool:
        if self._ahead() in ("", "is", *_KEYWORDS):
            return False
        return self._items[self._at].token.kind != "symbol" or self._ahead() in ("-", *_CLOSER)

    def _chain(self) -> Pieces:
        """A value with its sign and lookups."""
        if self._ahead() == "-":
            start = self._take().token.start
            return [("-((", start), *self._chain(), (f")|_need({start}))", start)]
        first = self._at
        item = self._take()
        token, start = item.token, item.token.start
        looks_up = token.kind == "name" and token.text not in _CONSTANTS
        if looks_up and self._ahead() == "(":
            self._check("function", token)
            head = [(token.text, start), *self._bracketed(self._take(), may_be_missing=token.text in _TAKE_A_LOOKUP)]
        elif looks_up:
            head = [(f"_root({start},{_literal(token.text)})", start)]
        elif token.text in _CLOSER:
            is_group = token.text == "(" and all(each.token.text != "," for each in item.inside)
            looks_up = is_group and (self._ahead() in (".", "[") or self._tolerated(first))
            head = self._bracketed(item, may_be_missing=looks_up)
        else:
            head = [(_CONSTANTS.get(token.text, token.text), start)]
            while token.kind == "string" and self._ahead()[:1] in ("'", '"'):
                head.append((" " + self._take().token.text, start))
        while self._ahead() in (".", "[", "("):
            head += self._step()
            looks_up = True
        if not looks_up:
            return head
        return [("(", start), *head, (")" if self._tolerated(first) else f"|_need({start}))", start)]

    def _step(self) -> Pieces:
        item = self._take()
        start = item.token.start
        if item.token.text == "(":
            raise Fault("Only a function or a method can be called", start)
        if item.token.text == ".":
            name = self._take().token
            if self._ahead() != "(":
                return [(f"|_get({name.start},{_literal(name.text)})", name.start)]
            arguments = self._bracketed(self._take())[1:]
            return [(f"|_call({name.start},{_literal(name.text)},", name.start), *arguments]
        parts = [part for part, _ in _split(item.inside, {":"})]
        pieces = [(f"|{'_get' if len(parts) == 1 else '_slice'}({start}", start)]
        for part in parts:
            pieces.append(("," if part else ",none", start))
            pieces += _Expression(part, self._check, may_be_missing=False).pieces()
        return [*pieces, (")", start)]

    def _bracketed(self, item: _Item, *, may_be_missing: bool = False) -> Pieces:
        """Arguments, a list, a map or a group."""
        opener = item.token
        pieces = [(opener.text, opener.start)]
        for part, separator in _split(item.inside, {",", ":", "="}):
            if separator and separator.text == "=":
                pieces += [(each.token.text, each.token.start) for each in part]
            else:
                pieces += _Expression(part, self._check, may_be_missing=may_be_missing).pieces()
            if separator:
                pieces.append((separator.text, separator.start))
        return [*pieces, (_CLOSER[opener.text], opener.start)]


def _folded(parts: list[_Part], operators: set[str], rewritten: Callable[[list[_Part]], Pieces]) -> list[_Part]:
    """The parts, with each run of operands and these operators made into one operand."""
    folded: list[_Part] = []
    for belongs, group in itertools.groupby(parts, lambda part: isinstance(part, list) or part.text in operators):
        run = list(group)
        folded += [rewritten(run)] if belongs else run
    return folded


def _concatenation(run: list[_Part]) -> Pieces:
    """`a ~ b` as `_concatenate(a, b)`."""
    return _as_call("_concatenate", run, {"~": ","})


def _order(run: list[_Part]) -> Pieces:
    """`a < b` as `_in_order(a, "<", b)`, since MiniJinja would also rank a string against a number."""
    return _as_call("_in_order", run, {operator: f',"{operator}",' for operator in _ORDERS})


def _as_call(function: str, run: list[_Part], separators: dict[str, str]) -> Pieces:
    found = [part for part in run if isinstance(part, Token) and part.text in separators]
    if not found:
        return _flat(run)
    start = found[0].start
    arguments = [
        part._replace(text=separators.get(part.text, part.text)) if isinstance(part, Token) else part for part in run
    ]
    return [(f"{function}({start},", start), *_flat(arguments), (")", start)]


def _flat(parts: list[_Part]) -> Pieces:
    return [piece for part in parts for piece in (part if isinstance(part, list) else [(f" {part.text} ", part.start)])]


def _literal(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
