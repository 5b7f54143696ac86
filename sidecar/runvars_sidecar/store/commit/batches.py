"""Packs a lane's batch for the script, with what that needs in order to serve an execution that is sealed."""

import contextlib
from collections.abc import Callable, Sequence

import msgspec
from cachetools import LRUCache

from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.store.commit import indexes
from runvars_sidecar.store.commit.counters import Counters
from runvars_sidecar.store.commit.lane import Lane, Ticket
from runvars_sidecar.store.format.constants import Form
from runvars_sidecar.store.format.sealing import NAMES, Sealer
from runvars_sidecar.store.outcomes import BatchReply, EventPage, Status, Written

_encode = msgspec.msgpack.Encoder().encode
_NAME = ord(Form.NAME)
_EXECUTIONS = 8192


class Batches:
    """An execution's head lists the keys that it has been written under. A batch says which it expects there.

    That is the key that seals, unless the script has said otherwise. A name may be stored under any of them, so the
    batch also has the other spellings of each name in it (lua/includes/sealing.lua).

    No name is sent in the clear unless the script has just shown it (lua/includes/clear_names.lua).
    """

    def __init__(self, sealer_for: Callable[[str], Sealer]) -> None:
        self.counters = Counters()
        self._sealer_for = sealer_for
        self._key_ids: LRUCache[str, str] = LRUCache(_EXECUTIONS)
        self._began_in_the_clear: LRUCache[str, bool] = LRUCache(_EXECUTIONS)

    def began_in_the_clear(self, tag: str) -> bool:
        """What the script said when it last served the execution."""
        return self._began_in_the_clear.get(tag, False)

    def answered(self, lane: Lane, batch: Sequence[Ticket], reply: BatchReply) -> None:
        """Learn from the outcomes, for a sidecar that seals."""
        for ticket, outcome in zip(batch, reply.outcomes, strict=False):
            if ticket.sums and type(outcome) is Written and not outcome.replayed:
                self.counters.applied(lane.location.tag, ticket, outcome)
            elif type(outcome) is EventPage and outcome.outlasts_state:
                self._began_in_the_clear[lane.location.tag] = True

    def take_in(self, lane: Lane, reply: BatchReply) -> None:
        """Have the lane's next batch bring what the script has asked for. Raises a Refusal if that can't be opened."""
        tag = lane.location.tag
        if reply.status is Status.MISCOUNTED:
            self.counters.correct(tag, lane.waiting[0], reply.miscounts, self._sealer_for(tag))
        elif reply.status is Status.MET_ARRAYS:
            indexes.reveal(lane, reply.arrays, self._sealer_for(tag))
        else:
            self._key_ids[lane.name], lane.clear_names = reply.keys, reply.clear_names
            self._forget_a_clear_start(lane, reply.keys)

    def _forget_a_clear_start(self, lane: Lane, key_ids: str) -> None:
        """Its id may have gone to a run that is wholly sealed."""
        if key_ids and Form.NO_KEY not in key_ids and not lane.location.copy:
            self._began_in_the_clear.pop(lane.location.tag, None)

    def packed(self, lane: Lane) -> bytes:
        location, commands = lane.location, [each.command for each in lane.batch]
        place = location.execution if location.tag else False, location.slot, location.copy != ""
        sealer = self._sealer_for(location.tag)
        key_ids = self._key_ids[lane.name] if lane.name in self._key_ids else sealer.key_id  # noqa: SIM401 (it is quicker)
        if not (sealer.key_id or key_ids):
            return _encode((*place, "", False, commands))
        listed = key_ids.split() or [Form.NO_KEY]
        self.counters.fill_in(location.tag, lane.batch, sealer)
        packed = _encode(commands)
        if Form.NO_KEY in listed:
            self._began_in_the_clear[location.tag] = True
        if not all(map(sealer.has_key, listed)):
            return _encode((*place, key_ids, True, msgspec.Raw(packed)))
        respellings = _respellings(packed, [each for each in listed if each != Form.NO_KEY], sealer)
        if Form.NO_KEY not in listed:
            return _encode((*place, key_ids, respellings or False, msgspec.Raw(packed)))
        respellings |= {name: sealer.spellings(name) for name in lane.clear_names}
        lane.clear_names = ()
        return _encode((*place, key_ids, respellings, msgspec.Raw(packed)))


def _respellings(commands: bytes, key_ids: list[str], sealer: Sealer) -> dict[str, list[str]]:
    respellings = {}
    for match in NAMES.finditer(commands) if key_ids and _NAME in commands else ():
        if key_ids != [own := match[1].decode()] and (name := match[0].decode()) not in respellings:
            with contextlib.suppress(Refusal):  # A scope or node may look like a sealed name.
                text = sealer.open_name(name)
                respellings[name] = [sealer.name(text, key_id) for key_id in key_ids if key_id != own]
    return respellings
