"""Telling watches that their execution changed, over one subscription for the whole sidecar.

A wake-up is only a hint to read history, so losing one delays a watch until its next look and loses no event.
"""

import asyncio
import contextlib
from collections.abc import Iterator

from runvars_sidecar.store import keys
from runvars_sidecar.store.connection import ask
from runvars_sidecar.store.link import FAILURES, Link
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.primaries import Primaries

_PAUSE_PER_WATCH = 0.001
_CHECK_EVERY = 1.0


class Bell:
    """One execution's wake-ups. `rung` is replaced each time it completes."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.rung: asyncio.Future[None] = self._loop.create_future()
        self.watches = 0
        self._quiet_until = 0.0
        self._due = False

    def ring(self) -> None:
        """Wake the watches, but the more there are the less often, so that they leave time for writers."""
        if not self._due:
            self._due = True
            self._loop.call_at(self._quiet_until, self._sound)

    def _sound(self) -> None:
        self._due, self._quiet_until = False, self._loop.time() + self.watches * _PAUSE_PER_WATCH
        rung, self.rung = self.rung, self._loop.create_future()
        rung.set_result(None)


class Wakeups:
    """Subscribes when the first watch opens."""

    def __init__(self, options: StoreOptions, primaries: Primaries) -> None:
        self._options = options
        self._primaries = primaries
        self._bells: dict[str, Bell] = {}
        self._task: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def watching(self, execution: str) -> Iterator[Bell]:
        self._task = self._task or asyncio.create_task(self._subscribe())
        tag = keys.tag_of(execution)
        bell = self._bells.get(tag) or self._bells.setdefault(tag, Bell())
        bell.watches += 1
        try:
            yield bell
        finally:
            bell.watches -= 1
            if not bell.watches:
                del self._bells[tag]

    def ring_all(self) -> None:
        for bell in self._bells.values():
            bell.ring()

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
            self.ring_all()
            while link.problem is None and self._primaries.links.get(link.address) is link:
                message = await connection.read_response(timeout=_CHECK_EVERY)
                if message and (bell := self._bells.get(keys.tag_in(message[2]))):
                    bell.ring()
        finally:
            await connection.disconnect(nowait=True)

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])
