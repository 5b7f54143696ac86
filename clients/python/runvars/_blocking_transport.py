"""How a thread waits for its call: on a lock."""

import concurrent.futures
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, TypeVar

from runvars._pending import Pending
from runvars._transport import Transport

_T = TypeVar("_T")


class BlockingTransport(Transport):
    """Its `send` blocks the thread and never suspends, so a coroutine over it needs no event loop."""

    async def _exchange(self, pending: Pending) -> Any:
        answered = pending.waiter = threading.Lock()
        answered.acquire()
        try:
            self._pipeline.submit(pending)
            answered.acquire(timeout=max(pending.deadline - monotonic(), 0))
        finally:
            self._pipeline.leave(pending)
        if isinstance(pending.outcome, Exception):
            raise pending.outcome
        return pending.outcome

    @staticmethod
    def _wake(finished: list[Pending]) -> None:
        for pending in finished:
            pending.waiter.release()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251 (there is no loop)

    async def wait_for(self, future: concurrent.futures.Future[None], seconds: float) -> None:
        concurrent.futures.wait([future], seconds)

    async def run_blocking(self, work: Callable[[], _T]) -> _T:
        return work()

    async def result_of(self, awaitable: Awaitable[_T]) -> _T:
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        raise TypeError("Client can't wait for an async function; use AsyncClient")
