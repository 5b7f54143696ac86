"""Runs the workload while faults strike one after another, and judges what was recorded."""

import asyncio
import collections
import random
from dataclasses import dataclass, field

from tests.faults import judge
from tests.faults.namespace import Namespace
from tests.faults.nemesis import FAULTS, Nemesis
from tests.faults.reuse import Reuse
from tests.faults.workload import Workload
from tests.harness.audit import faults_in

EXECUTIONS_AT_ONCE = 6


@dataclass
class Report:
    mutations: int = 0
    executions: int = 0
    undecided: int = 0
    runs_reused: int = 0
    first_writes: collections.Counter = field(default_factory=collections.Counter)
    forks: collections.Counter = field(default_factory=collections.Counter)
    faults: collections.Counter = field(default_factory=collections.Counter)
    errors: collections.Counter = field(default_factory=collections.Counter)
    violations: list = field(default_factory=list)


def run(deployment, seed, *, faults, mutations=0, kinds=None):
    """Go on until at least that many faults have struck and mutations were acknowledged.

    Each kind of fault comes once, in a seeded order, before any comes again.
    """
    checker = judge.build_checker(deployment.directory)
    report = Report()
    records, reuse, losses = asyncio.run(
        _run(deployment, seed, faults, mutations, kinds or FAULTS[deployment.topology], report)
    )
    broken, report.undecided = judge.violations(checker, records, losses)
    report.violations += [*broken, *reuse.violations(losses)]
    report.runs_reused, report.first_writes = (
        reuse.runs_ended,
        collections.Counter(w.outcome for w in reuse.writes.values()),
    )
    for server in deployment.primaries():
        report.violations += [("storage", key, fault) for key, fault in faults_in(server.client)]
    for sidecar in deployment.sidecars:
        report.violations += [("logged", "", line) for line in sidecar.log().splitlines() if '"error"' in line]
    return report


async def _run(deployment, seed, faults, mutations, kinds, report):
    workload = Workload([proxy.address for proxy in deployment.proxies], random.Random(seed))
    nemesis = Nemesis(deployment, random.Random(seed), workload.live_executions)
    reuse = Reuse(workload.clients, deployment.sidecars[-1].address, random.Random(seed))
    namespace = Namespace(workload.clients, random.Random(seed))
    await namespace.prepare()
    records = []

    async def work():
        while workload.is_going:
            record = await workload.run_one()
            records.append(record)
            report.executions += 1
            report.errors += record.errors
            report.mutations += sum("Revision" in call for call in record.calls)

    async with asyncio.TaskGroup() as group:
        for _ in range(EXECUTIONS_AT_ONCE):
            group.create_task(work())
        group.create_task(reuse.run(lambda: workload.is_going))
        group.create_task(namespace.fork_often(lambda: workload.is_going))
        due = []
        while report.faults.total() < faults or report.mutations < mutations:
            due = due or nemesis.rng.sample(kinds, len(kinds))
            await asyncio.sleep(nemesis.rng.uniform(0.3, 0.8))
            await asyncio.to_thread(getattr(nemesis, kind := due.pop()))
            report.faults[kind] += 1
        workload.is_going = False
    await namespace.check_ended(records, nemesis.losses)
    report.forks, report.violations = namespace.forks, namespace.violations(nemesis.losses)
    await workload.close()
    return records, reuse, nemesis.losses
