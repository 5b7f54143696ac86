"""JSON values as text. They are checked and split but never re-encoded, so every digit and key stays as it came."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_raw_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode
_raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_SPLITTERS: dict[int, Any] = {ord("["): _raw_elements, ord("{"): _raw_members}

_LONG_DIGITS = 209  # With fewer, a number needs an exponent of three digits to pass 1e308.
_SHAPE_OF_NUMBERS = bytes.maketrans(b"123456789E", b"000000000e")
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_ALL_BUT_STRUCTURE_AND_ESCAPES = bytes(set(range(256)) - set(b'[{]}"\\/bfnrtu'))
_ALL_BUT_BRACKETS_AND_QUOTES = bytes(set(range(256)) - set(b'[{]}"'))
_KINDS = {"{": "an object", "[": "an array", '"': "a string", "t": "a boolean", "f": "a boolean", "n": "null"}


def checked(text: str, what: str, limits: Limits) -> str:
    """`text` without whitespace, if it is a value that one write may store. `what` names it in the refusal."""
    if len(text) * 4 > limits.max_value_bytes and (size := len(text.encode())) > limits.max_value_bytes:
        raise limits.exceeded("max_value_bytes", what, size)
    return compact(text, what, limits)


def compact(text: str, what: str, limits: Limits) -> str:
    """`text` without whitespace, if it is well-formed JSON of any size."""
    try:
        if len(text) <= 2 * limits.max_json_depth and len(text) < _LONG_DIGITS:
            return msgspec.json.format(text, indent=-1) if type(_decode(text)) in (list, dict) else text.strip()
        # Making Python objects of a large value takes ten times as long as all of this.
        given = text.encode()
        data = msgspec.json.format(given, indent=-1)
        if data[0] != ord('"'):
            _check_depth(data, what, limits)
            _check_range(data, what)
        return text if len(data) == len(given) else data.decode()
    except msgspec.ValidationError:
        raise _beyond_a_double(what) from None
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ") if text.strip() else "it is empty"
        cause = cause.replace("Input data was truncated", "it ends early or has half a surrogate pair")
        raise Refusal(Reason.INVALID_VALUE, f"{what} is not JSON: {cause}.") from None
    except RecursionError:
        raise limits.exceeded("max_json_depth", f"{what} has nesting that") from None


def _check_depth(data: bytes, what: str, limits: Limits) -> None:
    data = data.translate(None, _ALL_BUT_STRUCTURE_AND_ESCAPES)
    if data.count(b"[") + data.count(b"{") <= limits.max_json_depth:
        return
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_BRACKETS_AS_STEPS, _ALL_BUT_BRACKETS_AND_QUOTES).replace(b'""', b"")
    steps = memoryview(b"".join(marks.split(b'"')[::2])).cast("b")
    if (depth := max(itertools.accumulate(steps), default=0)) > limits.max_json_depth:
        raise limits.exceeded("max_json_depth", f"{what} has nesting that", depth)


def _check_range(data: bytes, what: str) -> None:
    """Decode the value, but only if something in it looks like a long exponent or very many digits."""

    def check(digits: str) -> None:
        if math.isinf(float(digits)):
            raise _beyond_a_double(what)

    shape = data.translate(_SHAPE_OF_NUMBERS, b"+")
    if b"0" * _LONG_DIGITS in shape:
        json.loads(data, parse_int=check, parse_float=check)
    elif b"0e000" in shape:
        _decode(data)


def _beyond_a_double(what: str) -> Refusal:
    return Refusal(Reason.INVALID_VALUE, f"{what} has a number beyond a double's range; store it as a string.")


def kind_of(text: str) -> str:
    """The type of a compact value, in words such as "an array". Its first character is enough."""
    return _KINDS.get(text[0], "a number")


def string(text: str) -> str:
    """The JSON for a string."""
    return _encode(text).decode()


def object_of(members: Mapping[str, str]) -> str:
    """The JSON for an object whose values are already JSON."""
    return "{" + ",".join([f"{string(key)}:{value}" for key, value in members.items()]) + "}"


def raw_elements(array: str) -> list[msgspec.Raw]:
    """The elements of an array, each as the bytes of its JSON."""
    return _raw_elements(array)


def raw_members(text: str) -> dict[str, msgspec.Raw]:
    """The members of a compact object, each value as the bytes of its JSON. A repeated key is refused."""
    found = _raw_members(text)
    # A repeat would have been dropped, so the length tells. Escapes spelled another way change it too.
    if len(_encode(found)) != (len(text) if text.isascii() else len(text.encode())):
        pairs = json.loads(text, object_pairs_hook=lambda pairs: pairs, parse_int=str, parse_float=str)
        if len(pairs) != len(found):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise Refusal(Reason.INVALID_VALUE, f"The object has the key {quoted(key)} twice; give it once.")
    return found


def index_of(step: str) -> int | None:
    """The array index that a step of a path stands for, if it can be one."""
    return int(step) if step.isascii() and step.isdigit() and len(step) < 16 else None


class Tree:
    """A compact value that is taken apart only as far as paths lead into it, and each part only once."""

    def __init__(self, data: bytes | msgspec.Raw) -> None:
        self._data = data
        self._parts: dict[str, msgspec.Raw] | list[msgspec.Raw] | None = None
        self._entered: dict[str, Tree] = {}

    def at(self, path: Iterable[str]) -> str | None:
        """The JSON that the keys and indexes lead to, or None."""
        tree = self
        for step in path:
            if step not in tree._entered:
                if (part := tree._part(step)) is None:
                    return None
                tree._entered[step] = Tree(part)
            tree = tree._entered[step]
        return str(tree._data, "utf-8")

    def _part(self, step: str) -> msgspec.Raw | None:
        if self._parts is None:
            split = _SPLITTERS.get(memoryview(self._data)[0])
            self._parts = split(self._data) if split else {}
        if isinstance(self._parts, dict):
            return self._parts.get(step)
        index = index_of(step)
        return self._parts[index] if index is not None and index < len(self._parts) else None


def at_path(text: str, path: Iterable[str]) -> str | None:
    """The part of a compact value that the keys and indexes lead to, or None."""
    return Tree(text.encode()).at(path)


def sliced(array: str, start: int, stop: int | None) -> str:
    """The array's elements from `start` up to `stop`."""
    return _encode(_raw_elements(array)[start:stop]).decode()
