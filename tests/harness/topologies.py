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


class _Group:
    def __init__(self, directory, options, program):
        self.directory = Path(directory)
        self.servers = []
        self._options = (*_QUICK_SYNC, *options)
        self._program = program
        self._started = []

    def _add(self, *options):
        directory = self.directory / f"redis-{len(self.servers)}"
        self.servers.append(RedisServer(directory, *self._options, *options, program=self._program))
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

    def __init__(self, directory, *options, replicas=1, program=None):
        super().__init__(directory, options, program)
        self._replicas = replicas

    def _form(self):
        primary = self._add()
        for _ in range(self._replicas):
            self._add().client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: online_replicas(primary) == self._replicas, "the replicas")
        self.url = primary.url


class Sentinels(Replicated):
    """A primary and its replicas, watched by `sentinels` as the service `main`."""

    def __init__(self, directory, *options, replicas=2, sentinels=3, down_after_ms=1000, program=None):
        super().__init__(directory, *options, replicas=replicas, program=program)
        self.sentinels = []
        self._count = sentinels
        self._down_after_ms = down_after_ms

    def _form(self):
        super()._form()
        for number in range(self._count):
            sentinel = RedisServer(self.directory / f"sentinel-{number}", program=self._program)
            config = sentinel.directory / "sentinel.conf"
            config.write_text(
                f"bind 127.0.0.1\nport {sentinel.port}\n"
                f"sentinel monitor main 127.0.0.1 {self.servers[0].port} {self._count // 2 + 1}\n"
                f"sentinel down-after-milliseconds main {self._down_after_ms}\n"
                f"sentinel failover-timeout main {3 * self._down_after_ms}\n"
            )
            sentinel.command = [sentinel.command[0], str(config), "--sentinel"]
            self.sentinels.append(self._start(sentinel))

        def has_met_everyone(sentinel):
            facts = sentinel.client.sentinel_master("main")
            return (facts["num-slaves"], facts["num-other-sentinels"]) == (self._replicas, self._count - 1)

        wait_until(lambda: all(map(has_met_everyone, self.sentinels)), "the Sentinels to meet")
        self.url = f"redis+sentinel://{','.join(f'127.0.0.1:{each.port}' for each in self.sentinels)}/main"

    def primary(self):
        _, port = self.sentinels[0].client.sentinel_get_master_addr_by_name("main")
        return next(server for server in self.servers if server.port == port)


class Cluster(_Group):
    """`primaries` that share the slots evenly, which come first in `servers`, each with `replicas` replicas."""

    def __init__(self, directory, *options, primaries=3, replicas=0, node_timeout_ms=2000, program=None):
        cluster = ("--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout_ms)
        super().__init__(directory, (*cluster, *options), program)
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
        self.url = f"redis+cluster://{','.join(f'127.0.0.1:{each.port}' for each in primaries)}"

    @staticmethod
    def id_of(server):
        return server.client.execute_command("CLUSTER", "MYID").decode()

    def is_whole(self):
        """Whether every node knows every other and sees all slots served."""
        return all(
            b"cluster_state:ok" in server.client.execute_command("CLUSTER", "INFO")
            and len(nodes := server.client.execute_command("CLUSTER", "NODES").splitlines()) == len(self.servers)
            and not any(b"handshake" in node for node in nodes)
            for server in self.servers
        )
