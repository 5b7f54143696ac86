"""GetHistory."""

from typing import Annotated

import msgspec

from runvars.v1 import history_pb2
from runvars_sidecar.service import page_tokens
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.event_messages import Filter, after_revision, event_message
from runvars_sidecar.store import events
from runvars_sidecar.store.commands import LARGEST_NUMBER, Events
from runvars_sidecar.store.refusals import history_trimmed

_ENOUGH_FOR_A_PAGE = 500
_STEPS_IN_A_PAGE = 20

_Revision = Annotated[int, msgspec.Meta(ge=0, le=LARGEST_NUMBER)]
_Bookmark = tuple[str, _Revision | None, _Revision]
"""A page token: the state token, and the span of revisions that is left."""


async def get_history(runtime: Runtime, call: Call) -> None:
    """Pages cover the revisions that there were at the first one."""
    request: history_pb2.GetHistoryRequest = call.request
    backwards, wanted = request.newest_first, Filter(request.filter, runtime.limits)
    token, after, up_to = "", after_revision(request), None
    if request.page_token:
        token, after, up_to = page_tokens.decode(request.page_token, _Bookmark)
    response, room, more = history_pb2.GetHistoryResponse(), page_tokens.PAGE_BYTES, True
    for _ in range(_STEPS_IN_A_PAGE):
        command = Events(token, True, after, up_to, backwards)
        page = await events.read_page(runtime.store, call.execution, command, call, call.release)
        token, response.oldest_revision = page.token, page.oldest
        up_to = page.revision if up_to is None else up_to
        if up_to > page.revision:
            raise page_tokens.foreign()
        if after is not None and after + 1 < page.oldest and after < up_to:
            raise history_trimmed(after + 1, page.oldest)
        for event in page.events:
            if wanted.passes(event):
                message = event_message(event)
                room -= message.ByteSize() + 8
                if room < 0 and response.events:
                    break
                response.events.append(message)
            if backwards:
                up_to = event.revision - 1
            else:
                after = event.revision
        more = up_to > max(after or 0, page.oldest - 1)
        if not more or room < 0 or len(response.events) >= _ENOUGH_FOR_A_PAGE:
            break
    if more:
        response.next_page_token = page_tokens.encode((token, after, up_to))
    call.succeed(response, page.revision)
