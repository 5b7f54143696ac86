"""More work than the sidecar or Redis can hold."""

import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import runvars
from runvars.v1.mutation_pb2 import IncrementRequest
from tests.core.pipeline import Pipeline, increment, outcome
from tests.core.run import Run
from tests.faults import overload
from tests.faults.nemesis import paused
from tests.harness.processes import wait_until
from tests.harness.proxy import Proxy
from tests.harness.stub import Refused, reason_of


@pytest.mark.parametrize("flags", [("--max-pending-calls", "10"), ("--max-pending-bytes", "600")])
def test_past_a_bound_calls_are_refused_at_once_and_the_client_backs_off(start_sidecar, redis_server, execution, flags):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy:
        sidecar = start_sidecar(*flags, "--redis-timeout", "60s", redis_url=f"redis://{proxy.address}")
        pipeline = Pipeline(sidecar.stub)
        with proxy.stalled():
            pipeline.send(*[increment(execution, n) for n in range(1, 101)])
            refused = pipeline.receive(90)
            assert {(outcome(reply), reply.error.resend) for reply in refused} == {("OVERLOADED", True)}
            assert reason_of(Run(sidecar.stub, execution).increment, "n" * 100) == "OVERLOADED"
        taken = sum(outcome(reply) != "OVERLOADED" for reply in pipeline.receive(100 - len(refused)))
        assert taken > 0
        pipeline.close()
        with runvars.Client(sidecar.address) as client, ThreadPoolExecutor(40) as pool:
            totals = list(pool.map(client.execution(execution).increment, ["n"] * 400))
        assert sorted(totals) == list(range(taken + 1, taken + 401))


def test_streams_are_bounded_and_a_closed_one_frees_its_place(start_sidecar):
    stub = start_sidecar("--max-streams", "2").stub
    streams = [stub.Watch(execution=f"streams-{n}") for n in range(2)]
    assert [next(stream).revision for stream in streams] == [0, 0]
    assert reason_of(next, stub.Watch(execution="streams")) == "OVERLOADED"
    streams[0].cancel()
    wait_until(lambda: reason_of(next, stub.Watch(execution="streams")) is None)


def test_a_unary_call_past_its_deadline_is_dropped(start_sidecar, redis_server, execution):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy, ThreadPoolExecutor(1) as pool:
        sidecar = start_sidecar("--redis-timeout", "60s", redis_url=f"redis://{proxy.address}")
        run = Run(sidecar.stub, execution)
        with proxy.stalled():
            first = pool.submit(run.increment, "n")
            wait_until(lambda: "runvars_queue_depth 1" in sidecar.admin("/metrics")[1])
            # The sidecar says so itself shortly before the deadline, unless the machine is too busy.
            assert reason_of(run.increment, "n", timeout=0.3) in ("STORE_UNAVAILABLE", "DEADLINE_EXCEEDED")
            wait_until(lambda: "runvars_queue_depth 1" in sidecar.admin("/metrics")[1])
        first.result()
        assert run.get("n") == "1"


def test_with_redis_full_reads_and_completion_work_and_free_the_space(start_redis, start_sidecar):
    redis = start_redis("--maxmemory", "12mb")
    stub = start_sidecar(redis_url=redis.url).stub
    big, other, value = Run(stub, "big"), Run(stub, "other"), json.dumps("x" * 20_000)
    other.increment("n", idempotency_key="k")
    assert next(reason for i in range(1000) if (reason := reason_of(big.set, f"v{i}", value))) == "STORE_FULL"
    redis.client.config_set("maxmemory", "10mb")
    assert reason_of(other.increment, "n") == reason_of(Run(stub, "new").increment, "n") == "STORE_FULL"
    assert (big.get("v0"), other.read()[0][2], len(other.history())) == (value, "1", 1)
    assert other.call("Evaluate", value={"expression": "vars.n + 1"}).value_json == "2"
    assert other.increment("n", idempotency_key="k").result.replayed
    big.record("completed")
    wait_until(lambda: reason_of(other.increment, "n") is None)
    assert other.get("n") == "2"
    assert redis.keys_without_expiry() == []


def test_overload_leaves_the_sidecar_small_and_serving(tmp_path):
    report = overload.run(tmp_path, seconds=8)
    assert report.outcomes["OVERLOADED"] > 0
    assert report.counted == report.acknowledged > 0
    assert report.peak_mib < 190


def test_callers_that_never_finish_their_requests_hold_nobody_up(stub, execution):
    silence = queue.SimpleQueue()
    method = stub.channel.stream_unary("/runvars.v1.VariableService/Set")
    stalled = [method.future(iter(silence.get, None), timeout=60) for _ in range(30)]
    assert Run(stub, execution).increment("n").result.revision == 1
    for _ in stalled:
        silence.put(None)
    assert {Refused(call.exception()).reason for call in stalled} == {"INVALID_REQUEST"}


@pytest.mark.timeout(600)
def test_a_burst_of_unary_calls_is_served_whole_however_long_it_waits(start_sidecar, execution):
    sidecar = start_sidecar("--redis-timeout", "120s")
    request = IncrementRequest(context={"execution": execution}, variable={"name": "n"}).SerializeToString()
    method = sidecar.stub.channel.unary_unary("/runvars.v1.VariableService/Increment")
    method(request, timeout=60, wait_for_ready=True)
    with paused(sidecar):
        calls = [method.future(request, timeout=240) for _ in range(5000)]
    calls[100].result()
    with paused(sidecar):
        time.sleep(31)  # By default, gRPC cancels a call that has waited for 30 s to be accepted.
    assert {call.code() for call in calls} == {grpc.StatusCode.OK}
    assert Run(sidecar.stub, execution).get("n") == "5001"
