"""Each limit at its default: just under, just over and at ten times, in a sidecar whose memory is watched."""

import json

import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from runvars.v1 import mutation_pb2
from tests.core.run import Run
from tests.harness.processes import resident_mib
from tests.harness.sidecar import Sidecar
from tests.harness.stub import Refused, reason_of

MIB = 1024 * 1024

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("limits")]


@pytest.fixture(scope="module")
def stub(redis_server, tmp_path_factory):
    with Sidecar(tmp_path_factory.mktemp("limits"), redis_server.url) as sidecar:
        yield sidecar.stub
        assert resident_mib(sidecar.process.pid, peak=True) < 256


def text(size):
    """A JSON string of exactly this many bytes."""
    return f'"{"x" * (size - 2)}"'


def request_of(run, size):
    def fields(padding):
        return {"context": {"execution": run.id, "data_json": text(padding)}, "variable": {"name": "n"}}

    overhead = mutation_pb2.IncrementRequest(**fields(size)).ByteSize() - size
    return run.stub.Increment(**fields(size - overhead))


def define(run, count):
    rows = [{"key": str(i), "json": "1"} for i in range(count)]
    return run.call("Define", node="n", name="x", mode="MODE_PER_ROW", value={"expression": "row"}, rows=rows)


LIMITS = {
    "value": ("VALUE_BYTES", 2 * MIB, lambda run, n: run.set("x", text(n))),
    "appended": ("VALUE_BYTES", 2 * MIB, lambda run, n: run.append("x", text(n))),
    "input": ("VALUE_BYTES", 2 * MIB, lambda run, n: run.record("started", workflow_input_json=text(n))),
    "request": ("REQUEST_BYTES", 3 * MIB, request_of),
    "nesting": ("JSON_DEPTH", 128, lambda run, n: run.set("x", "[" * n + "]" * n)),
    "scope depth": ("SCOPE_DEPTH", 32, lambda run, n: run.set("x", "1", scope=["s"] * n, local=True)),
    "id": ("NAME_BYTES", 512, lambda run, n: Run(run.stub, run.id.ljust(n, "x")).set("x", "1")),
    "name": ("NAME_BYTES", 512, lambda run, n: run.set("é" + "x" * (n - 2), "1")),
    "segment": ("NAME_BYTES", 512, lambda run, n: run.set("x", "1", scope=["s" * n], local=True)),
    "key": ("NAME_BYTES", 512, lambda run, n: run.set("x", "1", idempotency_key="k" * n)),
    "node": ("NAME_BYTES", 512, lambda run, n: run.set("x", "1", node="k" * n)),
    "mutations": ("MUTATIONS", 1000, lambda run, n: run.apply(*[("increment", f"n{i}") for i in range(n)])),
    "read names": ("READ_NAMES", 10_000, lambda run, n: run.read(*["x"] * n)),
    "rows": ("ROWS", 1000, define),
}


def metadata_of(call):
    with pytest.raises(Refused) as refused:
        call()
    info = error_details_pb2.ErrorInfo()
    rpc_status.from_call(refused.value.error).details[0].Unpack(info)
    assert (info.reason, info.domain) == ("LIMIT_EXCEEDED", "runvars")
    assert info.metadata["setting"] in refused.value.message
    return dict(info.metadata)


@pytest.mark.parametrize("what", LIMITS)
def test_a_limit_holds_to_the_byte(run, what):
    setting, limit, call = LIMITS[what]
    want = {"setting": f"RUNVARS_MAX_{setting}", "limit": str(limit), "size": str(limit + 1)}
    assert metadata_of(lambda: call(run, limit + 1)) == want
    assert metadata_of(lambda: call(run, limit * 10))["setting"] in (want["setting"], "RUNVARS_MAX_REQUEST_BYTES")
    assert reason_of(run.describe) == "EXECUTION_NOT_FOUND"
    call(run, limit)


def test_a_variable_grows_to_its_limit_and_reads_back(run):
    for _ in range(8):
        run.append("l", text(2 * MIB - 100))
    room = 16 * MIB - 8 * (2 * MIB - 99) - 2
    assert metadata_of(lambda: run.append("l", text(room + 1)))["size"] == str(16 * MIB + 1)
    assert metadata_of(lambda: run.append("l", text(2 * MIB)))["setting"] == "RUNVARS_MAX_VARIABLE_BYTES"
    run.append("l", text(room))
    assert len(run.get("l")) == 16 * MIB
    run.record("completed")


def test_a_merge_that_only_overwrites_fits_a_full_variable(start_sidecar, execution):
    run = Run(start_sidecar("--max-variable-bytes", "100").stub, execution)
    run.merge("o", f'{{"a":{text(94)}}}')
    run.merge("o", f'{{"a":{text(94)}}}')
    assert reason_of(run.merge, "o", '{"b":1}') == "LIMIT_EXCEEDED"


def test_a_full_execution_refuses_more_and_can_be_emptied(run):
    for i in range(63):
        run.set(f"v{i}", text(2 * MIB))
    run.set("last", text(1000))
    room = 1000 + 128 * MIB - run.describe().size_bytes
    assert metadata_of(lambda: run.set("last", text(room + 1)))["setting"] == "RUNVARS_MAX_EXECUTION_BYTES"
    run.set("last", text(room))
    assert reason_of(run.increment, "n") == "LIMIT_EXCEEDED"
    run.delete("absent", idempotency_key="k")
    run.delete("v0")
    run.increment("n")
    run.record("completed")


def test_a_write_whose_reply_would_not_fit_is_refused_before_it_commits(run):
    mutations = [("set", f"v{i}", "1") for i in range(1000)]
    assert reason_of(run.apply, *mutations, scope=["s" * 512] * 32, local=True) == "LIMIT_EXCEEDED"
    assert reason_of(run.describe) == "EXECUTION_NOT_FOUND"


def test_very_many_keys_merge_as_one_revision(run):
    first = {f"k{i}": i for i in range(60_000)}
    second = {f"k{i}": "x" * 300 if i % 1000 == 0 else -i for i in range(90_000, 30_000, -1)}
    run.apply(("set", "o", json.dumps(first)), ("merge", "o", '{"k7":null}'))
    assert run.merge("o", json.dumps(second)).result.revision == 2
    assert run.get("o.k31000") == json.dumps("x" * 300)
    assert run.get("o") == json.dumps(first | {"k7": None} | second, separators=(",", ":"))
    run.apply(("merge", "o", json.dumps(first)), ("set", "o", "1"))
    assert run.get("o") == "1"


def test_a_very_large_scope_closes_as_one_revision(run, redis_server):
    run.set("outer", "1")
    for row in range(20):
        run.apply(
            *[("set", f"v{i}", "1") for i in range(999)],
            ("set", "l", str([0] * 300)),
            scope=["rows", str(row)],
            local=True,
        )
    run.call("CloseScope", scope=["rows"])
    assert run.read(include_descendants=True) == [((), "outer", "1", 1)]
    assert [field for field in redis_server.client.hkeys(run.state_key) if field[:1] == b"v"] == [b"v\0outer"]
    assert run.history(newest_first=True)[0].values_omitted
    assert run.get("outer", at_revision=5) == "1"
    assert run.get("v1", scope=["rows", "0"], at_revision=5) == "1"
    assert len(run.read(scope=["rows"], local_only=True, include_descendants=True, at_revision=5)) == 4000


def test_merges_that_are_finished_later_share_the_variables_limit(start_sidecar, execution):
    run = Run(start_sidecar("--max-variable-bytes", "40000").stub, execution)
    merges = [("merge", "o", json.dumps({f"{letter}{i}": 0 for i in range(2500)})) for letter in "ab"]
    assert reason_of(run.apply, *merges) == "LIMIT_EXCEEDED"
    run.apply(merges[0])


def test_costly_merges_and_lookups_are_spread_over_many_scripts(start_redis, start_sidecar, execution):
    redis = start_redis()
    run = Run(start_sidecar(redis_url=redis.url).stub, execution)
    want = {"n": 0, "k" * 1_000_000: 0}
    run.set("o", json.dumps(want))

    def scripts():
        return redis.client.info("commandstats")["cmdstat_evalsha"]["calls"]

    before = scripts()
    run.apply(*[("merge", "o", f'{{"n":{i}}}') for i in range(100)])
    assert json.loads(run.get("o")) == want | {"n": 99}
    assert scripts() - before > 10
    before = scripts()
    assert len(run.read(*["o.n", "o.absent"] * 1000)) == 1000
    assert scripts() - before > 10


def test_many_paths_into_one_large_value_fetch_it_once(start_redis, start_sidecar, execution):
    redis = start_redis()
    run = Run(start_sidecar(redis_url=redis.url).stub, execution)
    run.set("o", json.dumps({"inner": {f"k{i}": i for i in range(100)} | {"padding": "x" * 1_000_000}}))
    run.merge("o", '{"later":1}')
    for revision in (1, 2):
        redis.client.config_resetstat()
        found = run.read(*[f"o.inner.k{i}" for i in range(100)], at_revision=revision)
        assert [value for _, _, value, _ in found] == [str(i) for i in range(100)]
        assert redis.client.info("stats")["total_net_output_bytes"] < 4 * MIB


def test_with_raised_limits_every_reply_still_fits_a_stock_stub(start_sidecar, execution):
    run = Run(start_sidecar("--max-value-bytes", "8MiB", "--max-request-bytes", "9MiB").stub, execution)
    events, scope = run.watch(), ["s" * 512] * 12
    for first in (0, 500):
        run.apply(*[("set", f"v{first + i}", "1") for i in range(500)], scope=scope, local=True)
    run.call("CloseScope", scope=scope)
    assert [next(events).revision for _ in range(3)] == [event.revision for event in run.history()] == [1, 2, 3]
    run.set("x", text(8 * MIB))
    assert run.get("x") == text(8 * MIB)
    assert next(events).values_omitted
    run.record("completed")
