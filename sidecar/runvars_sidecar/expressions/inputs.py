"""What an evaluation is given. Every value here is compact JSON text."""

import enum
import os
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec


class Kind(enum.StrEnum):
    """How a source is read. But for CONDITION, each value is the name of a request's field."""

    TEMPLATE = "template"
    TEXT_TEMPLATE = "text_template"
    EXPRESSION = "expression"
    JQ = "jq_json"
    NAME = "name_template"
    CONDITION = "condition"


class Source(msgspec.Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """Something to evaluate, as its author typed it."""

    kind: Kind
    text: str


BUILT_INS = ("runId", "workflow", "batchTimestamp")
"""What `exec` has besides the variables."""

JQ_STATE = ("input", "context", "output")
"""The `$names` that come from the execution, besides `$data`."""


class Needs(msgspec.Struct, frozen=True, array_like=True, tag=True, cache_hash=True):
    """The parts of an execution that a source may read."""

    variables: frozenset[tuple[str, str | None]] = frozenset()
    """Names, each with a key or index if only that part is read. An object of those parts stands in for the value."""
    all_variables: bool = False
    state: frozenset[tuple[str, str | None]] = frozenset()
    """Likewise for JQ_STATE."""
    built_ins: frozenset[str] = frozenset()
    varies: bool = False
    """Whether it may use the clock or UUIDs. Any jq program is taken to."""

    @classmethod
    def union(cls, parts: Iterable["Needs"]) -> "Needs":
        """What several sources need together."""
        variables: set[tuple[str, str | None]] = set()
        state: set[tuple[str, str | None]] = set()
        built_ins: set[str] = set()
        everything = varies = False
        for part in parts:
            variables |= part.variables
            state |= part.state
            built_ins |= part.built_ins
            everything |= part.all_variables
            varies |= part.varies
        named = frozenset(() if everything else variables)
        return cls(named, everything, frozenset(state), frozenset(built_ins), varies)


NO_NEEDS = Needs()
"""Those of a source whose value follows from the request alone."""


class Row(msgspec.Struct, array_like=True, gc=False):
    """One evaluation of each source, and what it sees in front of the shared inputs."""

    data: str | None = None
    variables: dict[str, str] = {}
    jq_names: dict[str, str] = {}


class Inputs(msgspec.Struct, array_like=True):
    """What all the evaluations of one call share."""

    variables: dict[str, str] = {}
    built_ins: dict[str, str] = {}
    data: str | None = None
    """`data` and `row`, unless the row has its own."""
    jq_input: str = "null"
    """jq's `.`, unless the row has data."""
    jq_names: dict[str, str] = {}
    """Every `$name` but `$data`, without the dollar sign. A template's `input` is here too."""
    now: float | None = None
    """The call's time in Unix seconds. Without it, the clock and UUIDs get NON_DETERMINISTIC."""

    def size(self) -> int:
        """The bytes of what was fetched."""
        return sum(map(len, self.variables.values())) + sum(map(len, self.jq_names.values()))


def rfc3339(seconds: float) -> str:
    """A Unix time as templates show it: UTC, to the millisecond."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_uuid() -> str:
    """A version 4 UUID from the system's randomness, in a third of the time that the uuid module takes."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) % 4]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"
