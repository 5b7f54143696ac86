"""Prints the memory that the chart's containers use, on Linux: `python -m tests.kubernetes.measure_memory`.

Each figure is the peak resident memory of a process and its children, with the pages that they share counted once.
"""

import asyncio
import contextlib
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import redis

from runvars import AsyncClient, Jq, Template
from runvars.errors import RunvarsError
from tests.harness.collector import Collector
from tests.harness.processes import wait_until
from tests.kubernetes.chart import Helm, only, pod_of
from tests.kubernetes.node import POD_IP, Node, on_free_ports

CALLERS = 64


def kib(pid, file, field):
    try:
        return int(re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)[1])
    except (OSError, TypeError):  # It has just ended.
        return 0


def used_kib(pid):
    """Plain PSS would also share the program's files with whatever else runs on the machine."""
    family = [pid]
    with contextlib.suppress(OSError):
        family += [child for it in Path(f"/proc/{pid}/task").glob("*/children") for child in it.read_text().split()]
    return kib(pid, "status", "RssFile") + sum(kib(member, "smaps_rollup", "Pss_Anon") for member in family)


def concurrently(address, call, times, expected=None):
    """Each caller makes `call(run, index)` in an execution of its own, until it is refused for the expected reason."""

    async def caller(client, number):
        run = client.execution(f"load-{number}")
        try:
            for index in range(times):
                await call(run, index)
        except RunvarsError as error:
            if error.reason != expected:
                raise
        else:
            assert not expected, f"no call got {expected}"

    async def load():
        async with AsyncClient(address, timeout="5m") as client:
            await asyncio.gather(*(caller(client, number) for number in range(CALLERS)))

    asyncio.run(load())


def rewrite_log(server):
    """Changes every page while the log is rewritten, which is the most that a rewrite can cost."""
    wait_until(lambda: not server.info()["aof_rewrite_in_progress"])
    server.config_set("rdb-key-save-delay", 500_000)
    server.bgrewriteaof()
    server.flushall()
    value = b"y" * 1_000_000
    with contextlib.suppress(redis.OutOfMemoryError):
        for key in range(1000):
            server.set(key, value)
    assert server.info()["aof_rewrite_in_progress"]
    server.config_set("appendonly", "no")  # Ends the slowed rewrite.


def measure(node, collector):
    telemetry = {"endpoint": f"http://127.0.0.1:{collector.ports['grpc']}"}
    node.objects += Helm(node.directory).render(on_free_ports(telemetry=telemetry))
    containers = {}
    for kind in ("StatefulSet", "Deployment"):
        containers |= node.run(pod_of(only(node.objects, kind=kind)))
    address = containers["worker"].env["RUNVARS_ADDRESS"]
    password = node.secret_value("runvars-redis", "password")
    server = redis.Redis(POD_IP, containers["redis"].port("redis"), password=password, socket_timeout=60)

    def evaluate(run, _):
        return asyncio.gather(run.set("a", Template("{{ vars.n + 1 }}")), run.set("b", Jq("${ $data.n + 1 }")))

    def exhaust(run, _):
        return run.evaluate(Jq('${ [range(1000) | "x" * (1000000 + .)] | length }'))

    def fill(run, index):
        return run.set(f"large-{index}", "x" * 1_000_000)

    phases = {
        "idle": lambda: time.sleep(3),
        "increments": lambda: concurrently(address, lambda run, _: run.increment("n"), 1000),
        "templates and jq": lambda: concurrently(address, evaluate, 50),
        "jq past its memory limit": lambda: concurrently(address, exhaust, 1, expected="LIMIT_EXCEEDED"),
        "1 MB values until full": lambda: concurrently(address, fill, 20, expected="STORE_FULL"),
        "rewriting the log": lambda: rewrite_log(server),
    }
    with ThreadPoolExecutor(1) as pool:
        for phase, load in phases.items():
            running, peaks = pool.submit(load), dict.fromkeys(containers, 0)
            while not running.done():
                peaks = {name: max(peak, used_kib(containers[name].process.pid)) for name, peak in peaks.items()}
                time.sleep(0.02)
            running.result()
            print(f"{phase:26}", *(f"{name} {peak / 1024:4.0f} MiB  " for name, peak in peaks.items()), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Collector() as spans, contextlib.closing(Node(Path(home))) as local:
        measure(local, spans)
