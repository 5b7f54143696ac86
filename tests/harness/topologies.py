"""Real Redis with replicas, under Sentinel, and as a Cluster. Each is a context manager with a `url`."""

from pathlib import Path

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS

from tests.harness.processes import free_port, wait_until
from tests.harness.redis_server import RedisServer

_QUICK_SYNC = ("--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1")


def replication(server):
    """The server's INFO replication, or nothing if it does not answer."""
    try:
        return server.client.info("replication")
    except redis.RedisError:
        return {}


def online_replicas(server):
    facts = replication(server)
    return sum(facts[f"slave{i}"]["state"] == "online" for i in range(facts.get("connected_slaves", 0)))


def _url(kind, servers):
    return f"{servers[0].scheme}+{kind}://" + ",".join(f"127.0.0.1:{server.port}" for server in servers)


class _Group:
    def __init__(self, directory, options, keywords):
        self.directory = Path(directory)
        self.servers = []
        self._options = (*_QUICK_SYNC, *options)
        self._keywords = keywords
        self._started = []

    def _add(self, *options):
        directory = self.directory / f"redis-{len(self.servers)}"
        self.servers.append(RedisServer(directory, *self._options, *options, **self._keywords))
        return self._start(self.servers[-1])

    def _start(self, server):
        self._started.append(server)
        return server.start()

    def __enter__(self):
        try:
            self._form()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for server in self._started:
            server.kill()


class Replicated(_Group):
    """A primary, which is `servers[0]`, and its replicas."""

    def __init__(self, directory, *options, replicas=1, **keywords):
        super().__init__(directory, options, keywords)
        self._replicas = replicas

    def _form(self):
        primary = self._add()
        for _ in range(self._replicas):
            self._add().client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: online_replicas(primary) == self._replicas, "the replicas")
        self.url = primary.url


class Sentinels(Replicated):
    """A primary and its replicas, watched by `sentinels` as the service `main`."""

    def __init__(self, directory, *options, replicas=2, sentinels=3, down_after_ms=1000, **keywords):
        super().__init__(directory, *options, replicas=replicas, **keywords)
        self.sentinels = []
        self._count = sentinels
        self._down_after_ms = down_after_ms

    def _form(self):
        super()._form()
        for number in range(self._count):
            sentinel = RedisServer(self.directory / f"sentinel-{number}", **self._keywords)
            config = sentinel.directory / "sentinel.conf"
            config.write_text(
                f"sentinel monitor main 127.0.0.1 {self.servers[0].port} {self._count // 2 + 1}\n"
                f"sentinel down-after-milliseconds main {self._down_after_ms}\n"
                f"sentinel failover-timeout main {3 * self._down_after_ms}\n"
            )
            sentinel.command = [sentinel.command[0], str(config), "--sentinel", *map(str, sentinel.listening)]
            self.sentinels.append(self._start(sentinel))

        wait_until(self.is_whole, "the Sentinels to meet")
        self.url = _url("sentinel", self.sentinels) + "/main"

    def is_whole(self):
        """Whether every Sentinel knows the others, and sees a healthy primary with all its replicas."""
        for sentinel in self.sentinels:
            primary, replicas = sentinel.client.sentinel_master("main"), sentinel.client.sentinel_slaves("main")
            if (primary["flags"], primary["num-other-sentinels"]) != ("master", self._count - 1):
                return False
            if [(each["flags"], each["master-link-status"]) for each in replicas] != [("slave", "ok")] * self._replicas:
                return False
        return True


class Cluster(_Group):
    """`primaries` that share the slots evenly, which come first in `servers`, each with `replicas` replicas."""

    def __init__(self, directory, *options, primaries=3, replicas=0, node_timeout_ms=2000, **keywords):
        cluster = ("--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout_ms)
        super().__init__(directory, (*cluster, *options), keywords)
        self._primaries = primaries
        self._replicas = replicas

    def _form(self):
        bus_ports = [free_port() for _ in range(self._primaries * (1 + self._replicas))]
        for port in bus_ports:
            self._add("--cluster-port", port)
        for number, server in enumerate(self.servers):
            server.client.execute_command("CLUSTER SET-CONFIG-EPOCH", number + 1)
        primaries = self.servers[: self._primaries]
        for number, server in enumerate(primaries):
            first, stop = (SLOTS * n // self._primaries for n in (number, number + 1))
            server.client.execute_command("CLUSTER ADDSLOTSRANGE", first, stop - 1)
        for number, server in enumerate(self.servers):
            for other, bus_port in list(zip(self.servers, bus_ports, strict=True))[number + 1 :]:
                server.client.execute_command("CLUSTER MEET", "127.0.0.1", other.port, bus_port)
        wait_until(self.is_whole, "the Cluster to form")
        for number, server in enumerate(self.servers[self._primaries :]):
            server.client.execute_command("CLUSTER REPLICATE", self.id_of(primaries[number % self._primaries]))
        wait_until(lambda: all(online_replicas(each) == self._replicas for each in primaries), "the replicas")
        self.url = _url("cluster", primaries)

    @staticmethod
    def id_of(server):
        return server.client.execute_command("CLUSTER", "MYID").decode()

    def is_whole(self):
        """Whether every node knows every other and sees all slots served."""
        return all(
            b"cluster_state:ok" in server.client.execute_command("CLUSTER", "INFO")
            and len(nodes := server.client.execute_command("CLUSTER", "NODES").splitlines()) == len(self.servers)
            and not any(b"handshake" in node or b"fail" in node for node in nodes)
            for server in self.servers
        )
