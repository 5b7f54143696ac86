"""Prices this shard's orders. Usage: worker.py EXECUTION SHARD SHARDS"""

import asyncio
import os
import sys
from typing import Any

from opentelemetry import context, propagate

from runvars import AsyncClient, AsyncExecution


async def price(run: AsyncExecution, order: dict[str, Any]) -> None:
    # A key belongs to its scope and node, so every row can use the same four.
    row = run.scope("rows", order["id"]).node("price")
    await row.set("handled_by", "python", local=True, idempotency_key="handled")
    await row.increment("processed", idempotency_key="count")
    await row.increment("revenue_cents", order["cents"], idempotency_key="revenue")
    await row.append("done", order["id"], idempotency_key="done")


async def main(execution: str, shard: int, shards: int) -> None:
    context.attach(propagate.extract({"traceparent": os.environ.get("TRACEPARENT", "")}))
    async with AsyncClient() as client:
        run = client.execution(execution)
        orders = await run.get("orders")
        await asyncio.gather(*(price(run, order) for order in orders[shard::shards]))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
