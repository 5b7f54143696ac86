"""What the sidecar asks of the script. Each command's Lua module gives its outcome."""

import enum
from typing import Any

import msgspec

from runvars_sidecar.model.names import Scope
from runvars_sidecar.store import keys, layout

Outcome = list[Any]

SET, INCREMENT, APPEND, MERGE, DELETE = range(1, 6)
"""The operations, numbered as in the proto."""

LARGEST_NUMBER = 2**52
"""Lua counts in doubles, so a caller's revision, index or sequence number is held to this."""

Mutation = tuple[Any, ...]
"""One plain mutation, as lua/mutations.lua takes it."""


class State(enum.IntEnum):
    """The states that the store tells apart, numbered as in the proto."""

    ABSENT = 0
    COMPLETED = 5
    EXPIRED = 6


def mutation(operation: int, scope: Scope, name: str, value: str, local: bool, if_revision: int | None) -> Mutation:
    """A mutation whose value is compact JSON of the type that the operation needs."""
    if operation == SET:
        return (SET, keys.scope_key(scope), local, name, if_revision, *layout.stored(value))
    if operation == MERGE:
        lines, count = layout.patch(value)
        return (MERGE, keys.scope_key(scope), local, name, if_revision, lines, "", 0, count)
    return (operation, keys.scope_key(scope), local, name, if_revision, value)


def split_where_grown(mutations: list[Mutation]) -> list[Mutation]:
    """The mutations, with any value that one sets and another may add to already split."""
    grown = {name for operation, _, _, name, *_ in mutations if operation in (APPEND, MERGE)}
    return [
        (*each[:5], *layout.split(each[5]))
        if each[0] == SET and each[3] in grown and not each[6] and each[5][0] in "[{"
        else each
        for each in mutations
    ]


class Receipt(msgspec.Struct, array_like=True, gc=False):
    """Digests that identify a request under an idempotency key."""

    key: str
    shape: str
    whole: str
    first_wins: bool


class Particulars(msgspec.Struct, omit_defaults=True):
    """What a write does besides its mutations. Durations are milliseconds."""

    closed_scope: str | None = None
    errors: list[tuple[int, str, str]] | None = None
    lifecycle: int | None = None
    reason: str | None = None
    ttl: int | None = None
    keep_history: int | None = None
    workflow: str | None = None
    must_be_new: bool = False
    if_state: list[int] | None = None


class Evaluation(msgspec.Struct, omit_defaults=True):
    """The snapshot that a write was computed from, and what to remember for a replay."""

    token: str
    revision: int
    reads: list[tuple[str, bool, str, int, int]]
    memo: str
    everything: bool = False
    started_us: int | None = None
    workflow: str | None = None
    lease: str | None = None
    refusal: tuple[str, str, dict[str, str]] | None = None
    abstain: bool = False


class Write(msgspec.Struct, array_like=True, tag=1, gc=False):
    """See lua/write.lua. With no client, the sidecar uses a retry identity of its own."""

    token: str
    must_exist: bool
    client: str
    sequence: int
    lowest_unanswered: int
    resent_after_ms: int
    node: str
    caller: str
    idempotency_key: str
    trace_ids: str
    mutations: list[Mutation]
    receipt: Receipt | None
    particulars: Particulars | None
    evaluation: Evaluation | None
    scope_key: str
    remembered: str


class Fetch(msgspec.Struct, array_like=True, tag=2, gc=False):
    """See lua/fetch.lua."""

    token: str
    must_exist: bool
    observer: bool
    wants: list[tuple[Any, ...]]
    ranges: list[tuple[str, str, int]]
    lease: str | None = None
    lease_ms: int = 0
    remembered: str = ""


class Events(msgspec.Struct, array_like=True, tag=3):
    """See lua/events.lua."""

    token: str
    must_exist: bool
    after: int | None
    up_to: int | None = None
    newest_first: bool = False
    watch: bool = False
    remembered: str = ""


class Describe(msgspec.Struct, array_like=True, tag=4):
    """See lua/describe.lua."""

    token: str = ""
    must_exist: bool = True


class Erase(msgspec.Struct, array_like=True, tag=5):
    """See lua/erase.lua. It is never sent twice, since the id may be in use again by then."""

    token: str = ""


class Split(msgspec.Struct, array_like=True, tag=6):
    """See lua/split.lua."""

    token: str
    values: list[tuple[Any, ...]]


Command = Write | Fetch | Events | Describe | Erase | Split


def changes_state(command: Command) -> bool:
    """Whether a lost reply leaves the caller in doubt."""
    return type(command) is Write or type(command) is Erase


def only_observes(command: Command) -> bool:
    """Whether the answer may show a write that no replica has yet. Nobody acts on it or sends its token back."""
    if type(command) is Fetch:
        return command.observer
    return type(command) in (Describe, Split) or (type(command) is Events and not command.watch)
