"""Follows the names and paths of an expression, and says what is wrong where one leads nowhere."""

import math
from collections.abc import Collection, Iterable, Mapping

from runvars_sidecar.expressions.faults import Fault, suggestion
from runvars_sidecar.expressions.inputs import BUILT_INS, Inputs, Row
from runvars_sidecar.expressions.jinja_syntax import Path
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.json_tree import Node


class Missing:
    """What a lookup gives when nothing is there. It only becomes an error where a value is needed."""

    def __init__(
        self,
        cause: str,
        offset: int | None = None,
        name: str = "",
        near: Iterable[object] = (),
        *,
        variable: bool = False,
    ) -> None:
        self._cause, self._name, self._near, self._variable = cause, name, near, variable
        self._offset = offset

    def fault(self, offset: int | None = None) -> Fault:
        """The error, with a near match. `offset` stands in for a place that the lookup was not told."""
        advice = suggestion(self._name, self._near)
        if not advice and self._name.rpartition("-")[2].isdigit() and "-" in self._name:
            advice = " To subtract, put spaces around the minus sign."
        offset = offset if self._offset is None else self._offset
        return Fault(self._cause, offset, advice, self._name if self._variable and not advice else None)


def missing_step(kind: str, contents: Collection[object], step: object, offset: int | None) -> Missing:
    """A key or index that a value lacks. `kind` is in the words of `values.kind_of`."""
    shown = quoted(step) if isinstance(step, str) else str(step)[:40]
    if kind == "an object":
        return Missing(f"The key {shown} is not defined", offset, str(step), contents)
    length = f" of length {len(contents)}" if kind == "an array" else ""
    return Missing(f"{shown} is not defined in {kind}{length}", offset)


def child_of(value: "Node | Variables", step: str | int, offset: int | None) -> Node | Missing:
    """The member, element or variable."""
    if isinstance(value, Variables):
        return value.child(step, offset)
    return value.child(step) or missing_step(values.kind_of(value.text), value.parts, step, offset)


class Layer:
    """Named values, such as the variables that all rows share."""

    __slots__ = ("_nodes", "texts")

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._nodes: dict[str, Node] = {}

    def node(self, name: str) -> Node:
        """The value of a name that is in `texts`."""
        if name not in self._nodes:
            self._nodes[name] = Node(self.texts[name])
        return self._nodes[name]


class Variables:
    """`vars` or `exec`: layers of names, nearest first."""

    __slots__ = ("_layers", "_near", "parsed")

    def __init__(self, *layers: Layer, near: Iterable[str] = ()) -> None:
        self._layers = layers
        self._near = near
        self.parsed: object = None

    @property
    def text(self) -> str:
        """All of them as one object, sorted by name."""
        merged = {name: text for layer in reversed(self._layers) for name, text in layer.texts.items()}
        return values.object_of(dict(sorted(merged.items())))

    def child(self, step: str | int, offset: int | None) -> Node | Missing:
        """The nearest value of that name."""
        name = str(step)
        for layer in self._layers:
            if name in layer.texts:
                return layer.node(name)
        near = [each for each in self._near if each != name]
        return Missing(f"The variable {quoted(name)} is not defined", offset, name, near, variable=True)


class Names:
    """What `vars`, `exec`, `data` and `row` mean. Parts of the shared inputs stay split from one row to the next."""

    def __init__(self, inputs: Inputs) -> None:
        self.now = inputs.now
        self._shared = Layer(inputs.variables)
        self._built_ins = Layer(inputs.built_ins)
        self._data = self._shared_data = None if inputs.data is None else Node(inputs.data)
        self._own = Layer({})

    def enter(self, row: Row) -> None:
        """Go on to this row."""
        self._data = self._shared_data if row.data is None else Node(row.data)
        self._own = Layer(row.variables)

    def root(self, name: str, offset: int | None) -> Node | Variables | Missing:
        """The value of one of jinja_syntax.ROOTS."""
        if name == "vars":
            return Variables(self._own, self._shared)
        if name == "exec":
            return Variables(self._own, self._shared, self._built_ins, near=BUILT_INS)
        return self._data or Missing(f"{quoted(name)} is not defined, as the call has no data or row", offset)

    def follow(self, path: Path) -> str | Missing:
        """The JSON at the end of a path."""
        found = self.root(path.root, path.start)
        for step, offset in path.steps:
            if isinstance(found, Missing):
                break
            found = child_of(found, step, offset)
        return found if isinstance(found, Missing) else found.text

    def cost(self, path: Path) -> float:
        """At most how much text `follow` would go through."""
        found, steps = self.root(path.root, path.start), len(path.steps)
        if isinstance(found, Variables):
            if not steps:
                return math.inf
            found, steps = found.child(*path.steps[0]), steps - 1
        return 0 if isinstance(found, Missing) else len(found.text) * (steps + 1)
