"""What the catalog needs done though no call asks for it. Every sidecar offers, and the catalog picks one.

Nothing runs when an execution expires, so each is looked at when its lifetime should have ended. A sidecar may die with
notices in an outbox, so those are swept. A sidecar of format 1 writes no notices, so Redis is scanned now and then,
each time after twice as long.
"""

import asyncio
import contextlib
import logging
import time
from typing import TYPE_CHECKING

from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.store.catalog import scanning
from runvars_sidecar.store.catalog_commands import ClaimUpkeep, Update, UpdateCatalog
from runvars_sidecar.store.commands import Settle
from runvars_sidecar.store.commit.lane import Deadline, Nobody
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.outcomes import DueUpkeep
from runvars_sidecar.store.refusals import NotMigrated

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store

log = logging.getLogger(__name__)

_OFFER_EVERY, _SWEEP_EVERY = 2.0, 10.0
_REST = 0.005
_DUE_AT_ONCE, _SLOTS_AT_ONCE = 64, 256


class Upkeep:
    """Offers to do that work in the background, until it is closed."""

    def __init__(self, store: "Store") -> None:
        self._store = store
        self._swept_at = -_SWEEP_EVERY
        self._tasks = [asyncio.create_task(self._work())]

    async def settle_due(self, caller: Deadline, command: ClaimUpkeep | None = None) -> DueUpkeep:
        """Look at some of the executions that are due."""
        store = self._store
        claimed, _ = await store.run(store.relay.catalog, command or ClaimUpkeep(_DUE_AT_ONCE, False), caller)
        answers = await asyncio.gather(*[self._settle(tag, caller) for tag in claimed.tags], return_exceptions=True)
        updates = [
            Update(tag=tag, if_due=claimed.due, postponed_to=due or None)
            for tag, due in zip(claimed.tags, answers, strict=True)
            if not isinstance(due, BaseException)
        ]
        for answer in answers:
            if isinstance(answer, Exception) and not isinstance(answer, Refusal):
                log.error("an execution that was due could not be looked at", exc_info=answer)
        if updates:
            await store.run(store.relay.catalog, UpdateCatalog(updates), caller)
        return claimed

    async def _settle(self, tag: str, caller: Deadline) -> int:
        """When to look again, or 0 if the execution has gone."""
        store = self._store
        location = keys.location_of(store.options.namespace, "", tag=tag)
        try:
            settled, _ = await store.run(location, Settle(), caller)
        except NotMigrated as old:
            with contextlib.suppress(Refusal):
                return old.found.now_ms + store.migrator.description(location, old.found).left_ms + 1
            return 0
        return settled.due

    async def _work(self) -> None:
        more = False
        while True:
            await asyncio.sleep(_REST if more else _OFFER_EVERY)
            try:
                more = self._store.primaries.ready and await self._offer()
            except Exception as error:
                more = False
                if not isinstance(error, Refusal):
                    log.exception("the catalog's upkeep went wrong")

    async def _offer(self) -> bool:
        """Returns whether more is due."""
        store = self._store
        may_sweep = store.primaries.by_slot and time.monotonic() > self._swept_at + _SWEEP_EVERY
        self._tasks = [task for task in self._tasks if not task.done()]
        command = ClaimUpkeep(_DUE_AT_ONCE, len(self._tasks) == 1, round(_SWEEP_EVERY * 1000) if may_sweep else None)
        claimed = await self.settle_due(Nobody(), command)
        await store.relay.look_in()
        if claimed.scans:
            self._tasks.append(asyncio.create_task(self._scan(only_old=claimed.is_scanned)))
        if claimed.sweeps:
            self._swept_at = time.monotonic()
            await self._sweep()
        return claimed.more

    async def _sweep(self) -> None:
        for first in range(0, keys.SLOTS, _SLOTS_AT_ONCE):
            await self._store.relay.look_in(range(first, first + _SLOTS_AT_ONCE))
            await asyncio.sleep(_REST)

    async def _scan(self, *, only_old: bool) -> None:
        cursor: scanning.Cursor | None = scanning.START
        with contextlib.suppress(Refusal):  # Another sidecar is given the scan in a while.
            while cursor:
                cursor = await scanning.scan(self._store, cursor, Nobody(), only_old=only_old)
                await asyncio.sleep(10 * _REST)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
