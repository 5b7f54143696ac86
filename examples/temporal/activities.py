"""The order's steps. Temporal may run any of them twice, so each write has a key.

Any worker process may get the next step, so each step takes the state token that the one before it returned.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

from temporalio import activity

from runvars import AsyncClient, Expression, Mutation, State, StateLostError
from runvars.temporal import current_execution, idempotency_key


@dataclass
class Item:
    sku: str
    cents: int


@dataclass
class Charge:
    payment_id: str
    state_token: str


class OrderActivities:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    @activity.defn
    async def begin(self) -> str:
        run = current_execution(self._client)
        await run.start(workflow="order")
        return run.state_token

    @activity.defn
    async def reserve(self, item: Item, state_token: str) -> str:
        run = current_execution(self._client, state_token=state_token)
        await run.apply(
            [Mutation.append("reserved", item.sku), Mutation.increment("total_cents", item.cents)],
            idempotency_key=idempotency_key("reserve"),
        )
        return run.state_token

    @activity.defn
    async def charge(self, state_tokens: list[str]) -> Charge:
        # Redis may have lost one parallel step's write and kept another's, so every token is checked.
        for state_token in state_tokens:
            run = current_execution(self._client, state_token=state_token)
            await run.read("total_cents")
        # Every attempt gets the same UUID, so a payment provider could tell a retry from a second charge.
        payment = await run.set("payment_id", Expression("uuid()"), idempotency_key=idempotency_key("payment"))
        await run.increment("charges", idempotency_key=idempotency_key("count"))
        return Charge(str(payment.value), run.state_token)

    @activity.defn
    async def summarize(self, state_token: str) -> dict[str, Any]:
        return (await current_execution(self._client, state_token=state_token).read()).to_dict()

    # Not part of `summarize`: a retry of that would find the variables gone, whereas completing may be repeated.
    @activity.defn
    async def complete(self, state_token: str) -> str:
        # If someone has paused the run meanwhile, it keeps its variables.
        return (await current_execution(self._client, state_token=state_token).complete(if_state=State.RUNNING)).id

    @activity.defn
    async def fail(self, reason: str, state_token: str) -> None:
        with contextlib.suppress(StateLostError):  # Then the run to mark is gone, and the first error says more.
            await current_execution(self._client, state_token=state_token).fail(reason)
