"""Watch. Each watch reads history from where it has come to, so a slow one holds nothing but its place."""

import asyncio
import math
from collections.abc import AsyncGenerator
from typing import NamedTuple

from runvars.v1 import execution_pb2, history_pb2
from runvars_sidecar.model import names
from runvars_sidecar.service.call import Runtime
from runvars_sidecar.service.event_messages import Filter, after_revision, event_message
from runvars_sidecar.service.page_tokens import PAGE_BYTES
from runvars_sidecar.store import events
from runvars_sidecar.store.commands import Events, State
from runvars_sidecar.store.refusals import history_trimmed

_LOOK_EVERY = 3.0  # Well within the lease that lua/events.lua gives a watch.


class _Step(NamedTuple):
    """A reply, with where it leaves the watch. `idle_for` is how long nothing need happen, or None at the end."""

    reply: bytes
    has_events: bool
    revision: int
    token: str
    idle_for: float | None


class Watches:
    """Watches that are at the same place with the same filter share each step."""

    deadline = math.inf

    def __init__(self, runtime: Runtime) -> None:
        self.count = 0
        self._runtime = runtime
        self._steps: dict[object, asyncio.Task[_Step]] = {}

    async def replies(self, request: history_pb2.WatchRequest) -> AsyncGenerator[bytes, None]:
        """The encoded replies of one watch."""
        execution, token = request.execution, request.state_token
        names.check_execution(execution, self._runtime.limits)
        after = after_revision(request)
        wanted = Filter(request.filter, self._runtime.limits)
        filter_key, first = request.filter.SerializeToString(), True
        self.count += 1
        try:
            with self._runtime.store.wakeups.watching(execution) as bell:
                while True:
                    # Taken before the step, so that a change during it is not missed. For the same reason, only a
                    # step that began since the bell last rang may be shared.
                    rung = bell.rung
                    key = object() if first else (rung, after, token, filter_key)
                    command = Events(token, False, after, watch=True, remembered=request.remembered_token * first)
                    task = self._steps.get(key) or self._begin(key, execution, command, wanted)
                    step = await asyncio.shield(task)
                    if first or step.has_events or step.revision != after:
                        yield step.reply
                    if step.idle_for is None:
                        return
                    after, token, first = step.revision, step.token, False
                    if step.idle_for:
                        await asyncio.wait([rung], timeout=step.idle_for)
        finally:
            self.count -= 1

    def _begin(self, key: object, execution: str, command: Events, wanted: Filter) -> asyncio.Task[_Step]:
        def forget(task: asyncio.Task[_Step]) -> None:
            del self._steps[key]
            if not task.cancelled():
                task.exception()  # Its watches may all have gone.

        task = self._steps[key] = asyncio.create_task(self._step(execution, command, wanted))
        task.add_done_callback(forget)
        return task

    async def _step(self, execution: str, command: Events, wanted: Filter) -> _Step:
        page = await events.read_page(self._runtime.store, execution, command, self)
        after = command.after
        ended = page.state >= State.COMPLETED
        # A marker knows enough to stand in for the last event.
        last = page.revision + (page.state == State.EXPIRED)
        if after is None:
            after = last - ended
        if after + 1 < page.oldest and after < last - ended:
            raise history_trimmed(after + 1, page.oldest)

        response, room = history_pb2.WatchResponse(state_token=page.token), PAGE_BYTES
        for event in page.events:
            if "lifecycle" in event.particulars or wanted.passes(event):
                message = event_message(event)
                room -= message.ByteSize() + 8
                if room < 0 and response.events:
                    break
                response.events.append(message)
            after = event.revision
        if ended and not page.events and after == last - 1:
            response.events.append(_last_event(page, last))
            after = last
        response.revision = after

        idle_for: float | None = 0
        if after >= last:
            idle_for = None if ended else min(_LOOK_EVERY, max(page.expires_in_ms, 0) / 1000 + 0.005)
            if page.state == State.ABSENT:
                idle_for = _LOOK_EVERY
        return _Step(response.SerializeToString(), bool(response.events), after, page.token, idle_for)


def _last_event(page: events.Page, revision: int) -> history_pb2.Event:
    expired = page.state == State.EXPIRED
    lifecycle = execution_pb2.LIFECYCLE_EXPIRED if expired else execution_pb2.LIFECYCLE_COMPLETED
    event = history_pb2.Event(revision=revision, lifecycle=lifecycle)
    event.time.FromMicroseconds(page.expires_at_ms * 1000 if expired else page.changed_us)
    return event
