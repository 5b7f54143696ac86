"""Watch. Each watch reads history from where it has come to, so a slow one holds nothing but its place.

An execution's watches share what they read: the steps since its last wake-up, and for a few seconds the pages.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Hashable
from typing import NamedTuple

from cachetools import TTLCache

from runvars.v1 import execution_pb2, history_pb2
from runvars_sidecar.model import names
from runvars_sidecar.model.executions import State
from runvars_sidecar.model.limits import KIB, MIB
from runvars_sidecar.service.budget import Grant
from runvars_sidecar.service.call import Runtime
from runvars_sidecar.service.handlers.event_messages import EVENTS_IN_A_STEP, EventPacker, Filter, after_revision
from runvars_sidecar.service.handlers.feeds import Feed, Feeds, before_the_end, check_kept, idle_time, last_revision
from runvars_sidecar.store.commands import Events
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.outcomes import EventPage
from runvars_sidecar.store.reads.history import events_of
from runvars_sidecar.store.reads.reader import Reader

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


class _Stepper(Nobody):
    """Whom a shared step reads for."""

    def __init__(self, grant: Grant) -> None:
        self.grant = grant

    async def make_room(self, size: int, holding: int) -> None:
        await self.grant.grow(size)


class Watches:
    def __init__(self, runtime: Runtime, feeds: Feeds) -> None:
        self._runtime, self._feeds = runtime, feeds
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
            self._feeds.following(execution) as feed,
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

    async def _opening(self, request: history_pb2.WatchRequest) -> tuple[int, str]:
        """The revision after which a watch starts, and its state token, once its own tokens have been checked."""
        store = self._runtime.store
        reader = Reader(store, store.locate(request.execution), Nobody())
        page = await reader.run(Events(request.state_token, request.remembered_token, False, True, None, most=0))
        after = after_revision(request)
        if after is None:
            return before_the_end(page), reader.token
        check_kept(page, after)  # Or a kept page could show it what the execution has since dropped.
        return after, reader.token

    async def _shared(self, feed: Feed, place: _Place, token: str, wanted: Filter) -> _Step:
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
        step: _Step = await feed.result_of(task)
        return step

    async def _step(self, place: _Place, token: str, wanted: Filter) -> _Step:
        store, after = self._runtime.store, place.after
        with contextlib.closing(Grant(self._runtime.budget.reads, place.execution)) as grant:
            reader = Reader(store, store.locate(place.execution), _Stepper(grant))
            # Steps end at round revisions, so that watches which start at different ones soon share them.
            most = EVENTS_IN_A_STEP - after % EVENTS_IN_A_STEP
            page = await reader.run(Events(token, "", False, True, after, most=most, room=place.page_bytes))
            check_kept(page, after)
            response = history_pb2.WatchResponse(state_token=reader.token)
            if event := await EventPacker(response.events, wanted, place.page_bytes).add(
                reader, events_of(page, reader)
            ):
                after = event.revision
        ended, last = page.state >= State.COMPLETED, last_revision(page)
        if ended and not page.events and after == last - 1:
            response.events.append(_last_event(page, last))
            after = last
        response.revision = after

        idle_for: float | None = 0
        if after >= last:
            idle_for = None if ended else idle_time(page)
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


def _last_event(page: EventPage, revision: int) -> history_pb2.Event:
    expired = page.state == State.EXPIRED
    lifecycle = execution_pb2.LIFECYCLE_EXPIRED if expired else execution_pb2.LIFECYCLE_COMPLETED
    event = history_pb2.Event(revision=revision, lifecycle=lifecycle)
    event.time.FromMicroseconds(page.expires_at_ms * 1000 if expired else page.changed_us)
    return event
