"""The sidecar that the libraries' tutorials lead to. Its arguments are its address and Redis's URL.

A call is one round trip to a hash with a 24-hour lifetime, and makes two spans. It has no scopes, history or receipts.
"""

import sys

import redis.asyncio
import uvloop
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.grpc import GrpcAioInstrumentorServer
from opentelemetry.instrumentation.redis import RedisInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks.peers.unary import serve
from runvars.v1.mutation_pb2 import IncrementResponse, SetResponse
from runvars.v1.read_pb2 import ReadResponse

LIFETIME_SECONDS = 24 * 3600


async def main(address, redis_url):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    GrpcAioInstrumentorServer().instrument()
    RedisInstrumentor().instrument()
    store = redis.asyncio.from_url(redis_url, decode_responses=True)

    async def run(command, request, *arguments):
        key = f"textbook:{request.context.execution}"
        async with store.pipeline() as pipeline:
            result, _ = await pipeline.execute_command(command, key, *arguments).expire(key, LIFETIME_SECONDS).execute()
        return result

    async def set_variable(request, context):
        await run("HSET", request, request.variable.name, request.value.json)
        return SetResponse(result={"name": request.variable.name})

    async def increment(request, context):
        total = await run("HINCRBY", request, request.variable.name, request.by.json or 1)
        return IncrementResponse(result={"name": request.variable.name, "value_json": str(total)})

    async def read(request, context):
        values = zip(request.names, await run("HMGET", request, *request.names), strict=True)
        return ReadResponse(variables=[{"name": name, "value_json": value} for name, value in values if value])

    await serve(address, Set=set_variable, Increment=increment, Read=read)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
