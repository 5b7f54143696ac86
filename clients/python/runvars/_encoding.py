"""Python values to JSON text.

msgspec writes the text, but it would quietly turn NaN into null and the key 1 into "1". So plain data is checked
afterwards, and any other value is first rebuilt from parts that msgspec writes faithfully.

A dataclass, a pydantic model or a mapping is stored as an object, a tuple, deque or set as an array, a date, time or
timedelta as ISO 8601, bytes as base64, and an enum as its value. A set's order is the same in every process.
"""

import dataclasses
import functools
import gc
import json
import math
from collections import deque
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain
from typing import Any, NoReturn
from uuid import UUID

import msgspec

from runvars import _pydantic
from runvars._values import COMPUTED, RawJson, StoredFloat
from runvars.errors import InvalidValueError

_CONTAINERS = frozenset({dict, list, tuple})
_PLAIN = _CONTAINERS | {str, int, float, bool, type(None)}
_WRITTEN_AS_THEY_ARE = frozenset({str, int, bool, type(None), bytes, bytearray, datetime, date, time, timedelta, UUID})

_write = msgspec.json.Encoder().encode


def encode(value: object) -> bytes:
    """The JSON text of a value, in UTF-8. What JSON cannot hold raises InvalidValueError."""
    try:
        text = value.text.encode() if isinstance(value, RawJson) else _plain_text(value) or _write(_rebuilt(value))
    except RecursionError:
        raise InvalidValueError("The value contains itself, or is nested too deeply.") from None
    except UnicodeEncodeError:
        raise InvalidValueError("The value has half a surrogate pair, which is not Unicode text.") from None
    except ValueError as error:
        raise InvalidValueError(f"The value cannot be sent as JSON: {error}.") from None
    if not text:  # In an optional field, the sidecar would take it for no value at all.
        raise InvalidValueError("RawJson needs JSON text, and this is empty.")
    return text


def encode_text(value: object) -> str:
    """The same as `encode`, as a string."""
    return encode(value).decode()


def _plain_text(value: object) -> bytes | None:
    """The text of an array or object that has only JSON's own types, string keys and finite numbers. Otherwise None.

    It checks a whole level of nesting at a time, in loops that run in C. A visit to each part would cost far more
    than writing it does.
    """
    if type(value) not in _CONTAINERS:
        return None
    try:
        text = _write(value)  # First, since it refuses a cycle, which the loop would follow for ever.
        level: list[Any] = [value]
        while (kinds := set(map(type, level))) <= _PLAIN:
            if dict in kinds:
                "".join(chain.from_iterable(_only(dict, level, kinds)))  # A TypeError unless all keys are strings.
            if float in kinds and not math.isfinite(sum(_only(float, level, kinds))):
                break
            if kinds.isdisjoint(_CONTAINERS):
                return text
            level = gc.get_referents(*level)  # Every element of the lists and tuples, and every value of the dicts.
    except TypeError:
        pass
    return None


def _only(kind: type, parts: list[Any], kinds: set[type]) -> list[Any]:
    return parts if len(kinds) == 1 else [part for part in parts if type(part) is kind]


def _rebuilt(value: Any, in_model: bool = False) -> object:
    """The value in parts that msgspec writes faithfully. Raises ValueError for what JSON cannot hold."""
    kind: type = type(value)
    if kind in _WRITTEN_AS_THEY_ARE:
        return value
    if fields := _fields_of_a_record(kind):
        return {name: _rebuilt(getattr(value, name), in_model) for name in fields}
    if kind is StoredFloat:
        return msgspec.Raw(value.digits)
    if isinstance(value, float):
        return float.__float__(value) if math.isfinite(value) else _not_a_number(value)
    if isinstance(value, (list, tuple, deque)):
        return [_rebuilt(element, in_model) for element in value]
    if isinstance(value, (dict, Mapping)):
        return {_key(key): _rebuilt(member, in_model) for key, member in value.items()}
    if isinstance(value, Decimal):
        return msgspec.Raw(str(value)) if value.is_finite() else _not_a_number(value)
    if isinstance(value, RawJson):
        # Unchecked, a fragment such as `1,"admin":true` would change the value around it.
        json.loads(value.text, parse_int=str, parse_constant=_not_a_number)
        return msgspec.Raw(value.text)
    if isinstance(value, (set, frozenset)):
        # In the same order in every process, so that a repeat under an idempotency key is the same request.
        return sorted([_rebuilt(element, in_model) for element in value], key=_write)
    if _pydantic.is_model(kind):
        return _rebuilt(_pydantic.dump(value), in_model=True)
    return _rebuilt(_simpler(value, in_model), in_model)


@functools.lru_cache(maxsize=256)
def _fields_of_a_record(kind: type) -> tuple[str, ...]:
    """The names of a dataclass's fields if it is nothing else, and so needs none of the other checks."""
    if kind is object or _pydantic.is_model(kind) or issubclass(kind, (RawJson, Mapping, *COMPUTED)):
        return ()
    return _field_names(kind) if all(map(dataclasses.is_dataclass, kind.__mro__[:-1])) else ()


def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


def _simpler(value: Any, in_model: bool) -> object:
    """What stands for an object of a class that JSON lacks."""
    if isinstance(value, COMPUTED):
        raise ValueError(f"{type(value).__name__}(...) is evaluated only as the whole value of a write")
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, (bytes, memoryview)):
        return bytes(value)
    if isinstance(value, (date, time)):
        return value.isoformat()
    if dataclasses.is_dataclass(type(value)):
        return {name: getattr(value, name) for name in _field_names(value)}
    if in_model:
        return _pydantic.dump_field(value)
    raise ValueError(
        f"it has a {type(value).__name__}; use JSON's own types, Decimal, a dataclass, a pydantic model, "
        "an enum, a set, a date or time, UUID or bytes"
    )


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise ValueError(f"an object's keys must be strings, and one is of type {type(key).__name__}")
    return str.__str__(key)


def _not_a_number(value: object) -> NoReturn:
    raise ValueError(f"JSON has no {value}")
