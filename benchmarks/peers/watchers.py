"""Opens watches on a stock stub, and keeps them until its input closes: ADDRESS EXECUTION COUNT HABIT.

Watches that are `idle` start at the present. The others start at revision 0, and are `unread` or `prompt`.
"""

import asyncio
import contextlib
import sys

import grpc

from runvars.v1.history_pb2 import WatchRequest

ON_ONE_CONNECTION = 1000
OPENED_AT_ONCE = 200


async def watch(channel, execution, habit):
    request = WatchRequest(execution=execution, after_revision=None if habit == "idle" else 0)
    call = channel.unary_stream("/runvars.v1.VariableService/Watch")(request.SerializeToString())
    with contextlib.suppress(grpc.RpcError):
        while habit != "unread" and await call.read() is not grpc.aio.EOF:
            pass
    await asyncio.Event().wait()


async def main(address, execution, count, habit):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", habit == "prompt")]
    watches = []
    for n in range(int(count)):
        if n % ON_ONE_CONNECTION == 0:
            channel = grpc.aio.insecure_channel(address, options)
        watches.append(asyncio.create_task(watch(channel, execution, habit)))
        if n % OPENED_AT_ONCE == OPENED_AT_ONCE - 1:
            await asyncio.sleep(0.05)
    print("open", flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main(*sys.argv[1:]))
