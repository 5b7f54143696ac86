"""The faults. Each strikes a running deployment and returns once that is whole again."""

import contextlib
import shutil
import signal
import time

import redis
from redis.crc import key_slot

from runvars_sidecar.store.format import keys
from tests.harness.processes import wait_until
from tests.harness.topologies import Cluster, online_replicas, replication

EVERYWHERE = [
    "drop_replies_to_clients",
    "stall_a_client",
    "drop_replies_from_redis",
    "kill_a_sidecar",
    "restart_a_sidecar",
    "pause_a_sidecar",
    "pause_redis",
    "flush_scripts",
    "fill_memory",
]
FAULTS = {
    "standalone": [*EVERYWHERE, "kill_redis", "restore_an_old_copy"],
    "sharded": [*EVERYWHERE, "kill_redis", "restore_an_old_copy"],
    "sentinel": [*EVERYWHERE, "fail_over", "fail_over_a_paused_primary"],
    "cluster": [*EVERYWHERE, "fail_over", "fail_over_a_paused_primary", "reshard"],
}


@contextlib.contextmanager
def paused(*servers):
    for server in servers:
        server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for server in servers:
            server.process.send_signal(signal.SIGCONT)


def _let_writes_arrive(server):
    """On a busy machine a moment may pass with none. It gives up, since every caller may be waiting for a replica."""

    def changes():
        return server.client.info("persistence")["rdb_changes_since_last_save"]

    enough, end = changes() + 100, time.monotonic() + 2
    wait_until(lambda: changes() >= enough or time.monotonic() > end)


class Nemesis:
    """`losses` holds the spans of time in which Redis was made to lose state."""

    def __init__(self, deployment, rng, live_executions):
        self.deployment = deployment
        self.rng = rng
        self.live_executions = live_executions
        self.losses = []

    def _a_moment(self, most=0.5):
        time.sleep(self.rng.uniform(0.1, most))

    def _a_primary(self):
        return self.rng.choice(self.deployment.primaries())

    def drop_replies_to_clients(self):
        for proxy in self.deployment.proxies:
            proxy.lose_replies()
            self._a_moment(0.2)
            proxy.cut()

    def stall_a_client(self):
        with self.rng.choice(self.deployment.proxies).stalled():
            self._a_moment()

    def drop_replies_from_redis(self):
        for _ in range(5):
            if self.deployment.redis_proxy:
                self.deployment.redis_proxy.cut_at_next_reply()
            else:
                self._a_primary().client.client_kill_filter(_type="normal")
            self._a_moment(0.15)

    def kill_a_sidecar(self):
        sidecar = self.rng.choice(self.deployment.sidecars)
        sidecar.kill()
        sidecar.start()

    def restart_a_sidecar(self):
        sidecar = self.rng.choice(self.deployment.sidecars)
        assert sidecar.stop() == 0, sidecar.log()[-3000:]
        sidecar.start()

    def pause_a_sidecar(self):
        """Its clients move to another meanwhile, so what it holds are copies that arrive late."""
        held, other = self.rng.sample(range(len(self.deployment.sidecars)), 2)
        sidecar, proxy = self.deployment.sidecars[held], self.deployment.proxies[held]
        with paused(sidecar):
            self._a_moment(0.2)
            proxy.target = self.deployment.sidecars[other].address
            proxy.cut()
            self._a_moment(1)
        proxy.target = sidecar.address
        proxy.cut()

    def pause_redis(self):
        with paused(self._a_primary()):
            self._a_moment(0.3)
        self._wait_until_whole()

    def flush_scripts(self):
        for primary in self.deployment.primaries():
            primary.client.script_flush()

    def fill_memory(self):
        client = self._a_primary().client
        client.config_set("maxmemory", 1)
        self._a_moment()
        client.config_set("maxmemory", 0)

    def kill_redis(self):
        self.deployment.redis.kill()
        self.deployment.redis.start()

    def restore_an_old_copy(self):
        server, began = self.deployment.redis, time.monotonic_ns()
        live, copy = server.directory / "appendonlydir", server.directory / "copy"
        server.client.config_set("auto-aof-rewrite-percentage", 0)
        wait_until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])
        with paused(server):
            shutil.copytree(live, copy)
        self._a_moment()
        server.kill()
        shutil.rmtree(live)
        copy.rename(live)
        server.start()
        self.losses.append((began, time.monotonic_ns()))

    def fail_over(self):
        """The primary loses its replicas, carries on alone for a moment, and dies."""
        primary = self._a_primary()
        replicas = self.deployment.replicas_of(primary)
        with paused(*replicas):
            primary.client.client_kill_filter(_type="replica")
            _let_writes_arrive(primary)
            self._a_moment(0.3)
            primary.kill()
        self._wait_for_promotion(replicas)
        primary.start()
        self._wait_until_whole()

    def fail_over_a_paused_primary(self):
        """It wakes with commands in its buffers, believing that it is still the primary."""
        primary = self._a_primary()
        replicas = self.deployment.replicas_of(primary)
        with paused(primary):
            self._wait_for_promotion(replicas)
        self._wait_until_whole()

    def _wait_for_promotion(self, replicas):
        def done():
            promoted = [replica for replica in replicas if replication(replica).get("role") == "master"]
            return promoted and online_replicas(promoted[0]) == len(replicas) - 1

        wait_until(done, "a replica's promotion", 120)

    def _wait_until_whole(self):
        deployment = self.deployment
        shards = 3 if deployment.topology == "cluster" else 1

        def whole():
            primaries = deployment.primaries()
            replicas = len(deployment.servers) // shards - 1
            if len(primaries) != shards or any(online_replicas(each) != replicas for each in primaries):
                return False
            with contextlib.suppress(redis.RedisError):
                return len(deployment.servers) == 1 or deployment.redis.is_whole()

        wait_until(whole, "Redis to be whole again", 120)

    def reshard(self):
        """Moves the slots of executions that are in use, one key at a time."""
        primaries = self.deployment.primaries()
        for execution in list(self.live_executions)[:4]:
            slot = key_slot(keys.tag_of(execution).encode())
            ranges = primaries[0].client.execute_command("CLUSTER", "SLOTS")
            port = next(holder[1] for first, last, holder, *_ in ranges if first <= slot <= last)
            source = next(server for server in primaries if server.port == port)
            target = self.rng.choice([server for server in primaries if server is not source])
            target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", Cluster.id_of(source))
            source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", Cluster.id_of(target))
            while batch := source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 1):
                source.client.execute_command("MIGRATE", "127.0.0.1", target.port, batch[0], 0, 30_000)
                time.sleep(0.02)
            for server in dict.fromkeys([target, source, *primaries]):
                server.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", Cluster.id_of(target))
        self._wait_until_whole()
