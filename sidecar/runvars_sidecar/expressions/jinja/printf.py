"""The `format` filter. Python's own `%` would round a decimal to a double first, and print `True`."""

import re
from decimal import Decimal
from typing import Any

from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.jinja.numbers import Number
from runvars_sidecar.expressions.jinja.values import as_text, kind_of
from runvars_sidecar.model.errors import quoted

_FIELD = re.compile(r"%(?:\((?P<key>[^()]*+)\))?(?P<flags>[-+ #0]*+)(?P<size>[0-9]*+(?:\.[0-9]*+)?)(?P<kind>.?)", re.S)


def formatted(pattern: Any, /, *arguments: Any, **keywords: Any) -> str:
    """The pattern with its fields filled, in order or by name."""
    pattern = as_text(pattern)
    if "%(" in pattern and len(arguments) == 1 and isinstance(arguments[0], dict):
        keywords, arguments = arguments[0], ()
    left = list(reversed(arguments))

    def fill(field: re.Match[str]) -> str:
        if field[0] == "%%":
            return "%"
        if not (left if field["key"] is None else field["key"] in keywords):
            raise Fault(f"format has no value for {quoted(field[0])}")
        return _filled(field, left.pop() if field["key"] is None else keywords[field["key"]])

    text = _FIELD.sub(fill, pattern)
    if left:
        raise Fault("format has more values than its pattern has fields")
    return text


def _filled(field: re.Match[str], value: Any) -> str:
    flags, size, kind = field["flags"], field["size"], field["kind"]
    if not kind or kind not in "sdifFeEgGxXoc":
        raise Fault(f"format has no field such as {quoted(field[0])}", advice=" For a percent sign, write %%.")
    if kind == "s":
        return f"%{flags}{size}s" % as_text(value)
    if type(value) not in (int, Number):
        raise Fault(f"{field[0]} needs a number, and this is {kind_of(value)}")
    if kind not in "fF":
        return f"%{flags}{size}{kind}" % (float(value) if kind in "eEgG" else int(value))
    width, point, places = size.partition(".")
    sign = "+" if "+" in flags else " " if " " in flags else ""
    text = format(Decimal(value), f"{sign}.{int(places or 0) if point else 6}f")
    if "-" in flags:
        return text.ljust(int(width or 0))
    return format(Decimal(text), f"{sign}0{width}f") if "0" in flags and width else text.rjust(int(width or 0))


def widest(pattern: Any) -> int:
    """At most how many characters the fields' widths and places add."""
    sizes = (size for field in _FIELD.finditer(as_text(pattern)) for size in field["size"].split("."))
    return sum(int(size[:12] or 0) for size in sizes)
