"""Asks simdjson whether a value is plainly fine, which it can tell in one pass that makes no Python objects.

It never refuses. What it does not vouch for, such as an integer past 64 bits, gets the full check in `json_check`.
"""

import functools
import importlib
import secrets
from collections.abc import Callable
from typing import Any

import stringzilla

ANY_DEPTH = 1024
"""simdjson's own limit. A lower one has a fixed cost, which only a large value makes up for."""
_LARGEST_FOR_SHARED_PARSER = 2 * 1024 * 1024  # A parser keeps its buffers, which may take 13 times its largest input.
_END_MARK = secrets.token_hex(16)
# DEL may stand only where a space is text, and \x01 nowhere. So whitespace between tokens becomes an error.
_WHITESPACE_AS_ERRORS = bytes.maketrans(b" \t\n\r", b"\x7f\x01\x01\x01")
_SPACE, _TAB, _NEWLINE, _RETURN = b" \t\n\r"  # Looking for a number is much quicker than for bytes of length 1.


def _parser_class() -> Callable[[], Any] | None:
    """One of two bindings that work alike. Neither has wheels for every platform, and a few platforms have none."""
    for module, name in (("simdjson", "Parser"), ("cysimdjson", "JSONParser")):
        try:
            found: Callable[[], Any] = getattr(importlib.import_module(module), name)
        except ImportError:
            continue
        return found
    return None


_Parser = _parser_class()
_shared_parser = _Parser() if _Parser else None


def is_fine_and_compact(data: bytes, max_depth: int, unique_keys: bool) -> bool:
    """Like `is_fine`, and there is no whitespace between tokens either."""
    if data.startswith(b'"') and data.endswith(b'"'):
        return is_fine(data, ANY_DEPTH, False)  # It is one string or it is malformed.
    if _SPACE in data or _NEWLINE in data or _TAB in data or _RETURN in data:
        data = stringzilla.translate(data, _WHITESPACE_AS_ERRORS)  # Thirty times as fast as the method of bytes.
    return is_fine(data, max_depth, unique_keys)


def is_fine(data: bytes, max_depth: int, unique_keys: bool) -> bool:
    """True only of JSON in UTF-8 with whole surrogate pairs, finite numbers and no nesting past `max_depth`.

    With `unique_keys`, an object must also give each of its own keys once. Call it from one thread.
    """
    if _Parser is None:
        return False
    before, after, pointer = _wrapping(max_depth)
    parser = _shared_parser if _shared_parser and len(data) <= _LARGEST_FOR_SHARED_PARSER else _Parser()
    try:
        wrapped = parser.parse(b"".join((before, data, after)))
        # Text such as `1],[2` parses once it is wrapped, but cannot put the unguessable mark right after itself.
        if wrapped.at_pointer(pointer + "/1") != _END_MARK:
            return False
        if not (unique_keys and data.startswith(b"{")):
            return True
        keys = list(wrapped.at_pointer(pointer + "/0").keys())
    except (ValueError, RuntimeError, LookupError, TypeError):
        return False
    # A key's space may have become DEL, unless it was written as an escape.
    return len({key.replace("\x7f", " ") for key in keys}) == len(keys)


@functools.cache
def _wrapping(max_depth: int) -> tuple[bytes, bytes, str]:
    """Arrays to put around a value so that simdjson's fixed depth limit becomes ours, and the way to the innermost."""
    levels = max(1, ANY_DEPTH - max_depth)
    return b"[" * levels, f',"{_END_MARK}"'.encode() + b"]" * levels, "/0" * (levels - 1)
