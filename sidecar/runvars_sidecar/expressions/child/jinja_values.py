"""How a Jinja expression reaches into values and shows them. These replace MiniJinja's own ways."""

import json
import operator
import re
from typing import Any

import msgspec

from runvars_sidecar.expressions.faults import Fault, suggestion
from runvars_sidecar.expressions.lookup import Missing, Variables, child_of, missing_step
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.json_tree import Node, index_of

_WIDE_DIGITS = re.compile(r"(?<![0-9])[0-9]{39}")
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_METHODS = {
    str: (
        *("capitalize", "count", "endswith", "find", "isalnum", "isalpha", "isdigit", "islower", "isspace", "isupper"),
        *("join", "lower", "lstrip", "removeprefix", "removesuffix", "replace", "rfind", "rsplit", "rstrip", "split"),
        *("splitlines", "startswith", "strip", "title", "upper", "zfill"),
    ),
    dict: ("get", "items", "keys", "values"),
    list: ("count", "index"),
}
"""Those that change nothing and lead to nothing but JSON."""


class Group(list[Any]):
    """One result of `groupby`: a pair whose elements also have names."""

    NAMES = ("grouper", "list")


def need(value: Any, offset: int | None = None) -> Any:
    """The value as plain Python, or the error for its absence."""
    if isinstance(value, Missing):
        raise value.fault(offset)
    if not isinstance(value, Node | Variables):
        return value
    if value.parsed is None:
        text = value.text
        if _WIDE_DIGITS.search(text):
            value.parsed = json.loads(text, parse_int=lambda digits: narrow(int(digits), offset))
        else:
            value.parsed = msgspec.json.decode(text)
    return value.parsed


def narrow(number: int, offset: int | None = None) -> int:
    """The integer, unless MiniJinja would round it."""
    if abs(number) >= 2**127:
        advice = " A placeholder that is only a path copies it exactly."
        raise Fault("An integer here is beyond the 128 bits that expressions compute with", offset, advice)
    return number


def get(value: Any, offset: int | None, step: Any) -> Any:
    """A member, element or character, or a Missing."""
    if isinstance(value, Missing):
        return value
    if isinstance(step, bool) or not isinstance(step, str | int):
        raise Fault(f"A key is a string and an index an integer, but this is {kind_of(step)}", offset)
    if isinstance(value, Variables) or (isinstance(value, Node) and value.text[0] != '"'):
        return child_of(value, step, offset)
    value = need(value)
    if isinstance(value, Group) and step in Group.NAMES:
        return value[Group.NAMES.index(step)]
    if isinstance(value, dict):
        key = step if step in value else str(step)
        if key in value:
            return value[key]
    elif isinstance(value, list | tuple | str):
        index = step if isinstance(step, int) else index_of(step)
        if index is not None and -len(value) <= index < len(value):
            return value[index]
    return missing_step(kind_of(value), value if isinstance(value, dict | list | tuple) else (), step, offset)


def sliced(value: Any, offset: int, *bounds: int | None) -> Any:
    """Part of an array or a string."""
    if isinstance(value, Missing):
        return value
    value = need(value, offset)
    if not isinstance(value, list | tuple | str):
        raise Fault(f"Only an array or a string has slices, and this is {kind_of(value)}", offset)
    return value[slice(*bounds)]


def call(value: Any, offset: int, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """The result of a method."""
    if isinstance(value, Missing):
        return value
    value = need(value, offset)
    kind, known = next((each for each in _METHODS.items() if isinstance(value, each[0])), (object, ()))
    if name not in known:
        cause = f"{kind_of(value).capitalize()} has no method {quoted(name)}, and expressions change nothing"
        raise Fault(cause, offset, suggestion(name, known))
    result = getattr(kind, name)(value, *arguments, **keywords)
    return list(result) if kind is dict and name != "get" else result


def concatenate(offset: int, *operands: Any) -> str:
    """The operands of `~`, as text."""
    return "".join(map(as_text, operands))


def in_order(offset: int | None, *chain: Any) -> bool:
    """Whether a chain such as `1, "<", 2` holds. Values of different types have no order."""
    for left, symbol, right in zip(chain[:-1:2], chain[1::2], chain[2::2], strict=True):
        if kind_of(left) != kind_of(right) or left is None or isinstance(left, dict):
            raise Fault(f"{symbol} cannot compare {kind_of(left)} with {kind_of(right)}", offset)
        if not _ORDERS[symbol](left, right):
            return False
    return True


def kind_of(value: Any) -> str:
    """The value's type in JSON's words."""
    kinds = ((bool, "a boolean"), (str, "a string"), (dict, "an object"), (list | tuple, "an array"))
    return next((name for kind, name in kinds if isinstance(value, kind)), "null" if value is None else "a number")


def as_json(value: Any) -> str:
    """Compact JSON."""
    try:
        return _encode(value)
    except (TypeError, ValueError):
        raise Fault("The result is not JSON: it has an infinite number, a NaN or a key that is not text") from None


def as_text(value: Any) -> str:
    """A string as itself, and anything else as compact JSON."""
    return str.__str__(value) if isinstance(value, str) else as_json(value)
