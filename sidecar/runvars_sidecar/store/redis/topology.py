"""Finding the primaries of a standalone Redis, a Sentinel service or a Cluster."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from redis.asyncio.connection import AbstractConnection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.exceptions import AuthenticationError, RedisError, ResponseError

from runvars_sidecar.store.redis.connection import Address, Connector, address_text, ask
from runvars_sidecar.store.redis.failures import Unfit

_ASK_TIMEOUT = 1.0


class SlotRange(NamedTuple):
    first: int
    last: int
    primary: Address


class Undiscovered(Exception):
    """No Sentinel or node could say where the primaries are."""


class Topology:
    """Asks one Sentinel or node at a time, and moves on to the next when that one fails or is doubted."""

    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._url = connector.url
        self._informants = deque(self._url.addresses)
        self._connection: AbstractConnection | None = None

    async def discover(self, *, doubt: bool) -> list[SlotRange]:
        """Which primary has which slots. Set `doubt` if the last answer led nowhere."""
        if self._url.kind == "standalone":
            return [SlotRange(0, SLOTS - 1, self._url.addresses[0])]
        if doubt:
            await self._move_on()
        failures: list[Exception] = []
        causes = []
        for _ in range(len(self._informants)):
            try:
                async with asyncio.timeout(_ASK_TIMEOUT):
                    return await self._ask()
            except (RedisError, OSError, Unfit, Undiscovered) as error:
                failures.append(error)
                causes.append(f"{address_text(self._informants[0])}: {str(error) or 'no answer'}")
                await self._move_on()
        hopeless = all(isinstance(failure, Unfit | AuthenticationError) for failure in failures)
        raise (Unfit if hopeless else Undiscovered)("; ".join(causes))

    async def _ask(self) -> list[SlotRange]:
        sentinel = self._url.kind == "sentinel"
        self._connection = self._connection or await self._connector.connect(self._informants[0], sentinel=sentinel)
        try:
            return await (self._ask_sentinel if sentinel else self._ask_node)(self._connection)
        except ResponseError as error:
            raise Unfit(f"it does not answer as the URL's {self._url.kind} should ({error})") from None

    async def _ask_sentinel(self, connection: AbstractConnection) -> list[SlotRange]:
        reply = await ask(connection, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._url.service)
        if not reply:
            raise Undiscovered(f"it knows no service named {self._url.service!r}")
        return [SlotRange(0, SLOTS - 1, (reply[0].decode(), int(reply[1])))]

    async def _ask_node(self, connection: AbstractConnection) -> list[SlotRange]:
        ranges, nodes = [], dict.fromkeys(self._url.addresses)
        for first, last, *holders in await ask(connection, "CLUSTER", "SLOTS"):
            addresses = [self._address_of(*holder) for holder in holders]
            ranges.append(SlotRange(first, last, addresses[0]))
            nodes |= dict.fromkeys(addresses)
        if not ranges:
            raise Undiscovered("no slots are assigned yet")
        current = self._informants[0]
        others = [address for address in dict.fromkeys([*self._informants, *nodes]) if address in nodes]
        self._informants = deque(dict.fromkeys([current, *others]))
        return sorted(ranges)

    def _address_of(self, host: bytes | None, port: int, _id: bytes = b"", more: Sequence[bytes] = ()) -> Address:
        """A node that announces no host is reached as the one that answers was."""
        address = (host or b"").decode() or self._informants[0][0], port
        if name := dict(zip(more[::2], more[1::2], strict=False)).get(b"hostname"):
            self._connector.note_name(address, name.decode())
        return address

    async def _move_on(self) -> None:
        await self.close()
        self._informants.rotate(-1)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with contextlib.suppress(RedisError, OSError):
                await connection.disconnect(nowait=True)
