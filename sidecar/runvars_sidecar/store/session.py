"""One connection to a primary: sending scripts, and waiting until what they did is as safe as was asked."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import hiredis
import msgspec
from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from runvars_sidecar.store import keys, server_facts
from runvars_sidecar.store.connection import ask
from runvars_sidecar.store.lane import Lane
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.script import script

_FACTS_LAST = 0.25
"""How long the facts are trusted, and so how long a replica that has just come can go unnoticed."""

REPLICA_GRACE = 30.0
"""How long a primary whose replicas have gone still counts as having them. One of them may be taking over."""

_WAIT_MS = 1000
_pack: Callable[[tuple[Any, ...]], bytes] = hiredis.pack_command
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode

Reply = list[Any] | exceptions.ResponseError
"""What one script returned for each of its executions, or why Redis did not run it."""


class Unconfirmed(Exception):
    """The scripts ran, but no replica or disk confirmed it in time."""


class Replicas:
    """Whether a primary counts as having replicas. It outlives connections."""

    def __init__(self) -> None:
        self._seen_at: float | None = None

    def observe(self, facts: server_facts.Facts) -> None:
        # At first sight, a backlog shows that this primary had replicas lately or was one.
        had_some = self._seen_at is None and facts.get("repl_backlog_active") == "1"
        if had_some or server_facts.online_replicas(facts):
            self._seen_at = time.monotonic()
        elif self._seen_at is None:
            self._seen_at = -REPLICA_GRACE

    def expected(self) -> bool:
        return self._seen_at is not None and time.monotonic() < self._seen_at + REPLICA_GRACE


class Session:
    """After any exception it must be closed, since replies may still be on their way."""

    def __init__(self, connection: AbstractConnection, options: StoreOptions, replicas: Replicas) -> None:
        self._connection = connection
        self._options = options
        self._replicas = replicas
        self._primary = ""
        self._waits: list[bytes] = []
        self._settings: dict[tuple[bool, bool], bytes] = {}
        self.inspected_at = -_FACTS_LAST

    async def load_scripts(self) -> None:
        for when_full in (False, True):
            await ask(self._connection, "SCRIPT", "LOAD", script(when_full=when_full).source)

    async def check_permissions(self) -> None:
        """Raise unless the ACL allows every command. One that was denied in mid-script would leave half a write."""
        channel = keys.wake_channel(self._options.namespace)
        if denied := await ask(self._connection, "EVALSHA", script(when_full=True).sha, 0, channel):
            raise server_facts.Unfit(
                f"its ACL denies this user {b', '.join(denied).decode()}; allow these commands, the keys "
                f"{self._options.namespace}:* and the channel {channel}"
            )

    async def inspect(self) -> None:
        """Read the server's facts again, and raise if it is not fit to use."""
        options, connection = self._options, self._connection
        fsync = options.durability == "fsync"
        facts = await server_facts.read_facts(connection, "server")
        if server_facts.version(facts) >= (7, 0):
            facts |= await server_facts.read_facts(connection, "memory", "replication", "persistence")
        cluster = options.connector.url.kind == "cluster"
        server_facts.check_fit(facts, cluster=cluster, fsync=fsync, allow_eviction=options.allow_eviction)
        self._replicas.observe(facts)
        self._primary = facts.get("run_id", "")[:10] + facts.get("master_replid", "")[:10]
        self._waits = [_pack(("WAITAOF", 1, 0, 2 * _WAIT_MS))] if fsync else []
        if options.durability == "replicated" or (options.durability != "none" and self._replicas.expected()):
            self._waits.append(_pack(("WAIT", 1, _WAIT_MS)))
        self._settings = {}
        self.inspected_at = time.monotonic()

    @property
    def waits(self) -> bool:
        """Whether answers wait for a replica or the disk."""
        return bool(self._waits)

    def is_fresh(self) -> bool:
        """Whether the facts were read lately enough."""
        return time.monotonic() - self.inspected_at <= _FACTS_LAST

    async def send(self, groups: Sequence[Sequence[Lane]], *, confirm: bool, full: bool = False) -> None:
        """Send one script for each group of lanes, all in one write."""
        sha, settings = script(when_full=full).sha, self._settings_for(confirm, full)
        packed = [
            _pack(
                (
                    b"EVALSHA",
                    sha,
                    len(lanes[0].keys) * len(lanes),
                    *[key for lane in lanes for key in lane.keys],
                    settings,
                    *[_encode((lane.execution, [ticket.command for ticket in lane.batch])) for lane in lanes],
                )
            )
            for lanes in groups
        ]
        await self._connection.send_packed_command(packed + self._waits if confirm else packed, check_health=False)

    async def receive(self, scripts: int, *, confirm: bool) -> list[Reply]:
        """The replies to what was sent."""
        replies: list[Reply] = []
        for _ in range(scripts):
            try:
                replies.append(_decode(await self._connection.read_response()))
            except exceptions.ResponseError as error:
                replies.append(error)
        for _ in self._waits if confirm else ():
            count = await self._connection.read_response()
            if isinstance(count, list) and not count[0]:
                raise Unconfirmed("its disk did not confirm in time")
            if not count:
                raise Unconfirmed("no replica confirmed in time")
        return replies

    def _settings_for(self, confirm: bool, full: bool) -> bytes:
        settings = self._settings.get((confirm, full))
        if settings is None:
            options, limits = self._options, self._options.limits
            settings = self._settings[confirm, full] = _encode(
                (
                    round(options.ttl * 1000),
                    round(options.keep_history * 1000),
                    limits.max_value_bytes,
                    limits.max_variable_bytes,
                    limits.max_execution_bytes,
                    limits.max_history_bytes,
                    keys.wake_channel(options.namespace),
                    self._primary,
                    confirm,
                    full,
                )
            )
        return settings

    async def close(self) -> None:
        await self._connection.disconnect(nowait=True)
