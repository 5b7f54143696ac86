"""One timed run, by the Go load program or by a client's driver. Each gives a sample: a figure for each metric."""

import time
import uuid

WARM_UP = 0.25
"""The untimed run before each timed one, as a share of its length."""
_LAST_SPANS = 0.4


def new_execution():
    return f"benchmark-{uuid.uuid4().hex[:12]}"


def checked_run(
    lab, system, via, work, callers, executions=1, *, seconds=None, payloads=list, variables=1, stores=True, **own
):
    """Time `work` from benchmarks/go/work.go on an empty Redis, then check its final values and its spans.

    `payloads` gives JSON arrays to write in turn, in place of the usual value. Each reader has that many `variables`.
    The work `edit` has its `own` fields: the `calls` or a function that gives them, and perhaps one to `fill` the
    executions with this `id`.
    """
    seconds = seconds or lab.seconds

    def job(**fields):
        outcome = lab.load().ask(**fields)
        system.spans_due += outcome["spans"] * system.spans_per_call
        return outcome

    system.empty()
    if fill := own.pop("fill", None):
        fill()
        time.sleep(_LAST_SPANS)
        system.spans_due = system.sink.ask()
    if callable(own.get("calls")):
        own["calls"] = own["calls"]()
    load = {"callers": callers, "executions": executions, "variables": variables, "payloads": payloads()}
    job(do="prepare", via=via, address=system.address(via), work=work, **load, **own)
    job(do="time", seconds=seconds * WARM_UP)
    # Exporting spans is part of the cost, so the CPU is read only when all so far have arrived.
    system.check_spans()
    before = system.cpu_seconds()
    timed = job(do="time", seconds=seconds)
    memory = system.memory_mb()
    system.check_spans()
    if not timed["operations"]:
        raise RuntimeError(f"no call succeeded in {seconds} s; give a longer --seconds")
    sample = _sample(system, before, timed["operations"], timed["seconds"])
    if stores:
        job(do="check")
    return sample | {"p50_ms": timed["p50_ms"], "p99_ms": timed["p99_ms"], "memory_mb": memory}


def driven_run(system, driver, step, callers, seconds, **load):
    """Time a step of the scenarios' protocol, from `callers` at once."""
    for phase, length in (("warm", seconds * WARM_UP), ("timed", seconds)):
        # A key that the warm-up had used would only be replayed.
        keyed = {"idempotency_key": f"{phase}-{{i}}"} if "idempotency_key" in step else {}
        before = system.cpu_seconds()
        timed = driver.load(step=step | keyed, callers=callers, seconds=length, **load)
    return _sample(system, before, timed["count"], timed.seconds) | {"p50_ms": timed.p50_ms, "p99_ms": timed.p99_ms}


def _sample(system, cpu_before, operations, seconds):
    sidecar, redis = (now - then for now, then in zip(system.cpu_seconds(), cpu_before, strict=True))
    return {"rate": operations / seconds, "cpu_us": sidecar / operations * 1e6, "redis_us": redis / operations * 1e6}
