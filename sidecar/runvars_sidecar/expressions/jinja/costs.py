"""At most how much work a filter, function, method or test does with given arguments.

One that is not listed may do any amount, as `range` and `center` can, so it is left to a child.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from runvars_sidecar.expressions.jinja import printf
from runvars_sidecar.expressions.jinja.values import size_of
from runvars_sidecar.expressions.meter import NATIVE
from runvars_sidecar.model.json_tree import Node

Cost = Callable[[Sequence[Any]], float]
"""Takes all the arguments, with the value that is filtered first."""

_CALL = 8

_CONSTANT = (
    *("default", "d", "defined", "undefined", "attr", "get", "bool", "abs", "round", "pluralize", "cycle", "uuid"),
    *("now", "VAR", "boolean", "false", "true", "none", "null", "integer", "number", "iterable", "mapping"),
    *("sequence", "divisibleby", "even", "odd"),
)
_LINEAR = (
    *("capitalize", "e", "escape", "forceescape", "lower", "safe", "title", "upper", "truncate", "wordcount", "chain"),
    *("date", "dictsort", "filesizeformat", "float", "int", "items", "keys", "values", "lines", "list", "pprint"),
    *("reverse", "string", "urlencode", "zip", "dict", "startswith", "endswith", "startingwith", "endingwith"),
    *("isalnum", "isalpha", "isdigit", "islower", "isspace", "isupper", "removeprefix", "removesuffix", "splitlines"),
    *("eq", "equalto", "ne", "lt", "lessthan", "le", "gt", "greaterthan", "ge", "in", "sameas"),
)
_ONCE_FOR_EACH_ELEMENT = (
    *("join", "replace", "split", "rsplit", "trim", "strip", "lstrip", "rstrip", "find", "rfind", "index", "sum"),
    *("mean", "min", "max", "sort", "unique", "groupby", "select", "reject", "selectattr", "rejectattr"),
)
"""Their other arguments are gone through, or copied, for each element or character of the first."""


def _constant(arguments: Sequence[Any]) -> float:
    return _CALL


def _linear(arguments: Sequence[Any]) -> float:
    return _CALL + sum(map(size_of, arguments))


def _for_each_element(arguments: Sequence[Any]) -> float:
    if not arguments or not isinstance(arguments[0], str | list | dict):
        return _linear(arguments)
    return _linear(arguments) + len(arguments[0]) * sum(map(size_of, arguments[1:]))


def _join(arguments: Sequence[Any]) -> float:
    """As a method, it has the separator first."""
    return max(_for_each_element(arguments), _for_each_element(arguments[::-1]))


def _on_a_lookup(arguments: Sequence[Any]) -> float:
    if len(arguments) == 1 and type(arguments[0]) is Node:
        return _CALL + len(arguments[0].data) * (NATIVE if arguments[0].data.startswith(b"[") else 1)
    return _for_each_element(arguments)


def _map(arguments: Sequence[Any]) -> float:
    """With a filter's name, the filter runs on each element."""
    if len(arguments) > 1 and (not isinstance(arguments[1], str) or COSTS.get(arguments[1]) not in _SAFE_TO_MAP):
        return math.inf
    return _for_each_element(arguments)


COSTS: dict[str, Cost] = {
    **dict.fromkeys(_CONSTANT, _constant),
    **dict.fromkeys(_LINEAR, _linear),
    **dict.fromkeys(_ONCE_FOR_EACH_ELEMENT, _for_each_element),
    **dict.fromkeys(("len", "length", "count", "first", "last"), _on_a_lookup),
    "format": lambda arguments: _for_each_element(arguments) + (printf.widest(arguments[0]) if arguments else 0),
    "join": _join,
    "map": _map,
    "tojson": lambda arguments: _linear(arguments) if len(arguments) == 1 else math.inf,
}
_SAFE_TO_MAP = (_constant, _linear, _on_a_lookup)


def cost_of(name: str, positional_count: int) -> Cost:
    """The cost of a call by that name. Its keyword arguments follow the `positional_count` others."""
    if name == "map" and positional_count == 1:
        return _for_each_element
    return COSTS.get(name, lambda arguments: math.inf)
