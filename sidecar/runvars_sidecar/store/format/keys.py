"""How executions, scopes and names are spelled in Redis."""

import array
import binascii
import enum
import functools
import hashlib
import itertools
import re
from typing import NamedTuple

from redis.crc import key_slot

from runvars_sidecar.model.names import Scope

HIDDEN = "\x01"
"""Starts the name of something that is stored like a variable but is not one. No variable's name can."""

WORKFLOW_INPUT = HIDDEN + "input"

SLOTS = 16384
ONLY_GROUP = key_slot(b"0")
"""The slot whose group of keys all executions share, where a script's keys may be in any slots."""

_ENOUGH_FOR_EVERY_SLOT = 110_000
_ESCAPES = {0: "\x020", 1: "\x021", 2: "\x022"}
_ESCAPED = re.compile("\x02(.)")


def tag_of(execution: str) -> str:
    """The hash tag of an execution's keys. It is a digest, since an id's own braces would split them over slots."""
    return hashlib.blake2b(execution.encode(), digest_size=16).hexdigest()


def redis_key(namespace: str, tag: str, part: str) -> bytes:
    return f"{namespace}:{{{tag}}}:{part}".encode()


class Key(enum.IntEnum):
    """An execution's keys, in the order in which the script gets them."""

    STATE = 1
    NAMES = 2
    HISTORY = 3
    VALUES = 4
    RECENT = 5
    MARKER = 6


_PARTS = [key.name.lower() for key in Key]


class Location(NamedTuple):
    """Where an execution is in Redis, or with `copy` where a temporary copy of it is. `name` tells them all apart.

    One that is `alone` has other keys than the usual six, so it shares no run of the script. It may be no execution's.
    """

    execution: str
    tag: str
    copy: str
    name: str
    keys: tuple[bytes, ...]
    slot: int
    alone: bool = False

    def key(self, which: Key) -> bytes:
        return self.keys[which - 1]


def location_of(namespace: str, execution: str, *, tag: str = "", copy: str = "") -> Location:
    """An observer that does not know the id may give the `tag`."""
    tag, suffix = tag or tag_of(execution), copy and f":{copy}"
    keys = tuple([redis_key(namespace, tag, part + suffix) for part in _PARTS])
    return Location(execution, tag, copy, tag + suffix, keys, key_slot(tag.encode()))


def catalog_location(namespace: str) -> Location:
    """The catalog has the tag of the empty id, which no execution can have."""
    tag = tag_of("")
    keys = tuple([redis_key(namespace, tag, part) for part in ("catalog", "index", "archive", "feed")])
    return Location("", "", "", "catalog", keys, key_slot(tag.encode()), alone=True)


def group_location(slot: int) -> Location:
    """For a command that needs only the keys that a slot's executions share."""
    return Location("", "", "", f"group {slot}", (), slot, alone=True)


def group_keys(namespace: str, slot: int) -> tuple[bytes, bytes]:
    """The keys that the executions of a slot share."""
    tag = tag_for_slot(slot)
    return redis_key(namespace, tag, "ended"), redis_key(namespace, tag, "outbox")


def absent_key(namespace: str, slot: int) -> bytes:
    """A key that is never made. While its slot moves, a Cluster refuses a script that names it.

    One whose keys were all there would be let in, and then stopped half-way if it used a key that it had deleted.
    """
    return redis_key(namespace, tag_for_slot(slot), "absent")


def tag_for_slot(slot: int) -> str:
    """A short hash tag in this slot, for keys that belong to no execution."""
    return "0" if slot == ONLY_GROUP else str(_lowest_number_in_each_slot()[slot])


@functools.lru_cache(maxsize=64)
def another_tag_for_slot(slot: int) -> str:
    """A tag that only the hash function of a Redis Cluster gives the same slot."""
    return next(tag for n in itertools.count() if binascii.crc_hqx((tag := f"x{n}").encode(), 0) % SLOTS == slot)


@functools.cache
def _lowest_number_in_each_slot() -> "array.array[int]":
    numbers = array.array("L", [0] * SLOTS)
    for number in reversed(range(_ENOUGH_FOR_EVERY_SLOT)):
        numbers[binascii.crc_hqx(b"%d" % number, 0) % SLOTS] = number
    return numbers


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


def after_scope(key: str) -> str:
    """The first text that sorts after every variable in and below the scope with this key, which is not the run."""
    return key[:-1] + "\x02"


def scope_of(key: str) -> Scope:
    """The inverse of scope_key."""
    segments = key.split("\x01")[:-1]
    if "\x02" in key:
        segments = [_ESCAPED.sub(lambda match: chr(int(match[1])), segment) for segment in segments]
    return tuple(segments)


def outer_scope(key: str, distance: int) -> str:
    """The key of the scope that is this many steps out."""
    return "".join([segment + "\x01" for segment in key.split("\x01")[: -1 - distance]]) if distance else key


def variable_key(scope: Scope | str, name: str) -> str:
    """A variable's place in the sorted set of names. The scope may be given as its key."""
    return f"{scope if isinstance(scope, str) else scope_key(scope)}\x00{name}"


def split_key(key: str) -> tuple[str, str]:
    """The key of a variable's scope, and its name."""
    scope, _, name = key.partition("\x00")
    return scope, name
