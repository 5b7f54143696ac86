"""Brings an execution of format 1 into today's format, when a call first needs that.

1. It is fenced: from then on the older sidecars refuse it, so it can't change.
2. It is copied, in short steps, to temporary keys that are this attempt's own.
3. One script puts the copy in its place, if it is still as it was fenced.

After a crash the fence is still there and the copy expires, so the next call starts again. Of two sidecars that do this
at once, one gets to step 3 first. An observer leaves the execution as it is, and reads a copy.

Until a worker migrates it, a watch sees new events only every three seconds, and an observer gets STORE_UNAVAILABLE if
Redis refuses writes or an older sidecar changes the execution faster than it can be copied.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.model.executions import State
from runvars_sidecar.store.commands import Erase
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.format.constants import Lifetime
from runvars_sidecar.store.format.keys import Key, Location
from runvars_sidecar.store.migration import format1
from runvars_sidecar.store.migration.copier import Changed, Copier, large_key, read_head
from runvars_sidecar.store.outcomes import Description, OldFormat, binary
from runvars_sidecar.store.redis.failures import FAILURES, describe
from runvars_sidecar.store.redis.side_connection import SideConnection
from runvars_sidecar.store.refusals import about
from runvars_sidecar.store.script import small_script

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store

_AT_ONCE = 4
_ATTEMPTS_TO_READ = 20
_COPIES = 16


class _Copy(NamedTuple):
    """A copy for observers, of the state that a token stands for."""

    token: str
    location: Location
    good_until: float


class Migrator:
    """It keeps one copy of each of a few executions for observers."""

    def __init__(self, store: "Store") -> None:
        self._store = store
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._copies: dict[str, _Copy] = {}

    def description(self, location: Location, found: OldFormat) -> Description:
        """What describing the execution would give once it was migrated. Its head is enough."""
        head = format1.head_of(bytes(binary(found.head)))
        state, left, size = head.state, head.marker_until() - found.now_ms, (0, 0)
        if state == State.ABSENT:
            raise about(location.execution, Reason.EXECUTION_NOT_FOUND)
        if found.live:
            ttl = head.ttl if head.ttl >= 0 else round(self._store.options.ttl * 1000)
            left, size = min(head.expires_at - found.now_ms, ttl), (head.size, head.history_bytes)
        elif state != State.COMPLETED:
            if found.now_ms < head.expires_at:
                raise about(location.execution, Reason.STATE_LOST)
            state = State.EXPIRED
        times = head.started_us, head.changed_us, max(left, 0)
        return Description(head.id, state, found.reason, head.workflow, head.revision, *times, *size)

    async def migrate(self, location: Location) -> None:
        """Returns when it is worth looking at the execution again."""
        state_key, marker_key = location.key(Key.STATE), location.key(Key.MARKER)
        self._drop_copy(location.tag)
        async with self._turns:
            with contextlib.suppress(Changed), self._redis(location) as redis, self._new_copy(location) as copy:
                await redis.ask("EVAL", small_script("fence"), 2, state_key, marker_key, format1.FENCE)
                fenced, live = await read_head(redis, location)
                if not (fenced and fenced.startswith(format1.FENCE)):
                    return
                copier = Copier(self._store, redis, location, copy, fenced, live=live)
                await copier.run()
                pairs = [key for pair in zip(copy.keys, location.keys, strict=True) for key in pair]
                all_keys = [state_key, marker_key, large_key(self._store, location), *pairs]
                expiries = _expiries(copier.head)
                await redis.ask("EVAL", small_script("replace"), len(all_keys), *all_keys, fenced, *expiries)

    async def copy_to_read(self, location: Location, found: OldFormat) -> Location:
        """Where an observer can read the execution as it was a moment ago."""
        async with self._turns:
            token, kept = format1.head_of(bytes(binary(found.head))).token, self._copies.get(location.tag)
            if kept and kept.token == token and time.monotonic() < kept.good_until:
                return kept.location
            for _ in range(_ATTEMPTS_TO_READ):
                with contextlib.suppress(Changed), self._redis(location) as redis:
                    head, live = await read_head(redis, location)
                    if not (head and format1.is_head(head)):
                        return location
                    with self._new_copy(location, keep=True) as copy:
                        copier = Copier(self._store, redis, location, copy, head, live=live)
                        await copier.run()
                    self._keep(_Copy(copier.head.token, copy, time.monotonic() + Lifetime.COPY / 1000 / 2))
                    return copy
        raise passing(Reason.STORE_UNAVAILABLE, "an older sidecar keeps changing the execution while it is being read")

    def _keep(self, copy: _Copy) -> None:
        self._drop_copy(copy.location.tag)
        self._copies[copy.location.tag] = copy
        if len(self._copies) > _COPIES:
            self._drop_copy(next(iter(self._copies)))

    def _drop_copy(self, tag: str) -> None:
        if copy := self._copies.pop(tag, None):
            self._store.submit(copy.location, Erase(""), Nobody())

    def forget(self, copy: Location) -> None:
        """Note that a copy has gone."""
        if (kept := self._copies.get(copy.tag)) and kept.location == copy:
            self._drop_copy(copy.tag)

    @contextlib.contextmanager
    def _redis(self, location: Location) -> Iterator[SideConnection]:
        """The connection to use. Whatever goes wrong in the block may pass, since only a copy has been written."""
        try:
            if (link := self._store.primaries.link_for(location.slot)) is None:
                raise ConnectionError("the primary has not been found yet")
            yield link.side
        except FAILURES as error:
            raise passing(Reason.STORE_UNAVAILABLE, f"a migration was interrupted: {describe(error)}") from None
        except Refusal as refusal:
            cause = refusal.metadata.get("cause", "its copy was lost")
            raise passing(Reason.STORE_UNAVAILABLE, f"a migration was interrupted: {cause}") from None

    @contextlib.contextmanager
    def _new_copy(self, location: Location, *, keep: bool = False) -> Iterator[Location]:
        """Keys for a copy. What is left in them afterwards is deleted, unless the block succeeds with `keep`."""
        namespace = self._store.options.namespace
        copy = keys.location_of(namespace, location.execution, tag=location.tag, copy=f"copy-{secrets.token_hex(8)}")
        kept = False
        try:
            yield copy
            kept = keep
        finally:
            if not kept:
                self._store.submit(copy, Erase(""), Nobody())


def _expiries(head: format1.Head) -> list[int]:
    """When each of the execution's keys expires."""
    until = dict.fromkeys(Key, head.expires_at)
    if head.state == State.COMPLETED:
        until[Key.HISTORY] = until[Key.VALUES] = head.changed_us // 1000 + max(head.keep_history, Lifetime.WATCH)
    until[Key.RECENT] = int(time.time() * 1000) + 2 * Lifetime.OUTCOME
    until[Key.MARKER] = head.marker_until()
    return list(until.values())
