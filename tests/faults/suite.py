"""Runs the workload while faults strike one after another, and judges what was recorded."""

import asyncio
import collections
import random
from dataclasses import dataclass, field

from tests.faults import judge
from tests.faults.nemesis import FAULTS, Nemesis
from tests.faults.workload import Workload

EXECUTIONS_AT_ONCE = 6


@dataclass
class Report:
    mutations: int = 0
    executions: int = 0
    faults: collections.Counter = field(default_factory=collections.Counter)
    errors: collections.Counter = field(default_factory=collections.Counter)
    violations: list = field(default_factory=list)


def run(deployment, seed, *, faults, mutations=0, kinds=None):
    """Go on until at least that many faults have struck and mutations were acknowledged.

    Each kind of fault comes once, in a seeded order, before any comes again.
    """
    checker = judge.build_checker(deployment.directory)
    report = Report()
    records, losses = asyncio.run(
        _run(deployment, seed, faults, mutations, kinds or FAULTS[deployment.topology], report)
    )
    report.violations = judge.violations(checker, records, losses)
    for server in deployment.primaries():
        if deployment.topology != "cluster":
            report.violations += [("no expiry", key, "") for key in server.keys_without_expiry()]
        elif (keyspace := server.client.info("keyspace").get("db0")) and keyspace["keys"] != keyspace["expires"]:
            report.violations.append(("no expiry", server.url, keyspace))
    for sidecar in deployment.sidecars:
        report.violations += [("logged", "", line) for line in sidecar.log().splitlines() if '"error"' in line]
    return report


async def _run(deployment, seed, faults, mutations, kinds, report):
    workload = Workload([proxy.address for proxy in deployment.proxies], random.Random(seed))
    nemesis = Nemesis(deployment, random.Random(seed), workload.live_executions)
    records, striking = [], True

    async def work():
        while striking:
            record = await workload.run_one()
            records.append(record)
            report.executions += 1
            report.errors += record.errors
            report.mutations += sum("Revision" in call for call in record.calls)

    async with asyncio.TaskGroup() as group:
        for _ in range(EXECUTIONS_AT_ONCE):
            group.create_task(work())
        due = []
        while report.faults.total() < faults or report.mutations < mutations:
            due = due or nemesis.rng.sample(kinds, len(kinds))
            await asyncio.sleep(nemesis.rng.uniform(0.3, 0.8))
            await asyncio.to_thread(getattr(nemesis, kind := due.pop()))
            report.faults[kind] += 1
        striking = False
    await workload.close()
    return records, nemesis.losses
