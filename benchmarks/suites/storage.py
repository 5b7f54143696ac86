"""What work with large values leaves in Redis, and how much of that the execution's own figures count."""

import json
import random
import time
from functools import partial

import runvars
from benchmarks.rows import Comparison, Row
from benchmarks.timing import new_execution
from benchmarks.values import generate

MIB = 2**20
SETTLE_SECONDS = 3
"""Redis keeps a connection's large buffers until it has been idle for two seconds."""


def rows(lab):
    yield _row(lab, "set task adds 100 bytes to a list, 2,500 times", _accumulate, 2500, most_mib=32)
    yield _row(lab, "set task adds 100 bytes to a list, 5,000 times", _accumulate, 5000)
    yield _row(lab, "400 keyed updates of a field in 500 KB", _update_a_field, 400, most_mib=32)
    yield _row(lab, "300 clients overwrite 1 MB from a template", _overwrite, 300, most_mib=48, least_counted=0.9)


def _row(lab, name, work, calls, most_mib=None, least_counted=None):
    comparisons = [Comparison("calls", "runvars", at_least=calls)]
    if most_mib:
        comparisons.append(Comparison("redis_mib", "runvars", at_most=most_mib))
    if least_counted:
        comparisons.append(Comparison("counted", "runvars", at_least=least_counted))
    return Row("storage", name, {"runvars": partial(_measure, lab, work, calls)}, comparisons, most_rounds=1)


def _measure(lab, work, calls):
    """Run `work`, which yields after each call, on a new Redis. Reaching a limit ends it early, and is a miss."""
    execution, done = new_execution(), 0
    system = lab.system(redis=execution)
    redis, connect = system.redis[0].client, partial(runvars.Client, system.server.address, timeout=120)
    redis.config_set("slowlog-log-slower-than", -1)
    # Redis's copy of the script, and its statistics of each command, come with the first calls of any execution.
    list(work(lab, connect, first := new_execution(), 2))
    system.server.stub.DeleteExecution(execution=first)
    time.sleep(SETTLE_SECONDS)
    before = redis.info("memory")["used_memory"]
    try:
        for _ in work(lab, connect, execution, calls):
            done += 1
    except runvars.LimitExceededError:
        pass
    time.sleep(SETTLE_SECONDS)
    used = redis.info("memory")["used_memory"] - before
    facts = system.server.stub.GetExecution(execution=execution).execution
    lab.close()
    return {
        "calls": done,
        "redis_mib": used / MIB,
        "size_mib": facts.size_bytes / MIB,
        "history_mib": facts.history_bytes / MIB,
        "counted": (facts.size_bytes + facts.history_bytes) / used,
    }


def _expect(run, name, text):
    if json.loads(found := run.read(name).variables[0].value_json) != json.loads(text):
        raise RuntimeError(f"{name} is {found[:200]}, not {text[:200]}")


def _records(lab, count, size):
    """Objects of `size` bytes, no two alike."""
    rng = random.Random(lab.seed)
    return [f'{{"id":{n},"text":"{rng.randbytes(size).hex()}'[: size - 2] + '"}' for n in range(count)]


def _accumulate(lab, connect, execution, calls):
    items = _records(lab, calls, 100)
    with connect() as client:
        run = client.execution(execution)
        run.set("acc", [])
        for n, item in enumerate(items):
            task = {"acc": "${ $data.acc + [$item] }"}
            run.run_task(set=task, bindings={"item": runvars.RawJson(item)}, idempotency_key=f"pass-{n}")
            yield
        _expect(run, "acc", f"[{','.join(items)}]")


def _update_a_field(lab, connect, execution, calls):
    members = ",".join(f'"line_{n:04}":{record}' for n, record in enumerate(_records(lab, 1000, 487)))
    with connect() as client:
        run = client.execution(execution)
        run.set("order", runvars.RawJson(f'{{"step":0,{members}}}'))
        for n in range(1, calls + 1):
            run.run_task(set={"order": "${ $data.order | .step += 1 }"}, idempotency_key=f"update-{n}")
            yield
        _expect(run, "order", f'{{"step":{calls},{members}}}')


def _overwrite(lab, connect, execution, calls):
    """Each result differs throughout, so that no two can share what they store."""
    start = generate(1_000_000, lab.seed)
    for n in range(calls):
        text = start.replace("order", f"{n:05}")
        with connect() as client:
            run = client.execution(execution)
            run.set("report", runvars.Template("{{ data.report }}"), data={"report": runvars.RawJson(text)})
            if n == calls - 1:
                _expect(run, "report", text)
        yield
