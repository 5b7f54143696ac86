"""Bounds the memory that calls hold, and shares it so that the greedy are the ones who wait or are refused.

Three things lie outside it: about 27 KB that gRPC holds for each open watch, or twice that while it is unread; a frame
on its way in on each stream; and one read and one evaluation at a time, so that any legal variable can be used.
"""

import asyncio
from collections.abc import Hashable
from typing import NamedTuple

from runvars_sidecar.model.limits import Limits
from runvars_sidecar.service.rota import Rota


class Account:
    """Some bytes or places, shared among keys such as executions.

    A key may take more while it holds less than is free. So one alone gets about half, n get n/(n+1) together, and the
    last to take may overshoot. Beyond that, a quarter as much again is kept for keys that hold very little.
    """

    def __init__(self, total: int) -> None:
        self.total = self.free = total
        self.held: dict[Hashable, int] = {}

    def allows(self, key: Hashable, size: int) -> bool:
        held = self.held.get(key, 0)
        return held < self.free or 32 * (held + size) <= self.free + self.total // 4

    def try_to_add(self, key: Hashable, size: int) -> bool:
        held = self.held.get(key, 0)
        if held >= self.free and not self.allows(key, size):
            return False
        self.held[key], self.free = held + size, self.free - size
        return True

    def add(self, key: Hashable, size: int) -> None:
        """A negative size gives bytes back."""
        self.free -= size
        if held := self.held.get(key, 0) + size:
            self.held[key] = held
        else:
            self.held.pop(key, None)


class Grant:
    """What one holder has of a waiting account. It must be closed."""

    __slots__ = ("account", "key", "size")

    def __init__(self, account: "WaitingAccount", key: Hashable) -> None:
        self.account, self.key, self.size = account, key, 0

    def try_to_grow(self, size: int) -> bool:
        """Make it at least this large, if that needs no waiting."""
        return size <= self.size or self.account.try_to_grant(self, size)

    async def grow(self, size: int) -> None:
        """Wait until it is at least this large."""
        if not self.try_to_grow(size):
            await self.account.wait(self, size)

    def close(self) -> None:
        if self.size:
            self.account.take_back(self)


class _Request(NamedTuple):
    grant: Grant
    size: int
    granted: asyncio.Future[None]


class WaitingAccount(Account):
    """Keys wait their turn for room. The oldest grant may always grow, so holders never all wait for each other."""

    def __init__(self, total: int) -> None:
        super().__init__(total)
        self._grants: dict[Grant, _Request | None] = {}
        """Oldest first, each with its wait to grow."""
        self._newcomers: Rota[_Request] = Rota()

    def try_to_grant(self, grant: Grant, size: int) -> bool:
        is_oldest = next(iter(self._grants), None) is grant
        if is_oldest:
            self.add(grant.key, size - grant.size)
        elif not self.try_to_add(grant.key, size - grant.size):
            return False
        grant.size, self._grants[grant] = size, None
        return True

    async def wait(self, grant: Grant, size: int) -> None:
        request = _Request(grant, size, asyncio.get_running_loop().create_future())
        if grant.size:
            self._grants[grant] = request
        else:
            self._newcomers.add(grant.key, [request])
        await request.granted

    def take_back(self, grant: Grant) -> None:
        self.add(grant.key, -grant.size)
        del self._grants[grant]
        grant.size = 0
        for request in [each for each in self._grants.values() if each]:
            self._serve(request)
        has_served = True
        while has_served and self.free > 0:
            has_served = False
            for key, request in self._newcomers.first_items():
                if self._serve(request):
                    self._newcomers.pop(key)
                    has_served = True
                elif self.free <= 0:
                    break

    def _serve(self, request: _Request) -> bool:
        """Whether the request is over, because it is granted now or was given up."""
        if not request.granted.done() and self.try_to_grant(request.grant, request.size):
            request.granted.set_result(None)
        return request.granted.done()


class Budget:
    """An account for each kind of thing that is held, since each is held up by something else.

    One slow kind then never keeps the others from room: a caller who does not read can't stop reads, nor a slow child.
    """

    def __init__(self, limits: Limits) -> None:
        total = limits.max_pending_bytes
        self.call_cost = max(total // limits.max_pending_calls, 1)
        """What a call costs besides its request."""
        self.requests = Account(total)
        """Calls that have been taken, by execution. One that finds no room is refused."""
        self.reads = WaitingAccount(total)
        """What large reads have fetched, and the replies that they are building, by execution."""
        self.evaluations = WaitingAccount(total)
        """What evaluations have fetched, by execution."""
        self.replies = Account(total)
        """Replies that their callers have yet to take, by stream or connection."""
        self.events = WaitingAccount(total // 2)
        """Watches' pages that their callers have yet to take, by connection and execution."""
