"""Exact decimal arithmetic. A number is an int, or a Number if it has a point or an exponent.

Sums, differences and products are exact decimals within a double's range. A result has no exponent and no zeros at the
end of its fraction, so use `format` for a fixed number of places. A number that only passes through keeps its digits.

A result that does not end within 700 digits, such as `2 / 3`, is rounded to 16 significant digits, or to a whole number
if it has more than that before its point. There, and in `round` and `format`, a half goes to the even digit. Within one
expression, arithmetic goes on from the unrounded quotient, so `100 / 3 * 3` is `100`.
"""

import contextlib
import decimal
import functools
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from runvars_sidecar.expressions.faults import Fault

_MOST_DIGITS = 700
"""The same as for an increment's total."""

_ROUNDED_DIGITS = 16
_LARGEST_DENOMINATOR = 10**100
_BEYOND_A_DOUBLE = 2**1024 - 2**970
_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
_EXACT = Context(_MOST_DIGITS, Emin=0, Emax=308, traps=[*_TRAPS, decimal.Inexact])
_WIDE = Context(2 * _MOST_DIGITS, traps=_TRAPS)
_ROUNDINGS = {"common": decimal.ROUND_HALF_EVEN, "ceil": decimal.ROUND_CEILING, "floor": decimal.ROUND_FLOOR}


class Number(Decimal):
    """A number that remembers how it was written. A quotient also remembers what it was before it was rounded."""

    __slots__ = ("exact", "text")
    text: str
    exact: Fraction | None

    def __new__(cls, text: str) -> "Number":
        number = Decimal.__new__(cls, text)
        number.text, number.exact = text, None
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


def _is_quotient(a: Numeric) -> bool:
    return type(a) is Number and a.exact is not None


def _is_short(a: Numeric) -> bool:
    return isinstance(a, int) or (len(a.text) <= _MOST_DIGITS and abs(a.adjusted()) <= _MOST_DIGITS)


def _fraction(a: Numeric) -> Fraction:
    return a.exact if isinstance(a, Number) and a.exact else Fraction(a)


def _quotient(exact: Fraction) -> Numeric:
    result = _decimal(Context.divide, exact.numerator, exact.denominator)
    if isinstance(result, Number) and exact.denominator <= _LARGEST_DENOMINATOR:
        result.exact = exact
    return result


def _arithmetic(on_decimals: Callable[..., Decimal], apply: Callable[[Any, Any], Any]) -> Callable[..., Numeric]:
    """An operation that goes on from a quotient as it was before it was rounded, so that `100 / 3 * 3` is 100."""

    def compute(a: Numeric, b: Numeric) -> Numeric:
        if type(a) is int is type(b):
            return computed(apply(a, b))
        if (_is_quotient(a) or _is_quotient(b)) and _is_short(a) and _is_short(b):
            return _quotient(apply(_fraction(a), _fraction(b)))
        return _decimal(on_decimals, a, b)

    return compute


add = _arithmetic(Context.add, operator.add)
subtract = _arithmetic(Context.subtract, operator.sub)
multiply = _arithmetic(Context.multiply, operator.mul)


def _check_divisor(b: Numeric) -> None:
    if not b:
        raise Fault("This divides by zero")


def divide(a: Numeric, b: Numeric) -> Numeric:
    _check_divisor(b)
    if _is_short(a) and _is_short(b):
        return _quotient(_fraction(a) / _fraction(b))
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
    return subtract(0, a) if isinstance(a, int) or a.exact else computed(a.copy_negate())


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
    if not any(term.exact for term in terms if type(term) is Number):
        with contextlib.suppress(decimal.Inexact), decimal.localcontext(_EXACT):
            return computed(sum(terms))
    return functools.reduce(add, terms)
