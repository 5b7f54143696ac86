"""A Redis that answers but cannot do all that is asked of it."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from runvars.v1.diagnosis_pb2 import VERDICT_PROBLEM
from tests.core.run import Run
from tests.harness.audit import faults_in
from tests.harness.processes import wait_until
from tests.harness.redis_server import redis_program
from tests.harness.sidecar import refusal_to_start
from tests.harness.stub import Refused, reason_of
from tests.harness.topologies import Cluster, Replicated, online_replicas

HASTY = ("--redis-timeout", "2s")


def back_up(server):
    program = Path(redis_program())
    client = program.with_name(program.name.replace("server", "cli"))
    subprocess.run([client, "-p", str(server.port), "--rdb", server.directory / "backup.rdb"], check=True)
    assert server.client.info("replication")["repl_backlog_active"] == 1


def test_a_backup_is_not_taken_for_a_replica_and_neither_is_its_restoring(start_redis, start_sidecar):
    redis = start_redis("--repl-diskless-sync-delay", "0")
    back_up(redis)
    assert Run(start_sidecar(*HASTY, redis_url=redis.url).stub, "run").increment("n").result.value_json == "1"
    back_up(redis)
    redis.kill()
    (redis.directory / "backup.rdb").rename(redis.directory / "dump.rdb")
    redis.start()
    assert Run(start_sidecar(*HASTY, redis_url=redis.url).stub, "run").increment("n").result.value_json == "2"


@pytest.mark.parametrize("survivor", [0, 1], ids=["replica lost", "replica promoted"])
def test_after_a_failover_new_sidecars_wait_for_a_replica_but_only_at_first(start_sidecar, tmp_path, survivor):
    with Replicated(tmp_path) as group:
        redis = group.servers[survivor]
        back_up(group.servers[0])
        group.servers[1 - survivor].kill()
        redis.client.replicaof("NO", "ONE")
        wait_until(lambda: not online_replicas(redis))
        assert reason_of(Run(start_sidecar(*HASTY, redis_url=redis.url).stub, "a").increment, "n") == "OUTCOME_UNKNOWN"
        (note,) = redis.client.keys("*:alone:*")
        redis.client.decrby(note, 31_000_000)
        assert Run(start_sidecar(*HASTY, redis_url=redis.url).stub, "b").increment("n").result.value_json == "1"


def problems(sidecar):
    return " ".join(each.detail for each in sidecar.stub.Diagnose().findings if each.verdict == VERDICT_PROBLEM)


def lack_replicas(redis):
    redis.client.config_set("min-replicas-to-write", 1)
    return lambda: redis.client.config_set("min-replicas-to-write", 0)


def fail_to_save(redis):
    (redis.directory / "dump.rdb").mkdir()
    redis.client.config_set("save", "3600 1")
    redis.client.bgsave()
    return lambda: redis.client.config_set("save", "")


@pytest.mark.parametrize(("trouble", "cause"), [(lack_replicas, "NOREPLICAS"), (fail_to_save, "MISCONF")])
def test_a_redis_that_refuses_writes_shows_everywhere_and_still_serves_reads(
    start_redis, start_sidecar, trouble, cause
):
    redis, large = start_redis(), json.dumps("x" * 50_000)
    sidecar = start_sidecar(*HASTY, redis_url=redis.url)
    run = Run(sidecar.stub, "run")
    run.apply(("set", "large", large), ("increment", "n"))
    mend = trouble(redis)
    wait_until(lambda: not sidecar.is_ready())
    assert cause in problems(sidecar)
    assert cause in sidecar.log()
    with pytest.raises(Refused) as refused:
        run.set("other", large)
    assert (refused.value.reason, refused.value.message.count(cause)) == ("STORE_UNAVAILABLE", 1)
    assert (run.get("n"), run.get("large"), len(run.read()), len(run.history())) == ("1", large, 2, 1)
    assert run.call("Evaluate", value={"expression": "vars.n + 1"}).value_json == "2"
    mend()
    wait_until(sidecar.is_ready)
    assert run.increment("n").result.value_json == "2"
    assert faults_in(redis.client) == []


def test_a_cluster_that_is_down_shows_everywhere(start_sidecar, tmp_path):
    with Cluster(tmp_path, "--cluster-allow-reads-when-down", "yes", primaries=1) as cluster:
        sidecar, node = start_sidecar(*HASTY, redis_url=cluster.url), cluster.servers[0].client
        run = Run(sidecar.stub, "run")
        run.increment("n")
        node.execute_command("CLUSTER", "DELSLOTS", 0)
        wait_until(lambda: not sidecar.is_ready())
        assert "cluster is down" in problems(sidecar)
        assert "cluster is down" in sidecar.log()
        assert (reason_of(run.increment, "n"), run.get("n")) == ("STORE_UNAVAILABLE", "1")
        node.execute_command("CLUSTER", "ADDSLOTS", 0)
        wait_until(sidecar.is_ready)


def test_an_acl_that_lacks_wait_shows_everywhere_once_there_is_a_replica(start_sidecar, tmp_path):
    with Replicated(tmp_path) as group:
        sidecar, admin = start_sidecar(*HASTY, redis_url=group.url), group.servers[0].client
        admin.execute_command("ACL SETUSER default -wait")
        wait_until(lambda: not sidecar.is_ready())
        assert "WAIT" in problems(sidecar)
        assert "WAIT" in sidecar.log()
        assert reason_of(Run(sidecar.stub, "run").increment, "n") == "STORE_UNAVAILABLE"
        assert "WAIT" in refusal_to_start("--redis-url", group.url)
        admin.execute_command("ACL SETUSER default +wait")
        wait_until(sidecar.is_ready)


@pytest.mark.parametrize(("options", "warned"), [((), True), (("--appendonly", "yes"), False)])
def test_a_redis_that_a_restart_would_empty_is_logged(start_redis, start_sidecar, options, warned):
    log = start_sidecar(redis_url=start_redis(*options).url).log()
    assert ("no append-only file and no replica" in log) == warned


@pytest.mark.parametrize("value_bytes", [20_000, 2000])
@pytest.mark.parametrize("free", ["delete", "close_scope"])
def test_with_redis_full_a_run_can_say_that_it_failed_and_free_its_space(start_redis, start_sidecar, free, value_bytes):
    redis = start_redis()
    run = Run(start_sidecar(redis_url=redis.url).stub, "run")
    names, inside = [f"v{i}" for i in range(4_000_000 // value_bytes)], {"scope": ["rows"], "local": True}
    for first in range(0, len(names), 50):
        sets = [("set", name, json.dumps(name.ljust(value_bytes))) for name in names[first : first + 50]]
        run.apply(*sets, **inside)
    redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] - 2_000_000)
    assert reason_of(run.increment, "n") == "STORE_FULL"
    for event in ("paused", "cancelled", "resumed", "failed"):
        assert run.record(event, reason="no room").execution.reason == "no room"
    if free == "delete":
        for first in range(0, len(names), 1000):
            run.apply(*[("delete", name) for name in names[first : first + 1000]], **inside)
    else:
        run.call("CloseScope", scope=["rows"])
    wait_until(lambda: reason_of(run.increment, "n") is None)
    assert faults_in(redis.client) == []


def test_a_write_that_redis_refuses_holds_up_no_other_callers_read(start_redis, start_sidecar):
    redis = start_redis()
    sidecar = start_sidecar("--redis-timeout", "60s", redis_url=redis.url)
    run = Run(sidecar.stub, "run")
    run.increment("n")
    lack_replicas(redis)
    wait_until(lambda: not sidecar.is_ready())
    write = sidecar.stub.future("Increment", context={"execution": "run"}, variable={"name": "n"})
    assert ([run.get("n") for _ in range(20)], reason_of(write)) == (["1"] * 20, "STORE_UNAVAILABLE")


def test_an_append_that_has_no_room_to_split_its_array_is_refused_at_once(start_redis, start_sidecar):
    redis = start_redis()
    run = Run(start_sidecar(redis_url=redis.url).stub, "run")
    run.set("l", json.dumps(list(range(280_000)), separators=(",", ":")))
    redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] + 500_000)
    redis.client.config_resetstat()
    assert reason_of(run.append, "l", "0") in ("STORE_FULL", None)
    assert redis.client.info("commandstats")["cmdstat_evalsha"]["calls"] < 15


def test_a_diagnosis_waits_for_a_new_sidecars_first_connection(start_redis, start_sidecar):
    redis = start_redis()
    redis.process.send_signal(signal.SIGSTOP)
    sidecar = start_sidecar("--redis-timeout", "60s", redis_url=redis.url, wait=False)
    wait_until(lambda: sidecar.admin("/livez")[0] == 200)
    with ThreadPoolExecutor() as pool:
        diagnosis = pool.submit(sidecar.stub.Diagnose)
        wait([diagnosis], timeout=0.5)  # Long enough for an answer that does not wait.
        redis.process.send_signal(signal.SIGCONT)
    assert [each.subject for each in diagnosis.result().findings if each.verdict == VERDICT_PROBLEM] == []
