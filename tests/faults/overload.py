"""Far more work than a sidecar can do, from callers that never back off, with spans going to a collector that hangs."""

import asyncio
import collections
import contextlib
import itertools
import json
import time
import uuid
from dataclasses import dataclass, field

import grpc

from runvars.v1 import mutation_pb2, pipeline_pb2
from tests.core.pipeline import increment, outcome
from tests.core.run import Run
from tests.harness.collector import Collector
from tests.harness.processes import resident_mib
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar
from tests.harness.stub import Refused

FLOODS, FRAMES_OUT, CALLS_IN_A_FRAME = 6, 8, 500
EXECUTIONS_IN_A_FLOOD = 2 * FRAMES_OUT
"""A flood resends nothing, so each frame takes the next execution, where no refused call holds it back."""
LARGE_WRITERS, DEAF_READERS = 48, 4
LARGE_VALUE = json.dumps("x" * 1_000_000)


@dataclass
class Report:
    outcomes: collections.Counter = field(default_factory=collections.Counter)
    acknowledged: int = 0
    counted: int = 0
    peak_mib: float = 0


def run(directory, seconds):
    """`counted` is what the counters hold afterwards, which must be what was `acknowledged`."""
    report = Report()
    with RedisServer(directory / "redis") as redis, Collector() as collector:
        collector.answering.clear()
        with Sidecar(directory / "sidecar", redis.url, "--redis-timeout", "60s", env=collector.env()) as sidecar:
            Run(sidecar.stub, "large").set("x", LARGE_VALUE)
            asyncio.run(_overload(sidecar.address, time.monotonic() + seconds, report))
            assert sidecar.is_ready()
            report.counted = sum(
                int(Run(sidecar.stub, f"flood-{flood}-{turn}").get("n") or 0)
                for flood in range(FLOODS)
                for turn in range(EXECUTIONS_IN_A_FLOOD)
            )
            report.peak_mib = resident_mib(sidecar.process.pid, peak=True)
    return report


async def _overload(address, until, report):
    async with contextlib.AsyncExitStack() as stack:

        async def channel():
            return await stack.enter_async_context(
                grpc.aio.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
            )

        shared = await channel()
        await asyncio.gather(
            *[_flood(await channel(), f"flood-{n}", until, report) for n in range(FLOODS)],
            *[_read_and_never_listen(await channel(), until) for _ in range(DEAF_READERS)],
            *[_write_large_values(shared, until, report) for _ in range(LARGE_WRITERS)],
        )


def _pipeline(channel):
    method = "/runvars.v1.PipelineService/Pipeline"
    return channel.stream_stream(
        method, pipeline_pb2.PipelineRequest.SerializeToString, pipeline_pb2.PipelineResponse.FromString
    )()


async def _flood(channel, execution, until, report):
    stream, client, sequences, unanswered = _pipeline(channel), uuid.uuid4().hex, itertools.count(1), set()
    while unanswered or time.monotonic() < until:
        while len(unanswered) < FRAMES_OUT * CALLS_IN_A_FRAME and time.monotonic() < until:
            numbers = list(itertools.islice(sequences, CALLS_IN_A_FRAME))
            unanswered.update(numbers)
            turn = numbers[0] // CALLS_IN_A_FRAME % EXECUTIONS_IN_A_FLOOD
            calls = [increment(f"{execution}-{turn}", number, numbers[0]) for number in numbers]
            await stream.write(pipeline_pb2.PipelineRequest(client_id=client, calls=calls))
        for reply in (await stream.read()).replies:
            unanswered.remove(reply.sequence)
            report.acknowledged += not reply.HasField("error")
            report.outcomes[outcome(reply) if reply.HasField("error") else "ok"] += 1


async def _read_and_never_listen(channel, until):
    stream, client = _pipeline(channel), uuid.uuid4().hex
    read = {"context": {"execution": "large"}, "names": ["x"]}
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(until - time.monotonic()):
            for first in itertools.count(1, 100):
                calls = [
                    {"sequence": number, "lowest_unanswered": first, "read": read}
                    for number in range(first, first + 100)
                ]
                await stream.write(pipeline_pb2.PipelineRequest(client_id=client, calls=calls))
                await asyncio.sleep(0.5)
    stream.cancel()


async def _write_large_values(channel, until, report):
    fields = {"context": {"execution": "written"}, "variable": {"name": "x"}, "value": {"json": LARGE_VALUE}}
    request = mutation_pb2.SetRequest(**fields).SerializeToString()
    while time.monotonic() < until:
        try:
            await channel.unary_unary("/runvars.v1.VariableService/Set")(request, timeout=120)
            report.outcomes["ok"] += 1
        except grpc.RpcError as error:
            report.outcomes[Refused(error).reason] += 1
