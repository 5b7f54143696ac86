"""Finding a namespace's executions by scanning for their markers, a bounded step at a time."""

import asyncio
from typing import Annotated, Any

import msgspec

from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.store import keys
from runvars_sidecar.store.commands import Describe
from runvars_sidecar.store.connection import Address
from runvars_sidecar.store.link import FAILURES, describe
from runvars_sidecar.store.store import Patience, Store

_KEYS_AT_ONCE = 1000
_NOT_LISTED = (Reason.EXECUTION_NOT_FOUND, Reason.STATE_LOST, Reason.UNSUPPORTED_FORMAT)

Cursor = tuple[list[Address], Address | None, Annotated[int, msgspec.Meta(ge=0)]]
"""The primaries that are done, and the one being scanned with its cursor."""


async def scan(store: Store, cursor: Cursor, patience: Patience) -> tuple[list[list[Any]], Cursor | None]:
    """Descriptions of some executions, as lua/describe.lua gives them, and where to go on."""
    done, current, position = cursor
    links = {address: link for address, link in store.primaries.links.items() if address not in done}
    if current is None or current not in links:
        # A cursor means nothing on another server, so a primary that took over is scanned from its start.
        current, position = next(iter(links), None), 0
    try:
        if not store.primaries.links:
            raise ConnectionError("the primary has not been found yet")
        if current is None:
            return [], None
        pattern = keys.redis_keys(store.options.namespace, "*")[-1]
        position, markers = await links[current].ask("SCAN", position, "MATCH", pattern, "COUNT", _KEYS_AT_ONCE)
    except FAILURES as error:
        raise passing(Reason.STORE_UNAVAILABLE, f"Redis cannot be used ({describe(error)})") from None

    described = []
    asked = [store.run("", Describe(), patience, tag=keys.tag_in(marker)) for marker in markers]
    for answer in await asyncio.gather(*asked, return_exceptions=True):
        if not isinstance(answer, BaseException):
            described.append(answer[0][1])
        elif not (isinstance(answer, Refusal) and answer.reason in _NOT_LISTED):
            raise answer
    if int(position):
        return described, (done, current, int(position))
    return described, ([*done, current], None, 0) if len(links) > 1 else None
