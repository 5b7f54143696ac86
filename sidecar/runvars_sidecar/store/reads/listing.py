"""Describing executions, and finding a namespace's by scanning for their markers, a bounded step at a time."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import msgspec

from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.store.commands import Describe
from runvars_sidecar.store.commit.lane import Deadline
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.outcomes import Description
from runvars_sidecar.store.redis.connection import Address
from runvars_sidecar.store.redis.failures import FAILURES, describe
from runvars_sidecar.store.refusals import NotMigrated

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store

_KEYS_AT_ONCE = 1000
_NOT_LISTED = (Reason.EXECUTION_NOT_FOUND, Reason.STATE_LOST, Reason.UNSUPPORTED_FORMAT)

Cursor = tuple[list[Address], Address | None, Annotated[int, msgspec.Meta(ge=0)]]
"""The primaries that are done, and the one being scanned with its cursor."""


async def description(
    store: "Store", location: keys.Location, caller: Deadline, on_queued: Callable[[], None] | None = None
) -> Description:
    """What the execution or its marker says of it."""
    queued = store.run(location, Describe(), caller)
    if on_queued:
        on_queued()
    try:
        described, _ = await queued
    except NotMigrated as old:
        return store.migrator.description(location, old.found)
    return described.description


async def scan(store: "Store", cursor: Cursor, caller: Deadline) -> tuple[list[Description], Cursor | None]:
    """Descriptions of some executions, and where to go on."""
    done, current, position = cursor
    namespace = store.options.namespace
    links = {address: link for address, link in store.primaries.links.items() if address not in done}
    if current is None or current not in links:
        # A cursor means nothing on another server, so a primary that took over is scanned from its start.
        current, position = next(iter(links), None), 0
    try:
        if not store.primaries.links:
            raise ConnectionError("the primary has not been found yet")
        if current is None:
            return [], None
        pattern = keys.redis_key(namespace, "*", "marker")
        position, markers = await links[current].side.ask("SCAN", position, "MATCH", pattern, "COUNT", _KEYS_AT_ONCE)
    except FAILURES as error:
        raise passing(Reason.STORE_UNAVAILABLE, f"Redis cannot be used ({describe(error)})") from None

    described = []
    asked = [description(store, keys.location_of(namespace, "", tag=keys.tag_in(each)), caller) for each in markers]
    for answer in await asyncio.gather(*asked, return_exceptions=True):
        if not isinstance(answer, BaseException):
            described.append(answer)
        elif not (isinstance(answer, Refusal) and answer.reason in _NOT_LISTED):
            raise answer
    if int(position):
        return described, (done, current, int(position))
    return described, ([*done, current], None, 0) if len(links) > 1 else None
