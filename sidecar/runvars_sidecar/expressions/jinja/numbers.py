"""Exact decimal arithmetic. A number is an int, or a Number if it has a point or an exponent."""

import decimal
import functools
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any

from runvars_sidecar.expressions.faults import Fault

_MOST_DIGITS = 700
"""The same as for an increment's total."""

_ROUNDED_DIGITS = 16
_BEYOND_A_DOUBLE = 2**1024 - 2**970
_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
_EXACT = Context(_MOST_DIGITS, Emin=0, Emax=308, traps=[*_TRAPS, decimal.Inexact])
_WIDE = Context(2 * _MOST_DIGITS, traps=_TRAPS)
_ROUNDINGS = {"common": decimal.ROUND_HALF_EVEN, "ceil": decimal.ROUND_CEILING, "floor": decimal.ROUND_FLOOR}


class Number(Decimal):
    """A number that remembers how it was written."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> "Number":
        number = Decimal.__new__(cls, text)
        number.text = text
        return number


Numeric = int | Number


def computed(value: int | Decimal) -> Numeric:
    """A result in plain digits, with no zeros at the end of its fraction."""
    if isinstance(value, int):
        if -_BEYOND_A_DOUBLE < value < _BEYOND_A_DOUBLE:
            return int(value)
        raise _too_large()
    if not -_MOST_DIGITS <= (magnitude := value.adjusted()) < 308:
        if magnitude < 0 or not value:
            return 0
        if value.copy_abs() >= _BEYOND_A_DOUBLE:
            raise _too_large()
    whole, _, fraction = format(value, "f").partition(".")
    return Number(f"{whole}.{fraction}") if (fraction := fraction.rstrip("0")) else int(whole)


def _too_large() -> Fault:
    return Fault("The result is beyond a double's range")


def _decimal(operation: Callable[[Context, Any, Any], Decimal], a: Numeric, b: Numeric, exact: bool = True) -> Numeric:
    """The exact result if it ends within _MOST_DIGITS. Otherwise it is rounded, but never before its point."""
    try:
        try:
            if exact:
                return computed(operation(_EXACT, a, b))
        except decimal.Overflow:
            raise
        except decimal.Inexact:
            pass
        context = Context(_ROUNDED_DIGITS, Emin=-324, Emax=308, traps=_TRAPS)
        result = operation(context, a, b)
        if result.adjusted() >= context.prec:
            context.prec = result.adjusted() + 1
            result = operation(context, a, b)
        return computed(result)
    except decimal.Overflow:
        raise _too_large() from None
    except decimal.InvalidOperation:
        raise Fault("The result is not a number") from None


def add(a: Numeric, b: Numeric) -> Numeric:
    return computed(a + b) if type(a) is int is type(b) else _decimal(Context.add, a, b)


def subtract(a: Numeric, b: Numeric) -> Numeric:
    return computed(a - b) if type(a) is int is type(b) else _decimal(Context.subtract, a, b)


def multiply(a: Numeric, b: Numeric) -> Numeric:
    return computed(a * b) if type(a) is int is type(b) else _decimal(Context.multiply, a, b)


def _check_divisor(b: Numeric) -> None:
    if not b:
        raise Fault("This divides by zero")


def divide(a: Numeric, b: Numeric) -> Numeric:
    _check_divisor(b)
    return _decimal(Context.divide, a, b)


def _floored(a: Numeric, b: Numeric) -> tuple[int | Decimal, int | Decimal]:
    """Quotient and remainder as Python's integers have them: the remainder takes the divisor's sign."""
    _check_divisor(b)
    if isinstance(a, int) and isinstance(b, int):
        return divmod(a, b)
    quotient, remainder = _WIDE.divmod(a, b)
    if remainder and (remainder < 0) != (b < 0):
        return _WIDE.subtract(quotient, 1), _WIDE.add(remainder, b)
    return quotient, remainder


def floor_divide(a: Numeric, b: Numeric) -> Numeric:
    return computed(_floored(a, b)[0])


def modulo(a: Numeric, b: Numeric) -> Numeric:
    return computed(_floored(a, b)[1])


def power(a: Numeric, b: Numeric) -> Numeric:
    if b < 0:
        _check_divisor(a)
    return _decimal(Context.power, a, b, exact=b == int(b)) if b else 1


def negate(a: Numeric) -> Numeric:
    return computed(-a if isinstance(a, int) else a.copy_negate())


def absolute(a: Numeric) -> Numeric:
    return negate(a) if a < 0 else a


def rounded(a: Numeric, precision: int = 0, method: str = "common") -> Numeric:
    """With that many places. A half goes to the even digit, as in Jinja."""
    if method not in _ROUNDINGS:
        raise Fault("The method of rounding must be common, ceil or floor")
    places = min(max(precision, -_MOST_DIGITS), _MOST_DIGITS)
    return computed(Decimal(a).quantize(Decimal((0, (1,), -places)), _ROUNDINGS[method], _WIDE))


def total(terms: list[Numeric]) -> Numeric:
    """The sum of many numbers."""
    try:
        with decimal.localcontext(_EXACT):
            return computed(sum(terms))
    except decimal.Inexact:
        return functools.reduce(add, terms)
