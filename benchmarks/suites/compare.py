"""runvars against Dapr and three baselines, from Go."""

import time
from functools import partial

from benchmarks.rows import Comparison, Row
from benchmarks.suites import growth
from benchmarks.timing import checked_run

# Each contender's kind of sidecar, and the load's way to it.
CONTENDERS = {
    "runvars": ("runvars", "client"),
    "runvars 0.1.0": ("released", "client"),
    "runvars, untraced": ("untraced", "client"),
    "runvars, a call for each write": ("runvars", "client/one-by-one"),
    "runvars, stock stub": ("runvars", "stub"),
    "runvars, HTTP": ("http", "http"),
    "runvars, Connect JSON": ("http", "connect-http"),
    "Dapr, HTTP": ("dapr", "dapr-http"),
    "Dapr": ("dapr", "dapr"),
    "Dapr, backing off": ("dapr", "dapr-backoff"),
    "Dapr, transaction": ("dapr", "dapr-transaction"),
    "Dapr, no shared total": ("dapr", "dapr/apart"),
    "Redis with no sidecar": ("no sidecar", "redis"),
    "Go proxy": ("proxy", "dapr"),
    "Textbook sidecar": ("textbook", "stub"),
    "Empty handler": ("idle", "stub"),
}


def rows(lab):
    for work in ("set", "read"):
        for callers in (64, 256):
            for executions in (1, 64):
                name = f"{work}, {callers} callers, {'1 execution' if executions == 1 else '64 executions'}"
                comparisons = [
                    Comparison("rate", "runvars", "Dapr", at_least=2 if executions == callers else 3),
                    Comparison("cpu_us", "runvars", "Dapr", at_most=0.5),
                    Comparison("p99_ms", "runvars", "Dapr", at_most=1),
                    Comparison("rate", "runvars", "Go proxy", at_least=None if lab.daprd else {64: 1, 256: 2}[callers]),
                ]
                yield row(lab, "throughput", name, comparisons, work, callers, executions)

    for work in ("increment", "append", "merge"):
        comparisons = [Comparison("rate", "runvars", "Dapr", at_least=20)]
        comparisons += [Comparison("rate", "runvars", peer) for peer in ("Dapr, backing off", "Go proxy")]
        # Callers that back off need a while to spread out.
        name = f"{work}, 64 callers, 1 variable"
        yield row(lab, "contention", name, comparisons, work, 64, seconds=1.5 * lab.seconds)

    for work, bound in (("increment", 1), ("set", 1.2), ("read", 1.2)):
        comparisons = [
            Comparison("p50_ms", "runvars", "Dapr", at_most=bound),
            Comparison("p50_ms", "runvars", "Go proxy"),
        ]
        yield row(lab, "latency", f"{work}, 1 caller", comparisons, work, 1)

    for work in ("set", "increment"):
        comparisons = [
            Comparison("rate", "runvars, stock stub", "Textbook sidecar", at_least=2),
            Comparison("rate", "runvars, stock stub", "Empty handler", at_least=0.6),
        ]
        yield row(lab, "unary", f"{work}, 64 callers", comparisons, work, 64)
        comparisons = [Comparison("rate", "runvars", "runvars, untraced", at_least=0.7)]
        yield row(lab, "tracing", f"{work}, 64 callers", comparisons, work, 64)

    for work, peers in (("bulk set", {"Dapr": None, "Dapr, transaction": 1}), ("bulk read", {"Dapr": 2})):
        comparisons = [Comparison("rate", "runvars", peer, at_least) for peer, at_least in peers.items()]
        yield row(lab, "bulk", f"{work}, 100 variables a call, 8 callers", comparisons, work, 8)

    comparisons = [Comparison("rate", "runvars", "runvars 0.1.0", at_least=1)]
    for work in ("set", "read"):
        for name, *load in (("1 caller", 1), ("64 callers", 64), ("64 callers on 64 executions", 64, 64)):
            yield row(lab, "released", f"{work}, {name}", comparisons, work, *load)

    yield from growth.rows(lab)

    contenders = {label: partial(_footprint, lab, label) for label in ("runvars", "Dapr") if _present(lab, label)}
    bounds = {"ready_s": 1, "idle_mb": 80, "memory_mb": 150}
    comparisons = [Comparison(metric, "runvars", at_most=bound) for metric, bound in bounds.items()]
    yield Row("footprint", "start, then set from 256 callers", contenders, comparisons)


def row(lab, table, name, comparisons, *load, **options):
    """A row that runs the contenders that its comparisons name. Those with Dapr need a daprd."""
    comparisons = [comparison for comparison in comparisons if _present(lab, comparison.peer)]
    labels = [label for comparison in comparisons for label in (comparison.subject, comparison.peer)] or ["runvars"]
    return Row(table, name, {label: partial(_run, lab, label, *load, **options) for label in labels}, comparisons)


def _present(lab, label):
    return lab.daprd or CONTENDERS[label][0] != "dapr"


def _run(lab, label, *load, **options):
    kind, via = CONTENDERS[label]
    return checked_run(lab, lab.system(kind), via, *load, stores=kind != "idle", **options)


def _footprint(lab, label):
    kind, via = CONTENDERS[label]
    system = lab.new_system(kind)
    start = time.perf_counter()
    with system.server:
        ready = time.perf_counter() - start
        time.sleep(lab.seconds / 2)  # Whatever it loads in the background counts as idle memory.
        idle = system.memory_mb()
        loaded = checked_run(lab, system, via, "set", 256, 64, seconds=2 * lab.seconds)
    return {"ready_s": ready, "idle_mb": idle, "memory_mb": loaded["memory_mb"]}
