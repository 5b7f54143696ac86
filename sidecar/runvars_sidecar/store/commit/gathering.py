"""Whether to let a small write to Redis wait for company.

gRPC hands over unary calls one at a time, however many are queued inside it, so each would get a round trip to itself.
Waiting costs nothing while the sidecar has other work. A wait that finds it idle turns this off for a while.
"""

import asyncio
import time

SMALL_WRITE = 8
_WAIT = 0.002
_BUSY = 0.8
_OFF_FOR = 0.1


class Gathering:
    """Holds a write back briefly so that more calls can join it. A lone caller is never delayed."""

    def __init__(self) -> None:
        self._overlapped = False
        self._off_until = 0.0

    def note(self, *, overlapped: bool) -> None:
        """Note whether the last write had, or was followed at once by, other callers' calls."""
        self._overlapped = overlapped

    def is_worth_it(self, commands: int) -> bool:
        return self._overlapped and 0 < commands < SMALL_WRITE and time.monotonic() >= self._off_until

    async def wait(self) -> None:
        began, used = time.monotonic(), time.process_time()
        await asyncio.sleep(_WAIT)
        now = time.monotonic()
        if time.process_time() - used < _BUSY * (now - began):
            self._off_until = now + _OFF_FOR
