"""Each client against its language's stock unary stub, with 64 callers."""

from functools import partial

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


def rows(lab):
    for language, title in LANGUAGES.items():
        for name, step in STEPS.items():
            contenders = {
                "client": partial(_run, lab, language, step, stub=False),
                "stock stub": partial(_run, lab, language, step, stub=True),
            }
            yield Row(
                "clients", f"{title}, {name}", contenders, [Comparison("rate", "client", "stock stub", at_least=6)]
            )


def warm_driver(lab, language, system, step=STEPS["increment"], stub=False):
    """The language's driver, after a first run long enough for a compiler that works at run time."""
    driver = lab.driver(language, system)
    if language in WARM_UPS:
        step = step | {"execution": new_execution()}
        warm_up = partial(driver.load, step=step, callers=CALLERS, seconds=WARM_UPS[language] * lab.seconds, stub=stub)
        lab.keep((driver, step["op"], stub), warm_up)
    return driver


def _run(lab, language, step, stub):
    system = lab.system(redis="clients")
    driver = warm_driver(lab, language, system, step, stub)
    system.empty()
    step = step | {"execution": new_execution()}
    driver.increment(execution=step["execution"], name="n")
    return driven_run(system, driver, step, CALLERS, lab.seconds, stub=stub)
