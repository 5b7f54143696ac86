"""A Temporal worker for orders. It finds its sidecar by RUNVARS_ADDRESS."""

import argparse
import asyncio
import os
import signal
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor, Worker

from examples.temporal.activities import OrderActivities
from examples.temporal.order import TASK_QUEUE, OrderWorkflow
from runvars import AsyncClient


class DieAfterCharging(ActivityInboundInterceptor):
    """Kills the process at the worst moment: the charge is written, and Temporal has not been told."""

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        result = await super().execute_activity(input)
        if activity.info().activity_type == "charge":
            print(result.payment_id, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        return result


class Doomed(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return DieAfterCharging(next)


def order_worker(temporal: Client, variables: AsyncClient, *interceptors: Interceptor) -> Worker:
    steps = OrderActivities(variables)
    return Worker(
        temporal,
        task_queue=TASK_QUEUE,
        workflows=[OrderWorkflow],
        activities=[steps.begin, steps.reserve, steps.charge, steps.summarize, steps.complete, steps.fail],
        interceptors=interceptors,
        # With a cache, Temporal would first wait ten seconds for the dead worker to come back.
        max_cached_workflows=0,
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("temporal", metavar="HOST:PORT", help="where Temporal listens")
    parser.add_argument("--die", action="store_true", help="print the first charge's id, and die before reporting it")
    arguments = parser.parse_args()
    async with AsyncClient() as variables:
        temporal = await Client.connect(arguments.temporal)
        await order_worker(temporal, variables, *([Doomed()] if arguments.die else [])).run()


if __name__ == "__main__":
    asyncio.run(main())
