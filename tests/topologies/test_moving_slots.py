"""A call on a Cluster slot that has begun to move."""

import json

from redis.crc import key_slot

from runvars_sidecar.store.format import keys
from tests.core.run import Run
from tests.harness.processes import wait_until
from tests.harness.stub import reason_of
from tests.harness.topologies import Cluster


def test_a_write_is_refused_whole_even_if_none_of_its_keys_has_moved_yet(tmp_path, start_sidecar):
    slot, large = key_slot(keys.tag_of("run").encode()), json.dumps("x" * 100_000)
    _, outbox = keys.group_keys("default", slot)
    with Cluster(tmp_path) as cluster:
        run = Run(start_sidecar("--redis-timeout", "5s", redis_url=cluster.url).stub, "run")
        run.record("started")
        run.set("x", large)
        source = next(each for each in cluster.servers if each.client.keys(outbox.replace(b"outbox", b"ended")))
        target = next(each for each in cluster.servers if each is not source)
        wait_until(lambda: not source.client.exists(outbox))
        source.client.rpush(outbox, "a notice that waits")
        assert source.client.exists(*keys.location_of("default", "run").keys) == len(keys.Key)

        source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", Cluster.id_of(target))
        assert reason_of(run.record, "completed") == "STORE_UNAVAILABLE"
        source.client.delete(outbox)
        source.client.execute_command("CLUSTER", "SETSLOT", slot, "STABLE")
        assert run.get("x") == large
