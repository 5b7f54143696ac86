"""Which changes an EventFilter asks for. The sidecar sends an event that has one, and the CLI shows only those."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple


class ChangeFilter(NamedTuple):
    """An empty part asks for everything. Scopes may have any form in which one below another starts with it."""

    names: Collection[str]
    operations: Collection[Hashable]
    scope: Sequence[str]

    def covers(self, scope: Sequence[str]) -> bool:
        """Whether this is the scope that was asked for, or one below it."""
        return scope[: len(self.scope)] == self.scope

    def selects(self, name: str, operation: Hashable, held_in: Sequence[str], called_from: Sequence[str]) -> bool:
        """Whether a change matches every part. Either its variable or its caller may be in the scope."""
        return (
            (not self.names or name in self.names)
            and (not self.operations or operation in self.operations)
            and (self.covers(held_in) or self.covers(called_from))
        )
