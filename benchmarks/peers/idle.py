"""A grpc.aio server whose handlers do nothing: the ceiling for unary calls. Its argument is its address."""

import sys

import uvloop

from benchmarks.peers.unary import serve
from runvars.v1.mutation_pb2 import IncrementResponse, SetResponse


def answering(response):
    async def handler(request, context):
        return response

    return handler


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], Set=answering(SetResponse()), Increment=answering(IncrementResponse())))
