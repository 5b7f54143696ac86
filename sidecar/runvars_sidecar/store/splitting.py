"""Turns the values that a Set left whole into containers, when lua/includes/unsplit.lua asks for that."""

from typing import TYPE_CHECKING

from runvars_sidecar.model.errors import Reason
from runvars_sidecar.store.commands import Split, SplitValue
from runvars_sidecar.store.commit.lane import Lane, Nobody, Ticket
from runvars_sidecar.store.format import codec, pieces
from runvars_sidecar.store.outcomes import BatchReply
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.store.refusals import about

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store


async def queue_split(store: "Store", lane: Lane, reply: BatchReply) -> None:
    """Put the Split that a reply asks for at the front of the lane."""
    stored = [each.stored for each in reply.to_split]
    loaded = await Reader(store, lane.location, Nobody()).values(stored, cached=True)
    encoder = codec.Encoder(pieces.whole)
    values = [
        SplitValue(each.scope_key, each.name, each.revision, encoder.container(data))
        for each, data in zip(reply.to_split, loaded, strict=True)
        if data is not None
    ]
    # A value may have been replaced and dropped meanwhile. If the script asks for it again, Redis has lost it.
    if loaded[0] is None and lane.missing == stored[0] and lane.waiting:
        lane.waiting.popleft().waiter.reject(about(lane.location.execution, Reason.STATE_LOST))
    lane.missing = stored[0] if loaded[0] is None else ""
    # The call takes the weight, so that the two travel together and are refused together if Redis has no room.
    if lane.waiting:
        lane.waiting[0].weight += sum([value.container.size for value in values])
    lane.waiting.appendleft(Ticket(Split(reply.token, values), Nobody(), 0, encoder.uploads))
