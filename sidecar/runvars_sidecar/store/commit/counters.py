"""Works out the totals of increments whose numbers are sealed, since the script can't.

Each increment takes along the stored value that it expects to find, and the total to put in its place. That is the last
total which this sidecar saw, with the increments in front of it added, so a whole batch goes at once. If the script
finds something else, it says what, and the increment comes again.
"""

from collections.abc import Iterable
from typing import NamedTuple

from cachetools import LRUCache

from runvars_sidecar.model.operations import INCREMENT, Where
from runvars_sidecar.model.sums import total_of
from runvars_sidecar.store.commands import Write
from runvars_sidecar.store.commit.lane import Ticket
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.format.encoded import Mutation
from runvars_sidecar.store.format.sealing import Sealer
from runvars_sidecar.store.outcomes import Miscount, Written

_BYTES = 4 * 1024 * 1024
_ENTRY_BYTES = 400

_Place = tuple[str, str, str]
"""An execution's tag, the key of a scope, and a variable's name with the path in it."""


class _Number(NamedTuple):
    stored: str
    json: bytes


_ABSENT = _Number("", b"0")


class _Sum(NamedTuple):
    """`before` is certain if the script has said so. The `total` is None if it is out of range."""

    before: _Number
    total: _Number | None = None
    is_certain: bool = False
    is_worked_out: bool = False


def _worked_out(last: _Sum | None, guess: _Number, mutation: Mutation, sealer: Sealer) -> _Sum:
    """One that expects the same as last time keeps its sealed total, which others may have been told to expect."""
    if last is None or not (last.is_certain or last.before == guess):
        last = _Sum(guess)
    if last.is_worked_out:
        return last
    sealer = sealer.of(mutation.name)
    json = total_of(last.before.json, sealer.open_inline(mutation.value))
    return _Sum(last.before, _Number(sealer.value(json), json) if json else None, last.is_certain, True)


def _counter(mutation: Mutation) -> str:
    return mutation.name + "".join(mutation.path) if mutation.path else mutation.name


class Counters:
    def __init__(self) -> None:
        self._known: LRUCache[_Place, tuple[_Number, int]] = LRUCache(_BYTES, lambda entry: entry[1])

    def _note(self, place: _Place, number: _Number) -> None:
        self._known[place] = number, min(_ENTRY_BYTES + sum(map(len, place)) + 2 * len(number.stored), _BYTES)

    def fill_in(self, tag: str, batch: Iterable[Ticket], sealer: Sealer) -> None:
        """Give each increment its sum."""
        ahead: dict[_Place, _Number] = {}
        for ticket in batch:
            command = ticket.command
            if type(command) is Write and command.key:
                for index, mutation in enumerate(command.mutations):
                    if mutation.operation == INCREMENT.code:
                        place, before = self._guess(tag, command.scope, mutation, ahead)
                        sums = ticket.sums = ticket.sums or {}
                        done = sums[index] = _worked_out(sums.get(index), before, mutation, sealer)
                        mutation.sum = done.before.stored, done.total.stored if done.total else ""
                        ahead[place] = done.total or before

    def _guess(self, tag: str, scope: str, mutation: Mutation, ahead: dict[_Place, _Number]) -> tuple[_Place, _Number]:
        """The nearest counter of that name that is known, or else where a new one would be."""
        counter = _counter(mutation)
        while True:
            place = tag, scope, counter
            if number := ahead.get(place):
                return place, number
            if entry := self._known.get(place):
                return place, entry[0]
            if not scope or mutation.where is Where.LOCAL:
                return place, _ABSENT
            scope = keys.outer_scope(scope, 1)

    def applied(self, tag: str, ticket: Ticket, outcome: Written) -> None:
        """Remember a write's totals. Those of a replay, or of a resend's first copy, are no news."""
        command = ticket.command
        assert type(command) is Write
        for index, each in (ticket.sums or {}).items():
            result = outcome.results[index]
            if each.total and each.total.stored == result.total:
                scope = keys.outer_scope(command.scope, result.distance)
                self._note((tag, scope, _counter(command.mutations[index])), each.total)

    def correct(self, tag: str, ticket: Ticket, miscounts: Iterable[Miscount], sealer: Sealer) -> None:
        """Take in what the script found. Raises a Refusal if that can't be opened."""
        command = ticket.command
        assert type(command) is Write
        assert ticket.sums
        for each in miscounts:
            mutation = command.mutations[each.mutation]
            found = _Number(each.found, sealer.of(mutation.name).open_inline(each.found)) if each.found else _ABSENT
            ticket.sums[each.mutation] = _Sum(found, is_certain=True)
            self._note((tag, each.scope_key, _counter(mutation)), found)
        command.ends_lease = True
