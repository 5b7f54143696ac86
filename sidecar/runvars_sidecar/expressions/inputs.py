"""What an evaluation is given. Every value here is compact JSON text."""

import enum
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec


class Kind(enum.StrEnum):
    """How a source is read. Each value is the name of an operand's field."""

    TEMPLATE = "template"
    TEXT_TEMPLATE = "text_template"
    EXPRESSION = "expression"
    JQ = "jq_json"


class Source(msgspec.Struct, frozen=True, array_like=True):
    """Something to evaluate, as its author typed it."""

    kind: Kind
    text: str


BUILT_INS = ("runId", "workflow", "batchTimestamp")
"""What `exec` has besides the variables."""

JQ_STATE = ("input", "context", "output")
"""The `$names` that come from the execution, besides `$data`."""


class Needs(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """The parts of an execution that a source may read."""

    variables: frozenset[tuple[str, str | None]] = frozenset()
    """Names, each with a key or index if only that part is read. An object of those parts stands in for the value."""
    all_variables: bool = False
    state: frozenset[str] = frozenset()
    """Some of BUILT_INS and JQ_STATE."""

    @classmethod
    def union(cls, parts: Iterable["Needs"]) -> "Needs":
        """What several sources need together."""
        variables: set[tuple[str, str | None]] = set()
        state: set[str] = set()
        everything = False
        for part in parts:
            variables |= part.variables
            state |= part.state
            everything |= part.all_variables
        return cls(frozenset(() if everything else variables), everything, frozenset(state))


class Row(msgspec.Struct, array_like=True):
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
    """Every `$name` but `$data`, without the dollar sign."""
    now: float | None = None
    """The call's time in Unix seconds. Without it, the clock and UUIDs get NON_DETERMINISTIC."""


def rfc3339(seconds: float) -> str:
    """A Unix time as templates show it: UTC, to the millisecond."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
