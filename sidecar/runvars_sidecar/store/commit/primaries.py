"""A link to each current primary, kept up with failovers and resharding."""

import asyncio
import bisect
import contextlib
import logging

from redis import exceptions

from runvars_sidecar.model.errors import StartupError
from runvars_sidecar.store.commit.link import NOT_TRIED, Lanes, Link
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.redis.connection import Address, address_text
from runvars_sidecar.store.redis.failures import Unfit, describe
from runvars_sidecar.store.redis.topology import SlotRange, Topology, Undiscovered

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0
_LOOK_AT_MOST_EVERY = 0.1
_NOT_SOUGHT = Undiscovered("the primary has not been found yet")
_HOPELESS = (Unfit, exceptions.AuthenticationError, exceptions.NoPermissionError)


class Primaries:
    """Routes a slot to its primary's link."""

    def __init__(self, options: StoreOptions, lanes: Lanes) -> None:
        self.links: dict[Address, Link] = {}
        self.problem: Exception | None = _NOT_SOUGHT
        self._options = options
        self._lanes = lanes
        self._topology = Topology(options.connector)
        self._ranges: list[SlotRange] = []
        self._only: Link | None = None
        self._doubted = asyncio.Event()
        self._task = asyncio.create_task(self._follow())

    def link_for(self, slot: int) -> Link | None:
        if self._only is not None:
            return self._only
        index = bisect.bisect(self._ranges, slot, key=lambda held: held.first) - 1
        return self.links[self._ranges[index].primary] if index >= 0 and slot <= self._ranges[index].last else None

    def doubt(self) -> None:
        """Look for the primaries again soon."""
        self._doubted.set()

    @property
    def by_slot(self) -> bool:
        """Whether each slot has its own group of keys. Behind one endpoint, that is known only once connected."""
        return self._only.by_slot if self._only else self._options.is_cluster

    @property
    def ready(self) -> bool:
        """Whether every primary can be used."""
        return bool(self.links) and all(link.problem is None for link in self.links.values())

    async def wait_until_tried(self) -> None:
        """Wait until each first attempt to connect has worked or failed."""
        while self.problem is _NOT_SOUGHT or any(link.problem is NOT_TRIED for link in self.links.values()):
            self.doubt()
            await asyncio.sleep(0.01)

    async def wait_until_ready(self) -> None:
        """Wait for as long as it takes, unless waiting cannot help."""
        while not self.ready:
            problems = {f"Redis at {address_text(link.address)}": link.problem for link in self.links.values()}
            for what, problem in ({"Redis": self.problem} | problems).items():
                if isinstance(problem, _HOPELESS):
                    raise StartupError(f"{what} cannot be used: {describe(problem)}.")
            self.doubt()
            await asyncio.sleep(0.01)

    async def _follow(self) -> None:
        while True:
            doubt = self._doubted.is_set()
            self._doubted.clear()
            try:
                await self._route(await self._topology.discover(doubt=doubt))
                self.problem = None
            except (Undiscovered, Unfit) as error:
                if str(error) != str(self.problem):
                    log.warning("cannot find Redis's primaries", extra={"cause": str(error)})
                self.problem = error
            for link in self.links.values():
                link.check()
            await asyncio.sleep(_LOOK_AT_MOST_EVERY)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY if self.ready else _LOOK_AT_MOST_EVERY):
                    await self._doubted.wait()

    async def _route(self, ranges: list[SlotRange]) -> None:
        if ranges == self._ranges:
            return
        old = self.links
        slots = {held.primary: held.last for held in ranges}
        addresses = sorted(slots)
        self.links = {
            address: old.pop(address) if address in old else Link(address, slots[address], self._options, self._lanes)
            for address in addresses
        }
        for address, link in self.links.items():
            link.slot = slots[address]
        self._ranges = ranges
        self._only = self.links[addresses[0]] if len(addresses) == 1 else None
        for link in old.values():
            await link.close()

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        links, self.links, self._ranges, self._only = self.links, {}, [], None
        for link in links.values():
            await link.close()
        await self._topology.close()
