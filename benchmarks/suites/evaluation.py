"""Templates, expressions, variable nodes and set tasks, each as a share of a plain set through the same client."""

from dataclasses import dataclass
from functools import partial

from benchmarks.rows import Comparison, Row
from benchmarks.suites.clients import LANGUAGES, warm_driver
from benchmarks.timing import driven_run, new_execution
from benchmarks.values import compact

CLIENTS = ("python_asyncio", "go")
LOADS = {"64 callers, 1 execution": (64, 1), "64 callers, 64 executions": (64, 64), "1 caller": (1, 1)}
SHARE = 0.5
"""Each run takes this share of --seconds."""

DATA = compact({"region": "eu", "score": 4, "price": 19.99, "qty": 3, "email": " Ada@Example.com", "at": 1772359200})
INPUT = compact({"userId": 3, "order": {"id": "A-17", "currency": "EUR"}})
VARIABLES = {
    "x": 0,
    "name": "Ada",
    "user": {"email": "ada@example.com", "tier": "gold", "tags": ["new", "beta"]},
    "lines": [{"sku": f"s{n}", "qty": n % 3, "price": n + 0.95} for n in range(8)],
}


@dataclass(frozen=True)
class Work:
    """A step, the least share of a plain set's rate for it, and the most of a plain set's time for a lone caller."""

    step: dict
    share: float | None = None
    time: float | None = None


def _set(value, name="v", **more):
    return {"op": "set", "name": name, "value": value} | more


def _task(variables, **parts):
    documents = {f"{part}_json": compact(document) for part, document in {"set": variables, **parts}.items()}
    return {"op": "run_task", "idempotency_key": "", **documents}


PLAIN = _set({"json": "4"})
TARGETS = {
    "a value from `data`": Work(_set({"template": "{{data.score}}"}, data_json=DATA), 0.7, 2),
    "a name from `data`": Work(
        {"op": "set", "name_template": "n_{{data.region}}", "value": {"json": "4"}, "data_json": DATA}, 0.7, 2
    ),
    "`{{data.price * data.qty}}`": Work(_set({"template": "{{data.price * data.qty}}"}, data_json=DATA), 0.5, 2),
    "text from two variables": Work(
        {"op": "evaluate", "value": {"text": "Hi {{vars.name}} <{{vars.user.email}}>"}}, 0.5, 2
    ),
    "`x = x + 1`": Work(_set({"expression": "vars.x + 1"}, "x"), 0.33, 2),
    "a set task with UUIDs, `$input` and an export": Work(
        _task({"id": "${ uuid }", "ref": "${ uuid }", "user": "${ $input.userId }"}, export_as="${ $context + . }"),
        0.2,
        3,
    ),
}
OTHERS = {
    "filters on text": Work(
        _set({"template": "{{ data.email | trim | lower | replace('@', ' at ') }}"}, data_json=DATA)
    ),
    "a condition and a date": Work(
        _set(
            {"expression": "data.at | date('%F', tz='Europe/Oslo') if vars.user.tier == 'gold' else null"},
            data_json=DATA,
        )
    ),
    "a sum over selected lines": Work(
        _set({"expression": "vars.lines | selectattr('qty', 'gt', 0) | sum(attribute='price') | round(2)"})
    ),
    "a loop in text": Work(
        {"op": "evaluate", "value": {"text": "{% for l in vars.lines %}{{ l.qty }}x{{ l.sku }} {% endfor %}"}}
    ),
    "a total from parallel scopes": Work(
        _set({"expression": "vars.x + data.price"}, "x", data_json=DATA, scope=["rows", "{i}"])
    ),
    "a set task that needs libjq": Work(
        _task(
            {"x": "${ $data.x + 1 }", "ref": '${ "\\($input.order.id)-\\(uuid)" }'},
            output_as="${ {ref, skus: [$data.lines[].sku]} }",
        )
    ),
}
PER_ROW = {
    "a template": {"template": "order-{{ row.id }}"},
    "an expression": {"expression": "row.net * row.qty + vars.x"},
    "a jq program": {"jq": compact("${ .net * .qty }")},
}
ROWS = 1000


def rows(lab):
    for language in CLIENTS:
        for load, (callers, executions) in LOADS.items():
            run, column = partial(_run, lab, language, callers, executions), f"{LANGUAGES[language]}, {load}"
            for name, work in (TARGETS | OTHERS).items():
                contenders = {"evaluated": partial(run, work.step), "set": partial(run, PLAIN)}
                if callers == 1:
                    yield Row("lone", name, contenders, [Comparison("p50_ms", *contenders, at_most=work.time)], column)
                else:
                    yield Row("evaluated", name, contenders, [Comparison("rate", *contenders, work.share)], column)
        for name, value in PER_ROW.items():
            contenders = {
                "rows": partial(_rows, lab, language, value),
                "set": partial(_run, lab, language, 64, 1, PLAIN),
            }
            yield Row("rows", name, contenders, [Comparison("rate", *contenders)], LANGUAGES[language])
    for name, value in PER_ROW.items():
        kinds = {"runvars": "runvars", "runvars 0.1.0": "released"}
        contenders = {label: partial(_rows, lab, "go", value, kind) for label, kind in kinds.items()}
        yield Row("released", f"rows of {name}", contenders, [Comparison("rate", *contenders, at_least=3)])


def _run(lab, language, callers, executions, step, kind="runvars"):
    system = lab.system(kind, redis="evaluation")
    driver = warm_driver(lab, language, system)
    system.empty()
    execution = new_execution()
    mutations = [_set({"json": compact(value)}, name) for name, value in VARIABLES.items()]
    for each in (f"{execution}-{n}" for n in range(executions)):
        driver.lifecycle(execution=each, lifecycle="STARTED", input_json=INPUT)
        driver.apply(execution=each, mutations=mutations)
    step = step | {"execution": execution}
    return driven_run(system, driver, step, callers, lab.seconds * SHARE, executions=executions)


def _rows(lab, language, value, kind="runvars"):
    given = [{"key": str(n), "json": compact({"id": n, "net": n + 0.25, "qty": n % 7})} for n in range(ROWS)]
    step = {"op": "define", "node": "price", "name": "gross", "value": value, "per_row": True, "rows": given}
    sample = _run(lab, language, 1, 1, step, kind)
    return {"rate": sample["rate"] * ROWS, "cpu_us": sample["cpu_us"] / ROWS, "redis_us": sample["redis_us"] / ROWS}
