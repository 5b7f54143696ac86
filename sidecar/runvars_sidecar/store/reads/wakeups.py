"""Telling watches that their execution changed, over one subscription for the whole sidecar.

A wake-up is only a hint to read history, so losing one delays a watch until its next look and loses no event.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from runvars_sidecar.store.commit.link import Link
from runvars_sidecar.store.commit.primaries import Primaries
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.redis.connection import ask
from runvars_sidecar.store.redis.failures import FAILURES

_PAUSE_PER_WATCH = 0.001
_CHECK_EVERY = 1.0


class Wakeup:
    """One execution's wake-ups. Each one calls `on_wake`."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.on_wake: Callable[[], None] = lambda: None
        self.watches = 0
        self._quiet_until = 0.0
        self._due = False

    def wake(self) -> None:
        """Wake the watches, but the more there are the less often, so that they leave time for writers."""
        if not self._due:
            self._due = True
            self._loop.call_at(self._quiet_until, self._fire)

    def _fire(self) -> None:
        self._due, self._quiet_until = False, self._loop.time() + self.watches * _PAUSE_PER_WATCH
        self.on_wake()


class Wakeups:
    """Subscribes when the first watch opens."""

    def __init__(self, options: StoreOptions, primaries: Primaries) -> None:
        self._options = options
        self._primaries = primaries
        self._wakeups: dict[str, Wakeup] = {}
        self._task: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def watching(self, execution: str) -> Iterator[Wakeup]:
        self._task = self._task or asyncio.create_task(self._subscribe())
        tag = keys.tag_of(execution)
        wakeup = self._wakeups.get(tag) or self._wakeups.setdefault(tag, Wakeup())
        wakeup.watches += 1
        try:
            yield wakeup
        finally:
            wakeup.watches -= 1
            if not wakeup.watches:
                del self._wakeups[tag]

    def _wake_all(self) -> None:
        for wakeup in self._wakeups.values():
            wakeup.wake()

    async def _subscribe(self) -> None:
        while True:
            # In a Cluster every node hears what any of them publishes.
            link = next((link for link in self._primaries.links.values() if link.problem is None), None)
            if link is not None:
                with contextlib.suppress(*FAILURES):
                    await self._listen(link)
            await asyncio.sleep(0.2)

    async def _listen(self, link: Link) -> None:
        async with asyncio.timeout(self._options.timeout):
            connection = await self._options.connector.connect(link.address)
        try:
            async with asyncio.timeout(self._options.timeout):
                await ask(connection, "SUBSCRIBE", keys.wake_channel(self._options.namespace))
            self._wake_all()
            while link.problem is None and self._primaries.links.get(link.address) is link:
                message = await connection.read_response(timeout=_CHECK_EVERY)
                if message and (wakeup := self._wakeups.get(keys.tag_in(message[2]))):
                    wakeup.wake()
        finally:
            await connection.disconnect(nowait=True)

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])
