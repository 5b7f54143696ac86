"""The functions, filters and tests that differ from MiniJinja's own, which let undefined pass or print as Python."""

import contextlib
import functools
import math
import re
from collections.abc import Callable
from typing import Any

import minijinja

from runvars_sidecar.expressions.child.jinja_values import Group, as_json, as_text, get, in_order, kind_of, narrow, need
from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.lookup import Missing
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.json_tree import Node

_ON_TEXT = (
    *("capitalize", "e", "escape", "indent", "lines", "lower", "safe", "split", "striptags", "title", "trim"),
    *("truncate", "upper", "wordwrap"),
)
_KEYWORDS = {
    "sort": ("reverse", "case_sensitive", "attribute"),
    "truncate": ("length", "killwords", "end", "leeway"),
    "unique": ("case_sensitive", "attribute"),
    "wordwrap": ("width", "break_long_words", "wrapstring", "break_on_hyphens"),
}
"""Arguments that Jinja takes in this order, and MiniJinja only by name."""
_UNCHANGED = (
    *("abs", "batch", "bool", "chain", "dictsort", "filesizeformat", "items", "list"),
    *("pluralize", "reject", "reverse", "round", "select", "slice", "zip"),
)
_ORDERS = {"lt": "<", "lessthan": "<", "le": "<=", "gt": ">", "greaterthan": ">", "ge": ">="}
_ORDERS |= {symbol: symbol for symbol in _ORDERS.values()}
_NO_DEFAULT = object()

_STOCK = minijinja.Environment(undefined_behavior="strict", pycompat=False)


def _stock(name: str, value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """MiniJinja's own filter. `name` is one of this module's, never the author's text."""
    if 0 < len(arguments) <= len(_KEYWORDS.get(name, ())):
        arguments, keywords = (), dict(zip(_KEYWORDS[name], arguments, strict=False)) | keywords
    code = f"value|{name}(*arguments, **keywords)" if keywords else f"value|{name}(*arguments)"
    try:
        return _STOCK.eval_expr(code, value=value, arguments=arguments, keywords=keywords)
    except minijinja.TemplateError as error:
        raise Fault(f"{name}: {cause_of(error)}") from None


def _test(name: str, value: Any, *arguments: Any) -> bool:
    if name in ("defined", "undefined"):
        return isinstance(value, Missing) == (name == "undefined")
    if name == "null":
        return need(value) is None
    if name in _ORDERS:
        return in_order(None, need(value), _ORDERS[name], *arguments)
    return bool(_stock("select", [need(value)], name, *arguments))


def cause_of(error: minijinja.TemplateError) -> str:
    """What went wrong, without MiniJinja's account of where."""
    return error.detail or error.message.partition(" (in ")[0]


def _elements(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple | dict | str):
        raise Fault(f"An array is needed here, and this is {kind_of(value)}")
    return value if isinstance(value, list) else list(value)


def _attribute(item: Any, path: str | int, default: Any = _NO_DEFAULT) -> Any:
    for step in path.split(".") if isinstance(path, str) else [path]:
        item = get(item, None, step)
    return default if isinstance(item, Missing) and default is not _NO_DEFAULT else item


def _column(items: Any, attribute: str | int | None, default: Any = _NO_DEFAULT) -> list[Any]:
    if attribute is None:
        return _elements(items)
    return [need(_attribute(item, attribute, default)) for item in _elements(items)]


def _numbers(items: Any, attribute: str | None) -> list[int | float]:
    numbers = _column(items, attribute)
    for each in numbers:
        if type(each) not in (int, float):
            raise Fault(f"Only numbers can be added up, and one element is {kind_of(each)}")
    return numbers


def _sum(items: Any, attribute: str | None = None, start: float = 0) -> float:
    numbers = [start, *_numbers(items, attribute)]
    return math.fsum(numbers) if float in set(map(type, numbers)) else narrow(int(sum(numbers)))


def _mean(items: Any, attribute: str | None = None) -> float | Missing:
    numbers = _numbers(items, attribute)
    return _sum(numbers) / len(numbers) if numbers else Missing("An empty array has no mean")


def _extreme(name: str, items: Any, /, *more: Any, attribute: str | None = None) -> Any:
    """`min` or `max`, of an array or of several arguments."""
    elements = [items, *more] if more else _elements(items)
    if not elements:
        return Missing(f"An empty array has no {name}")
    keys = _column(elements, attribute)
    if len(set(map(kind_of, {type(key): key for key in keys}.values()))) > 1:
        raise Fault(f"{name} needs elements of one type")
    return elements[keys.index(_stock(name, keys))]


def _length(value: Any) -> int:
    """Like `_end`, it takes a value that is still text, since a large one would not fit in memory when parsed."""
    return len(value.parts if isinstance(value, Node) and value.text[0] in "[{" else _elements(need(value)))


def _end(index: int, items: Any) -> Any:
    if isinstance(items, Node) and items.text[0] == "[" and items.parts:
        return items.child(index)
    elements = _elements(need(items))
    return elements[index] if elements else Missing("This is empty, so it has no first or last element")


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if isinstance(value, Missing) or (boolean and not need(value)) else value


def _int(value: Any, default: Any = _NO_DEFAULT, base: int = 10) -> Any:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return narrow(int(value, base))
    number = value if isinstance(value, int) else _float(value, _NO_DEFAULT if default is _NO_DEFAULT else None)
    return default if number is None else narrow(int(number))


def _float(value: Any, default: Any = _NO_DEFAULT) -> Any:
    """Jinja gives 0 for what is not a number. Here that takes a `default`."""
    with contextlib.suppress(TypeError, ValueError):
        if math.isfinite(number := float(value)):
            return number
    if default is _NO_DEFAULT:
        raise Fault(f"{quoted(value) if isinstance(value, str) else kind_of(value).capitalize()} is not a number")
    return default


def _map(items: Any, /, *arguments: Any, **keywords: Any) -> list[Any]:
    if not arguments:
        return _column(items, keywords.get("attribute"), keywords.get("default", _NO_DEFAULT))
    name, *rest = arguments
    if name not in FILTERS:
        return list(_stock("map", items, *arguments, **keywords))
    return [need(FILTERS[name](item, *rest, **keywords)) for item in _elements(items)]


def _by_attribute(keep: bool, items: Any, attribute: str, test: str | None = None, /, *arguments: Any) -> list[Any]:
    def passes(value: Any) -> bool:
        return bool(need(value)) if test is None else _test(test, value, *arguments)

    return [item for item in _elements(items) if passes(_attribute(item, attribute)) == keep]


def _ordered(name: str, items: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """`sort` or `unique`, once every element is known to have the attributes."""
    named = dict(zip(_KEYWORDS[name], arguments, strict=False)) | keywords
    if "attribute" in named:
        for attribute in str(named["attribute"]).split(","):
            _column(items, attribute.strip())
    return _stock(name, _elements(items), *arguments, **keywords)


def _groupby(items: Any, attribute: str, default: Any = _NO_DEFAULT, case_sensitive: bool = False) -> list[Group]:
    pairs = [list(pair) for pair in zip(_column(items, attribute, default), _elements(items), strict=True)]
    groups = _stock("groupby", pairs, "0", case_sensitive=case_sensitive)
    return [Group([key, [item for _, item in members]]) for key, members in groups]


def _join(items: Any, d: Any = "", attribute: str | None = None) -> str:
    return as_text(d).join(map(as_text, _column(items, attribute)))


def _format(pattern: Any, /, *arguments: Any, **keywords: Any) -> Any:
    def shown(value: Any) -> Any:
        return value if type(value) in (int, float) else as_text(value)

    if "%(" in as_text(pattern) and len(arguments) == 1 and isinstance(arguments[0], dict):
        keywords, arguments = arguments[0], ()
    given = [{key: shown(each) for key, each in keywords.items()}] if keywords else map(shown, arguments)
    return _stock("format", as_text(pattern), *given)


def _replace(text: Any, old: Any, new: Any, count: int = -1) -> str:
    return as_text(text).replace(as_text(old), as_text(new), count)


def _tojson(value: Any, indent: int | None = None) -> Any:
    return as_json(value) if indent is None else _stock("tojson", value, indent=indent)


def _urlencode(value: Any) -> Any:
    if isinstance(value, dict):
        return _stock("urlencode", {key: as_text(each) for key, each in value.items()})
    return _on_text("urlencode", value)


def _on_text(name: str, value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return _stock(name, as_text(value), *arguments, **keywords)


FILTERS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_on_text, name) for name in _ON_TEXT},
    "attr": lambda value, name: get(value, None, name),
    "center": lambda value, width=80: as_text(value).center(width),
    "count": _length,
    "d": _default,
    "default": _default,
    "first": functools.partial(_end, 0),
    "float": _float,
    "forceescape": functools.partial(_on_text, "escape"),
    "format": _format,
    "groupby": _groupby,
    "int": _int,
    "join": _join,
    "last": functools.partial(_end, -1),
    "length": _length,
    "map": _map,
    "max": functools.partial(_extreme, "max"),
    "mean": _mean,
    "min": functools.partial(_extreme, "min"),
    "pprint": as_json,
    "rejectattr": functools.partial(_by_attribute, False),
    "replace": _replace,
    "selectattr": functools.partial(_by_attribute, True),
    "sort": functools.partial(_ordered, "sort"),
    "string": as_text,
    "sum": _sum,
    "tojson": _tojson,
    "unique": functools.partial(_ordered, "unique"),
    "urlencode": _urlencode,
    "wordcount": lambda value: len(re.findall(r"\w+", as_text(value))),
}
FILTER_NAMES = sorted({*FILTERS, *_UNCHANGED})

TESTS: dict[str, Callable[..., bool]] = {
    name: functools.partial(_test, name) for name in ("defined", "undefined", "null", *_ORDERS)
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: FILTERS[name] for name in ("float", "int", "max", "mean", "min", "string", "sum")},
    "abs": functools.partial(_stock, "abs"),
    "len": _length,
    "round": functools.partial(_stock, "round"),
}
