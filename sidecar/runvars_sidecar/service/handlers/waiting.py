"""WaitUntil. A wait follows history as a watch does, and looks at each revision, so it misses no moment."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncGenerator
from typing import NamedTuple

from runvars.v1 import evaluation_pb2
from runvars_sidecar.model import names
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.executions import State
from runvars_sidecar.model.identities import Identity
from runvars_sidecar.model.limits import KIB
from runvars_sidecar.service.budget import Grant
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers.evaluated.condition import Condition
from runvars_sidecar.service.handlers.feeds import Feed, Feeds, check_kept, idle_time
from runvars_sidecar.service.handlers.stream_spans import StreamSpan
from runvars_sidecar.store.commands import LARGEST_NUMBER, Events
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.format.events import Event
from runvars_sidecar.store.outcomes import EventPage
from runvars_sidecar.store.reads.history import events_of
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.store.refusals import about

_PAGE = 32 * KIB
_TELL_PROGRESS_EVERY = 1.0


class _Step(NamedTuple):
    page: EventPage
    events: list[Event]
    token: str


class _Wait(Call):
    """What a wait's reads and evaluations are made for. It is in no line, and holds a grant only while it looks."""

    observes = True

    def __init__(self, runtime: Runtime, request: evaluation_pb2.WaitUntilRequest, identity: Identity) -> None:
        self._identity = identity
        self.context = context = request.context
        self.execution, self.node, self.scope = context.execution, context.node, tuple(context.scope)
        self.deadline, self.revision = math.inf, 0
        self.room = Grant(runtime.budget.evaluations, self.execution)

    @property
    def identity(self) -> Identity:
        return self._identity

    async def make_room(self, size: int, holding: int) -> None:
        await self.room.grow(size)


class Waits:
    def __init__(self, runtime: Runtime, feeds: Feeds) -> None:
        self._runtime, self._feeds = runtime, feeds

    async def replies(self, request: evaluation_pb2.WaitUntilRequest, span: StreamSpan) -> AsyncGenerator[bytes, None]:
        """The encoded replies of one wait."""
        wait = _Wait(self._runtime, request, span.identity)
        span.is_for(wait.execution, wait.node, wait.scope)
        self._check(request, wait)
        with self._feeds.following(wait.execution) as feed, contextlib.closing(wait.room):
            async for reply in self._follow(request, wait, feed):
                if reply.met:
                    span.succeeded(reply.revision)
                yield reply.SerializeToString()

    def _check(self, request: evaluation_pb2.WaitUntilRequest, wait: _Wait) -> None:
        limits = self._runtime.limits
        names.check_execution(wait.execution, limits)
        names.check_scope(wait.scope, limits)
        if (size := request.ByteSize()) > _PAGE:
            message = f"A wait's request is {size:,} bytes, over the {_PAGE:,} that it may hold; put data in variables."
            raise Refusal(Reason.LIMIT_EXCEEDED, message, {"limit": str(_PAGE), "size": str(size)})

    async def _follow(
        self, request: evaluation_pb2.WaitUntilRequest, wait: _Wait, feed: Feed
    ) -> AsyncGenerator[evaluation_pb2.WaitUntilResponse, None]:
        context, condition = wait.context, Condition(self._runtime, wait, request.expression)
        opening = Events(context.state_token, context.remembered_token, context.must_exist, True, None, most=0)
        page, _, token = await self._step(wait.execution, opening)
        value, told_at = None, -math.inf
        if request.HasField("after_revision"):
            wait.revision = min(request.after_revision, LARGEST_NUMBER)
            await condition.prepare()
        else:
            _check_not_ended(wait, page)
            wait.revision, value = page.revision, await condition.at(page.revision, token)
        steps, told, idle_for = feed.steps, -1, 0.0
        while not value:
            if idle_for or told < 0:
                condition.rest()
                wait.room.close()
            if told != wait.revision and time.monotonic() > told_at + _TELL_PROGRESS_EVERY:
                told, told_at = wait.revision, time.monotonic()
                yield evaluation_pb2.WaitUntilResponse(revision=told, state_token=token)
            if idle_for and steps is feed.steps:
                feed.wake_in(idle_for)
                await feed.sleep()
            steps = feed.steps
            value, token, idle_for = await self._look_on(wait, condition, feed, token)
        yield evaluation_pb2.WaitUntilResponse(met=True, value_json=value, revision=wait.revision, state_token=token)

    async def _look_on(
        self, wait: _Wait, condition: Condition, feed: Feed, token: str
    ) -> tuple[str | None, str, float]:
        """Go through the next events. Returns the value if it was true, the token, and how long the wait may sleep."""
        steps, key = feed.steps, (token.partition(".")[0], wait.revision)
        if (task := steps.get(key)) is None:
            command = Events(token, "", False, True, wait.revision, room=_PAGE)
            task = steps[key] = asyncio.create_task(self._step(wait.execution, command))
            task.add_done_callback(lambda done: (steps.pop(key), done.cancelled() or done.exception()))
        step: _Step = await feed.result_of(task)
        check_kept(step.page, wait.revision)
        for event in step.events:
            if self._runtime.turns.is_overdue():
                await self._runtime.turns.wait(wait.execution)
            if step.page.state == State.COMPLETED and event.revision == step.page.revision:
                break
            value, wait.revision = await condition.after(event, step.token), event.revision
            if value:
                return value, step.token, 0
        if wait.revision < step.page.revision - (step.page.state == State.COMPLETED):
            return None, step.token, 0
        _check_not_ended(wait, step.page)
        return None, step.token, idle_time(step.page)

    async def _step(self, execution: str, command: Events) -> _Step:
        store = self._runtime.store
        reader = Reader(store, store.locate(execution), Nobody())
        page = await reader.run(command)
        return _Step(page, events_of(page, reader), reader.token)


def _check_not_ended(wait: _Wait, page: EventPage) -> None:
    if page.state >= State.COMPLETED:
        completed = page.state == State.COMPLETED
        raise about(wait.execution, Reason.EXECUTION_COMPLETED if completed else Reason.EXECUTION_EXPIRED)
