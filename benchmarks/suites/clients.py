"""Each client against its language's stock unary stub with 64 callers, and Python's lone calls against Go's."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from functools import partial

import psutil

from benchmarks.rows import Comparison, Row
from benchmarks.timing import driven_run, new_execution

LANGUAGES = {
    "python_asyncio": "Python asyncio",
    "python": "Python",
    "typescript": "TypeScript",
    "go": "Go",
    "java": "Java",
}
CALLERS = 64
WARM_UPS = {"typescript": 4, "java": 16}
"""A first run's length, in timed runs, for client and stub alike. On one shared core a JVM compiles for about 12 s."""
STEPS = {"increment": {"op": "increment", "name": "n"}, "read": {"op": "get", "name": "n"}}
LONE_STEPS = {"set": {"op": "set", "name": "n", "value": {"json": json.dumps("x" * 100)}}, "read": STEPS["read"]}
PYTHONS = ("python_asyncio", "python")


def rows(lab):
    for language, title in LANGUAGES.items():
        for name, step in STEPS.items():
            yield _against_stub(f"{title}, {name}", partial(_run, lab, language, step))
    for language in PYTHONS:
        for name, step in STEPS.items():
            run = partial(_run, lab, language, step, cores={lab.sidecar_core, lab.load_core})
            yield _against_stub(f"{LANGUAGES[language]}, {name}, unpinned", run)
    for name, step in LONE_STEPS.items():
        contenders = {LANGUAGES[each]: partial(_run, lab, each, step, callers=1) for each in (*PYTHONS, "go")}
        comparisons = [Comparison("p50_ms", LANGUAGES[each], "Go", at_most=1.25) for each in PYTHONS]
        yield Row("clients", f"One caller, {name}", contenders, comparisons)


def _against_stub(name: str, run: Callable[..., dict[str, float]]) -> Row:
    contenders = {"client": run, "stock stub": partial(run, stub=True)}
    return Row("clients", name, contenders, [Comparison("rate", "client", "stock stub", at_least=6)])


def warm_driver(lab, language, system, step=STEPS["increment"], stub=False):
    """The language's driver, after a first run long enough for a compiler that works at run time."""
    driver = lab.driver(language, system)
    if language in WARM_UPS:
        step = step | {"execution": new_execution()}
        warm_up = partial(driver.load, step=step, callers=CALLERS, seconds=WARM_UPS[language] * lab.seconds, stub=stub)
        lab.keep((driver, step["op"], stub), warm_up)
    return driver


def _run(lab, language, step, *, stub=False, callers=CALLERS, cores=None):
    system = lab.system(redis="clients")
    driver = warm_driver(lab, language, system, step, stub)
    system.empty()
    step = step | {"execution": new_execution()}
    driver.increment(execution=step["execution"], name="n")
    with _on_cores(driver.process.pid, cores or {lab.load_core}):
        return driven_run(system, driver, step, callers, lab.seconds, stub=stub)


@contextlib.contextmanager
def _on_cores(pid: int, cores: set[int]) -> Iterator[None]:
    """Let all of a process's threads run on these cores for a while."""

    def move(to: set[int]) -> None:
        for thread in psutil.Process(pid).threads():
            with contextlib.suppress(ProcessLookupError):  # It has just ended.
                os.sched_setaffinity(thread.id, to)

    before = os.sched_getaffinity(pid)
    move(cores)
    try:
        yield
    finally:
        move(before)
