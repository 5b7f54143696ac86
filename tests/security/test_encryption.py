"""Encryption at rest: it changes no result, its keys rotate, and what can't be opened is said."""

import contextlib
import functools
import itertools
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from runvars.v1.diagnosis_pb2 import VERDICT_OK, VERDICT_PROBLEM
from runvars_sidecar.store.format import keys
from tests.catalog.test_feed import Feed
from tests.core import test_against_model as modelled
from tests.core.model import Model
from tests.core.pipeline import Pipeline, outcome
from tests.core.run import Run
from tests.harness.keys import key_file
from tests.harness.processes import wait_until
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar, refusal_to_start
from tests.harness.stub import Refused, reason_of
from tests.security.test_canaries import monitoring
from tests.storage import test_formats as formats

pytestmark = pytest.mark.xdist_group("encryption")

LARGE = json.dumps([f"item {n}" for n in range(1500)], separators=(",", ":"))


def keys_of(run):
    return keys.location_of("sealed", run.id).keys


@pytest.mark.parametrize(
    "stages", [["sealing"], ["sealing", "rotated"], ["keyless", "sealing", "rotated"]], ids="-".join
)
def test_the_store_agrees_with_the_model_as_keys_come(request, execution, stages):
    rng, model = random.Random(len(stages)), Model()
    names, segments = rng.sample(modelled.NAMES, 3), rng.sample(modelled.SEGMENTS, 2)
    for stage in stages:
        run = Run(request.getfixturevalue(stage).stub, execution)
        for _ in range(180 // len(stages)):
            modelled.write(rng, run, model, names, segments)
            modelled.compare_a_read(rng, run, model, names, segments)
    fork = run.fork(f"{execution}-fork")
    for revision in range(0, model.revision + 1, 4):
        modelled.compare_a_read(rng, rng.choice([run, fork]), model, names, segments, revision)


def test_sealed_increments_agree_with_decimal_arithmetic(sealing, execution):
    modelled.test_increments_agree_with_decimal_arithmetic(Run(sealing.stub, execution))


def test_increments_count_once_from_many_scopes_and_sidecars(sealing, start_sidecar, tmp_path, execution):
    other = start_sidecar("--namespace", "sealed", *key_file(tmp_path, "old"))
    run = Run(sealing.stub, execution)
    run.set("n", "0", scope=["row", "7"], local=True)

    def count(stub):
        def call(n):
            context = {"execution": execution, "scope": ["row", str(n % 10)]}
            return {"sequence": n, "increment": {"context": context, "variable": {"name": "n"}}}

        pipeline = Pipeline(stub)
        totals = [
            outcome(each)
            for first in range(1, 500, 50)
            for each in pipeline.exchange(*map(call, range(first, first + 50)))
        ]
        pipeline.close()
        return totals

    with ThreadPoolExecutor() as pool:
        totals = [int(total) for some in pool.map(count, [sealing.stub, other.stub]) for total in some]
    assert sorted(totals) == sorted([*range(1, 901), *range(1, 101)])
    assert (run.get("n"), run.get("n", scope=["row", "7"])) == ("900", "100")


def test_one_call_may_reach_a_counter_by_several_ways(sealing, execution):
    run = Run(sealing.stub, execution)
    steps = [
        ("set", "a", "[0,5]"),
        ("increment", "a.1"),
        ("increment", "a.-1"),
        ("set", "a.1", "1"),
        ("increment", "a.1"),
    ]
    for _ in range(2):
        assert [each.value_json for each in run.apply(*steps).results] == ["", "6", "7", "", "2"]


def test_keys_and_labels_from_before_are_still_found(keyless, sealing, rotated, execution):
    runs, feed = [Run(each.stub, execution) for each in (keyless, sealing, rotated)], Feed(rotated.stub)
    for n, run in enumerate(runs):
        for earlier in range(n + 1):
            result = run.increment("n", idempotency_key=f"k{earlier}").result
            assert (result.value_json, result.replayed) == (str(earlier + 1), earlier < n)
        assert reason_of(run.increment, "n", "2", idempotency_key="k0") == "IDEMPOTENCY_KEY_REUSED"
        assert run.record("started", labels={"first": execution}).replayed == (n > 0)
        for state in ("paused", "completed"):
            Run(run.stub, f"{execution}-{state}-{n}").record(state, labels={"order": execution, "n": str(n)})
    listed = rotated.stub.listed(labels={"order": execution})
    assert [each.labels["n"] for each in listed] == ["2", "2", "1", "1", "0", "0"]
    assert {each.id[-1] for each in rotated.stub.listed(labels={"order": execution, "n": "1"})} == {"1"}
    assert {each.labels.get("order", execution) for each in feed.take(7)} == {execution}
    for lacking in (keyless, sealing):
        with pytest.raises(Refused, match=execution) as refused:
            lacking.stub.listed(labels={"order": execution})
        assert refused.value.reason == "ENCRYPTION_KEY_MISSING"


def test_listings_and_the_feed_go_on_past_what_needs_a_missing_key(sealing, rotated, execution):
    feed = Feed(sealing.stub)
    for name, sidecar in (("lost", rotated), ("kept", sealing)):
        run = Run(sidecar.stub, f"{execution}-{name}")
        run.record("started", workflow=execution, labels={"of": name})
        run.record("completed", reason="why")
        sidecar.stub.listed(workflow=execution)  # Its notices are in the catalog after this.
    events = itertools.islice((it for it in iter(lambda: feed.take(1)[0], None) if it.workflow == execution), 4)
    lost, kept = (True, {}), (False, {"of": "kept"})
    listed = sealing.stub.listed(workflow=execution)
    assert [(each.unreadable, dict(each.labels)) for each in listed] == [kept, lost]
    assert [(each.unreadable, dict(each.labels)) for each in events] == [lost, lost, kept, kept]


def test_a_sealed_run_sends_no_key_in_the_clear_under_the_id_of_a_clear_one(keyless, sealing, redis_server, execution):
    run = Run(sealing.stub, execution)
    Run(keyless.stub, execution).merge("o", '{"k":1}')
    assert run.get("o.k") == "1"
    keyless.stub.DeleteExecution(execution=execution)
    with monitoring(redis_server) as seen:
        run.merge("o", '{"reused-canary":1}')
    assert execution.encode() in seen
    assert b"reused-canary" not in seen


def test_a_sidecar_that_lacks_a_key_writes_nothing_and_says_so(keyless, sealing, rotated, redis_server, execution):
    run = Run(rotated.stub, execution)
    run.apply(("set", "small", '"a"'), ("set", "large", LARGE), ("merge", "object", '{"k":1}'), ("append", "list", "1"))
    before = [redis_server.client.hmget(keys_of(run)[0], "v\0small", "v\0list"), run.history()]
    for lacking in (Run(keyless.stub, execution), Run(sealing.stub, execution)):
        calls = [lambda name=name, it=lacking: it.get(name) for name in ("small", "large", "object.k", "object.no")]
        calls += [lacking.read, lacking.history, lacking.export, lambda it=lacking: it.set("small", '"clear"')]
        calls += [lambda it=lacking: it.apply(("take", "list")), lambda it=lacking: it.record("completed")]
        calls += [lambda it=lacking: it.call("Evaluate", value={"expression": "vars.small | default(0)"})]
        assert {reason_of(call) for call in calls} == {"ENCRYPTION_KEY_MISSING"}
    assert [redis_server.client.hmget(keys_of(run)[0], "v\0small", "v\0list"), run.history()] == before
    assert keyless.stub.DeleteExecution(execution=execution).existed
    assert Run(keyless.stub, execution).increment("n").result.value_json == "1"


def test_keys_rotate_with_no_restart_and_a_fork_needs_only_the_new_one(start_sidecar, tmp_path, execution):
    sidecar = start_sidecar(*key_file(tmp_path, "old"), "--namespace", "rotating")
    run = Run(sidecar.stub, execution)

    def encryption():
        return next(each for each in sidecar.stub.Diagnose().findings if each.subject == "encryption")

    def use(*names):
        changes = sidecar.log().count("keys have changed")
        key_file(tmp_path, *names)
        wait_until(lambda: sidecar.log().count("keys have changed") > changes)

    run.apply(("set", "large", LARGE), ("increment", "stats.n"))
    use("new", "old")
    assert run.increment("stats.n").result.value_json == "2"
    fork = run.fork(f"{execution}-fork")
    (tmp_path / "keys").write_text("half a k")
    wait_until(lambda: encryption().verdict == VERDICT_PROBLEM)
    assert "line 1" in encryption().detail
    assert run.get("large") == LARGE
    use("new")
    assert encryption().verdict == VERDICT_OK
    assert (fork.get("large"), fork.get("stats"), fork.get("stats", at_revision=1)) == (LARGE, '{"n":2}', '{"n":1}')
    assert reason_of(run.get, "large") == "ENCRYPTION_KEY_MISSING"


def fill(run):
    run.apply(("set", "small", '"value"'), ("set", "large", LARGE), ("increment", "n", "41"))
    run.merge("object", json.dumps({f"k{n}": n for n in range(60)}))
    run.call("Set", variable={"name": "computed"}, value={"expression": "vars.large"})
    run.apply(("extend", "list", "[0,1,2]"))
    return {name: value for _, name, value, _ in run.read() + run.read("list.2", "object.k0", "object.k59")}


def test_what_is_sealed_opens_in_no_other_execution(sealing, redis_server, execution):
    run, other = Run(sealing.stub, execution), Run(sealing.stub, f"{execution}-other")
    names = fill(run)
    for source, target in zip(keys_of(run), keys_of(other), strict=True):
        redis_server.client.copy(source, target)
    assert {reason_of(other.get, name) for name in names} == {"DATA_ALTERED"}


def uses_of(run, name):
    """Ways to be given a variable's value."""
    return [
        lambda: run.get(name),
        lambda: run.get(name, max_variables=5),
        run.read,
        run.export,
        lambda: run.call("Evaluate", value={"expression": f"vars.{name}"}),
        lambda: run.call("Set", variable={"name": "copy"}, value={"expression": f"vars.{name}"}),
    ]


def plant_fields(redis, source, target, names):
    """Gives variables of one run the records of another's, by their names, and all that those refer to."""
    for field, data in redis.hgetall(keys_of(source)[3]).items():
        redis.hset(keys_of(target)[3], field, data)
    for old, new in names.items():
        redis.hset(keys_of(target)[0], f"v\0{new}", redis.hget(keys_of(source)[0], f"v\0{old}"))


@pytest.fixture(scope="module")
def tampered(tmp_path_factory):
    """A Redis that need not be left in order, and stubs with no key, with one, and that require encryption."""
    folder = tmp_path_factory.mktemp("tampered")
    with RedisServer(folder / "redis") as redis, contextlib.ExitStack() as stack:
        key = key_file(folder, "old")
        sidecars = [
            Sidecar(folder / str(number), redis.url, "--namespace", "sealed", *flags)
            for number, flags in enumerate([(), key, (*key, "--require-encryption")])
        ]
        yield redis.client, *[stack.enter_context(each).stub for each in sidecars]


FILLED = ["small", "large", "n", "object", "computed", "list"]


@pytest.mark.parametrize("name", FILLED)
@pytest.mark.parametrize("origin", ["the clear", "another variable"])
def test_a_planted_value_is_not_served(tampered, execution, origin, name):
    redis, keyless, sealing, _ = tampered
    run = Run(sealing, execution)
    source = Run(keyless, f"{execution}-clear") if origin == "the clear" else run
    run.set("victim", "0")
    fill(source)
    plant_fields(redis, source, run, {name: "victim"})
    uses = uses_of(run, "victim") + [lambda: run.increment("victim")] * (name == "n")
    uses += [lambda: run.append("victim", "0")] * (name == "large" and source is run)
    assert {reason_of(use) for use in uses} == {"DATA_ALTERED"}
    if name == "list":
        assert reason_of(run.apply, ("take", "victim")) == "OUTCOME_UNKNOWN"
    revision = run.set("victim", "1").result.revision
    assert reason_of(run.get, "victim", at_revision=revision - 1) == "DATA_ALTERED"
    assert run.get("victim") == "1"


def test_a_result_that_is_planted_in_a_receipt_is_not_served(tampered, execution):
    redis, _, sealing, _ = tampered
    run = Run(sealing, execution)
    run.increment("n", idempotency_key="k")
    ((field, packed),) = redis.hscan_iter(keys_of(run)[0], match="r*")
    redis.hset(keys_of(run)[0], field, re.sub(rb"\x060[\w+/=]{50,}", lambda total: b"7" * len(total[0]), packed))
    assert reason_of(run.increment, "n", idempotency_key="k") == "DATA_ALTERED"


def test_requiring_encryption_refuses_a_run_that_claims_to_be_from_before(tampered, execution):
    _, keyless, sealing, requiring = tampered
    want = fill(Run(keyless, execution))
    for name in FILLED:
        assert Run(sealing, execution).get(name) == want[name]
        assert {reason_of(use) for use in uses_of(Run(requiring, execution), name)} == {"DATA_ALTERED"}
    assert fill(Run(requiring, f"{execution}-new")) == want


def test_a_sealed_run_serves_no_clear_value_under_the_id_of_a_clear_one(tampered, execution):
    redis, keyless, sealing, _ = tampered
    run, other = Run(sealing, execution), Run(keyless, f"{execution}-clear")
    for each in (Run(keyless, execution), other):
        each.set("v", "1")
    assert run.get("v") == "1"
    sealing.DeleteExecution(execution=execution)
    run.set("v", "2")
    plant_fields(redis, other, run, {"v": "v"})
    assert reason_of(run.get, "v") == "DATA_ALTERED"


def test_a_run_of_format_1_opens_whole_with_a_key(start_redis, start_sidecar, tmp_path):
    formats.test_a_released_format_opens_whole(
        Path(formats.__file__).with_name("format-1.json"),
        start_redis,
        functools.partial(start_sidecar, *key_file(tmp_path, "old")),
    )


def test_an_altered_byte_never_gives_a_wrong_value(start_redis, start_sidecar, tmp_path):
    redis, rng = start_redis(), random.Random(1)
    flags = "--namespace", "sealed", *key_file(tmp_path, "old")
    writer, reader = (start_sidecar(*flags, redis_url=redis.url).stub for _ in range(2))
    reasons = set()
    for number in range(60):
        want = fill(Run(writer, f"run-{number}"))
        run = Run(reader, f"run-{number}")
        state, _, _, values, *_ = keys_of(run)
        fields = [(state, field) for field in redis.client.hkeys(state) if field.startswith(b"v")]
        fields += [(values, field) for field in redis.client.hkeys(values) if redis.client.hstrlen(values, field) > 9]
        key, field = rng.choice(sorted(fields, key=lambda each: each[1][:3]))
        data = bytearray(redis.client.hget(key, field))
        text_starts = data.index(0, 33) + 1 if key == state else 0  # The numbers before it are the script's own.
        at = rng.choice([text_starts, text_starts + 1, len(data) - 1, *rng.choices(range(text_starts, len(data)), k=5)])
        data[at] ^= rng.choice([1, 0x20, 0x80, 0xFF])
        redis.client.hset(key, field, bytes(data))
        for name, value in want.items():
            try:
                assert run.get(name) == value
            except Refused as refused:
                reasons.add(refused.reason)
        assert reader.DeleteExecution(execution=run.id).existed
    assert {"DATA_ALTERED"} <= reasons <= {"DATA_ALTERED", "ENCRYPTION_KEY_MISSING", "STATE_LOST", "INTERNAL"}


@pytest.mark.parametrize(("value", "path"), [('{"k":1}', "v.k"), ("[0,1,2]", "v.1")])
def test_an_altered_line_is_not_taken_for_an_absent_or_another_member(sealing, redis_server, execution, value, path):
    run = Run(sealing.stub, execution)
    run.apply(("merge" if "k" in value else "extend", "v", value))
    assert run.get("v.absent", limit=1) is None
    state, field = keys_of(run)[0], "v\0v"
    head, _, lines = redis_server.client.hget(state, field).rpartition(b"\0\n")
    altered = lines[:9] + lines[10:] if "k" in value else lines.replace(b"\n", b"x", 1)
    redis_server.client.hset(state, field, head + b"\0\n" + altered)
    assert reason_of(run.get, path) == "DATA_ALTERED"
    sealing.stub.DeleteExecution(execution=execution)


def test_text_that_looks_sealed_stays_text(keyless, sealing, execution):
    text, name = "\x06TAAAA", "\x07AAAA" + "A" * 24 + "\x08"
    for sidecar in (keyless, sealing):
        run = Run(sidecar.stub, execution)
        run.set(
            "o", json.dumps({name: text}), reason=text, idempotency_key=text + sidecar.address, node=name, scope=[name]
        )
        run.call("Set", variable={"name": "o", "path": [name]}, value={"json": "1"})
        assert run.record("paused", reason=text).execution.reason == text
        assert (run.history()[-3].reason, run.history()[-2].changes[0].path) == (text, [name])
        assert json.loads(run.get("o")) == {name: 1}


@pytest.mark.parametrize("stages", [["keyless", "sealing"], ["sealing", "rotated"]], ids="-".join)
def test_a_merge_of_very_many_keys_finds_those_from_before(request, execution, stages):
    before, run = (Run(request.getfixturevalue(stage).stub, execution) for stage in stages)
    old, new = {f"k{n}": 0 for n in range(0, 40_000, 4)}, {f"k{n}": 1 for n in range(30_000)}
    before.merge("v.inner", json.dumps(old))
    run.merge("v.inner", json.dumps(new))
    assert json.loads(run.get("v"), object_pairs_hook=list) == [("inner", list((old | new).items()))]
    assert json.loads(run.get("v.inner", at_revision=1)) == old
    run.stub.DeleteExecution(execution=execution)


@pytest.mark.parametrize("line", ["f" * 63, "passphrase", "f" * 64 + " old"])
def test_a_line_that_is_no_key_is_named_and_not_quoted(redis_server, tmp_path, line):
    (tmp_path / "keys").write_text(f"{'A' * 64} # new\r\n# old\n{line}\n")
    message = refusal_to_start("--redis-url", redis_server.url, "--encryption-key-file", tmp_path / "keys")
    assert "line 3" in message
    assert line not in message
