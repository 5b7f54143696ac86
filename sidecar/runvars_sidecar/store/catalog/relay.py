"""Carries notices from the outboxes to the catalog.

An execution's change and its notice are written together, in the execution's slot. The catalog is in one slot, so it
hears of them a moment later. A notice stays in its outbox until the catalog has it, and the catalog takes in each only
once, so any number of sidecars may do this at once, and any of them may die.

Once a connection has broken, Redis may have gone back to an older copy. So nothing that was learned before is acted on:
a notice might be dropped that the catalog no longer has, or the catalog might hear of something that has been undone.
"""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.model.executions import Lifecycle
from runvars_sidecar.store.catalog import notices
from runvars_sidecar.store.catalog_commands import Collect, Update, UpdateCatalog
from runvars_sidecar.store.commit.link import Link
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.outcomes import Collected, Notice, binary
from runvars_sidecar.store.redis.failures import FAILURES

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store

log = logging.getLogger(__name__)

_GATHER_FOR = 0.1
"""Notices are cheaper in batches, and a run that starts and ends within one costs least."""

_TRY_FOR, _AFTER_A_FAILURE = 0.9, 2.0
_NOTICES_AT_ONCE = _OUTBOXES_AT_ONCE = 128


class _Connection:
    """The connection that serves a slot when this is made."""

    def __init__(self, store: "Store", slot: int) -> None:
        self._primaries, self._slot = store.primaries, slot
        self._first = self._present()

    def _present(self) -> object:
        link = self._primaries.link_for(self._slot)
        return link and link.connection

    def has_broken(self) -> bool:
        return self._present() is not self._first


class _ShortDeadline:
    """It passes at once if the connection breaks, so that the command is not sent on another."""

    def __init__(self, connection: _Connection | None = None) -> None:
        self._connection, self._end = connection, asyncio.get_running_loop().time() + _TRY_FOR

    @property
    def deadline(self) -> float:
        return 0 if self._connection and self._connection.has_broken() else self._end


class _Carried(NamedTuple):
    """Notices that the catalog has, and that their outbox may still have too."""

    last_sequence: int
    how_many: int
    collected_on: _Connection


class Relay:
    """Outboxes go by their slots. A Redis that is not sharded has only one."""

    def __init__(self, store: "Store") -> None:
        self._store = store
        self.catalog = keys.catalog_location(store.options.namespace)
        self._expected: dict[int, None] = {}
        self._carried: dict[int, _Carried] = {}
        self._has_work = asyncio.Event()
        self._turn = asyncio.Lock()
        self._task = asyncio.create_task(self._work())

    def expect(self, slot: int) -> None:
        """Note that the outbox of this slot may have notices."""
        self._expected[slot if self._store.primaries.by_slot else keys.ONLY_GROUP] = None
        self._has_work.set()

    async def look_in(self, slots: Sequence[int] = (keys.ONLY_GROUP,)) -> None:
        """Expect those of these outboxes that have notices, whichever sidecar left them."""
        store, by_link = self._store, dict[Link | None, list[int]]()
        for slot in slots:
            by_link.setdefault(store.primaries.link_for(slot), []).append(slot)
        for link, own in by_link.items():
            groups = [keys.group_keys(store.options.namespace, each) for each in own]
            with contextlib.suppress(*FAILURES):
                lengths = await link.side.ask_all([("LLEN", outbox) for _, outbox in groups]) if link else []
                for slot in itertools.compress(own, lengths):
                    self.expect(slot)

    async def flush(self) -> None:
        """Carry over what this sidecar knows of, or of an only outbox all there is, as far as Redis allows just now."""
        if not (self._store.primaries.by_slot or self._expected):
            await self.look_in()
        await self._carry_expected()

    async def _carry_expected(self) -> None:
        async with self._turn:
            outboxes, self._expected = list(self._expected), {}
            try:
                while outboxes:
                    outboxes[:_OUTBOXES_AT_ONCE] = await self._carry(outboxes[:_OUTBOXES_AT_ONCE])
            except Refusal:
                self._try_again(outboxes)

    def _try_again(self, outboxes: Iterable[int]) -> None:
        """Not at once, since a write that waits for a missing replica holds up the reads behind it."""
        for slot in outboxes:
            asyncio.get_running_loop().call_later(_AFTER_A_FAILURE, self.expect, slot)

    async def _carry(self, outboxes: list[int]) -> list[int]:
        """Returns those that have more."""
        store, carried = self._store, self._carried
        to_catalog = _Connection(store, self.catalog.slot)
        to_outboxes = {slot: _Connection(store, slot) for slot in outboxes}
        answers = await asyncio.gather(*map(self._collect, outboxes), return_exceptions=True)
        found = {
            slot: [notices.decode_notice(binary(each)) for each in answer[0].notices]
            for slot, answer in zip(outboxes, answers, strict=True)
            if not isinstance(answer, BaseException)
        }
        if any(found.values()) and to_catalog.has_broken():
            return outboxes
        await self._update(found, to_catalog)
        for slot, each in found.items():
            carried.pop(slot, None)
            if each:
                carried[slot] = _Carried(each[-1].sequence, len(each), to_outboxes[slot])
                self.expect(slot)  # The next look empties it.
        self._try_again(set(outboxes).difference(found))  # One primary that is away holds up no other's notices.
        return [slot for slot, each in found.items() if len(each) == _NOTICES_AT_ONCE]

    def _collect(self, slot: int) -> asyncio.Future[tuple[Collected, str]]:
        """Drop what was carried from an outbox, and get its next notices."""
        location, carried = keys.group_location(slot), self._carried.get(slot)
        if carried is None or carried.collected_on.has_broken():
            return self._store.run(location, Collect(0, 0, _NOTICES_AT_ONCE), _ShortDeadline())
        command = Collect(carried.last_sequence, carried.how_many, _NOTICES_AT_ONCE)
        return self._store.run(location, command, _ShortDeadline(carried.collected_on))

    async def _update(self, found: dict[int, list[Notice]], to_catalog: _Connection) -> None:
        options, pairs = self._store.options, list[tuple[Notice, Update]]()
        for slot, each in found.items():
            pairs += zip(each, notices.updates_for(slot, each, round(options.remember_completed * 1000)), strict=True)
        pairs.sort(key=lambda pair: pair[0].sequence)  # Sequence numbers are nearly times.
        for first in range(0, len(pairs), _NOTICES_AT_ONCE):
            some = pairs[first : first + _NOTICES_AT_ONCE]
            command = UpdateCatalog([update for _, update in some], notices.label_keys(each.labels for each, _ in some))
            updated, _ = await self._store.run(self.catalog, command, _ShortDeadline(to_catalog))
            for (notice, _), is_new in zip(some, updated.taken, strict=True):
                if is_new and notice.event:
                    options.on_lifecycle(Lifecycle(notice.event).name.lower(), notice.workflow)

    async def _work(self) -> None:
        while True:
            await self._has_work.wait()
            await asyncio.sleep(_GATHER_FOR)
            try:
                await self._carry_expected()
            except Exception:
                log.exception("notices could not be carried to the catalog")
            if not self._expected:
                self._has_work.clear()

    async def close(self) -> None:
        """What is left in the outboxes is found by another sidecar, or by the next."""
        self._task.cancel()
        await asyncio.wait([self._task])
