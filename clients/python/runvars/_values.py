"""Python values to JSON text and back."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from json.encoder import encode_basestring
from typing import Any, Final

from runvars.errors import InvalidValueError, NumberOutOfRangeError


@dataclass(frozen=True, slots=True)
class Template:
    """A node's Value field: JSON with `{{ placeholders }}`, or else a bare string. It may also name a variable."""

    source: str


@dataclass(frozen=True, slots=True)
class Text:
    """A template whose result is always a string. It may also name a variable."""

    source: str


@dataclass(frozen=True, slots=True)
class Expression:
    """An expression in Jinja's syntax, such as `sum(vars.scores)`."""

    source: str


@dataclass(frozen=True, slots=True)
class Jq:
    """A value in which each string that is wholly `${ ... }` is a jq program."""

    value: object


@dataclass(frozen=True, slots=True)
class RawJson:
    """JSON text that is sent as it is. It may stand anywhere inside a value."""

    text: str


COMPUTED: Final = (Template, Text, Expression, Jq)


def encode(value: object) -> str:
    """The JSON text of a value. What JSON cannot hold raises InvalidValueError and is never converted."""
    try:
        text = value.text if isinstance(value, RawJson) else _encode(value)
        if not text.isascii():
            text.encode()
    except RecursionError:
        raise InvalidValueError("The value contains itself, or is nested too deeply.") from None
    except UnicodeEncodeError:
        raise InvalidValueError("The value has half a surrogate pair, which is not Unicode text.") from None
    except ValueError as error:
        raise InvalidValueError(f"The value cannot be sent as JSON: {error}.") from None
    if not text:  # In an optional field, the sidecar would take it for no value at all.
        raise InvalidValueError("RawJson needs JSON text, and this is empty.")
    return text


def _encode(value: object) -> str:
    # The json module would turn the key 1 into "1", and has no way to write a Decimal as a number.
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, int):
        return "true" if value is True else "false" if value is False else int.__repr__(value)
    if isinstance(value, float):
        return float.__repr__(value) if math.isfinite(value) else _not_a_number(value)
    if value is None:
        return "null"
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(_encode, value))}]"
    if isinstance(value, (dict, Mapping)):
        return "{" + ",".join([f"{_key(key)}:{_encode(member)}" for key, member in value.items()]) + "}"
    if isinstance(value, Decimal):
        return str(value) if value.is_finite() else _not_a_number(value)
    if isinstance(value, RawJson):
        # Unchecked, a fragment such as `1,"admin":true` would change the value around it.
        json.loads(value.text, parse_int=str, parse_constant=_not_a_number)
        return value.text
    if isinstance(value, COMPUTED):
        raise ValueError(f"{type(value).__name__}(...) is evaluated only as the whole value of a write")
    raise ValueError(f"it has a {type(value).__name__}; use str, int, float, Decimal, bool, None, list or dict")


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise ValueError(f"an object's keys must be strings, and one is of type {type(key).__name__}")
    return encode_basestring(key)


def _not_a_number(value: object) -> str:
    raise ValueError(f"JSON has no {value}")


def _decimal(digits: str) -> Decimal:
    try:
        return Decimal(digits)
    except InvalidOperation:
        raise InvalidValueError("No Python number holds an exponent this large; read the JSON text.") from None


def _float(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise NumberOutOfRangeError("The number is too large for a float; pass decimals=True, or read the JSON text.")
    return number


_with_floats = json.JSONDecoder(parse_float=_float).decode
_with_decimals = json.JSONDecoder(parse_float=_decimal).decode


def decode(text: str, *, decimals: bool = False) -> Any:
    """The value of JSON text. An integer is exact. A fraction is the nearest float, or with `decimals` a Decimal."""
    if text.isdecimal():
        return int(text)
    return _with_decimals(text) if decimals else _with_floats(text)
