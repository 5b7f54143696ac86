"""Follows the names and paths of an expression, and says what is wrong where one leads nowhere."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from runvars_sidecar.expressions.faults import Fault, not_stored, suggestion
from runvars_sidecar.expressions.inputs import BUILT_INS, Inputs, Row
from runvars_sidecar.expressions.meter import NATIVE, Meter
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.json_tree import Node
from runvars_sidecar.model.limits import Limits

_NONE: dict[str, Any] = {}


class Missing:
    """What a lookup gives when nothing is there. It only becomes an error where a value is needed."""

    __slots__ = ("cause", "is_variable", "name", "near", "offset")

    def __init__(
        self,
        cause: str,
        offset: int | None = None,
        name: str = "",
        near: Iterable[object] = (),
        *,
        is_variable: bool = False,
    ) -> None:
        self.cause, self.offset, self.name, self.near, self.is_variable = cause, offset, name, near, is_variable

    def undefined(self, offset: int | None = None) -> "Undefined":
        """The error. `offset` stands in for a place that the lookup was not told."""
        return Undefined(self, offset if self.offset is None else self.offset)


class Undefined(Fault):
    """A Missing where a value was needed. Looking for a near match is slow, so that waits until it is told."""

    def __init__(self, missing: Missing, offset: int | None) -> None:
        super().__init__(missing.cause, offset)
        self._missing = missing

    def advise(self, following: str) -> None:
        name = self._missing.name
        self.advice = suggestion(name, self._missing.near)
        after = following.removeprefix(name)
        if name and (rest := re.match(r"-\w[\w-]{0,60}", after)):
            self.advice = f' This hyphen subtracts. If it is part of the name, write that as ["{name}{rest[0]}"].'
        elif name == "length" and not self.advice:
            self.advice = " For the length, write | length."
        elif not self.advice and "-" in name and name.rpartition("-")[2].isdigit():
            self.advice = " To subtract, put spaces around the minus sign."
        if self._missing.is_variable and not self.advice:
            self.variable = name


def missing_step(kind: str, contents: Collection[object], step: object, offset: int | None) -> Missing:
    """A key or index that a value lacks. `kind` is in the words of `values.kind_of`."""
    shown = quoted(step) if isinstance(step, str) else str(step)[:40]
    if kind == "an object":
        return Missing(f"The key {shown} is not defined", offset, str(step), contents)
    length = f" of length {len(contents)}" if kind == "an array" else ""
    return Missing(f"{shown} is not defined in {kind}{length}", offset, str(step))


def child_of(value: Node, step: str | int, meter: Meter | None, offset: int | None) -> Node | Missing:
    """The member or element."""
    if meter and not value.is_split:
        meter.spend(len(value.data) * NATIVE)
    return value.child(step) or missing_step(values.kind_of(value.data), value.parts, step, offset)


class Variables:
    """`vars`, or with the built-ins `exec`."""

    __slots__ = ("_built_ins", "_names")

    def __init__(self, names: "Names", built_ins: Mapping[str, str] | None = None) -> None:
        self._names = names
        self._built_ins = built_ins

    def node(self) -> Node:
        """All of them as one object, sorted by name."""
        names = self._names
        names.meter.spend(math.inf)
        merged = {**(self._built_ins or {}), **names.inputs.variables, **names.row.variables}
        return Node(values.object_of(dict(sorted(merged.items()))).encode())

    def child(self, step: str | int, offset: int | None) -> Node | Missing:
        """The nearest value of that name."""
        name, names, built_ins = str(step), self._names, self._built_ins
        if text := names.row.variables.get(name) or names.inputs.variables.get(name) or (built_ins or _NONE).get(name):
            return names.node(text)
        near = () if built_ins is None else [each for each in BUILT_INS if each != name]
        return Missing(f"The variable {quoted(name)} is not defined", offset, name, near, is_variable=True)


class Names:
    """All that an evaluation can reach. What the rows share stays taken apart from one to the next."""

    __slots__ = ("_nodes", "inputs", "limits", "loop_variables", "meter", "row")

    def __init__(self, inputs: Inputs, row: Row, limits: Limits, meter: Meter) -> None:
        self.inputs, self.row, self.limits, self.meter = inputs, row, limits, meter
        self.loop_variables = _NONE
        self._nodes: dict[str, Node] = {}

    def enter(self, row: Row) -> None:
        """Go on to this row, and let go of what only the last one had."""
        self._nodes.pop(self.row.data or "", None)
        for text in self.row.variables.values() if self.row.variables else ():
            self._nodes.pop(text, None)
        self.row, self.loop_variables = row, _NONE

    def node(self, text: str) -> Node:
        """The value of one of the inputs."""
        node = self._nodes.get(text)
        if node is None:
            self.meter.spend(len(text) * NATIVE)
            node = self._nodes[text] = Node(text.encode())
        return node

    def as_node(self, found: Any) -> Any:
        """What a lookup found, with `vars` or `exec` as a value like any other."""
        return found.node() if type(found) is Variables else found

    def root(self, name: str, offset: int | None) -> Node | Variables | Missing:
        """The value of one of Jinja's roots."""
        if name == "vars":
            return Variables(self)
        if name == "exec":
            return Variables(self, self.inputs.built_ins)
        if name == "input":
            text = self.inputs.jq_names["input"]
            return self.node(text) if text != "null" else Missing("The run was not started with an input", offset)
        if data := self.row.data or self.inputs.data:
            return self.node(data)
        return Missing(f"{quoted(name)} is not defined, as the call has no data or row", offset)

    def time(self, what: str) -> float:
        """The call's time. Raises unless the result will be stored, since `what` would differ on a replay."""
        if self.inputs.now is None:
            raise not_stored(what)
        return self.inputs.now
