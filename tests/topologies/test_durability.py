"""What an answer waits for."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.run import Run
from tests.faults.nemesis import paused
from tests.harness.processes import wait_until
from tests.harness.sidecar import refusal_to_start
from tests.harness.stub import reason_of
from tests.harness.topologies import Cluster, Replicated, Sentinels, online_replicas


def test_no_write_read_or_replay_is_answered_before_a_replica_has_it(start_sidecar, tmp_path):
    with Replicated(tmp_path) as group:
        one, other = (Run(start_sidecar("--redis-timeout", "2s", redis_url=group.url).stub, "run") for _ in range(2))
        hasty = Run(start_sidecar("--durability", "none", redis_url=group.url).stub, "run")
        one.increment("n"), other.increment("n")
        with paused(group.servers[1]):
            assert hasty.increment("n", idempotency_key="k").result.value_json == "3"
            assert reason_of(one.increment, "n", idempotency_key="k", timeout=1.5) == "DEADLINE_EXCEEDED"
            assert other.get("n", peek=True) == "3"
            assert reason_of(other.get, "n") == "STORE_UNAVAILABLE"
            assert reason_of(other.increment, "n") == "OUTCOME_UNKNOWN"
        assert one.get("n") == "4"


def test_history_may_show_a_write_that_a_failover_undoes_and_its_resend_counts_once(start_sidecar, tmp_path):
    with Sentinels(tmp_path, sentinels=1, down_after_ms=4000) as group, ThreadPoolExecutor(1) as pool:
        sidecars = [start_sidecar("--redis-timeout", "100s", redis_url=group.url) for _ in range(2)]
        writer, observer = (Run(sidecar.stub, "run") for sidecar in sidecars)
        writer.increment("n"), observer.get("n")
        primary, *replicas = group.servers
        with paused(*replicas):
            primary.client.client_kill_filter(_type="replica")
            write = pool.submit(writer.increment, "n", timeout=120)
            (undone,) = wait_until(lambda: observer.history()[1:])
            primary.kill()
        assert write.result().result.value_json == observer.get("n") == "2"
        (applied,) = observer.history()[1:]
        assert applied.revision == undone.revision
        assert applied.time != undone.time


def test_a_replica_that_has_just_gone_is_still_waited_for_even_by_a_new_sidecar(start_sidecar, tmp_path):
    with Replicated(tmp_path) as group:
        group.servers[1].kill()
        wait_until(lambda: not online_replicas(group.servers[0]))
        run = Run(start_sidecar("--redis-timeout", "2s", redis_url=group.url).stub, "run")
        assert reason_of(run.increment, "n") == "OUTCOME_UNKNOWN"


def test_replicated_never_answers_without_a_replica(start_redis, start_sidecar):
    sidecar = start_sidecar("--durability", "replicated", "--redis-timeout", "2s", redis_url=start_redis().url)
    assert reason_of(Run(sidecar.stub, "run").increment, "n") == "OUTCOME_UNKNOWN"


def test_fsync_waits_for_the_disk(start_redis, start_sidecar):
    assert "appendonly" in refusal_to_start("--redis-url", start_redis().url, "--durability", "fsync")
    redis = start_redis("--appendonly", "yes", "--appendfsync", "always")
    if redis.client.info()["redis_version"].startswith("7.0"):
        pytest.skip("Redis 7.0 has no WAITAOF")
    run = Run(start_sidecar("--durability", "fsync", "--redis-timeout", "3s", redis_url=redis.url).stub, "run")
    run.increment("n")
    redis.client.config_set("appendfsync", "no")
    assert reason_of(run.increment, "n") == "OUTCOME_UNKNOWN"


def test_an_old_copy_is_noticed_after_others_have_written_and_history_is_gone(start_redis, start_sidecar):
    redis = start_redis()
    run = Run(start_sidecar("--max-history-bytes", "1KiB", redis_url=redis.url).stub, "run")
    kept = run.increment("n").state_token
    redis.client.save()
    lost = run.increment("n").state_token
    redis.kill(), redis.start()
    for _ in range(100):
        run.increment("n")
    assert reason_of(run.get, "n", state_token=lost) == "STATE_LOST"
    assert run.get("n", state_token=kept) == "101"


def test_a_url_of_the_wrong_kind_names_the_right_one(start_redis, tmp_path):
    with Cluster(tmp_path, primaries=1) as cluster:
        assert "redis+cluster://" in refusal_to_start("--redis-url", cluster.servers[0].url)
    assert "cluster" in refusal_to_start("--redis-url", start_redis().url.replace("redis", "redis+cluster"))
