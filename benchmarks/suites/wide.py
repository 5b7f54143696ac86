"""Every feature through every client, each beside a peer from the same run."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from functools import partial

from benchmarks.rows import Comparison, Row
from benchmarks.suites import compare, growth
from benchmarks.suites.clients import LANGUAGES, warm_driver
from benchmarks.timing import driven_run, new_execution
from benchmarks.values import compact, generate
from tests.harness.processes import RUNVARS, clean_environment

CALLERS = 16
SHARE = 0.15
"""There are many rows, so each run takes this share of --seconds."""
SIZES = {"10 B": 10, "1 KB": 1000, "100 KB": 100_000, "1 MB": 1_000_000}
USUAL_SIZE = 200
LARGE_SIZE = 100_000
UNCACHED_BYTES = 256_000_000
"""Values that are read in turn, and that add up to far more than a sidecar keeps in memory."""
_TIME_TO_OPEN = 0.01
TOPOLOGIES = {"one Redis": "wide", "replica wait": "replica", "Cluster": "cluster"}


@dataclass(frozen=True)
class Feature:
    """A step to time, after the steps in `setup` have each run that many times."""

    step: dict
    setup: tuple[tuple[dict, int], ...] = ()
    callers: int = CALLERS


def _rows_of(count, value):
    return [{"key": str(n), "json": f'{{"id":{n},"payload":{value}}}'} for n in range(count)]


def _per_row(rows):
    value = {"template": "order-{{ row.id }}"}
    return {"op": "define", "node": "label", "name": "label", "value": value, "per_row": True, "rows": rows}


def features(value):
    """Each feature, on a value of this JSON text."""
    literal, data = {"json": value}, '{"region":"eu","n":5}'
    write = {"op": "set", "name": "v", "value": literal}
    stored, push = ((write, 1),), {"op": "append", "name": "q", "value": literal}
    copy = {"template": '{"copy": {{ vars.v }}, "label": "row {{ data.n }}"}'}
    task = compact({"id": "${ uuid }", "copy": "${ $data.v }", "count": "${ $data.v | length }"})
    start = {"op": "lifecycle", "lifecycle": "STARTED", "labels": {"order": "1"}}
    nodes = [{"id": str(n), "defines": f"v{n}"} for n in range(20)]
    edges = [{"source": str(n // 2), "target": str(n)} for n in range(2, 20)]
    return {
        "set": Feature(write),
        "read": Feature({"op": "get", "name": "v"}, stored),
        "increment": Feature({"op": "increment", "name": "n", "value": {"json": "0.25"}}),
        "append": Feature({"op": "append", "name": "list", "value": literal}),
        "merge": Feature({"op": "merge", "name": "object", "value": {"json": f'{{"key":{value}}}'}}),
        "set at a path": Feature(write | {"name": "order.customer.note"}),
        "increment at a path": Feature({"op": "increment", "name": "stats.by_region.eu"}),
        "extend": Feature({"op": "extend", "name": "list", "value": literal}),
        "Apply of an append and a take": Feature({"op": "apply", "mutations": [push, {"op": "take", "name": "q"}]}),
        "Apply of an append and a trim": Feature(
            {"op": "apply", "mutations": [push, {"op": "trim", "name": "q", "value": {"json": "50"}}]}
        ),
        "update": Feature({"op": "update", "name": "n{i}", "default_json": "0"}),
        "Apply of a set and a delete": Feature({"op": "apply", "mutations": [write, {"op": "delete", "name": "v"}]}),
        "set with a key, in a scope": Feature(write | {"scope": ["rows", "{i}"], "local": True, "idempotency_key": ""}),
        "Apply of 10": Feature({"op": "apply", "mutations": [write | {"name": f"v{n}"} for n in range(10)]}),
        "set from a template": Feature(
            {"op": "set", "name_template": "out_{{ data.region }}", "value": copy, "data_json": data}, stored
        ),
        "x = x + 1": Feature(
            {"op": "set", "name": "x", "value": {"expression": "vars.x + 1"}}, (({"op": "increment", "name": "x"}, 1),)
        ),
        "evaluate an expression": Feature(
            {"op": "evaluate", "value": {"expression": "len(vars.v) * data.n"}, "data_json": data}, stored
        ),
        "Define once, repeated": Feature(
            {"op": "define", "node": "n", "name": "once", "value": {"expression": "uuid()"}}
        ),
        "Define 100 rows": Feature(_per_row(_rows_of(100, data)), callers=2),
        "RunTask": Feature({"op": "run_task", "set_json": task, "idempotency_key": ""}, stored),
        "CheckGraph of 20 nodes": Feature({"op": "check_graph", "nodes": nodes, "edges": edges}),
        "paged read of 5,000 variables": Feature({"op": "read"}, ((write | {"name": "v{i}"}, 5000),), callers=1),
        "list by a label": Feature({"op": "list_executions", "labels": {"order": "1"}}, ((start, 1),), callers=1),
        "history of 1,000 events": Feature({"op": "history"}, ((write, 1000),), callers=1),
    }


def rows(lab):
    names = list(features("0"))
    for language, title in LANGUAGES.items():
        timed = partial(run, lab, language)
        for name in names[1:]:
            contenders = {name: partial(timed, name), "set": partial(timed, "set")}
            yield Row("features", name, contenders, [Comparison("rate", name, "set")], title)
        for label, size in SIZES.items():
            for name in ("read", "set from a template", "set at a path", "Apply of an append and a take"):
                contenders = {each: partial(timed, each, size) for each in (name, "set")}
                yield Row("sizes", f"{name}, {label}", contenders, [Comparison("rate", name, "set")], title)
        for name, time_it in (
            ("set until its event", _watch_delay),
            ("set until a wait ends", _wait_delay),
            ("an event until the feed has it", _feed_delay),
            ("fork 100 variables", partial(_copy, "fork")),
            ("export and import 100 variables", partial(_copy, "export")),
            ("complete 10,000 variables", _completion),
        ):
            contenders = {name: partial(time_it, lab, language), "set": partial(_lone_set, lab, language)}
            yield Row("delays", name, contenders, [Comparison("p50_ms", name, "set")], title)

    yield from _against_the_peer(lab)

    for name in names:
        contenders = {label: partial(run, lab, "go", name, redis=redis) for label, redis in TOPOLOGIES.items()}
        yield Row(
            "topologies", name, contenders, [Comparison("rate", label, "one Redis") for label in list(TOPOLOGIES)[1:]]
        )

    template = {"op": "evaluate", "value": {"template": "{{ vars.v5 }} done"}}
    yield growth.step_row(lab, "template, by variables", "variables", template, growth.LARGE, table="scaling")
    contenders = {f"{count:,}": partial(_define, lab, count) for count in (5000, 50_000)}
    yield Row("scaling", "Define, by rows", contenders, [Comparison("rate", "5,000", "50,000", at_most=1.5)])

    commands = {
        "runvars --version": [RUNVARS, "--version"],
        "runvars set": [RUNVARS, "set", "cli", "v", "1"],
        "runvars set at a path": [RUNVARS, "set", "cli", "order.customer.city", "Oslo"],
        "runvars take": [RUNVARS, "take", "cli", "queue"],
        "runvars wait": [RUNVARS, "wait", "cli", "true"],
        "runvars ls --label": [RUNVARS, "ls", "--label", "order=1"],
        "runvars export": [RUNVARS, "export", "cli"],
        "import grpc": [sys.executable, "-c", "import grpc"],
    }
    contenders = {label: partial(_command, lab, command) for label, command in commands.items()}
    yield Row(
        "cli",
        "start to exit",
        contenders,
        [Comparison("p50_ms", label, "import grpc") for label in list(commands)[:-1]],
    )


def _against_the_peer(lab):
    def row(name, work, size, at_least=None, **load):
        comparisons = [
            Comparison("rate", "runvars", "Dapr" if lab.daprd else "Go proxy", at_least if lab.daprd else None)
        ]
        load["payloads"] = partial(payloads, lab, size)
        return compare.row(lab, "peer", name, comparisons, work, CALLERS, **load)

    for label, size in SIZES.items():
        for work, at_least in (("set", 1), ("read", 1.5)):
            yield row(f"{work}, {label}", work, size, at_least if size >= LARGE_SIZE else 1.5)
        if size >= LARGE_SIZE:
            load = {"executions": CALLERS, "variables": UNCACHED_BYTES // size // CALLERS}
            yield row(f"read, {label}, among {UNCACHED_BYTES // 10**6} MB", "read", size, **load)


def payloads(lab, size):
    """Several, so that an overwrite has nothing in common with the value that it replaces."""
    return [generate(size, lab.seed, lab.round, n) for n in range(3)]


def _value(lab, size=USUAL_SIZE):
    return generate(size, lab.seed, lab.round)


def _fresh(lab, language, redis="wide", kind="runvars"):
    """A system with an empty Redis, and a driver whose steps go to a new execution."""
    system = lab.system(kind, redis)
    driver = warm_driver(lab, language, system)
    system.empty()
    driver.execution = new_execution()
    return system, driver


def _repeat(lab, system, step, execution, count):
    lab.driver("go", system).load(step=step | {"execution": execution}, callers=min(count, 128), count=count)


def run(lab, language, name, size=USUAL_SIZE, **where):
    feature = features(_value(lab, size))[name]
    return time_feature(lab, language, feature if size < LARGE_SIZE else replace(feature, callers=2), **where)


def time_feature(lab, language, feature, **where):
    system, driver = _fresh(lab, language, **where)
    for step, count in feature.setup:
        _repeat(lab, system, step, driver.execution, count)
    return driven_run(
        system, driver, feature.step | {"execution": driver.execution}, feature.callers, lab.seconds * SHARE
    )


def _median_ms(action, seconds):
    """The median time of `action`, repeated for that long and at least once."""
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return {"p50_ms": statistics.median(times) * 1000}


def _lone_set(lab, language):
    _, driver = _fresh(lab, language)
    return _median_ms(partial(driver.set, name="v", value={"json": _value(lab)}), lab.seconds * SHARE)


def _watch_delay(lab, language):
    _, driver = _fresh(lab, language)
    driver.watch()

    def write_and_see():
        revision = driver.set(name="v", value={"json": _value(lab)}).revision
        if (seen := driver.next_event().event.revision) != revision:
            raise RuntimeError(f"the watch gave revision {seen}, not {revision}")

    sample = _median_ms(write_and_see, lab.seconds * SHARE)
    driver.lifecycle(lifecycle="COMPLETED")
    return sample


def _wait_delay(lab, language):
    _, driver = _fresh(lab, language)
    times = []
    for count in range(1, 2 + round(40 * lab.seconds)):
        driver.begin_wait(expression=f"vars.n == {count}")
        time.sleep(_TIME_TO_OPEN)
        start = time.perf_counter()
        driver.set(name="n", value={"json": str(count)})
        driver.end_wait()
        times.append(time.perf_counter() - start)
    return {"p50_ms": statistics.median(times) * 1000}


def _feed_delay(lab, language):
    _, driver = _fresh(lab, language)
    driver.watch_all()

    def record_and_see():
        driver.lifecycle(lifecycle="PAUSED")
        driver.next_feed_event()

    sample = _median_ms(record_and_see, lab.seconds / 2)
    driver.connect(address=lab.system(redis="wide").server.address)  # The next row empties Redis under the feed.
    return sample


def _copy(how, lab, language):
    system, driver = _fresh(lab, language)
    _repeat(lab, system, {"op": "set", "name": "v{i}", "value": {"json": _value(lab)}}, driver.execution, 100)
    file = str(lab.directory() / "export")

    def export_and_import():
        driver.export(file=file)
        getattr(driver, "import")(file=file, new_execution=new_execution())

    def fork():
        driver.fork(new_execution=new_execution())

    return _median_ms(fork if how == "fork" else export_and_import, lab.seconds * SHARE)


def _completion(lab, language):
    system, driver = _fresh(lab, language)
    _repeat(lab, system, {"op": "set", "name": "v{i}", "value": {"json": _value(lab)}}, driver.execution, 10_000)
    return _median_ms(partial(driver.lifecycle, lifecycle="COMPLETED"), 0)


def _define(lab, count):
    _, driver = _fresh(lab, "go")
    driver.load(step=_per_row(_rows_of(10, "0")) | {"execution": new_execution()}, callers=1, count=1)
    step = _per_row(_rows_of(count, _value(lab))) | {"execution": driver.execution}
    return {"rate": count / driver.load(step=step, callers=1, count=1).seconds}


def _command(lab, command):
    env = clean_environment(RUNVARS_ADDRESS=lab.system(redis="wide").server.address)
    return _median_ms(partial(subprocess.run, command, env=env, check=True, stdout=subprocess.DEVNULL), lab.seconds / 2)
