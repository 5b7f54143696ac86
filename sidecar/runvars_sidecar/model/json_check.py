"""Checks JSON as it came from the socket. Nothing is re-encoded, so every digit and key stays as it came."""

import itertools
import json
import math
import re
from collections import Counter

import msgspec
import stringzilla

from runvars_sidecar.model import json_fast_check
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_format = msgspec.json.format
_raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

_LONG_DIGITS = 209  # With fewer, a number needs an exponent of three digits to pass 1e308.
_WORTH_THE_FAST_CHECK = 5000
_ENOUGH_TO_GUESS = 48
_looks_spaced = re.compile(rb'\n|[\]}"\d], |": ').search
_SHAPE_OF_NUMBERS = bytes.maketrans(b"123456789E", b"000000000e")
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_ALL_BUT_STRUCTURE_AND_ESCAPES = bytes(set(range(256)) - set(b'[{]}"\\/bfnrtu'))
_ALL_BUT_BRACKETS_AND_QUOTES = bytes(set(range(256)) - set(b'[{]}"'))
_QUOTE, _BRACE = b'"{'


def compact(data: bytes, what: str, limits: Limits, unique_keys: bool = False, within: int = 0) -> bytes:
    """`data` without whitespace, if it is well-formed JSON of any size. `what` names it in the refusal.

    If it has no whitespace, the result is the same object. With `unique_keys`, an object that gives one of its own
    keys twice is refused; objects further in may. The levels that it will be `within` count toward its depth.
    """
    size, depth = len(data), limits.max_json_depth - within
    try:
        if size < _LONG_DIGITS and size <= 2 * depth:
            if type(value := _decode(data)) not in (list, dict):
                return data.strip()
            if _encode(value) == data:  # Then it has no whitespace and repeats no key.
                return data
            result = _format(data, indent=-1)
        else:
            is_quick = size >= _WORTH_THE_FAST_CHECK
            if not is_quick and stringzilla.count(data, b"[") + stringzilla.count(data, b"{") <= depth:
                is_quick, depth = True, json_fast_check.ANY_DEPTH
            # The guess only saves a pass: either way ends with the same answer.
            tried = is_quick and not _looks_spaced(data, 0, _ENOUGH_TO_GUESS)
            if tried and json_fast_check.is_fine_and_compact(data, depth, unique_keys):
                return data
            result = _format(data, indent=-1)
            if is_quick and (len(result) < size or not tried) and json_fast_check.is_fine(result, depth, unique_keys):
                return result if len(result) < size else data
            if not result.isascii():
                data.decode()
            if result[0] != _QUOTE:
                _check_depth(result, what, limits, within)
                _check_range(result, what)
        if unique_keys and result[0] == _BRACE:
            _check_keys(result)
        return result if len(result) < size else data
    except msgspec.ValidationError:
        raise _beyond_a_double(what) from None
    except UnicodeDecodeError:
        raise Refusal(Reason.INVALID_VALUE, f"{what} is not JSON: it is not valid UTF-8.") from None
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ") if data.strip() else "it is empty"
        cause = cause.replace("Input data was truncated", "it ends early or has half a surrogate pair")
        raise Refusal(Reason.INVALID_VALUE, f"{what} is not JSON: {cause}.") from None
    except RecursionError:
        raise limits.exceeded("max_json_depth", f"{what} has nesting that") from None


def _check_depth(data: bytes, what: str, limits: Limits, within: int) -> None:
    data = data.translate(None, _ALL_BUT_STRUCTURE_AND_ESCAPES)
    if data.count(b"[") + data.count(b"{") + within <= limits.max_json_depth:
        return
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_BRACKETS_AS_STEPS, _ALL_BUT_BRACKETS_AND_QUOTES).replace(b'""', b"")
    steps = memoryview(b"".join(marks.split(b'"')[::2])).cast("b")
    if (depth := within + max(itertools.accumulate(steps), default=0)) > limits.max_json_depth:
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


def _check_keys(data: bytes) -> None:
    members = _raw_members(data)
    # A repeat would have been dropped, so the length tells. Escapes spelled another way change it too.
    if len(_encode(members)) != len(data):
        pairs = json.loads(data, object_pairs_hook=lambda pairs: pairs, parse_int=str, parse_float=str)
        if len(pairs) != len(members):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            refusal = Refusal(Reason.INVALID_VALUE, f"The object has the key {quoted(key)} twice; give it once.")
            refusal.unquoted = "The object has a key twice; give it once."
            raise refusal
