"""The replies that a caller has yet to take."""

import asyncio
import contextlib
from collections.abc import Hashable

from runvars_sidecar.model.limits import KIB, MIB
from runvars_sidecar.service.budget import Account

LARGE_REPLY = 16 * KIB
_BUSY = 2 * MIB
_FAR_BEHIND = 8 * MIB
_READER_IS_GONE_AFTER = 1.0


class Backlog:
    """One stream's or connection's part of the account of replies."""

    def __init__(self, account: Account, key: Hashable) -> None:
        self.size = 0
        self._account, self._key = account, key
        self._shrank = asyncio.Event()
        self._is_stalled = False

    def resize(self, size: int) -> None:
        self._account.add(self._key, size - self.size)
        self.size = size

    def taken(self, left: int) -> None:
        """Note that the caller has taken something, and how much is left."""
        self.resize(left)
        self._is_stalled = False
        self._shrank.set()

    def is_busy(self) -> bool:
        """Whether a large reply had better wait for `room`."""
        return self.size > _BUSY or (self.size > 0 and not self._account.allows(self._key, LARGE_REPLY))

    def is_full(self) -> bool:
        """Whether a large reply must be refused."""
        return self._is_stalled or self.size > _FAR_BEHIND or self._account.free < -self._account.total

    async def shrinking(self) -> None:
        self._shrank.clear()
        await self._shrank.wait()

    async def room(self) -> None:
        """Wait until it is no longer busy, or until the caller seems to have stopped reading."""
        with contextlib.suppress(TimeoutError):
            while self.is_busy() and not self._is_stalled:
                async with asyncio.timeout(_READER_IS_GONE_AFTER):
                    await self.shrinking()
            return
        self._is_stalled = True
