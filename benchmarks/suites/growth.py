"""The cost of a call as what surrounds it grows, through the Go client. These rows are part of `compare`."""

import math
from functools import partial

from benchmarks.rows import Comparison, Row
from benchmarks.timing import driven_run, new_execution
from benchmarks.values import compact

SMALL, LARGE = 10, 100_000
CALLERS = 64
ONE = {"json": "1"}
BURST = 2 * CALLERS


def rows(lab):
    yield _row("append, by items", partial(_append, lab), 50_000, LARGE)
    merge = {"op": "merge", "name": "object", "value": {"json": '{"k5":2}'}}
    yield step_row(lab, "merge, by keys", "keys", merge, 50_000, LARGE)
    yield step_row(lab, "read one item, by items", "items", {"op": "get", "name": "list.5"}, LARGE)
    yield step_row(lab, "set, by variables", "variables", {"op": "set", "name": "v5", "value": ONE}, LARGE)
    yield step_row(lab, "read, by variables", "variables", {"op": "get", "name": "v5"}, LARGE)
    in_row = {"op": "set", "scope": ["rows", "5"], "name": "v", "value": ONE}
    yield step_row(lab, "set, by scopes", "scopes", in_row, LARGE)
    yield _row("set, by live executions", partial(_among_executions, lab), LARGE)


def step_row(lab, name, things, step, *sizes, table="growth"):
    """A row that times a step in an execution of 10 `things`, and of each size."""

    def run(size):
        system, driver = _bench(lab)
        execution = lab.keep((things, size), lambda: _filled(lab, things, size))
        return driven_run(system, driver, step | {"execution": execution}, CALLERS, lab.seconds / 2)

    return _row(name, run, *sizes, table=table)


def _row(name, run, *sizes, table="growth"):
    contenders = {f"{size:,}": partial(run, size) for size in (SMALL, *sizes)}
    # How many times faster the small case runs is how many times more the large one costs.
    return Row(table, name, contenders, [Comparison("rate", f"{SMALL}", f"{size:,}", at_most=1.5) for size in sizes])


def _bench(lab, redis="growth"):
    system = lab.system(redis=redis)
    return system, lab.driver("go", system)


def _filled(lab, things, size):
    """A new execution that has grown, one call at a time or for keys a thousand, to hold that many things."""
    (_, driver), execution = _bench(lab), new_execution()
    if things == "keys":
        for first in range(0, size, 1000):
            keys = {f"k{n}": 1 for n in range(first, min(first + 1000, size))}
            driver.merge(execution=execution, name="object", value={"json": compact(keys)})
    else:
        step = {
            "items": {"op": "append", "name": "list"},
            "variables": {"op": "set", "name": "v{i}"},
            "scopes": {"op": "set", "name": "v", "scope": ["rows", "{i}"], "local": True},
        }[things]
        driver.load(step=step | {"execution": execution, "value": ONE}, callers=256, count=size)
    return execution


def _append(lab, size):
    """Appending changes the size, so this times short bursts, and starts again once the array has outgrown it."""
    _, driver = _bench(lab)
    append = {"name": "list", "value": ONE}
    bursts, seconds, length = math.ceil(35 * lab.seconds), 0, math.inf
    for _ in range(bursts):
        if length > 1.1 * size:
            append["execution"], length = _filled(lab, "items", size), size
        seconds += driver.load(step=append | {"op": "append"}, callers=CALLERS, count=BURST).seconds
        length += BURST
    if (found := driver.append(**append).length) != length + 1:
        raise RuntimeError(f"the array has {found:,} items, not {length + 1:,}")
    return {"rate": bursts * BURST / seconds}


def _among_executions(lab, size):
    """The same ten executions are busy, on a Redis that holds `size`."""
    system, driver = _bench(lab, f"{size} executions")
    step = {"op": "set", "execution": "live", "name": "v", "value": ONE}
    lab.keep(("executions", size), lambda: driver.load(step=step, callers=256, count=size, executions=size))
    return driven_run(system, driver, step, CALLERS, lab.seconds / 2, executions=SMALL)
