"""How a task waits for its call: on a future."""

import asyncio
import concurrent.futures
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from time import monotonic
from typing import Any, TypeVar

from runvars._pending import Pending
from runvars._threads import on_new_thread
from runvars._transport import Transport

_ALARM_SECONDS = 0.01

_T = TypeVar("_T")


class _Alarm:
    """One timer for calls of one loop whose deadlines are close together. Only that loop's thread changes it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, deadline: float) -> None:
        self.loop: asyncio.AbstractEventLoop | None = loop
        self.earliest = deadline
        self.latest = deadline + _ALARM_SECONDS
        self.waiters: set[asyncio.Future[None]] = set()
        self._timer: asyncio.TimerHandle | None = loop.call_later(self.latest - monotonic(), self.ring)

    def ring(self) -> None:
        """Wake whoever still waits, and let go of the loop, so that no later call joins."""
        if self._timer:
            self._timer.cancel()
        self.loop = self._timer = None
        _resolve(self.waiters)


class AsyncioTransport(Transport):
    """Serves any number of event loops."""

    def begin(self) -> None:
        super().begin()
        self._alarm: _Alarm | None = None

    async def _exchange(self, pending: Pending) -> Any:
        loop = asyncio.get_running_loop()
        answered = pending.waiter = loop.create_future()
        alarm = self._alarm
        if alarm is None or alarm.loop is not loop or not alarm.earliest <= pending.deadline <= alarm.latest:
            alarm = self._alarm = _Alarm(loop, pending.deadline)
        waiters = alarm.waiters
        waiters.add(answered)
        try:
            self._pipeline.submit(pending)
            await answered
        finally:
            self._pipeline.leave(pending)
            waiters.remove(answered)
            if not waiters:
                alarm.ring()
        if isinstance(pending.outcome, Exception):
            raise pending.outcome
        return pending.outcome

    @staticmethod
    def _wake(finished: list[Pending]) -> None:
        by_loop = defaultdict(list)
        for pending in finished:
            by_loop[pending.waiter.get_loop()].append(pending.waiter)
        for loop, waiters in by_loop.items():
            with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody waits.
                loop.call_soon_threadsafe(_resolve, waiters)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait_for(self, future: concurrent.futures.Future[None], seconds: float) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)

    async def run_blocking(self, work: Callable[[], _T]) -> _T:
        return await in_thread(work)

    async def result_of(self, awaitable: Awaitable[_T]) -> _T:
        return await awaitable


def in_thread(work: Callable[[], _T]) -> asyncio.Future[_T]:
    """Run a wait that may never end."""
    return asyncio.wrap_future(on_new_thread(work))


def _resolve(waiters: Iterable[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)
