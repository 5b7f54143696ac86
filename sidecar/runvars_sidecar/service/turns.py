"""Shares the event loop. Work that can wait is done about a millisecond at a time, so that a new call soon gets in."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Hashable, Iterable
from time import perf_counter, time_ns

from runvars_sidecar.service.rota import Rota

LARGE_REQUEST = 64 * 1024

_SLICE = 0.001
_OVERDUE = 0.002
_LATELY = 0.1
_REST = 3
"""How many times as long as a long turn its rest is."""

_WAKING = 0.0004
"""What a task that is woken is taken to cost, since it runs only after the slice."""

Turn = Callable[[], None] | asyncio.Future[None]


class Turns:
    """A slice starts with the first question in each pass of the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: Rota[Turn] = Rota()
        self._ends = self._rests_until = 0.0
        self._long = asyncio.Lock()
        self.small_call_ns = 0
        """When the last call began that had a small request and a small reply."""

    def has_time(self, grace: float = 0) -> bool:
        if not self._ends:
            self._ends = perf_counter() + _SLICE
            self._loop.call_soon(self._next_slice)
        return perf_counter() < self._ends + grace

    def is_overdue(self) -> bool:
        """For work that is costly to put off."""
        return not self.has_time(_OVERDUE)

    def is_free(self) -> bool:
        """Whether a long turn would start now."""
        return not self._long.locked() and self._rests_until <= perf_counter()

    @contextlib.asynccontextmanager
    async def long_turn(self) -> AsyncIterator[None]:
        """For work that can't be sliced, such as checking a large request or making a large reply. One goes at a time.

        While there are small calls too, a rest follows. That leaves room for them, and for the work that the large
        one goes on to cause in gRPC and in Redis.
        """
        async with self._long:
            await asyncio.sleep(max(self._rests_until - perf_counter(), 0))
            began = perf_counter()
            yield
            took = perf_counter() - began
            if took > _SLICE / 2 and time_ns() - self.small_call_ns < (took + _LATELY) * 1e9:
                self._rests_until = perf_counter() + min(_REST * took, _LATELY / 2)

    def later(self, key: Hashable, turns: Iterable[Turn]) -> None:
        """Call each function, or complete each future, in the key's turn."""
        self._waiting.add(key, turns)
        self.has_time()

    async def wait(self, key: Hashable) -> None:
        """Return in the key's turn, once the loop has time."""
        while True:
            future = self._loop.create_future()
            self.later(key, [future])
            await future
            if self.has_time(_SLICE):
                return

    def _next_slice(self) -> None:
        self._ends = 0
        while self._waiting and self.has_time():
            turn = self._waiting.pop()
            if not isinstance(turn, asyncio.Future):
                turn()
            elif not turn.done():
                turn.set_result(None)
                self._ends -= _WAKING
