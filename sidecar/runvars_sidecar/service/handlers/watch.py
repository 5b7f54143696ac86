"""Watch. Each watch reads history from where it has come to, so a slow one holds nothing but its place."""

import asyncio
from collections.abc import AsyncGenerator
from typing import NamedTuple

from runvars.v1 import execution_pb2, history_pb2
from runvars_sidecar.model import names
from runvars_sidecar.model.executions import State
from runvars_sidecar.service.call import Runtime
from runvars_sidecar.service.handlers.event_messages import EventPacker, Filter, after_revision
from runvars_sidecar.store.commands import Events
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.outcomes import EventPage
from runvars_sidecar.store.reads.history import events_of
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.store.refusals import history_trimmed

_LOOK_EVERY = 3.0  # Well within the lease that lua/commands/events.lua gives a watch.


class _Step(NamedTuple):
    """A reply, which says where it leaves the watch. `idle_for` is how long nothing need happen, or None at the end."""

    reply: history_pb2.WatchResponse
    idle_for: float | None


class Watches:
    """Watches that are at the same place with the same filter share each step."""

    def __init__(self, runtime: Runtime) -> None:
        self.count = 0
        self._runtime = runtime
        self._steps: dict[object, asyncio.Task[_Step]] = {}

    async def replies(self, request: history_pb2.WatchRequest) -> AsyncGenerator[history_pb2.WatchResponse, None]:
        """The replies of one watch. Other watches may share them."""
        execution, token = request.execution, request.state_token
        names.check_execution(execution, self._runtime.limits)
        after = after_revision(request)
        wanted = Filter(request.filter, self._runtime.limits, every_lifecycle_event=True)
        filter_key, first = request.filter.SerializeToString(), True
        self.count += 1
        try:
            with self._runtime.store.wakeups.watching(execution) as wakeup:
                while True:
                    # Taken before the step, so that a change during it is not missed. For the same reason, only a
                    # step that began since the last wake-up may be shared.
                    woken = wakeup.woken
                    key = object() if first else (woken, after, token, filter_key)
                    command = Events(token, request.remembered_token if first else "", False, True, after)
                    task = self._steps.get(key) or self._begin(key, execution, command, wanted)
                    step = await asyncio.shield(task)
                    if first or step.reply.events or step.reply.revision != after:
                        yield step.reply
                    if step.idle_for is None:
                        return
                    after, token, first = step.reply.revision, step.reply.state_token, False
                    if step.idle_for:
                        await asyncio.wait([woken], timeout=step.idle_for)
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
        store, after = self._runtime.store, command.after
        reader = Reader(store, store.locate(execution), Nobody())
        page = await reader.run(command)
        ended = page.state >= State.COMPLETED
        # A marker knows enough to stand in for the last event.
        last = page.revision + (page.state == State.EXPIRED)
        if after is None:
            after = last - ended
        if after + 1 < page.oldest and after < last - ended:
            raise history_trimmed(after + 1, page.oldest)

        response = history_pb2.WatchResponse(state_token=reader.token)
        if event := await EventPacker(response.events, wanted).add(reader, events_of(page)):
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
        return _Step(response, idle_for)


def _last_event(page: EventPage, revision: int) -> history_pb2.Event:
    expired = page.state == State.EXPIRED
    lifecycle = execution_pb2.LIFECYCLE_EXPIRED if expired else execution_pb2.LIFECYCLE_COMPLETED
    event = history_pb2.Event(revision=revision, lifecycle=lifecycle)
    event.time.FromMicroseconds(page.expires_at_ms * 1000 if expired else page.changed_us)
    return event
