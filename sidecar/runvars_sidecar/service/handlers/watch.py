"""Watch. Each watch reads history from where it has come to, so a slow one holds nothing but its place.

An execution's watches share what they read: the steps since its last wake-up, and for a few seconds the pages.
"""

import asyncio
import contextlib
import math
from collections.abc import AsyncGenerator, Hashable, Iterator
from typing import NamedTuple

from cachetools import TTLCache

from runvars.v1 import execution_pb2, history_pb2
from runvars_sidecar.model import names
from runvars_sidecar.model.executions import State
from runvars_sidecar.model.limits import KIB, MIB
from runvars_sidecar.service.budget import Grant
from runvars_sidecar.service.call import Runtime
from runvars_sidecar.service.handlers.event_messages import EVENTS_IN_A_STEP, EventPacker, Filter, after_revision
from runvars_sidecar.service.turns import Turns
from runvars_sidecar.store.commands import Events
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.outcomes import EventPage
from runvars_sidecar.store.reads.history import events_of
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.store.reads.wakeups import Wakeup
from runvars_sidecar.store.refusals import history_trimmed

_LOOK_EVERY = 3.0  # Well within the lease that lua/commands/events.lua gives a watch.
_PAGE = 32 * KIB
_TINY_PAGE = 2 * KIB
"""A reply of twice this needs no grant, so small events flow even while unread watches hold the whole account."""

_WAIT_FOR_A_GRANT = 1.0
_KEPT_PAGES_BYTES, _KEPT_PAGES_SECONDS = 8 * MIB, 10


class _Place(NamedTuple):
    """All that a step's reply depends on. `epoch` tells one run under the id from another."""

    execution: str
    epoch: str
    after: int
    filter: bytes
    page_bytes: int


class _Step(NamedTuple):
    """An encoded reply, and where it leaves a watch. `idle_for` is how long nothing need happen, or None at the end."""

    reply: bytes
    revision: int
    token: str
    idle_for: float | None


class _Feed:
    """What one execution's watches share. `steps` is replaced at each wake-up, so none has missed a change."""

    def __init__(self, execution: str, wakeup: Wakeup, turns: Turns) -> None:
        self.steps: dict[_Place, asyncio.Task[_Step]] = {}
        self._execution, self._wakeup, self._turns = execution, wakeup, turns
        self._sleepers: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._wakes_at = math.inf
        wakeup.on_wake = self._woken

    def wake_in(self, seconds: float) -> None:
        """Look again by then, in case a wake-up is lost or the execution expires."""
        loop = asyncio.get_running_loop()
        if loop.time() + seconds < self._wakes_at:
            self.close()
            self._timer, self._wakes_at = loop.call_later(seconds, self._wakeup.wake), loop.time() + seconds

    async def sleep(self) -> None:
        self._sleepers.append(woken := asyncio.get_running_loop().create_future())
        await woken

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._wakes_at = math.inf

    def _woken(self) -> None:
        self.close()
        sleepers, self._sleepers, self.steps = self._sleepers, [], {}
        if sleepers:
            self._turns.later(self._execution, sleepers)


class _Stepper(Nobody):
    """Whom a shared step reads for."""

    def __init__(self, grant: Grant) -> None:
        self.grant = grant

    async def make_room(self, size: int, holding: int) -> None:
        await self.grant.grow(size)


class Watches:
    def __init__(self, runtime: Runtime) -> None:
        self.count = 0
        self._runtime = runtime
        self._feeds: dict[str, _Feed] = {}
        self._pages: TTLCache[_Place, _Step] = TTLCache(
            _KEPT_PAGES_BYTES, _KEPT_PAGES_SECONDS, getsizeof=lambda step: len(step.reply) + KIB
        )

    async def replies(self, request: history_pb2.WatchRequest, peer: Hashable) -> AsyncGenerator[bytes, None]:
        """The encoded replies of one watch. Each counts toward the peer's share until the next is asked for."""
        runtime, execution = self._runtime, request.execution
        names.check_execution(execution, runtime.limits)
        wanted = Filter(request.filter, runtime.limits, every_lifecycle_event=True)
        filter_key, page_bytes, is_first = request.filter.SerializeToString(), _PAGE, True
        with (
            self._watching(execution) as feed,
            contextlib.closing(Grant(runtime.budget.events, (peer, execution))) as grant,
        ):
            after, token = await self._opening(request)
            while True:
                steps, place = feed.steps, _Place(execution, token.partition(".")[0], after, filter_key, page_bytes)
                step = self._pages.get(place) or await self._shared(feed, place, token, wanted)
                if (size := len(step.reply)) > 2 * _TINY_PAGE and not grant.try_to_grow(size):
                    del step  # It is fetched again, so that a waiting watch holds nothing.
                    if is_first:  # The first reply is promised at once, so it goes without events.
                        yield history_pb2.WatchResponse(revision=after, state_token=token).SerializeToString()
                        is_first = False
                    page_bytes = await _page_after_waiting(grant, size, page_bytes)
                    continue
                reply, revision, token, idle_for = step
                del step
                if is_first or revision != after:
                    await runtime.turns.wait(execution)
                    yield reply
                del reply
                grant.close()
                if idle_for is None:
                    return
                after, is_first = revision, False
                page_bytes = _PAGE if grant.account.allows(grant.key, _PAGE) else page_bytes
                if idle_for and steps is feed.steps:
                    await feed.sleep()

    @contextlib.contextmanager
    def _watching(self, execution: str) -> Iterator[_Feed]:
        with self._runtime.store.wakeups.watching(execution) as wakeup:
            if wakeup.watches == 1:
                self._feeds[execution] = _Feed(execution, wakeup, self._runtime.turns)
            self.count += 1
            try:
                yield self._feeds[execution]
            finally:
                self.count -= 1
                if wakeup.watches == 1:
                    self._feeds.pop(execution).close()

    async def _opening(self, request: history_pb2.WatchRequest) -> tuple[int, str]:
        """The revision after which a watch starts, and its state token, once its own tokens have been checked."""
        store = self._runtime.store
        reader = Reader(store, store.locate(request.execution), Nobody())
        page = await reader.run(Events(request.state_token, request.remembered_token, False, True, None, most=0))
        after = after_revision(request)
        if after is None:
            return _before_the_end(page), reader.token
        _check_kept(page, after)  # Or a kept page could show it what the execution has since dropped.
        return after, reader.token

    async def _shared(self, feed: _Feed, place: _Place, token: str, wanted: Filter) -> _Step:
        steps = feed.steps

        def keep_if_worth_it(task: asyncio.Task[_Step]) -> None:
            step = None if task.cancelled() or task.exception() else task.result()
            if step is None or not step.idle_for or len(step.reply) > 2 * _TINY_PAGE:
                del steps[place]
            if step and step.idle_for:
                feed.wake_in(step.idle_for)
            if step and place.epoch and step.revision != place.after and len(step.reply) < _KEPT_PAGES_BYTES // 2:
                self._pages[place] = step._replace(idle_for=step.idle_for and 0)

        if (task := steps.get(place)) is None:
            task = steps[place] = asyncio.create_task(self._step(place, token, wanted))
            task.add_done_callback(keep_if_worth_it)
        return await asyncio.shield(task)

    async def _step(self, place: _Place, token: str, wanted: Filter) -> _Step:
        store, after = self._runtime.store, place.after
        with contextlib.closing(Grant(self._runtime.budget.reads, place.execution)) as grant:
            reader = Reader(store, store.locate(place.execution), _Stepper(grant))
            # Steps end at round revisions, so that watches which start at different ones soon share them.
            most = EVENTS_IN_A_STEP - after % EVENTS_IN_A_STEP
            page = await reader.run(Events(token, "", False, True, after, most=most, room=place.page_bytes))
            _check_kept(page, after)
            response = history_pb2.WatchResponse(state_token=reader.token)
            if event := await EventPacker(response.events, wanted, place.page_bytes).add(reader, events_of(page)):
                after = event.revision
        ended, last = page.state >= State.COMPLETED, _last_revision(page)
        if ended and not page.events and after == last - 1:
            response.events.append(_last_event(page, last))
            after = last
        response.revision = after

        idle_for: float | None = 0
        if after >= last:
            idle_for = None if ended else min(_LOOK_EVERY, max(page.expires_in_ms, 0) / 1000 + 0.005)
            if page.state == State.ABSENT:
                idle_for = _LOOK_EVERY
        return _Step(response.SerializeToString(), after, reader.token, idle_for)


async def _page_after_waiting(grant: Grant, size: int, page_bytes: int) -> int:
    """Wait for a grant. If none comes soon, the page to try is a tiny one, which waits only for one large event."""
    grant.close()
    try:
        async with asyncio.timeout(_WAIT_FOR_A_GRANT if page_bytes > _TINY_PAGE else None):
            await grant.grow(size)
    except TimeoutError:
        return _TINY_PAGE
    return page_bytes


def _check_kept(page: EventPage, after: int) -> None:
    if after + 1 < page.oldest and after < _before_the_end(page):
        raise history_trimmed(after + 1, page.oldest)


def _before_the_end(page: EventPage) -> int:
    """The last revision, not counting the one that ended the execution."""
    return _last_revision(page) - (page.state >= State.COMPLETED)


def _last_revision(page: EventPage) -> int:
    """A marker knows enough to stand in for the last event."""
    return page.revision + (page.state == State.EXPIRED)


def _last_event(page: EventPage, revision: int) -> history_pb2.Event:
    expired = page.state == State.EXPIRED
    lifecycle = execution_pb2.LIFECYCLE_EXPIRED if expired else execution_pb2.LIFECYCLE_COMPLETED
    event = history_pb2.Event(revision=revision, lifecycle=lifecycle)
    event.time.FromMicroseconds(page.expires_at_ms * 1000 if expired else page.changed_us)
    return event
