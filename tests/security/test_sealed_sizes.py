"""Sealed members take many times their JSON, and the limits count that."""

import json

import pytest

from runvars_sidecar.store.format import keys
from runvars_sidecar.store.format.sealing import MOST_MEMBERS
from tests.core.pipeline import Pipeline
from tests.core.run import Run
from tests.harness.keys import key_file
from tests.harness.stub import Refused, reason_of

pytestmark = pytest.mark.xdist_group("encryption")


def zeros(count):
    return f"[{','.join('0' * count)}]"


def size_of(run):
    return run.describe().size_bytes


@pytest.fixture
def run(sealing, execution):
    yield Run(sealing.stub, execution)
    sealing.stub.DeleteExecution(execution=execution)


def test_a_call_that_would_seal_too_many_members_is_refused_and_changes_nothing(run):
    array, half = zeros(MOST_MEMBERS + 1), zeros(MOST_MEMBERS // 2 + 1)
    patch = json.dumps(dict.fromkeys(range(MOST_MEMBERS // 2 + 1), 0))
    run.apply(("set", "array", array), ("set", "object", patch), ("set", "a", half), ("set", "b", half))
    size = size_of(run)
    for steps in (
        [("append", "array", "0")],
        [("set", "object.k", "0")],
        [("extend", "new", array)],
        [("merge", "new", patch)],
        [("extend", "new", half)] * 2,
        [("append", "a", "0"), ("append", "b", "0")],
        [("set", "new", array), ("append", "new", "0")],
        [("set", "new", f"[{half},{half[1:]}"), ("append", "new.0", "0")],
    ):
        with pytest.raises(Refused, match="encryption") as refused:
            run.apply(*steps)
        assert refused.value.reason == "LIMIT_EXCEEDED"
    assert (run.get("array"), run.get("new"), size_of(run)) == (array, None, size)


def test_an_edit_beside_a_crowded_array_leaves_it_whole(run):
    run.set("v", f'{{"many":{zeros(MOST_MEMBERS + 1)}}}')
    run.increment("v.n")
    assert size_of(run) < 3 * MOST_MEMBERS


def test_the_size_is_what_redis_holds(run, redis_server):
    run.set("v", zeros(MOST_MEMBERS))
    assert run.append("v", "0").result.length == MOST_MEMBERS + 1
    values = redis_server.client.hgetall(keys.location_of("sealed", run.id).keys[3])
    assert size_of(run) == pytest.approx(sum(len(data) for name, data in values.items() if name[:2] == b"#N"), rel=0.05)


@pytest.mark.parametrize("limit", ["variable", "execution"])
def test_no_edit_swells_a_value_past_a_limit(start_sidecar, tmp_path, execution, limit):
    flags = "--namespace", "sealed", *key_file(tmp_path, "old"), f"--max-{limit}-bytes", "100000"
    run = Run(start_sidecar(*flags).stub, execution)
    run.set("v", zeros(5000))
    for step in (("append", "v", "0"), ("take", "v", "1"), ("extend", "new", zeros(5000))):
        with pytest.raises(Refused, match="encryption") as refused:
            run.apply(step)
        assert f"RUNVARS_MAX_{limit.upper()}_BYTES" in refused.value.message
    assert reason_of(run.set, "v.x", "0") == "TYPE_MISMATCH"
    assert size_of(run) < 11_000
    assert run.apply(("trim", "v", "2")).results[0].length == 2


@pytest.mark.parametrize("name", ["v", "v.inner"])
def test_a_fork_can_edit_what_its_source_could(run, name):
    for _ in range(2):
        run.apply(("extend", name, zeros(MOST_MEMBERS // 2 + 1)))
    run.set("too_many_to_edit", zeros(400_000))
    fork = run.fork(f"{run.id}-fork")
    assert fork.append(name, "0").result.length == MOST_MEMBERS + 3
    assert (fork.get(name), fork.get("too_many_to_edit")) == (zeros(MOST_MEMBERS + 3), zeros(400_000))
    run.stub.DeleteExecution(execution=fork.id)


def test_extends_that_wait_for_each_other_keep_their_order(run):
    def extend(n):
        mutation = {"operation": "OPERATION_EXTEND", "variable": {"name": "v"}, "value": {"json": str([n] * 2000)}}
        return {"sequence": n, "apply": {"context": {"execution": run.id}, "mutations": [mutation]}}

    pipeline = Pipeline(run.stub)
    pipeline.exchange(*map(extend, range(1, 21)))
    pipeline.close()
    assert json.loads(run.get("v")) == [n for n in range(1, 21) for _ in range(2000)]
