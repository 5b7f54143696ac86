"""A mutation as data, and the place that it writes to."""

from collections.abc import Iterator, ValuesView
from dataclasses import KW_ONLY, dataclass
from typing import Self, TypeAlias, TypedDict, Unpack

from runvars._options import WriteOptions
from runvars._requests import Path, steps
from runvars._results import Operation
from runvars._values import UNSET, Template, Text
from runvars.v1.mutation_pb2 import Target

Name: TypeAlias = str | Template | Text
"""A variable's name, or a template that gives it. Dots make a path into the variable, such as `items.-1.price`."""


class TargetOptions(TypedDict, total=False):
    """Where, and on what condition, a mutation writes."""

    path: Path
    """Further steps into the variable, for keys that hold dots."""
    local: bool
    """Write in the handle's own scope, and not in the nearest one that holds the name or else the run."""
    if_revision: int | None
    """Write only if the variable last changed at this revision, or with 0 only if it is absent."""


class MutationOptions(WriteOptions, TargetOptions, total=False):
    """Options of set, increment and the other mutations."""


@dataclass(frozen=True, slots=True)
class Mutation:
    """A write as data, for `apply` and `mutate`."""

    operation: Operation
    name: Name
    value: object = UNSET
    _: KW_ONLY
    local: bool = False
    if_revision: int | None = None
    path: Path = ()

    @classmethod
    def set(cls, name: Name, value: object, **target: Unpack[TargetOptions]) -> Self:
        """Replaces or creates the variable."""
        return cls(Operation.SET, name, value, **target)

    @classmethod
    def increment(cls, name: Name, by: object = 1, **target: Unpack[TargetOptions]) -> Self:
        """Adds a number."""
        return cls(Operation.INCREMENT, name, by, **target)

    @classmethod
    def append(cls, name: Name, value: object, **target: Unpack[TargetOptions]) -> Self:
        """Adds one element to an array."""
        return cls(Operation.APPEND, name, value, **target)

    @classmethod
    def extend(cls, name: Name, values: object, **target: Unpack[TargetOptions]) -> Self:
        """Adds each of the values to an array."""
        return cls(Operation.EXTEND, name, elements(values), **target)

    @classmethod
    def take(cls, name: Name, count: object = 1, **target: Unpack[TargetOptions]) -> Self:
        """Removes up to `count` elements from an array's front, or its back if negative, as the result's value."""
        return cls(Operation.TAKE, name, count, **target)

    @classmethod
    def trim(cls, name: Name, keep: object, **target: Unpack[TargetOptions]) -> Self:
        """Removes all but an array's last `keep` elements."""
        return cls(Operation.TRIM, name, keep, **target)

    @classmethod
    def merge(cls, name: Name, value: object, **target: Unpack[TargetOptions]) -> Self:
        """Writes keys into an object."""
        return cls(Operation.MERGE, name, value, **target)

    @classmethod
    def delete(cls, name: Name, **target: Unpack[TargetOptions]) -> Self:
        """Removes the variable, or a key or an element in it."""
        return cls(Operation.DELETE, name, **target)


def fill_target(target: Target, name: Name, local: bool, if_revision: int | None, path: Path) -> None:
    if isinstance(name, str):
        target.name = name
    elif isinstance(name, (Template, Text)):
        target.name_template = name.source
    else:
        raise TypeError(f"a variable's name is a str, Template or Text, not {type(name).__name__}")
    if path != ():
        target.path.extend(steps(path))
    if local:
        target.local = True
    if if_revision is not None:
        target.if_revision = if_revision


def elements(values: object) -> object:
    """An extend's operand, as a list if it is a generator, a range or the like."""
    return list(values) if isinstance(values, (Iterator, ValuesView, range)) else values
