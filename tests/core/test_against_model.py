"""Seeded random work, with awkward names, scopes and values, held to an in-memory model."""

import contextlib
import itertools
import json
import random

import pytest

from runvars.v1.execution_pb2 import State
from tests.core.model import ABSENT, Model, ModelRefusal, total
from tests.core.run import joined
from tests.harness.audit import size_of_state
from tests.harness.exact_json import Number, dump
from tests.harness.stub import Refused, reason_of

NAMES = ["a", "b", "batch-id", "A", "é😀", "a b", "*", "x:y{z}"]
SEGMENTS = ["rows", "row", "1", "\x00", "\x01", "\x020", "a/b", "é", "s" * 70]
KEYS = ["k", "0", "", '":', "\\", "\n\t", "é", "\x01", "k2"]
NUMBERS = [
    "0",
    "-0",
    "1",
    "-7",
    "0.1",
    "1.10",
    "-0.20",
    "1e3",
    "2.5E-3",
    "9007199254740993",
    "999999999999999",
    "1e308",
]
SCALARS = [None, True, False, "", "007", "a\x00b\n\t\x01", '"]}', "é😀", "{{ vars.a }}", *map(Number, NUMBERS)]


def value(rng, depth=0):
    roll = rng.random()
    if roll < 0.5 or depth > 2:
        return "é" * rng.choice([200, 200, 1500, 5000]) if roll < 0.02 else rng.choice(SCALARS)
    return array(rng, depth) if roll < 0.75 else obj(rng, depth)


def size(rng, depth):
    """Mostly small, and otherwise enough for a leaf or for several levels of them."""
    return rng.choice([30, 128, 300, 300, 2000]) if rng.random() < (0.3, 0.04, 0)[depth] else rng.randrange(4)


def array(rng, depth):
    count = size(rng, depth)
    return [value(rng, depth + 1 + (count > 9)) for _ in range(count)]


def obj(rng, depth):
    count = size(rng, depth)
    keys = [f"k{i}" for i in range(count)] if count > 9 else rng.sample([*KEYS, "k5", "k127", "k200"], count)
    return {key: value(rng, depth + 1 + (count > 9)) for key in keys}


def scope(rng, segments):
    return tuple(rng.choices(segments, k=rng.choice([0, 0, 1, 2, 3])))


def path_into(rng, held):
    """Mostly one that leads somewhere in a value. Returns it with what is there."""
    path = []
    while rng.random() < (0.7 if isinstance(held, list | dict) else 0.1):
        if isinstance(held, list) and held and rng.random() < 0.95:
            index = rng.choice([0, -1, rng.randrange(-len(held), len(held))])
            step, held = str(index), held[index]
        else:
            known = isinstance(held, dict) and held and rng.random() < 0.7
            step = rng.choice(list(held) if known else [*KEYS, "a.b", "300", "-1", "k" * 80])
            held = held.get(step, ABSENT) if isinstance(held, dict) else ABSENT
        path.append(step)
    return path, held


def mutation(rng, model, names, where):
    name, local, state = rng.choice(names), rng.random() < 0.3, model.states[-1]
    path, held = path_into(rng, state.get((model.holder(state, where, name, local), name), [ABSENT])[0])
    fitting = {list: ["append", "extend", "extend", "take", "trim"], dict: ["merge"] * 5, Number: ["increment"] * 5}
    any_kind = ["set", "set", "increment", "append", "merge", "delete", "delete", "extend", "take", "trim"]
    operation = rng.choice(fitting.get(type(held), ["set"]) if rng.random() < 0.6 else any_kind)
    operand = {
        "increment": lambda: Number(rng.choice(NUMBERS)),
        "merge": lambda: obj(rng, 0),
        "extend": lambda: array(rng, 0),
        "take": lambda: Number(str(rng.choice([0, 1, 1, -1, 2, -3, 100, -100, 10**6]))),
        "trim": lambda: Number(str(rng.choice([0, 2, 200, 500, 3000]))),
    }.get(operation, lambda: value(rng))
    if_revision = rng.choice([0, model.revision]) if rng.random() < 0.05 else None
    return operation, name, path, operand(), local, if_revision


def some_mutations(rng, model, names, where, as_released=False):
    """Each is chosen to suit what those before it leave. The released sidecar has no paths and five operations."""
    mutations, trial, count = [], Model(), rng.choice([1, 1, 1, 2, 4])
    trial.states = model.states[:]
    while len(mutations) < count:
        operation, _, path, *_ = chosen = mutation(rng, trial, names, where)
        if not (as_released and (path or operation in ("extend", "take", "trim"))):
            mutations.append(chosen)
            with contextlib.suppress(ModelRefusal):
                trial.apply(where, [chosen])
    return mutations


def target(name, path):
    """Steps are dotted for as long as they can be, and the rest are exact."""
    dotted = len(list(itertools.takewhile(lambda step: step and "." not in step, path)))
    return {"name": ".".join([name, *path[:dotted]]), "path": path[dotted:]}


def as_asked(mutations):
    return [
        {
            "operation": f"OPERATION_{operation.upper()}",
            "variable": target(name, path) | {"local": local, "if_revision": if_revision},
            "value": None if operation == "delete" else {"json": f" {dump(operand)}\n"},
        }
        for operation, name, path, operand, local, if_revision in mutations
    ]


def record(rng, run, model):
    event = rng.choice(["PAUSED", "RESUMED", "FAILED", "CANCELLED"])
    if_state = rng.sample(["RUNNING", "PAUSED", "FAILED", "CANCELLED"], rng.randrange(3))
    got = run.record(event, if_state=[f"STATE_{state}" for state in if_state])
    assert got.skipped == model.record(event, if_state)
    assert got.execution.state == State.Value(f"STATE_{model.lifecycle_state}")
    assert got.execution.revision == model.revision


def write(rng, run, model, names, segments, as_released=False):
    where = scope(rng, segments)
    if where and rng.random() < 0.06:
        model.close(where)
        assert run.call("CloseScope", scope=where).revision == model.revision
        return
    mutations = some_mutations(rng, model, names, where, as_released)
    asked = as_asked(mutations)
    try:
        want = model.apply(where, mutations)
    except ModelRefusal as refusal:
        want = str(refusal)
    if isinstance(want, str):
        assert reason_of(run.call, "Apply", scope=where, mutations=asked) == want
        return
    results = run.call("Apply", scope=where, mutations=asked).results
    assert [(tuple(r.scope), r.existed, r.value_json, r.length) for r in results] == want
    assert {result.revision for result in results} == {model.revision}


def compare_a_read(rng, run, model, names, segments, revision=None, **fields):
    steps = ["0", "1", "-1", "-128", "127", "128", "k", "k5", "k127", "k200", '":', "é"]
    paths = [".".join([rng.choice(names), *rng.choices(steps, k=rng.randrange(3))]) for _ in range(rng.randrange(4))]
    where, local_only, descendants = scope(rng, segments), rng.random() < 0.2, rng.random() < 0.4
    got = run.read(
        *paths, scope=where, local_only=local_only, include_descendants=descendants, at_revision=revision, **fields
    )
    assert got == model.read(model.revision if revision is None else revision, where, paths, local_only, descendants)


@pytest.mark.parametrize("seed", range(8))
def test_the_store_agrees_with_the_model_now_and_at_every_kept_revision(run, redis_server, seed):
    rng, model = random.Random(seed), Model()
    names, segments = rng.sample(NAMES, 3), rng.sample(SEGMENTS, 2)
    for _ in range(150):
        if model.revision and rng.random() < 0.06:
            record(rng, run, model)
        write(rng, run, model, names, segments)
        compare_a_read(rng, run, model, names, segments)
    for revision in range(0, model.revision + 1, 2):
        compare_a_read(rng, run, model, names, segments, revision)
    assert [event.revision for event in run.history()] == list(range(1, model.revision + 1))

    kept = model.revision
    for where, name in model.states[-1]:
        run.delete(name, scope=where, local=True)
    assert size_of_state(redis_server.client, run.state_key) == 0
    assert [field for field in redis_server.client.hkeys(run.state_key) if field[:1] in b"vV"] == []

    run.record("completed", keep_history={"seconds": 600})
    for revision in rng.sample(range(kept), 8):
        compare_a_read(rng, run, model, names, segments, revision, peek=True)


def test_increments_agree_with_decimal_arithmetic(run):
    rng = random.Random(1)

    def number():
        whole = str(rng.choice([0, 1, 10**14 - 1, 10**14, rng.getrandbits(rng.choice([8, 49, 53, 200]))]))
        fraction = "." + "".join(rng.choices("0919", k=rng.choice([1, 2, 14, 30]))) if rng.random() < 0.5 else ""
        exponent = rng.choice(["e0", "E+2", "e-3", "e20", "e-400", "e-690", "e240"]) if rng.random() < 0.3 else ""
        return rng.choice(["", "-"]) + whole + fraction + exponent

    for _ in range(600):
        a = number()
        b = a.removeprefix("-") if rng.random() < 0.1 else number()
        try:
            want = str(total(a, b))
        except ModelRefusal as refusal:
            want = str(refusal)
        try:
            got = run.apply(("set", "n", a), ("increment", "n", b)).results[1].value_json
        except Refused as refused:
            got = refused.reason
        assert got == want, (a, b)


def test_slices_agree_with_the_array(run):
    rng = random.Random(2)
    items = [rng.choice([i, "x" * 3000, [i]]) for i in range(400)]
    run.set("l", json.dumps(items[:200]))
    run.apply(*[("append", "l", json.dumps(item)) for item in items[200:]])
    for _ in range(100):
        offset, limit = rng.choice([0, 1, -1, 399, 400, -401, rng.randrange(-450, 450)]), rng.choice([0, 1, 128, 300])
        got = json.loads(run.get("l", offset=offset, limit=limit))
        assert got == items[offset:][: limit or None]


@pytest.mark.parametrize("resume_elsewhere", [False, True])
def test_a_paged_read_is_one_snapshot_while_writers_carry_on(run, start_sidecar, resume_elsewhere):
    rng = random.Random(3)
    for first in range(0, 12_000, 1000):
        run.apply(*[("set", f"v{i:05}", str(i)) for i in range(first, first + 1000)])
    for i in range(9):
        run.append("v06000-large", json.dumps(f"{i}é😀" * 80_000, ensure_ascii=False))
        run.merge("v11000-large", json.dumps({f"k{i}": "z" * 500_000}))
    run.set("inner", "1", scope=["rows", "1"], local=True)
    want = run.read(include_descendants=True)
    assert len(want) == 12_003

    stubs = [run.stub, start_sidecar().stub] if resume_elsewhere else [run.stub]
    pages, token = [], ""
    while not pages or token:
        pages.append(
            stubs[len(pages) % len(stubs)].Read(
                context={"execution": run.id}, include_descendants=True, page_token=token
            )
        )
        token = pages[-1].next_page_token
        changed = [f"v{i:05}" for i in rng.sample(range(12_000), 60)]
        run.apply(*[("delete", name) for name in changed[:30]], *[("set", f"{name}-new", "0") for name in changed])
        run.apply(("append", "v06000-large", "0"), ("merge", "v11000-large", '{"k1":0,"new":0}'))
        run.call("CloseScope", scope=["rows"])
    assert len(pages) > 3
    assert joined(pages) == want
