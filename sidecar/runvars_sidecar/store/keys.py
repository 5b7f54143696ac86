"""How executions, scopes and names are spelled in Redis."""

import functools
import hashlib
import re

from runvars_sidecar.model.names import Scope

HIDDEN = "\x01"
"""Starts the name of something that is stored like a variable but is not one. No variable's name can."""

WORKFLOW_INPUT = HIDDEN + "input"

_ESCAPES = {0: "\x020", 1: "\x021", 2: "\x022"}
_ESCAPED = re.compile("\x02(.)")


def tag_of(execution: str) -> str:
    """The hash tag of an execution's keys. It is a digest, since an id's own braces would split them over slots."""
    return hashlib.blake2b(execution.encode(), digest_size=16).hexdigest()


def redis_keys(namespace: str, tag: str) -> list[bytes]:
    """An execution's keys, in the script's order."""
    parts = ("state", "names", "history", "large", "senders", "marker")
    return [f"{namespace}:{{{tag}}}:{part}".encode() for part in parts]


def tag_in(redis_key: bytes) -> str:
    """The hash tag in one of an execution's keys."""
    return redis_key.partition(b"{")[2].partition(b"}")[0].decode()


def wake_channel(namespace: str) -> str:
    """Where the script announces the state key of a watched execution that changed."""
    return f"{namespace}:wake"


@functools.lru_cache(maxsize=1024)
def scope_key(scope: Scope) -> str:
    """A scope as text that sorts as the scope does and that starts the text of each scope below it."""
    return "".join([segment.translate(_ESCAPES) + "\x01" for segment in scope])


def scope_of(key: str) -> Scope:
    """The inverse of scope_key."""
    segments = key.split("\x01")[:-1]
    if "\x02" in key:
        segments = [_ESCAPED.sub(lambda match: chr(int(match[1])), segment) for segment in segments]
    return tuple(segments)


def variable_key(scope: Scope, name: str) -> str:
    """A variable's place in the sorted set of names."""
    return f"{scope_key(scope)}\x00{name}"
