"""Turns values that are stored whole into containers, when lua/includes/splitting.lua asks for that."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from runvars_sidecar.model.errors import UNREADABLE, Reason, Refusal
from runvars_sidecar.store.commands import Split, SplitValue, Write
from runvars_sidecar.store.commit.lane import Lane, Nobody, Ticket
from runvars_sidecar.store.format import codec, pieces
from runvars_sidecar.store.format.constants import Format
from runvars_sidecar.store.format.sealing import OVERHEAD, Sealer
from runvars_sidecar.store.outcomes import BatchReply, Unsplit
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.store.refusals import about

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store


async def split_for(store: "Store", lane: Lane, ticket: Ticket, reply: BatchReply) -> None:
    """Give the ticket's write the containers that the reply asks for.

    They go in a Split before it, which takes the script's time apart from the write's. But a value that the write
    itself stores or moves is not where a Split would look, so that one's container goes with the mutation.
    """
    try:
        await _split(store, lane, ticket, reply)
    except Refusal as refusal:
        if refusal.reason not in (Reason.LIMIT_EXCEEDED, *UNREADABLE):
            raise
        if lane.waiting and lane.waiting[0] is ticket:
            lane.refuse_next(refusal)
        lane.waiting.appendleft(Ticket(Split(reply.token, []), Nobody(), 0))  # It ends the lease.


async def _split(store: "Store", lane: Lane, ticket: Ticket, reply: BatchReply) -> None:
    asked_before, ticket.asked = ticket.asked, ticket.asked | set(reply.to_split)
    stored = [each.stored for each in reply.to_split]
    loaded = await Reader(store, lane.location, Nobody()).values(stored, reply.to_split, cached=True)
    sealer = store.sealer(lane.location.tag)
    size = sum([len(data or b"") for data in (*loaded, *(ticket.uploads or {}).values())])
    async with store.long_turn() if sealer.key_id and size > Format.SMALL else contextlib.nullcontext():
        _add_containers(lane, ticket, reply, loaded, asked_before, sealer)


def _add_containers(
    lane: Lane,
    ticket: Ticket,
    reply: BatchReply,
    loaded: Sequence[bytes | None],
    asked_before: frozenset[Unsplit],
    sealer: Sealer,
) -> None:
    write, values = ticket.command, []
    assert isinstance(write, Write)
    for_split, for_write = (codec.Encoder(pieces.whole, sealer) for _ in range(2))
    brought = for_write.sealed_members = sum(map(codec.members_brought, write.mutations)) if sealer.key_id else 0
    for each, data in zip(reply.to_split, loaded, strict=True):
        own = pieces.joined(codec.piece_of(each.stored) or "", ticket.uploads or {}, sealer)
        if own or (data and each in asked_before):
            mutation = write.mutations[each.mutation]
            container = for_write.of(each.name).container(own or data or b"")
            mutation.containers = (mutation.containers or {}) | {each.stored: container}
        elif data:
            path = sealer.known_steps(codec.decoded_steps(sealer.open_steps(each.steps)))
            container = for_split.of(each.name).container(data)
            values.append(SplitValue(each.scope_key, each.name, path, {each.stored: container}))
        elif each in asked_before and ticket in lane.waiting:
            # The first time, the value may just have been replaced and dropped. Now Redis has lost it.
            lane.waiting.remove(ticket)
            ticket.waiter.reject(about(lane.location.execution, Reason.STATE_LOST))
        # The call takes the weight, so that the two travel together and are refused together if Redis has no room.
        ticket.weight += len(own or data or b"")
    ticket.weight += OVERHEAD * (for_split.sealed_members + for_write.sealed_members - brought)
    write.adds |= for_write.sealed_members > 0  # Even a take may then leave the execution larger.
    ticket.uploads = (ticket.uploads or {}) | for_write.uploads
    lane.waiting.appendleft(Ticket(Split(reply.token, values, sealer.key_id or None), Nobody(), 0, for_split.uploads))
