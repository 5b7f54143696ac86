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
    from runvars import StateLostError

TASK_QUEUE = "orders"
STEP: dict[str, Any] = {
    # This is how long Temporal takes to notice a dead worker.
    "start_to_close_timeout": timedelta(seconds=3),
    "retry_policy": RetryPolicy(
        initial_interval=timedelta(milliseconds=100),
        maximum_attempts=10,
        # Lost state does not come back, so it fails the workflow at once.
        non_retryable_error_types=[StateLostError.__name__],
    ),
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
        begun = await step(OrderActivities.begin, **STEP)
        try:
            reserving = (step(OrderActivities.reserve, args=[item, begun], **STEP) for item in items)
            reserved = await asyncio.gather(*reserving)
            charge = await step(OrderActivities.charge, [begun, *reserved], **STEP)
            variables = await step(OrderActivities.summarize, charge.state_token, **STEP)
        except ActivityError as error:
            await step(OrderActivities.fail, args=[f"{error.activity_type} failed", begun], **STEP)
            raise
        return Receipt(await step(OrderActivities.complete, charge.state_token, **STEP), charge.payment_id, variables)
