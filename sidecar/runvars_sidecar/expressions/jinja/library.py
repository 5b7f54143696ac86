"""The filters, functions and tests. Jinja2's own serve for text; its others let undefined pass, or use doubles.

Filters and tests give what Jinja2's do, with these differences. `<` and `>` fail on values of different types, so
convert first, as in `data.amount | float > 100`. `int` and `float` fail on what is not a number unless they have a
default. `sort` puts null first, `tojson` keeps the order of keys and escapes nothing for HTML, and only an array `is
sequence`. `*` repeats only a string or array that is written out. `first` of an empty array and a false `if` with no
`else` are undefined. `null` means `none`, and a tuple is an array that needs its parentheses.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import jinja2
import msgspec

from runvars_sidecar.expressions.faults import Fault, suggestion
from runvars_sidecar.expressions.jinja import numbers, operators
from runvars_sidecar.expressions.jinja.dates import date
from runvars_sidecar.expressions.jinja.numbers import Number, Numeric
from runvars_sidecar.expressions.jinja.printf import formatted
from runvars_sidecar.expressions.jinja.values import (
    COMPARISONS,
    Group,
    as_json,
    as_text,
    elements,
    get,
    kind_of,
    need,
    sort_key,
    whole,
)
from runvars_sidecar.expressions.lookup import Missing
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.json_tree import Node

Table = dict[str, Callable[..., Any]]

TAKE_A_LOOKUP = frozenset({"len", "length", "count", "first", "last", "default", "d", "defined", "undefined"})
"""These get what a lookup found as it is: a Missing, or a value that is not decoded yet."""

_STOCK = jinja2.Environment()
_STOCK_TESTS: dict[str, Any] = _STOCK.tests
_STOCK_ON_TEXT = (
    *("capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "safe", "striptags", "title", "trim"),
    *("truncate", "upper", "wordcount", "wordwrap"),
)
_NO_DEFAULT = object()


def named(table: Table, kind: str, name: Any) -> Callable[..., Any]:
    """The filter, function or test that the author asks for."""
    if not isinstance(name, str) or name not in table:
        raise Fault(f"There is no {kind} {quoted(as_text(name))}", advice=suggestion(as_text(name), table))
    return table[name]


def _stock(name: str, prepare: Callable[[Any], Any], value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    result = _STOCK.call_filter(name, prepare(value), list(map(whole, arguments)), keywords)
    return list(result) if isinstance(result, Iterator) else str(result) if isinstance(result, str) else result


def _attribute(item: Any, path: str | int, default: Any = _NO_DEFAULT) -> Any:
    for step in path.split(".") if isinstance(path, str) else [path]:
        item = get(item, step)
    return default if isinstance(item, Missing) and default is not _NO_DEFAULT else item


def _column(items: Any, attribute: str | int | None, default: Any = _NO_DEFAULT) -> list[Any]:
    if attribute is None:
        return elements(items)
    return [need(_attribute(item, attribute, default)) for item in elements(items)]


def _sum(items: Any, attribute: str | None = None, start: Numeric = 0) -> Numeric:
    terms = [start, *_column(items, attribute)]
    kinds = set(map(type, terms))
    if not kinds <= {int, Number}:
        odd = next(each for each in terms if type(each) not in (int, Number))
        raise Fault(f"Only numbers can be added up, and one element is {kind_of(odd)}")
    return numbers.total(terms)


def _mean(items: Any, attribute: str | None = None) -> Numeric | Missing:
    count = len(elements(items))
    return numbers.divide(_sum(items, attribute), count) if count else Missing("An empty array has no mean")


def _extreme(
    choose: Callable[..., int], items: Any, /, *more: Any, attribute: str | None = None, case_sensitive: bool = False
) -> Any:
    """`min` or `max`, of an array or of several arguments."""
    among = [items, *more] if more else elements(items)
    if not among:
        return Missing(f"An empty array has no {choose.__name__}")
    keys = _column(among, attribute)
    if not set(map(type, keys)) <= {int, Number}:
        keys = [sort_key(key, case_sensitive) for key in keys]
        if len({rank for rank, _ in keys}) > 1:
            raise Fault(f"{choose.__name__} needs elements of one type")
    return among[keys.index(choose(keys))]


def _length(value: Any) -> int:
    """Like `_end`, it takes a value that is still text, since a large one would not fit in memory when decoded."""
    return len(value.parts if isinstance(value, Node) and value.data[0] in b"[{" else elements(need(value)))


def _end(index: int, items: Any) -> Any:
    if isinstance(items, Node) and items.data.startswith(b"[") and items.parts:
        return items.child(index)
    among = elements(need(items))
    return among[index] if among else Missing("This is empty, so it has no first or last element")


def _default(value: Any, default_value: Any = "", boolean: Any = False) -> Any:
    return default_value if isinstance(value, Missing) or (need(boolean) and not need(value)) else value


def _int(value: Any, default: Any = _NO_DEFAULT, base: int = 10) -> Any:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return numbers.computed(int(value, base))
    number = _float(value, _NO_DEFAULT if default is _NO_DEFAULT else None)
    return default if number is None else int(number)


def _float(value: Any, default: Any = _NO_DEFAULT) -> Any:
    """Jinja gives 0 for what is not a number. Here that takes a `default`."""
    with contextlib.suppress(ArithmeticError, Fault):
        if isinstance(value, str | int | Number) and (number := Decimal(value)).is_finite():
            return numbers.add(numbers.computed(number), 0)
    if default is _NO_DEFAULT:
        raise Fault(f"{quoted(value) if isinstance(value, str) else kind_of(value).capitalize()} is not a number")
    return default


def _map(items: Any, /, *arguments: Any, **keywords: Any) -> list[Any]:
    if not arguments:
        return _column(items, keywords.get("attribute"), keywords.get("default", _NO_DEFAULT))
    apply = named(FILTERS, "filter", arguments[0])
    return [need(apply(item, *arguments[1:], **keywords)) for item in elements(items)]


def _select(keep: bool, items: Any, test: str | None = None, /, *arguments: Any) -> list[Any]:
    return _by_attribute(keep, items, None, test, *arguments)


def _by_attribute(keep: bool, items: Any, attribute: str | None, test: str | None = None, /, *more: Any) -> list[Any]:
    passes = bool if test is None else named(TESTS, "test", test)

    def is_kept(item: Any) -> bool:
        value = item if attribute is None else _attribute(item, attribute)
        return passes(value if test in TAKE_A_LOOKUP else need(value), *more) == keep

    return list(filter(is_kept, elements(items)))


def _keyed(items: Any, attribute: Any, case_sensitive: bool, default: Any = _NO_DEFAULT) -> list[tuple[Any, Any]]:
    """Each element behind its sort key. An attribute may be several, with commas between them."""
    attributes = [each.strip() for each in attribute.split(",")] if isinstance(attribute, str) else [attribute]
    rows = zip(*[_column(items, each, default) for each in attributes], strict=True)
    return [(sort_key(list(row), case_sensitive), item) for row, item in zip(rows, elements(items), strict=True)]


def _key_of(pair: tuple[Any, Any]) -> Any:
    return pair[0]


def _sort(items: Any, reverse: bool = False, case_sensitive: bool = False, attribute: Any = None) -> list[Any]:
    return [item for _, item in sorted(_keyed(items, attribute, case_sensitive), key=_key_of, reverse=bool(reverse))]


def _unique(items: Any, case_sensitive: bool = False, attribute: Any = None) -> list[Any]:
    first: dict[Any, Any] = {}
    for key, item in _keyed(items, attribute, case_sensitive):
        first.setdefault(key, item)
    return list(first.values())


def _groupby(items: Any, attribute: str, default: Any = _NO_DEFAULT, case_sensitive: bool = False) -> list[Group]:
    ordered = sorted(_keyed(items, attribute, case_sensitive, default), key=_key_of)
    groups = [[item for _, item in pairs] for _, pairs in itertools.groupby(ordered, _key_of)]
    return [Group([need(_attribute(members[0], attribute, default)), members]) for members in groups]


def _items(value: Any) -> list[list[Any]]:
    if not isinstance(value, dict):
        raise Fault(f"An object is needed here, and this is {kind_of(value)}")
    return [list(pair) for pair in value.items()]


def _dictsort(value: Any, case_sensitive: bool = False, by: str = "key", reverse: bool = False) -> list[Any]:
    return _sort(_items(value), reverse, case_sensitive, ["key", "value"].index(by))


def _dict(*arguments: Any, **keywords: Any) -> dict[str, Any]:
    return {as_text(key): value for key, value in dict(*arguments, **keywords).items()}


def _chain(*parts: Any) -> Any:
    if all(isinstance(part, dict) for part in parts):
        return {key: value for part in parts for key, value in part.items()}
    return [item for part in parts for item in elements(part)]


def _join(items: Any, d: Any = "", attribute: str | None = None) -> str:
    return as_text(d).join(map(as_text, _column(items, attribute)))


def _replace(text: Any, old: Any, new: Any, count: int = -1) -> str:
    return as_text(text).replace(as_text(old), as_text(new), count)


def _tojson(value: Any, indent: int | None = None) -> str:
    if indent is None or indent is False:
        return as_json(value)
    return msgspec.json.format(as_json(value), indent=2 if indent is True else indent)


def _pluralize(value: Any, singular: Any = "", plural: Any = "s") -> Any:
    return singular if (value if isinstance(value, int | Number) else len(elements(value))) == 1 else plural


def _urlencode(value: Any) -> str:
    texts = {key: as_text(each) for key, each in value.items()} if isinstance(value, dict) else as_text(value)
    return str(_STOCK.call_filter("urlencode", texts)).replace("+", "%20")


FILTERS: Table = {
    **{name: functools.partial(_stock, name, as_text) for name in _STOCK_ON_TEXT},
    **{name: functools.partial(_stock, name, elements) for name in ("batch", "slice")},
    "abs": operators.unary("abs", numbers.absolute),
    "attr": lambda value, name: get(value, name),
    "bool": bool,
    "chain": _chain,
    "count": _length,
    "d": _default,
    "date": date,
    "default": _default,
    "dictsort": _dictsort,
    "filesizeformat": functools.partial(_stock, "filesizeformat", _float),
    "first": functools.partial(_end, 0),
    "float": _float,
    "format": formatted,
    "groupby": _groupby,
    "int": _int,
    "items": _items,
    "join": _join,
    "last": functools.partial(_end, -1),
    "length": _length,
    "lines": lambda value: re.split(r"\r?\n", as_text(value).removesuffix("\n").removesuffix("\r")) if value else [],
    "list": elements,
    "map": _map,
    "max": functools.partial(_extreme, max),
    "mean": _mean,
    "min": functools.partial(_extreme, min),
    "pluralize": _pluralize,
    "pprint": as_json,
    "reject": functools.partial(_select, False),
    "rejectattr": functools.partial(_by_attribute, False),
    "replace": _replace,
    "reverse": lambda value: (value if isinstance(value, str) else elements(value))[::-1],
    "round": operators.unary("round", numbers.rounded),
    "select": functools.partial(_select, True),
    "selectattr": functools.partial(_by_attribute, True),
    "sort": _sort,
    "split": lambda value, *arguments: as_text(value).split(*arguments),
    "string": as_text,
    "sum": _sum,
    "tojson": _tojson,
    "unique": _unique,
    "urlencode": _urlencode,
    "zip": lambda *columns: [list(row) for row in zip(*map(elements, columns), strict=False)],
}

FUNCTIONS: Table = {
    **{name: FILTERS[name] for name in ("abs", "float", "int", "max", "mean", "min", "round", "string", "sum")},
    "dict": _dict,
    "len": _length,
    "range": lambda *bounds: list(range(*map(whole, bounds))),
}

_COMPARING_TESTS = {
    "eq": ("eq", "equalto", "=="),
    "ne": ("ne", "!="),
    "lt": ("lt", "lessthan", "<"),
    "lteq": ("le", "<="),
    "gt": ("gt", "greaterthan", ">"),
    "gteq": ("ge", ">="),
    "in": ("in",),
}
_remainder = operators.BINARY["%"]

TESTS: Table = {
    **{name: _STOCK_TESTS[name] for name in ("boolean", "false", "true", "none", "integer", "number", "string")},
    **{name: _STOCK_TESTS[name] for name in ("iterable", "mapping")},
    **{name: COMPARISONS[comparison] for comparison, names in _COMPARING_TESTS.items() for name in names},
    "defined": lambda value: not isinstance(value, Missing),
    "divisibleby": lambda value, num: not _remainder(value, num),
    "endingwith": lambda value, end: as_text(value).endswith(as_text(end)),
    "even": lambda value: _remainder(value, 2) == 0,
    "filter": lambda name: name in FILTERS,
    "float": lambda value: isinstance(value, Number),
    "int": _STOCK_TESTS["integer"],
    "lower": lambda value: isinstance(value, str) and value.islower(),
    "null": _STOCK_TESTS["none"],
    "odd": lambda value: _remainder(value, 2) == 1,
    "sameas": lambda value, other: type(value) is type(other) and value == other,
    "sequence": lambda value: isinstance(value, list),
    "startingwith": lambda value, start: as_text(value).startswith(as_text(start)),
    "test": lambda name: name in TESTS,
    "undefined": lambda value: isinstance(value, Missing),
    "upper": lambda value: isinstance(value, str) and value.isupper(),
}
