"""Runs one order on a Temporal dev server of its own, and loses a worker on the way."""

import argparse
import asyncio
import sys

from temporalio.client import Client
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import Replayer

from examples.temporal.activities import Item
from examples.temporal.order import TASK_QUEUE, OrderWorkflow
from examples.temporal.worker import order_worker
from runvars import AsyncClient, RunvarsError

ITEMS = [Item("kettle", 3499), Item("mug", 850), Item("tea", 420)]
TIMEOUT_SECONDS = 120


async def start_temporal(program: str) -> WorkflowEnvironment:
    return await WorkflowEnvironment.start_local(
        dev_server_existing_path=program,
        dev_server_log_level="never",
        dev_server_extra_args=["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
    )


async def run_doomed_worker(temporal: str) -> str:
    """Wait for a worker process to die, and return the payment id that it wrote."""
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "examples.temporal.worker", temporal, "--die", stdout=asyncio.subprocess.PIPE
    )
    try:
        output, _ = await worker.communicate()
    finally:
        if worker.returncode is None:
            worker.kill()
    return output.decode().split()[-1]


async def run_order(temporal: Client, variables: AsyncClient) -> None:
    order = await temporal.start_workflow(OrderWorkflow.run, ITEMS, id="order-1042", task_queue=TASK_QUEUE)
    written = await run_doomed_worker(temporal.service_client.config.target_host)
    print(f"first worker died after writing: {written}")

    async with order_worker(temporal, variables):
        receipt = await order.result()
    history = await order.fetch_history()
    attempts = max(event.activity_task_started_event_attributes.attempt for event in history.events)
    print(f"second worker's retry returned: {receipt.charged}")
    print(f"attempts: {attempts}")
    for name, value in receipt.variables.items():
        print(f"vars.{name}: {value}")

    await Replayer(workflows=[OrderWorkflow]).replay_workflow(history)
    print(f"events replayed: {len(history.events)}")
    print(f"execution: {receipt.execution}")
    print(f"state: {(await variables.execution(receipt.execution).describe()).state}")


async def main(program: str) -> None:
    async with AsyncClient() as variables:
        await variables.diagnose(timeout=10)  # Without a sidecar, say so now.
        async with await start_temporal(program) as server, asyncio.timeout(TIMEOUT_SECONDS):
            await run_order(server.client, variables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m examples.temporal", description=__doc__)
    parser.add_argument("program", help="the path of the `temporal` command")
    try:
        asyncio.run(main(parser.parse_args().program))
    except RunvarsError as error:
        sys.exit(error.message)
