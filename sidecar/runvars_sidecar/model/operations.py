"""The table of operations: what each takes, how history undoes and redoes it, and how its result is described.

What it does to the stored variable is in the same table's other half, store/lua/includes/operations.lua.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from runvars_sidecar.model import json_tree, values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits


@dataclass(frozen=True, slots=True, eq=False)
class Operand:
    """What an operation takes, which decides how that is checked and stored. Its JSON `starts_with` one of these."""

    starts_with: bytes = b""
    unique_keys: bool = False
    """A repeated key must be refused now, not when the object is taken apart."""


NOTHING = Operand()
WHOLE_VALUE = Operand(unique_keys=True)
ELEMENT = Operand()
NUMBER = Operand(b"-0123456789")
MEMBERS = Operand(b"{", unique_keys=True)


@dataclass(frozen=True, slots=True)
class Replaces:
    """The change leaves nothing of the old value, so history keeps that whole.

    `result` gives the new value from the operand and the total, unless the change leaves no variable.
    """

    result: Callable[[bytes, str], bytes] | None


@dataclass(frozen=True, slots=True)
class Edits:
    """The change is made within an array or object, which starts as `empty`.

    `undo` takes its parts, how many there were before, and what history kept as previous if it `overwrites`. It must
    also mend parts that were read in several steps while the change was made. `redo` takes its parts and the operand.
    """

    empty: bytes
    undo: Callable[[Any, int, bytes], None]
    redo: Callable[[Any, bytes], None]
    overwrites: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """`code` is its number in the proto. `length` gives the length that is reported, from the one before."""

    code: int
    name: str
    operand: Operand
    effect: Replaces | Edits
    default: bytes | None = None
    needs: str = ""
    """What the variable must hold, for a TYPE_MISMATCH."""
    length: Callable[[int], int] | None = None

    def checked(self, name: str, value: bytes | None, limits: Limits) -> bytes:
        """The operand as compact JSON, if it suits the operation. None means that none was given."""
        if value is None:
            if self.default is None:
                raise Refusal(Reason.INVALID_VALUE, f"To {self.name} {quoted(name)}, give a value.")
            return self.default
        operand = self.operand
        if operand is NOTHING:
            raise Refusal(Reason.INVALID_VALUE, f"To {self.name} {quoted(name)}, give no value.")
        value = values.checked(value, f"The value for {name!r}", limits, operand.unique_keys)
        if (allowed := operand.starts_with) and value[0] not in allowed:
            message = f"To {self.name} {quoted(name)}, give {values.kind_of(allowed)}, not {values.kind_of(value)}."
            raise Refusal(Reason.INVALID_VALUE, message)
        return value


def _undo_append(elements: json_tree.Elements, length_before: int, _: bytes) -> None:
    del elements[length_before:]


def _redo_append(elements: json_tree.Elements, element: bytes) -> None:
    elements.append(msgspec.Raw(element))


def _undo_merge(members: json_tree.Members, length_before: int, overwritten: bytes) -> None:
    _redo_merge(members, overwritten)
    while len(members) > length_before:
        members.popitem()


def _redo_merge(members: json_tree.Members, patch: bytes) -> None:
    members.update(json_tree.members_of(patch))


SET = Operation(1, "set", WHOLE_VALUE, Replaces(lambda value, _: value))
INCREMENT = Operation(2, "increment", NUMBER, Replaces(lambda _, total: total.encode()), b"1", "a number")
APPEND = Operation(
    3, "append", ELEMENT, Edits(b"[]", _undo_append, _redo_append), None, "an array", lambda before: before + 1
)
MERGE = Operation(4, "merge", MEMBERS, Edits(b"{}", _undo_merge, _redo_merge, True), None, "an object")
DELETE = Operation(5, "delete", NOTHING, Replaces(None), b"")

OPERATIONS = {operation.code: operation for operation in (SET, INCREMENT, APPEND, MERGE, DELETE)}


def operation_of(code: int) -> Operation:
    """The operation with this number, where 0 means set."""
    if (operation := OPERATIONS.get(code or SET.code)) is None:
        raise Refusal(Reason.INVALID_REQUEST, f"There is no operation {code}; upgrade the sidecar.")
    return operation


class Where(enum.IntEnum):
    """Which scope a mutation writes in."""

    NEAREST = 0
    """The nearest that holds the name, or else the run."""
    LOCAL = 1
    RUN = 2


class Mutation(msgspec.Struct, gc=False):
    """One change whose name and operand are known and checked. A local one with a `row` is for that scope below."""

    operation: Operation
    name: str
    value: bytes
    where: Where = Where.NEAREST
    if_revision: int | None = None
    row: str = ""
