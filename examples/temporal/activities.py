"""The order's steps. Temporal may run any of them twice, so each write has a key."""

from dataclasses import dataclass
from typing import Any

from temporalio import activity

from runvars import AsyncClient, Expression, Mutation
from runvars.temporal import current_execution, idempotency_key


@dataclass
class Item:
    sku: str
    cents: int


class OrderActivities:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    @activity.defn
    async def begin(self) -> None:
        await current_execution(self._client).start(workflow="order")

    @activity.defn
    async def reserve(self, item: Item) -> None:
        await current_execution(self._client).apply(
            [Mutation.append("reserved", item.sku), Mutation.increment("total_cents", item.cents)],
            idempotency_key=idempotency_key("reserve"),
        )

    @activity.defn
    async def charge(self) -> str:
        run = current_execution(self._client)
        # Every attempt gets the same UUID, so a payment provider could tell a retry from a second charge.
        payment = await run.set("payment_id", Expression("uuid()"), idempotency_key=idempotency_key("payment"))
        await run.increment("charges", idempotency_key=idempotency_key("count"))
        return str(payment.value)

    @activity.defn
    async def summarize(self) -> dict[str, Any]:
        return (await current_execution(self._client).read()).to_dict()

    # Not part of `summarize`: a retry of that would find the variables gone, whereas completing may be repeated.
    @activity.defn
    async def complete(self) -> str:
        return (await current_execution(self._client).complete()).id

    @activity.defn
    async def fail(self, reason: str) -> None:
        await current_execution(self._client).fail(reason)
