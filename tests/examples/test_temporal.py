import asyncio
import dataclasses
import subprocess
import sys
import uuid

import pytest
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import RetryState
from temporalio.testing import ActivityEnvironment

from examples.temporal.__main__ import ITEMS, run_doomed_worker, start_temporal
from examples.temporal.order import TASK_QUEUE, OrderWorkflow
from examples.temporal.worker import order_worker
from runvars import AsyncClient, Client
from runvars.temporal import current_execution, idempotency_key
from tests.harness.processes import ROOT, clean_environment, tool


def test_an_order_survives_a_worker_that_dies_between_writing_and_reporting(sidecar):
    done = subprocess.run(
        [sys.executable, "-m", "examples.temporal", tool("temporal")],
        cwd=ROOT,
        env=clean_environment(RUNVARS_ADDRESS=sidecar.address),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    told = dict(line.split(": ", 1) for line in done.stdout.splitlines() if ": " in line)

    payment = told["first worker died after writing"]
    assert uuid.UUID(payment).version == 4
    assert told["second worker's retry returned"] == told["vars.payment_id"] == payment
    assert int(told["attempts"]) >= 2
    assert (told["vars.charges"], told["vars.total_cents"]) == ("1", "4769")
    assert int(told["events replayed"]) > 0
    with Client(sidecar.address) as client:
        left = client.execution(told["execution"]).read(peek=True)
    assert (left.state, left.variables) == ("COMPLETED", [])


def test_an_order_fails_at_once_when_redis_restarts_empty_between_two_workers(start_redis, start_sidecar, monkeypatch):
    redis = start_redis()
    sidecar = start_sidecar(redis_url=redis.url)
    monkeypatch.setenv("RUNVARS_ADDRESS", sidecar.address)
    monkeypatch.chdir(ROOT)

    async def run_order():
        async with await start_temporal(tool("temporal")) as server, AsyncClient(sidecar.address) as variables:
            order = await server.client.start_workflow(OrderWorkflow.run, ITEMS, id="lost", task_queue=TASK_QUEUE)
            await run_doomed_worker(server.client.service_client.config.target_host)
            redis.kill()
            redis.start()
            async with order_worker(server.client, variables):
                await order.result()

    with pytest.raises(WorkflowFailureError) as failure:
        asyncio.run(run_order())
    step = failure.value.cause
    assert (step.activity_type, step.cause.type) == ("charge", "StateLostError")
    assert step.retry_state is RetryState.NON_RETRYABLE_FAILURE
    assert list(sidecar.stub.ListExecutions().executions) == []


def test_only_another_attempt_of_the_same_activity_is_a_replay(sidecar, execution):
    def count(label="n", id=None, **info):
        environment = ActivityEnvironment()
        info = {"workflow_id": "é" * 1000, "workflow_run_id": execution, "activity_id": "a"} | info
        environment.info = dataclasses.replace(environment.info, **info)

        def body():
            run = current_execution(client, id)
            return run.id, run.increment("n", idempotency_key=idempotency_key(label))

        return environment.run(body)

    with Client(sidecar.address) as client:
        first_run, total = count()
        assert total == count(attempt=2)[1] == 1
        assert [count("b/n")[1], count(activity_id="a/b")[1]] == [2, 3]
        assert count(workflow_run_id=f"{execution}-next")[1] == 1
        assert count(id=first_run, workflow_run_id=f"{execution}-next")[1] == 4
