"""What a Redis says of itself in INFO, which works where CONFIG is blocked, and whether that makes it fit to use."""

from redis.asyncio.connection import AbstractConnection

from runvars_sidecar.store.connection import ask

Facts = dict[str, str]


class Unfit(Exception):
    """This Redis must not be used until someone changes it or the sidecar's settings."""


class NotPrimary(Exception):
    """This Redis is a replica, as happens during a failover."""


async def read_facts(connection: AbstractConnection, *sections: str) -> Facts:
    return parse(await ask(connection, "INFO", *sections))


def parse(info: bytes) -> Facts:
    return dict(line.partition(":")[::2] for line in info.decode(errors="replace").splitlines())


def version(facts: Facts) -> tuple[int, ...]:
    """The version of Redis that the server is, or is compatible with."""
    return tuple(int(part) for part in facts["redis_version"].split(".")[:2])


def online_replicas(facts: Facts) -> int:
    return sum("state=online" in facts.get(f"slave{i}", "") for i in range(int(facts.get("connected_slaves", 0))))


def may_evict(facts: Facts) -> bool:
    return facts.get("maxmemory_policy", "noeviction") != "noeviction"


def check_fit(facts: Facts, *, cluster: bool, fsync: bool, allow_eviction: bool) -> None:
    """Raise unless the promises can be kept on this server."""
    if version(facts) < (7, 0):
        raise Unfit(f"it is version {facts['redis_version']}, and runvars needs Redis 7.0 or later, or Valkey")
    mode = facts.get("redis_mode") or facts.get("server_mode")
    if mode == "sentinel":
        raise Unfit("it is a Sentinel; write the URL as redis+sentinel://HOST:PORT/SERVICE")
    if mode == "cluster" and not cluster:
        raise Unfit("it is a node of a Redis Cluster; write the URL as redis+cluster://HOST:PORT")
    if may_evict(facts) and not allow_eviction:
        raise Unfit(
            f"its maxmemory-policy is {facts['maxmemory_policy']}, so it may evict a live execution. Set "
            "maxmemory-policy to noeviction, or accept that risk with --allow-eviction (RUNVARS_ALLOW_EVICTION)"
        )
    if fsync and (version(facts) < (7, 2) or facts.get("aof_enabled") != "1"):
        raise Unfit("--durability fsync needs Redis 7.2 or later, or Valkey, with appendonly yes")
    if facts["role"] != "master":
        raise NotPrimary("it is a replica, not the primary")
