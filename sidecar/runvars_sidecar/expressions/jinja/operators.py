"""What the arithmetic operators do with each type of value."""

from collections.abc import Callable
from typing import Any

from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.jinja import numbers
from runvars_sidecar.expressions.jinja.numbers import Number, Numeric
from runvars_sidecar.expressions.jinja.values import kind_of, whole

_NUMERIC = (int, Number, bool)
_CONVERT = " To compute with a number that came as text, convert it first with | float."


def _refusal(symbol: str, *operands: Any) -> Fault:
    cause = f"{symbol} cannot take {' and '.join(map(kind_of, operands))}"
    advice = _CONVERT if any(isinstance(each, str) for each in operands) else ""
    return Fault(cause, advice=advice + (" To join text, use ~." if advice and symbol == "+" else ""))


def _binary(symbol: str, compute: Callable[[Any, Any], Numeric]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if type(a) in _NUMERIC and type(b) in _NUMERIC:
            return compute(a, b)
        if symbol == "+" and isinstance(a, str | list) and kind_of(a) == kind_of(b):
            return a + b
        raise _refusal(symbol, a, b)

    return apply


def unary(symbol: str, compute: Callable[..., Numeric]) -> Callable[..., Numeric]:
    """The function, with a clear error for a first argument that is not a number."""

    def apply(a: Any, /, *arguments: Any, **keywords: Any) -> Numeric:
        if type(a) not in _NUMERIC:
            raise _refusal(symbol, a)
        return compute(a, *map(whole, arguments), **keywords)

    return apply


BINARY = {
    symbol: _binary(symbol, compute)
    for symbol, compute in {
        "+": numbers.add,
        "-": numbers.subtract,
        "*": numbers.multiply,
        "/": numbers.divide,
        "//": numbers.floor_divide,
        "%": numbers.modulo,
        "**": numbers.power,
    }.items()
}
UNARY = {"-": unary("-", numbers.negate), "+": unary("+", numbers.computed)}


def repeated(literal: str | list[Any], times: Any) -> Any:
    """A string or array that the author wrote out, several times over. One from data is never repeated."""
    if type(whole(times)) is not int:
        raise _refusal("*", literal, times)
    return literal * whole(times)
