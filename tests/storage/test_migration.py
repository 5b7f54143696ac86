"""Executions that the released sidecar wrote, met by today's."""

import contextlib
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from runvars.v1 import execution_pb2 as pb
from tests.core.model import Model
from tests.core.pipeline import Pipeline, increment, outcome
from tests.core.run import Run, joined
from tests.core.test_against_model import NAMES, SEGMENTS, compare_a_read, write
from tests.core.test_lifecycle import expire
from tests.harness.audit import faults_in
from tests.harness.processes import wait_until
from tests.harness.proxy import Proxy
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar
from tests.harness.stub import reason_of
from tests.harness.topologies import Cluster

TEXT = f'"{"é" * 20_000}"'
PARTS = b"state names history values large recent marker".split()
LARGE = f'{{"text":{TEXT}}}'


pytestmark = pytest.mark.xdist_group("migration")


@pytest.fixture(scope="module")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis(shared_redis):
    """It is empty at the start of each test, and its books must balance at the end."""
    shared_redis.client.flushall()
    shared_redis.client.config_set("maxmemory", 0)
    yield shared_redis
    assert faults_in(shared_redis.client) == []


@pytest.fixture(scope="module")
def old_stub(released, shared_redis, tmp_path_factory):
    with Sidecar(tmp_path_factory.mktemp("old"), shared_redis.url, launcher=released) as sidecar:
        yield sidecar.stub


@pytest.fixture
def old(old_stub, redis, execution):
    return Run(old_stub, execution)


@pytest.fixture(scope="module")
def new_stub(shared_redis, tmp_path_factory):
    with Sidecar(tmp_path_factory.mktemp("new"), shared_redis.url) as sidecar:
        yield sidecar.stub


@pytest.fixture
def new(new_stub, redis, execution):
    return Run(new_stub, execution)


@pytest.fixture
def upgrade(start_redis, start_released, start_sidecar, execution):
    """A Redis, a run on the released sidecar, and a function that starts today's, which then scans for runs to list."""
    redis = start_redis()
    old = Run(start_released(redis_url=redis.url).stub, execution)
    yield redis, old, lambda: Run(start_sidecar(redis_url=redis.url).stub, execution)
    assert faults_in(redis.client) == []


def own_keys(client):
    return {key: client.dump(key) for key in client.scan_iter() if key.rpartition(b":")[2] in PARTS}


def fill(run, thousands):
    """Enough to take many steps to migrate."""
    for first in range(0, 1000 * thousands, 1000):
        run.apply(*[("set", f"v{i}", json.dumps(f"{i}" * 40)) for i in range(first, first + 1000)])


@pytest.mark.parametrize(
    ("topology", "seeds"), [("standalone", [0, 1, 2]), ("cluster", [3])], ids=["standalone", "cluster"]
)
def test_random_work_carries_on_across_the_upgrade(start_released, start_sidecar, redis, tmp_path, topology, seeds):
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(Cluster(tmp_path)).url if topology == "cluster" else redis.url
        before, after = start_released(redis_url=url).stub, start_sidecar(redis_url=url).stub
        for seed in seeds:
            rng, model, old, new = random.Random(seed), Model(), Run(before, str(seed)), Run(after, str(seed))
            names, segments = rng.sample(NAMES, 3), rng.sample(SEGMENTS, 2)
            for _ in range(80):
                write(rng, old, model, names, segments, as_released=True)
            events, described, token = old.history(), old.describe(), old.call("Read").state_token
            # It did not keep a large container that was replaced, nor all that a large merge overwrote.
            lost = [
                each
                for each in range(0, model.revision, 2)
                if reason_of(list, old.pages(include_descendants=True, at_revision=each))
            ]
            assert new.history() == events
            assert new.read(include_descendants=True, state_token=token) == model.read(
                model.revision, (), [], False, True
            )
            assert (new.history(), new.describe().size_bytes) == (events, described.size_bytes)
            for _ in range(40):
                write(rng, new, model, names, segments)
            for revision in sorted(set(range(0, model.revision + 1, 2)).difference(lost)):
                compare_a_read(rng, new, model, names, segments, revision, state_token=token)


def test_every_kind_of_receipt_replays_as_it_did(old, new):
    rows = [{"key": str(n), "json": each} for n, each in enumerate([LARGE, "{}", '{"text":1}'])]
    template = {"template": "[{{ data }}, {{ uuid() }}]"}
    calls = [
        ("RecordLifecycle", {"lifecycle": pb.LIFECYCLE_STARTED, "workflow": "w", "workflow_input_json": LARGE}),
        ("Increment", {"variable": {"name": "n"}, "by": {"json": "0.10"}}),
        ("Append", {"variable": {"name": "l"}, "value": {"json": LARGE}}),
        ("Set", {"variable": {"name_template": "x{{ vars.n | int }}"}, "value": template, "data_json": LARGE}),
        (
            "Define",
            {"node": "a", "name": "d", "mode": "MODE_PER_ROW", "rows": rows, "value": {"expression": "row.text"}},
        ),
        ("Define", {"node": "b", "name": "d", "rows": rows, "value": {"template": "{{ uuid() }}"}}),
        ("RunTask", {"set_json": '{"t":"${ [uuid, $input] }"}', "output_as_json": '"${ .t[0] }"'}),
        ("RunTask", {"result_json": LARGE, "export_as_json": '"${ . }"'}),
        ("CloseScope", {"scope": ["0"]}),
        ("RecordLifecycle", {"lifecycle": pb.LIFECYCLE_FAILED, "reason": "why"}),
    ]

    def answers(run):
        replies = [run.call(rpc, idempotency_key=str(key), **fields) for key, (rpc, fields) in enumerate(calls)]
        for reply in replies:
            reply.state_token = ""
        return replies

    answers(old)
    replays = answers(old)
    assert answers(new) == replays
    assert new.describe().revision == len(calls)


def test_a_resend_across_the_upgrade_gets_its_first_outcome(old, new):
    old.set("text", '"a"')
    evaluated = {"context": {"execution": old.id}, "variable": {"name": "id"}, "value": {"template": "{{ uuid() }}"}}
    calls = [increment(old.id, n) for n in range(1, 400)] + [increment(old.id, 400, name="text")]
    calls += [
        {"sequence": 401, "set": evaluated},
        {"sequence": 402, "set": evaluated | {"value": {"template": "{{ vars.no }}"}}},
    ]
    before = Pipeline(old.stub)
    after, first = Pipeline(new.stub, before.client_id), before.exchange(*calls)
    again = after.exchange(*[call | {"resent_after_ms": 5} for call in calls])
    assert [(outcome(each), each.set.result, each.error) for each in again] == [
        (outcome(each), each.set.result, each.error) for each in first
    ]
    assert new.get("n") == "399"
    before.close(), after.close()


def test_markers_keep_their_meaning_and_their_time(upgrade):
    redis, old, start_new = upgrade
    for name in ("completed", "kept", "expired", "lost"):
        Run(old.stub, name).set("x", LARGE)
    Run(old.stub, "completed").record("completed")
    Run(old.stub, "kept").record("completed", keep_history={"seconds": 7200})
    expire(Run(old.stub, "expired"))
    redis.client.delete(Run(old.stub, "lost").state_key)
    expiries = {key: redis.client.pexpiretime(key) for key in redis.client.keys("*:marker")}
    waiting = Run(old.stub, "watched").watch()  # It has a marker too, which it keeps renewing.
    new = start_new()

    for _ in ("before", "after"):
        listed = {each.id: each.state for each in new.stub.ListExecutions().executions}
        assert listed == {"completed": pb.STATE_COMPLETED, "kept": pb.STATE_COMPLETED, "expired": pb.STATE_EXPIRED}
        assert Run(new.stub, "kept").get("x", peek=True, at_revision=1) == LARGE
        assert (len(Run(new.stub, "kept").history()), Run(new.stub, "completed").history()) == (2, [])
        reasons = [reason_of(Run(new.stub, name).increment, "n") for name in ("completed", "kept", "expired", "lost")]
        assert reasons == ["EXECUTION_COMPLETED", "EXECUTION_COMPLETED", "EXECUTION_EXPIRED", "STATE_LOST"]
    assert (
        expiries.items() >= {key: redis.client.pexpiretime(key) for key in expiries if redis.client.exists(key)}.items()
    )
    assert Run(new.stub, "watched").increment("n").result.revision == 1
    waiting.close()


def test_observers_leave_an_execution_to_the_released_sidecar(upgrade):
    redis, old, start_new = upgrade
    old.record("started", workflow="orders")
    old.set("x", LARGE)
    old.record("paused", reason="approval")
    before, described, new = own_keys(redis.client), old.describe(), start_new()
    assert (new.read(peek=True), new.get("x.text", peek=True)) == (old.read(peek=True), TEXT)
    assert (new.history(), new.read(peek=True, at_revision=1)) == (old.history(), [])
    for seen in (new.describe(), *new.stub.ListExecutions().executions):
        assert seen.expires_in.seconds > 86_000
        seen.expires_in.CopyFrom(described.expires_in)
        seen.history_bytes = 0
        assert seen == described
    assert own_keys(redis.client) == before
    old.increment("n")
    assert new.get("n", peek=True) == "1"
    assert all(0 < redis.client.ttl(key) <= 60 for key in redis.client.keys("*:copy-*") if b":recent:" not in key)


@pytest.mark.parametrize("ended", [False, True])
def test_the_released_sidecar_refuses_todays_format_and_damages_nothing(old, new, redis, ended):
    new.set("x", LARGE)
    new.record("completed" if ended else "paused", keep_history={"seconds": 60})
    before = own_keys(redis.client)
    calls = [old.read, old.describe, old.history, lambda: old.increment("n"), lambda: old.record("completed")]
    assert {reason_of(call) for call in calls} == {"UNSUPPORTED_FORMAT"}
    assert reason_of(old.stub.DeleteExecution, execution=old.id) == "UNSUPPORTED_FORMAT"
    assert own_keys(redis.client) == before


def test_sidecars_of_both_releases_at_once_lose_no_write(old, new, start_sidecar, redis):
    fill(old, 5)
    other = Run(start_sidecar(redis_url=redis.url).stub, old.id)

    def write_until_refused():
        return next(n for n in range(100_000) if reason_of(old.increment, "n") == "UNSUPPORTED_FORMAT")

    with ThreadPoolExecutor(4) as pool:
        by_old = pool.submit(write_until_refused)
        wait_until(lambda: old.get("n"))
        list(pool.map(lambda run: [run.increment("n") for _ in range(20)], (new, other)))
    assert (new.get("n"), len(new.read())) == (str(by_old.result() + 40), 5001)
    wait_until(lambda: not redis.client.keys("*:marker:copy-*"))


def test_a_sidecar_that_dies_half_way_leaves_the_work_to_the_next(old, new, start_sidecar, redis):
    fill(old, 3)
    old.set("last", '"the-last-part"')
    want, events = old.read(), old.history()
    with Proxy(f"127.0.0.1:{redis.port}") as proxy:
        doomed = start_sidecar(redis_url=f"redis://{proxy.address}")
        with proxy.losing_replies_after(b"the-last-part"):
            doomed.stub.future("Read", context={"execution": old.id})
            wait_until(lambda: proxy.lost_bytes)
            doomed.kill()
    assert redis.client.keys("*:marker:copy-*")
    assert reason_of(old.increment, "n") == "UNSUPPORTED_FORMAT"
    assert new.read(peek=True) == new.read() == want
    assert new.history() == events


@pytest.mark.parametrize("work", ["merge", "close"])
def test_work_that_the_released_sidecar_left_half_done_is_finished(start_released, new, redis, work):
    members = {f"k{i}": i for i in range(40_000)}
    with Proxy(f"127.0.0.1:{redis.port}") as proxy:
        doomed = start_released(redis_url=f"redis://{proxy.address}")
        old, context = Run(doomed.stub, new.id), {"execution": new.id, "scope": ["rows"], "node": "left-half-done"}
        for row in range(10):
            old.apply(*[("set", f"v{i}", "1") for i in range(1000)], scope=["rows", str(row)], local=True)
        with proxy.losing_replies_after(b"left-half-done"):
            if work == "merge":
                doomed.stub.future(
                    "Merge", context=context, variable={"name": "o"}, value={"json": json.dumps(members)}
                )
            else:
                doomed.stub.future("CloseScope", context=context)
            wait_until(lambda: proxy.lost_bytes)
            doomed.kill()
    assert redis.client.hexists(new.state_key, "chores")
    if work == "merge":
        assert (json.loads(new.get("o")), new.get("o.k39999")) == (members, "39999")
    else:
        assert new.read(include_descendants=True) == []
        assert reason_of(new.read, include_descendants=True, at_revision=10) == "HISTORY_TRIMMED"


def test_an_execution_is_migrated_even_when_redis_is_full(old, new, redis):
    old.set("x", LARGE)
    redis.client.config_set("maxmemory", 1)
    assert (new.get("x.text"), new.delete("x").result.existed) == (TEXT, True)
    redis.client.config_set("maxmemory", 0)


def test_a_watch_leaves_a_run_to_the_released_sidecar_and_follows_it_through_its_migration(old, new):
    old.increment("n")
    events = new.watch(after_revision=0)
    old.increment("n")
    assert [next(events).revision for _ in range(2)] == [1, 2]
    old.increment("n"), new.increment("n"), new.record("completed")
    assert [event.revision for event in events] == [3, 4, 5]


def test_an_observer_keeps_one_copy_and_reads_on_when_that_is_replaced(old, new, redis):
    fill(old, 11)
    want, pages = old.read(), []
    for page in new.pages(peek=True):
        pages.append(page)
        old.set("v9999", str(len(pages)))
        assert new.get("v9999", peek=True) == str(len(pages))
    assert (len(pages), joined(pages)) == (2, want)
    wait_until(lambda: len(redis.client.keys("*:state:copy-*")) == 1)
