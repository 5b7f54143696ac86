"""What a greedy load does to a bystander's small calls, and to the sidecar's memory."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import grpc

from benchmarks.rows import Comparison, Row
from benchmarks.values import compact, generate
from runvars import AsyncClient, Jq, RunvarsError
from runvars.v1.read_pb2 import ReadRequest
from runvars.v1.service_pb2_grpc import VariableServiceStub
from tests.harness.processes import ROOT, resident_mib
from tests.scenarios.runner import Driver

SECONDS = 2
"""The bystander is timed for this many times --seconds, idle and under load, once that has had a third as long."""

PAUSE = 0.002
"""Between the bystander's calls. Without it, the bystander would itself take half of the sidecar's core."""

SLOW = "reduce range(300000) as $n (0; . + $n)"
PAIRS = "${ [.[] as $a | .[] | . + $a] | add }"


def _set(value, name="v", **more):
    return {"op": "set", "name": name, "value": value} | more


def _get(run):
    return run.get("n")


def _write(run):
    return run.set("n", 1)


@dataclass(frozen=True)
class Load:
    """`callers` repeat `step`, on as many executions or on one. Each of those has had its `setup`, that many times.

    With `watches` they are watches of that habit instead. `rivals` are busy processes on the sidecar's core.
    """

    callers: int
    step: Callable[[], dict] | None = None
    setup: Callable[[], list[tuple[dict, int]]] = list
    spread: bool = False
    clients: bool = False
    """Whether the callers are spread over up to 40 clients, each with its own executions."""
    elsewhere: dict | None = None
    """A step that four callers repeat on the same execution through a second sidecar."""
    watches: str = ""
    rivals: int = 0
    bystander: Callable = _get
    in_the_same_client: Callable | None = None
    """A call on a handle, which stands in for `step`."""


def _numbers(size):
    return {"json": compact(list(range(100_000, 100_000 + size // 7)))}


def _history(events, size):
    return lambda: [(_set({"json": generate(size, 1)}, "v{i}"), events)]


def _slow(**more):
    return _set({"jq": compact(f"${{ {SLOW} }}")}, **more)


LOADS = {
    "1,000 renders that each sum 1.8 MB": Load(
        1000,
        lambda: {"op": "evaluate", "value": {"expression": "sum(vars.v)"}},
        lambda: [(_set(_numbers(1_800_000)), 1)],
    ),
    "1,000 unread watches on 4 MB of history": Load(1000, None, _history(2000, 2000), watches="unread"),
    "500 prompt watches on 4 MB of history": Load(500, None, _history(2000, 2000), watches="prompt"),
    "3,000 slow jq writes, through the same client": Load(
        3000, bystander=_write, in_the_same_client=lambda run: run.set("v", Jq(f"${{ {SLOW} }}"))
    ),
    "300 slow writes with 100 KB inputs": Load(
        300, lambda: _slow(task_input_json=generate(100_000, 1)), bystander=_write
    ),
    "10 runs give one jq program a large input": Load(
        10,
        lambda: _set({"jq": compact(PAIRS)}, task_input_json=compact(list(range(700)))),
        spread=True,
        bystander=lambda run: run.set("n", Jq(PAIRS), task_input=[1, 2, 3]),
    ),
    "16 readers of 20,000 variables": Load(
        16, lambda: {"op": "read"}, _history(20_000, 30), bystander=lambda run: run.read()
    ),
    "4 writers of 2 MB values": Load(4, lambda: _set({"json": generate(2_000_000, 1)}), spread=True, clients=True),
    "4 writes that time out with the lease": Load(
        4,
        lambda: _set({"jq": compact(f"${{ $data.n + ({SLOW}) }}")}, timeout_ms=300),
        elsewhere={"op": "increment", "name": "n"},
        bystander=lambda run: run.read(),
    ),
    "4,096 idle watches": Load(4096, None, watches="idle"),
    "2 busy processes beside slow tasks": Load(2, _slow, spread=True, rivals=1),
    "100 unread watches on 1 MB values": Load(100, None, _history(4, 1_000_000), watches="unread"),
    "1,000 increments at once": Load(1000, lambda: {"op": "increment", "name": "n"}, clients=True),
    "600 writes that each filter 2 KB": Load(
        600,
        lambda: _set({"expression": "data | map('string') | unique | length"}, data_json=compact([1, 2] * 500)),
        clients=True,
    ),
    "8 variable nodes of 1,000 rows": Load(
        8,
        lambda: (
            {"op": "define", "node": "n", "name": "v", "value": {"expression": "row * 2"}, "per_row": True}
            | {"rows": [{"key": str(n), "json": str(n)} for n in range(1000)]}
        ),
        spread=True,
    ),
    "50 readers of a 2 MB value": Load(
        50, lambda: {"op": "read", "names": ["v"]}, lambda: [(_set(_numbers(2_000_000)), 1)]
    ),
    "20 readers of 4 MB of history": Load(20, lambda: {"op": "history"}, _history(2000, 2000)),
}
MOST_CLIENTS = 40


def rows(lab):
    for name, load in LOADS.items():
        for times in (1, 10):
            targets = [
                Comparison("slowdown", "runvars", at_most=10),
                Comparison("refused", "runvars", at_most=0),
                Comparison("peak_mb", "runvars", at_most=200),
            ]
            run = {"runvars": partial(_run, lab, load, times)}
            yield Row("fairness", name + (", times 10" if times > 1 else ""), run, targets, most_rounds=1)


def _run(lab, load, times):
    """Each load gets a new sidecar, so that its peak is its own."""
    system = lab.new_system("runvars", "fairness")
    with contextlib.ExitStack() as stack:
        stack.enter_context(system.server)
        system.empty()
        preparer = _driver(stack, system)
        for step, count in load.setup():
            preparer.load(step=step | {"execution": "busy0-0"}, callers=min(count, 64), count=count)
        sample = asyncio.run(_measure(lab, stack, system, load, load.callers * times))
        return sample | {"peak_mb": resident_mib(system.server.process.pid, peak=True) * 2**20 / 1e6}


async def _measure(lab, stack, system, load, callers):
    seconds = SECONDS * lab.seconds
    async with AsyncClient(system.server.address, timeout=60) as client:
        await _write(client.execution("quiet"))
        await _bystand(client, load, seconds / 4)
        idle, _ = await _bystand(client, load, seconds)
        if load.in_the_same_client:
            greedy = [asyncio.ensure_future(load.in_the_same_client(client.execution("busy"))) for _ in range(callers)]
        else:
            greedy = []
            await asyncio.to_thread(_start_load, lab, stack, system, load, callers)
        await asyncio.sleep(seconds / 3)
        before = _calls_served(system)
        (busy, refused), stub_outcomes = await asyncio.gather(
            _bystand(client, load, seconds), _ask_plainly(system, seconds)
        )
        refused += stub_outcomes.count(False)
        served = _calls_served(system) - before
        for call in greedy:
            call.cancel()
        await asyncio.gather(*greedy, return_exceptions=True)
    async with AsyncClient(system.server.address, timeout=60) as newcomer:
        await _get(newcomer.execution("quiet"))
    idle_ms, busy_ms = (sorted(each)[len(each) * 99 // 100] * 1000 for each in (idle, busy))
    figures = {"idle_p99_ms": idle_ms, "p99_ms": busy_ms, "slowdown": busy_ms / idle_ms, "refused": refused}
    return figures | {"calls": served - len(busy) - len(stub_outcomes)}


async def _bystand(client, load, seconds):
    """The time of each call, and how many were refused."""
    run, times, refused, end = client.execution("quiet"), [], 0, time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        try:
            await load.bystander(run)
        except RunvarsError:
            refused += 1
        times.append(time.perf_counter() - start)
        await asyncio.sleep(PAUSE)
    return times, refused


async def _ask_plainly(system, seconds):
    """Whether each of a few calls on a stock stub succeeds. The client would hide a refusal by sending again."""
    outcomes, end = [], time.perf_counter() + seconds
    async with grpc.aio.insecure_channel(system.server.address) as channel:
        request = ReadRequest(context={"execution": "quiet"}, names=["n"])
        while time.perf_counter() < end:
            call = VariableServiceStub(channel).Read(request, timeout=60)
            outcomes.append(await call.code() is grpc.StatusCode.OK)
            await asyncio.sleep(20 * PAUSE)
    return outcomes


def _start_load(lab, stack, system, load, callers):
    for _ in range(load.rivals * callers):
        _start(stack, ["taskset", "--cpu-list", str(lab.sidecar_core), sys.executable, "-c", "while True: pass"])
    if load.watches:
        command = [sys.executable, "-m", "benchmarks.peers.watchers", system.server.address, "busy0-0"]
        watchers = _start(stack, [*command, str(callers), load.watches], stdin=subprocess.PIPE)
        _yield_to_the_bystander(watchers.pid)
        watchers.stdout.readline()
        return
    if load.elsewhere:
        other = lab.new_system("untraced", "fairness")
        stack.enter_context(other.server)
        _driver(stack, other).send("load", step=load.elsewhere | {"execution": "busy0-0"}, callers=4, seconds=600)
    clients = min(callers, MOST_CLIENTS) if load.clients else 1
    step, each = load.step(), callers // clients
    for n, driver in enumerate([_driver(stack, system) for _ in range(clients)]):
        _yield_to_the_bystander(driver.process.pid)
        own = {"timeout_ms": 60_000} | step | {"execution": f"busy{n}"}
        driver.send(
            "load", step=own, callers=each, executions=each if load.spread else 1, seconds=600, count_failures=True
        )


def _calls_served(system):
    counts = re.findall(r'^runvars_calls_total{.*outcome="ok".*} (.*)$', system.server.admin("/metrics")[1], re.M)
    return sum(map(float, counts))


def _driver(stack, system):
    driver = stack.enter_context(Driver("go"))
    driver.connect(address=system.server.address)
    return driver


def _yield_to_the_bystander(pid):
    """The load shares a core with Redis and the bystander, whose wait for that core is not the sidecar's doing."""
    for thread in os.listdir(f"/proc/{pid}/task"):
        os.sched_setscheduler(int(thread), os.SCHED_IDLE, os.sched_param(0))


def _start(stack, command, **options):
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, **options)
    stack.callback(_end, process)
    return process


def _end(process):
    process.kill()
    process.communicate()
