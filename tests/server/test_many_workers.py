"""Worker processes that share one execution through two sidecars."""

import asyncio
import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal

import pytest

from runvars import AsyncClient, Client
from tests.harness.collector import Collector

WORKERS, TASKS, ROUNDS = 8, 50, 50
EACH = WORKERS * TASKS * ROUNDS
OPERATIONS = ("increment", "append", "merge", "set", "delete")


async def work(address, worker):
    async def task(name):
        row = run.scope("rows", name)
        for i in range(ROUNDS):
            await row.increment("total", Decimal("0.1"))
            await row.append("log", f"{name}-{i}")
            await row.merge("seen", {f"{name}-{i}": i})
            await row.set("scratch", i, local=True)
            assert await row.delete("scratch")

    async with AsyncClient(address) as client:
        run = client.execution("shared")
        await asyncio.gather(*[task(f"{worker}-{n}") for n in range(TASKS)])


def worker(address, number):
    asyncio.run(work(address, number))


@pytest.mark.timeout(600)
def test_a_hundred_thousand_mutations_from_eight_processes_all_count_once(start_redis, start_sidecar):
    redis = start_redis()
    with Collector() as collector:
        sidecars = [start_sidecar(redis_url=redis.url, env=collector.env()) for _ in range(2)]
        with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(worker, [sidecars[n % 2].address for n in range(WORKERS)], range(WORKERS)))
        spans = collector.wait_for_spans(5 * EACH)
        assert Counter(span.attributes["runvars.operation"] for span in spans) == dict.fromkeys(OPERATIONS, EACH)
        assert sorted(span.attributes["runvars.revision"] for span in spans) == list(range(1, 5 * EACH + 1))

    want = {f"{w}-{n}-{i}": i for w in range(WORKERS) for n in range(TASKS) for i in range(ROUNDS)}
    with Client(sidecars[0].address) as client:
        run = client.execution("shared")
        assert run.describe().revision == 5 * EACH == 100_000
        assert run.get("total", decimals=True) == EACH * Decimal("0.1")
        assert sorted(run.get("log")) == sorted(want)
        assert run.get("seen") == want
    assert redis.keys_without_expiry() == []
