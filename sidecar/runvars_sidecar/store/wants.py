"""What a read asks for, and how the script's answer becomes that."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.names import Scope
from runvars_sidecar.store import keys, layout


class Want(NamedTuple):
    """The nearest variable of a name, or the part of it that a path and then a slice (start, stop) lead to."""

    scope: Scope
    name: str
    path: tuple[str, ...] = ()
    local_only: bool = False
    slice: tuple[int, int | None] | None = None

    def for_script(self) -> tuple[Any, ...]:
        """Only the first step is taken in Redis, since that is all it can take without parsing."""
        whole = (keys.scope_key(self.scope), self.local_only, self.name)
        if self.path:
            index = values.index_of(self.path[0])
            return (*whole, layout.member_lead(self.path[0]), index, None if index is None else index + 1)
        return (*whole, None, *self.slice) if self.slice else whole

    def scopes(self) -> list[Scope]:
        """Where it looks, nearest first."""
        return [self.scope] if self.local_only else [self.scope[:depth] for depth in range(len(self.scope), -1, -1)]

    def part_of(self, value: str, *, narrowed: bool = False, tree: values.Tree | None = None) -> str | None:
        """The JSON that is wanted, from the whole value or from what the script `narrowed` it to.

        Many paths into one value should share its `tree`.
        """
        text: str | None = value
        if self.path:
            path = ("0", *self.path[1:]) if narrowed and value[0] == "[" else self.path
            text = tree.at(path) if tree else values.at_path(value, path)
        if self.slice is None or text is None:
            return text
        if text[0] != "[":
            name = quoted(".".join((self.name, *self.path)))
            raise Refusal(Reason.TYPE_MISMATCH, f"{name} holds {values.kind_of(text)}, and a slice needs an array.")
        return text if narrowed and not self.path else values.sliced(text, *self.slice)

    def part_of_stored(self, stored: str | list[str]) -> str | None:
        """The JSON that is wanted, from the script's whole answer to this want."""
        text = layout.joined(stored)
        if layout.is_in_lines(text):
            return self.part_of(layout.as_json(text), narrowed=True)
        return self.part_of(text) if self.path or self.slice else text


class Found(NamedTuple):
    """A variable that was there. `value` is None if the path leads nowhere in it."""

    value: str | None
    scope: Scope
    revision: int


def parts_of(found: Found, wants: Sequence[Want], *, narrowed: bool = False) -> Iterator[Found]:
    """What each want finds in one variable, which is parsed once for them all."""
    value = found.value or "null"
    tree = values.Tree(value.encode()) if len(wants) > 1 else None
    for want in wants:
        yield Found(want.part_of(value, narrowed=narrowed, tree=tree), found.scope, found.revision)
