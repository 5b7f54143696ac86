"""Callers' operands, paths, filters and labels, checked and made as the API's messages take them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from runvars._encoding import encode, encode_text
from runvars._results import Operation, State
from runvars._values import COMPUTED, Expression, Template, Text
from runvars.errors import InvalidRequestError
from runvars.v1.history_pb2 import EventFilter
from runvars.v1.mutation_pb2 import Operand

Path: TypeAlias = Sequence[str | int]
"""Steps into a value, each taken exactly: a key in an object, or an index in an array, from the end if negative."""


def fill_operand(operand: Operand, value: object) -> None:
    if type(value) is int and value.bit_length() <= 64:  # Most increments; nothing about it can be refused.
        operand.json = str(value)
    elif not isinstance(value, COMPUTED):
        operand.json = encode(value)  # type: ignore[assignment]  # Protobuf takes UTF-8, which saves two conversions.
    elif isinstance(value, Template):
        operand.template = value.source
    elif isinstance(value, Text):
        operand.text_template = value.source
    elif isinstance(value, Expression):
        operand.expression = value.source
    else:
        operand.jq_json = encode_text(value.value)


def checked_id(execution: object) -> str:
    """An execution's id. Anything but text is refused, since protobuf would take None for no id."""
    if not isinstance(execution, str):
        raise TypeError(f"an execution's id is a str, not {type(execution).__name__}")
    return execution


def checked_name(name: object) -> str:
    """A variable's name, for a call that fills in no template."""
    if not isinstance(name, str):
        raise TypeError(f"this call takes a name as a str, not {type(name).__name__}; `render` fills in a template")
    return name


def segments(scope: Iterable[str | int], what: str = "a scope's segment") -> tuple[str, ...]:
    """A scope's segments as text. Anything but text or a whole number is refused, since None would make a scope."""
    path = tuple(scope)
    for segment in path:
        if not isinstance(segment, (str, int)):
            raise TypeError(f"{what} is a str or an int, not {type(segment).__name__}")
    return tuple([segment if isinstance(segment, str) else str(segment) for segment in path])


def steps(path: Path) -> tuple[str, ...]:
    """A path's steps as text. A lone string is one step, and not a step for each letter."""
    return segments([path] if isinstance(path, (str, int)) else path, "a path's step")


def event_filter(
    names: Sequence[str], scope: Sequence[str | int], node: str, operations: Sequence[Operation]
) -> EventFilter:
    kinds = [operations] if isinstance(operations, str) else operations
    return EventFilter(
        names=map(checked_name, names),
        scope=segments([scope] if isinstance(scope, str) else scope),
        node=node,
        operations=[f"OPERATION_{Operation(kind)}" for kind in kinds],
    )


def wanted_states(if_state: Iterable[State] | State | None) -> list[str]:
    """The states of an `if_state`. An empty one is refused, since the sidecar would take it for no condition."""
    if if_state is None:
        return []
    states = [f"STATE_{State(state)}" for state in ([if_state] if isinstance(if_state, str) else if_state)]
    if not states:
        raise InvalidRequestError("`if_state` names no state, so it could never hold; pass None for no condition.")
    return states


def checked_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    """Labels as a message takes them. Protobuf would refuse other types without saying which label has one."""
    if labels is None:
        return {}
    if not isinstance(labels, Mapping):
        raise TypeError(f"labels are a mapping, not {type(labels).__name__}")
    for key, value in labels.items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"a label's key and value are each a str, unlike {key!r}: {value!r}")
    return dict(labels)
