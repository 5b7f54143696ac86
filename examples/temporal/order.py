"""The workflow. Temporal replays this code, so it reaches runvars only through activities."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from examples.temporal.activities import Item, OrderActivities

TASK_QUEUE = "orders"
STEP: dict[str, Any] = {
    # This is how long Temporal takes to notice a dead worker.
    "start_to_close_timeout": timedelta(seconds=3),
    "retry_policy": RetryPolicy(initial_interval=timedelta(milliseconds=100), maximum_attempts=10),
}


@dataclass
class Receipt:
    execution: str
    charged: str
    variables: dict[str, Any]


@workflow.defn
class OrderWorkflow:
    @workflow.run
    async def run(self, items: list[Item]) -> Receipt:
        step = workflow.execute_activity_method
        await step(OrderActivities.begin, **STEP)
        try:
            await asyncio.gather(*(step(OrderActivities.reserve, item, **STEP) for item in items))
            charged = await step(OrderActivities.charge, **STEP)
            variables = await step(OrderActivities.summarize, **STEP)
        except ActivityError as error:
            await step(OrderActivities.fail, f"{error.activity_type} failed", **STEP)
            raise
        return Receipt(await step(OrderActivities.complete, **STEP), charged, variables)
