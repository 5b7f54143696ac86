"""What a Redis says of itself in INFO, which works where CONFIG is blocked, and whether that makes it fit to use."""

from redis.asyncio.connection import AbstractConnection

from runvars_sidecar.store.redis.connection import ask
from runvars_sidecar.store.redis.failures import NotPrimary, Unfit

Facts = dict[str, str]


async def read_facts(connection: AbstractConnection, *sections: str) -> Facts:
    return parse(await ask(connection, "INFO", *sections))


def parse(info: bytes) -> Facts:
    return dict(line.partition(":")[::2] for line in info.decode(errors="replace").splitlines())


def version(facts: Facts) -> tuple[int, ...]:
    """The version of Redis that the server is, or is compatible with."""
    return tuple(int(part) for part in facts["redis_version"].split(".")[:2])


def online_replicas(facts: Facts) -> int:
    """A backup in progress is listed like a replica, but has no port."""
    listed = [facts.get(f"slave{i}", "") for i in range(int(facts.get("connected_slaves", 0)))]
    return sum("state=online" in each and ",port=0," not in each for each in listed)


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
