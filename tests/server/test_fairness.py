"""One execution's load never keeps another from being served, and the sidecar's memory stays bounded under it."""

import contextlib
import json
import subprocess

import grpc
import pytest

import runvars
from runvars.v1.history_pb2 import WatchRequest
from runvars.v1.read_pb2 import ReadRequest
from tests.core.pipeline import Pipeline, increment, outcome
from tests.core.run import Run
from tests.expressions.caller import Caller
from tests.harness.processes import RUNVARS, clean_environment, resident_mib
from tests.harness.proxy import Proxy

MEGABYTE = json.dumps("x" * 1_000_000)


def calls(kind, execution, count, first=1, context=None, **request):
    request |= {"context": {"execution": execution, **(context or {})}}
    return [{"sequence": n, "lowest_unanswered": first, kind: request} for n in range(first, first + count)]


def peak_mib(sidecar):
    return resident_mib(sidecar.process.pid, peak=True)


def test_it_is_the_greedy_execution_that_is_refused(start_sidecar, redis_server, execution):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy:
        sidecar = start_sidecar("--redis-timeout", "60s", redis_url=f"redis://{proxy.address}")
        large = {"variable": {"name": "v"}, "value": {"json": json.dumps("x" * 100_000)}}
        with contextlib.closing(Pipeline(sidecar.stub)) as stream:
            with proxy.stalled():
                for call in calls("set", execution, 300, **large):
                    stream.send(call)
                stream.send(
                    *calls("set", f"{execution}-other", 10, first=301, **large), increment(f"{execution}-quiet", 311)
                )
                early = stream.receive(200)
                assert {outcome(reply) for reply in early} == {"OVERLOADED"}
            replies = early + stream.receive(311 - len(early))
    assert max(reply.sequence for reply in replies if reply.HasField("error")) == 300


def test_a_small_read_overtakes_a_crowd_of_large_ones(stub, execution):
    for first in range(0, 5000, 1000):
        Run(stub, execution).apply(*[("set", f"v{n}", "1") for n in range(first, first + 1000)])
    Run(stub, f"{execution}-quiet").set("v", "1")
    with contextlib.closing(Pipeline(stub)) as stream:
        stream.send(*calls("read", execution, 24), *calls("read", f"{execution}-quiet", 1, first=25))
        replies = stream.receive(25)
    assert [len(reply.read.variables) for reply in replies] == [1] + [5000] * 24


def test_many_renders_of_a_large_variable_wait_without_holding_it(start_sidecar, execution):
    sidecar = start_sidecar()
    Run(sidecar.stub, execution).set("v", json.dumps("x" * 1_800_000))
    with contextlib.closing(Pipeline(sidecar.stub)) as stream:
        replies = stream.exchange(*calls("evaluate", execution, 200, value={"expression": "vars.v | length"}))
    assert {reply.evaluate.value_json for reply in replies} == {"1800000"}
    assert peak_mib(sidecar) < 150


def test_many_unary_reads_of_a_large_value_all_succeed_in_bounded_memory(start_sidecar, execution):
    sidecar = start_sidecar()
    Run(sidecar.stub, execution).set("v", MEGABYTE)
    method = sidecar.stub.channel.unary_unary("/runvars.v1.VariableService/Read", response_deserializer=len)
    request = ReadRequest(context={"execution": execution}, names=["v"]).SerializeToString()
    assert min(call.result() for call in [method.future(request, timeout=120) for _ in range(300)]) > len(MEGABYTE)
    assert peak_mib(sidecar) < 150


def test_a_program_that_is_slow_on_large_inputs_is_still_quick_on_small_ones(start_sidecar):
    sidecar = start_sidecar("--max-evaluation-seconds", "600")
    program = "if length > 3 then last(repeat(1)) else add end"
    slow = {"value": {"jq_json": json.dumps(f"${{ {program} }}")}}
    with contextlib.closing(Pipeline(sidecar.stub)) as stream:
        for n in range(1, 11):
            stream.send(
                *calls("evaluate", f"slow-{n}", 1, n, {"jq": {"task_input_json": json.dumps([0] * 2000)}}, **slow)
            )
        for _ in range(100):
            assert Caller(sidecar.stub, "quick").jq(program, jq={"task_input_json": "[1,2,3]"}) == "6"
        stream.send(cancelled=range(1, 11))
        assert {outcome(reply) for reply in stream.receive(10)} == {"DEADLINE_EXCEEDED"}


def test_unread_watches_hold_little_and_keep_no_event_from_others(start_sidecar, execution):
    sidecar = start_sidecar()
    run = Run(sidecar.stub, execution)
    for n in range(4):
        run.set(f"v{n}", MEGABYTE)
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]
    with grpc.insecure_channel(sidecar.address, options) as channel:
        watch = channel.unary_stream("/runvars.v1.VariableService/Watch")
        request = WatchRequest(execution=execution, after_revision=0).SerializeToString()
        unread = [watch(request) for _ in range(200)]
        for each in unread:
            each.initial_metadata()  # It comes with the first reply, which even a watch that has to wait must get.
        events = run.watch(after_revision=0)
        assert [next(events).changes[0].value_json for _ in range(4)] == [MEGABYTE] * 4
        assert peak_mib(sidecar) < 150


def test_watches_of_one_execution_share_what_they_read(start_redis, start_sidecar):
    redis = start_redis()
    run = Run(start_sidecar(redis_url=redis.url).stub, "shared")
    with contextlib.closing(Pipeline(run.stub)) as stream:
        stream.exchange(*[increment("shared", n) for n in range(1, 641)])

    def lists_read_for(count):
        redis.client.config_resetstat()
        for events in [run.watch(after_revision=n % 7) for n in range(count)]:
            assert next(event for event in events if event.revision == 640)
        return redis.client.info("commandstats")["cmdstat_lrange"]["calls"]

    assert 10 * lists_read_for(1) > lists_read_for(100)


def test_an_execution_with_all_the_watches_it_can_get_leaves_room_for_others_and_for_workers(start_sidecar):
    sidecar = start_sidecar("--max-streams", "6")
    watches = [Run(sidecar.stub, "watched").watch() for _ in range(3)]
    with pytest.raises(grpc.RpcError, match="this execution's share"):
        Run(sidecar.stub, "watched").watch()
    with runvars.Client(sidecar.address) as client:
        assert client.execution("watched").increment("n") == client.execution("other").increment("n") == 1
        assert client.execution("other").wait_until("vars.n", timeout=60).value == 1
    env = clean_environment(RUNVARS_ADDRESS=sidecar.address)
    assert "Redis" in subprocess.run([RUNVARS, "doctor"], env=env, capture_output=True, text=True).stdout
    assert [next(events).revision for events in watches] == [1] * 3
