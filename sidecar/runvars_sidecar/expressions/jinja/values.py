"""How a Jinja expression reaches into values, compares them and shows them.

A value is what JSON decodes to. A lookup may also give a Missing, or a Node or Variables that is not decoded yet.
"""

import operator
from collections.abc import Callable
from typing import Any

import msgspec

from runvars_sidecar.expressions.faults import Fault, suggestion
from runvars_sidecar.expressions.jinja.numbers import Number
from runvars_sidecar.expressions.lookup import Missing, Variables, child_of, missing_step
from runvars_sidecar.expressions.meter import NATIVE, Meter
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.json_tree import Node, index_of

_QUOTE = ord('"')
_decode = msgspec.json.Decoder(float_hook=Number).decode
_encode = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.text)).encode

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

_KINDS = (
    (bool, "a boolean"),
    (int | Number, "a number"),
    (str, "a string"),
    (list, "an array"),
    (dict, "an object"),
    (type(None), "null"),
)
_RANKS = {name: rank for rank, (_, name) in enumerate(_KINDS, 1)} | {"null": 0}


class Group(list[Any]):
    """One result of `groupby`: a pair whose elements also have names."""

    NAMES = ("grouper", "list")


class Loop(dict[str, Any]):
    """What `loop` is within a `for`."""


def need(value: Any, meter: Meter | None = None, offset: int | None = None) -> Any:
    """The value, decoded, or the error for its absence."""
    kind = type(value)
    if kind is Node:
        data = value.data
        if meter:
            meter.spend(len(data) * NATIVE if data[0] == _QUOTE else len(data))
        if value.parsed is None:
            value.parsed = _decode(data)
        return value.parsed
    if kind is Missing:
        raise value.undefined(offset)
    return need(value.node(), meter) if kind is Variables else value


def whole(value: Any) -> Any:
    """A number such as 2.0 as an integer, for where one is needed."""
    return int(value) if type(value) is Number and value == int(value) else value


def get(value: Any, step: Any, meter: Meter | None = None, offset: int | None = None) -> Any:
    """A member, element or character, or a Missing."""
    kind = type(value)
    if kind is Missing:
        return value
    if type(step) is not str and type(step := whole(step)) is not int:
        raise Fault(f"A key is a string and an index an integer, but this is {kind_of(step)}", offset)
    if kind is Variables:
        return value.child(step, offset)
    if kind is Node and value.data[0] != _QUOTE:
        return child_of(value, step, meter, offset)
    value = need(value, meter)
    if kind is Group and step in Group.NAMES:
        return value[Group.NAMES.index(step)]
    if isinstance(value, dict):
        key = step if step in value else str(step)
        if key in value:
            return value[key]
    elif isinstance(value, list | str):
        index = step if isinstance(step, int) else index_of(step)
        if index is not None and -len(value) <= index < len(value):
            return value[index]
    return missing_step(kind_of(value), value if isinstance(value, dict | list) else (), step, offset)


def sliced(value: Any, *bounds: Any) -> Any:
    """Part of an array or a string."""
    if not isinstance(value, list | str):
        raise Fault(f"Only an array or a string has slices, and this is {kind_of(value)}")
    return value[slice(*map(whole, bounds))]


def call_method(name: str, value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """The result of one of the value's methods."""
    if type(value) is Loop and name == "cycle":
        return arguments[value["index0"] % len(arguments)]
    kind, known = next((each for each in _METHODS.items() if isinstance(value, each[0])), (object, ()))
    if name not in known:
        cause = f"{kind_of(value).capitalize()} has no method {quoted(name)}, and expressions change nothing"
        raise Fault(cause, advice=suggestion(name, known))
    if name in ("startswith", "endswith") and arguments and isinstance(arguments[0], list):
        arguments = (tuple(arguments[0]), *arguments[1:])
    result = getattr(kind, name)(value, *arguments, **keywords)
    if kind is not dict or name == "get":
        return result
    return [list(pair) for pair in result] if name == "items" else list(result)


def elements(value: Any) -> list[Any]:
    """An array's elements, an object's keys or a string's characters."""
    if not isinstance(value, list | dict | str):
        raise Fault(f"An array is needed here, and this is {kind_of(value)}")
    return value if isinstance(value, list) else list(value)


def contains(item: Any, container: Any) -> bool:
    """`item in container`."""
    if isinstance(container, str):
        return as_text(item) in container
    if isinstance(container, dict):
        return not isinstance(item, list | dict) and item in container
    return item in elements(container)


def _order(symbol: str, holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def compare(left: Any, right: Any) -> bool:
        if type(left) is not type(right) or type(left) not in (int, str):
            kind = kind_of(left)
            if kind != kind_of(right) or kind in ("null", "an object"):
                raise Fault(f"{symbol} cannot compare {kind} with {kind_of(right)}")
        return holds(left, right)

    return compare


COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": _order("<", operator.lt),
    "lteq": _order("<=", operator.le),
    "gt": _order(">", operator.gt),
    "gteq": _order(">=", operator.ge),
    "in": contains,
    "notin": lambda item, container: not contains(item, container),
}
"""By Jinja2's names. Values of different types have no order."""


def sort_key(value: Any, case_sensitive: bool = False) -> tuple[int, Any]:
    """What to sort by, or to tell values apart by. Null comes first, and the other types stay together."""
    rank = _RANKS[kind_of(value)]
    if isinstance(value, str):
        return rank, value if case_sensitive else value.lower()
    if isinstance(value, dict):
        value = sorted([as_text(key), sort_key(member, True)] for key, member in value.items())
        return rank, tuple(map(tuple, value))
    return rank, tuple([sort_key(each, case_sensitive) for each in value]) if isinstance(value, list) else value or 0


def kind_of(value: Any) -> str:
    """The value's type in JSON's words."""
    return next(name for kind, name in _KINDS if isinstance(value, kind))


def size_of(value: Any) -> int:
    """About how many bytes a value has."""
    if type(value) is str:
        return len(value)
    return len(_encode(value)) if isinstance(value, list | dict) else 1


def as_json(value: Any) -> str:
    """Compact JSON."""
    return _encode(value).decode()


def as_text(value: Any) -> str:
    """A string as itself, and anything else as compact JSON."""
    return value if type(value) is str else as_json(value)
