"""What a read asks for, and how the script's answer becomes that."""

from typing import NamedTuple

from runvars_sidecar.model import json_tree, values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.json_tree import Node
from runvars_sidecar.model.names import Scope
from runvars_sidecar.store.commands import Target
from runvars_sidecar.store.format import codec, keys
from runvars_sidecar.store.reads.cache import ValueCache


class ReadTarget(NamedTuple):
    """The nearest variable of a name, or the part of it that a path and then a slice (start, stop) lead to."""

    scope: Scope
    name: str
    path: tuple[str, ...] = ()
    local_only: bool = False
    slice: tuple[int, int | None] | None = None

    def for_script(self) -> Target:
        """Only the first step is taken in Redis, since that is all it can take without parsing."""
        target = Target(keys.scope_key(self.scope) if self.scope else "", self.name, self.local_only)
        if self.path:
            index = json_tree.index_of(self.path[0])
            target.lead, target.first = codec.member_lead(self.path[0]), index
            target.stop = None if index is None else index + 1
        elif self.slice:
            target.first, target.stop = self.slice
        return target

    def scopes(self) -> list[Scope]:
        """Where it looks, nearest first."""
        return [self.scope] if self.local_only else [self.scope[:depth] for depth in range(len(self.scope), -1, -1)]


class Found(NamedTuple):
    """A variable that was there. `value` is None if the path leads nowhere in it."""

    value: bytes | None
    scope: Scope
    revision: int


class Value:
    """A variable's JSON, from which any number of targets take their parts. It is taken apart once for them all.

    Give the `stored` value if this is the script's answer to those targets, which it may have narrowed to their part.
    """

    def __init__(self, data: bytes, stored: str = "", cache: ValueCache | None = None) -> None:
        self._data = data
        self._stored = stored
        self._cache = cache
        self._tree: Node | None = None

    def part(self, target: ReadTarget) -> bytes | None:
        """The JSON that the target asks for."""
        path, narrowed = target.path, codec.is_lines(self._stored)
        if not (path or target.slice):
            return self._data
        if narrowed and path and self._data.startswith(b"["):
            path = ("0", *path[1:])
        if self._tree is None:
            reference = codec.reference_of(self._stored)
            self._tree = (
                self._cache.tree(reference.piece, self._data) if reference and self._cache else Node(self._data)
            )
        node = self._tree.at(path)
        if node is None or target.slice is None:
            return node.data if node else None
        if not node.data.startswith(b"["):
            name = quoted(".".join((target.name, *target.path)))
            raise Refusal(
                Reason.TYPE_MISMATCH, f"{name} holds {values.kind_of(node.data)}, and a slice needs an array."
            )
        if narrowed and not path:
            return node.data
        assert isinstance(node.parts, list)
        return json_tree.json_of(node.parts[slice(*target.slice)])
