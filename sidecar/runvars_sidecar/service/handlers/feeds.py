"""What the watches and waits of one execution share: its wake-ups, and the steps that they take between them."""

import asyncio
import contextlib
import math
from collections.abc import Hashable, Iterator
from typing import Any, TypeVar

from runvars_sidecar.model.executions import State
from runvars_sidecar.service.budget import Account
from runvars_sidecar.service.call import Runtime, overloaded
from runvars_sidecar.service.turns import Turns
from runvars_sidecar.store.outcomes import EventPage
from runvars_sidecar.store.reads.wakeups import Wakeup
from runvars_sidecar.store.refusals import history_trimmed

LOOK_EVERY = 3.0  # Well within the lease that lua/commands/events.lua gives a watch.

_T = TypeVar("_T")


class Feed:
    """`steps` is replaced at each wake-up, so none has missed a change."""

    def __init__(self, execution: str, wakeup: Wakeup, turns: Turns) -> None:
        self.steps: dict[Hashable, asyncio.Task[Any]] = {}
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

    async def result_of(self, step: asyncio.Task[_T]) -> _T:
        """Thousands may wait for one step, so they go on in turns. One that gives up leaves it to the others."""
        if not step.done():
            woken = asyncio.get_running_loop().create_future()
            step.add_done_callback(lambda _: self._turns.later(self._execution, [woken]))
            await woken
        return step.result()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._wakes_at = math.inf

    def _woken(self) -> None:
        self.close()
        sleepers, self._sleepers, self.steps = self._sleepers, [], {}
        if sleepers:
            self._turns.later(self._execution, sleepers)


class Feeds:
    """The open watches and waits. Executions share the places for them as they share bytes."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._places = Account(runtime.limits.max_streams)
        self._feeds: dict[str, Feed] = {}

    @property
    def count(self) -> int:
        return self._places.total - self._places.free

    @contextlib.contextmanager
    def following(self, execution: str) -> Iterator[Feed]:
        with self._runtime.store.wakeups.watching(execution) as wakeup:
            if not self._places.try_to_add(execution, 1):
                raise overloaded("watches and waits for this execution's share (RUNVARS_MAX_STREAMS)")
            if wakeup.watches == 1:
                self._feeds[execution] = Feed(execution, wakeup, self._runtime.turns)
            try:
                yield self._feeds[execution]
            finally:
                self._places.add(execution, -1)
                if wakeup.watches == 1:
                    self._feeds.pop(execution).close()


def idle_time(page: EventPage) -> float:
    """How long one who has seen all of a live execution's events may sleep, if nothing wakes them."""
    if page.state == State.ABSENT:
        return LOOK_EVERY
    return min(LOOK_EVERY, max(page.expires_in_ms, 0) / 1000 + 0.005)


def check_kept(page: EventPage, after: int) -> None:
    if after + 1 < page.oldest and after < before_the_end(page):
        raise history_trimmed(after + 1, page.oldest)


def before_the_end(page: EventPage) -> int:
    """The last revision, not counting the one that ended the execution."""
    return last_revision(page) - (page.state >= State.COMPLETED)


def last_revision(page: EventPage) -> int:
    """A marker knows enough to stand in for the last event."""
    return page.revision + (page.state == State.EXPIRED)
