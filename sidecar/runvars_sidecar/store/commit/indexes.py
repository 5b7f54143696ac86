"""Tells the script which indexes sealed steps are, once it has said that they meet arrays.

A step such as `4711` may as well be an object's key, which Redis must not see.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from runvars_sidecar.model.operations import OPERATIONS, Where
from runvars_sidecar.store.commands import Command, Fetch, Target, Write
from runvars_sidecar.store.commit.lane import Lane
from runvars_sidecar.store.format.constants import Form
from runvars_sidecar.store.format.encoded import Mutation
from runvars_sidecar.store.format.sealing import Sealer

_MOST_LOOKED_AT = 256

_Variable = tuple[str, bool, str]
"""The key of the scope that it is looked for from, whether only there, and its name."""


def reveal(lane: Lane, arrays: Iterable[tuple[int, int]], sealer: Sealer) -> None:
    """Put in the indexes that the lane's first command was asked for. Raises a Refusal if a step can't be opened.

    The commands behind it get theirs for the same arrays, up to a write that may put something else in one's place.
    Otherwise each would take a round trip of its own.
    """
    first, known = _items(lane.waiting[0].command), dict[str, set[tuple[_Variable, tuple[str, ...]]]]()
    for number, depth in arrays:
        variable, item = first[number]
        assert item.path
        known.setdefault(item.name, set()).add((variable, tuple(item.path[:depth])))
        item.path[depth] = sealer.with_index(item.path[depth])
    for ticket in islice(lane.waiting, _MOST_LOOKED_AT):
        if type(ticket.command) is Write and ticket.command.closes_scope:
            return
        for variable, item in _items(ticket.command):
            path, places = item.path or [], known.get(item.name, set())
            for depth, step in enumerate(path):
                if step.endswith(Form.NAME_ENDS) and (variable, tuple(path[:depth])) in places:
                    path[depth] = sealer.with_index(step)
            if type(item) is Mutation:
                longest_kept = len(path) - OPERATIONS[item.operation].replaces
                places -= {place for place in places if len(place[1]) > longest_kept}


def _items(command: Command[Any]) -> Sequence[tuple[_Variable, Mutation | Target]]:
    if type(command) is Fetch:
        return [((each.scope, each.local_only, each.name), each) for each in command.targets]
    if type(command) is Write:
        return [(_variable_of(command.scope, each), each) for each in command.mutations]
    return ()


def _variable_of(scope: str, mutation: Mutation) -> _Variable:
    start = "" if mutation.where is Where.RUN else scope + (mutation.below or "")
    return start, mutation.where is Where.LOCAL, mutation.name
