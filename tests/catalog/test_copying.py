"""Fork, Export and Import."""

import codecs
import hashlib
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from runvars.v1 import execution_pb2 as pb
from tests.catalog.test_feed import Feed, shown
from tests.core.model import Model
from tests.core.run import Run
from tests.core.test_against_model import NAMES, SEGMENTS, compare_a_read, write
from tests.harness.audit import faults_in
from tests.harness.processes import wait_until
from tests.harness.proxy import Proxy
from tests.harness.stub import Refused, reason_of
from tests.storage import sample


def imported(stub, data, new_id=""):
    return Run(stub, stub.import_(data, execution=new_id).execution.id)


def copies_in(client):
    return client.keys("*:copy-*")


@pytest.mark.parametrize("seed", range(2))
def test_a_copy_has_the_past_of_its_source_and_a_future_of_its_own(start_own, seed):
    rng, model, run = random.Random(seed), Model(), Run(start_own().stub, "source")
    names, segments = rng.sample(NAMES, 3), rng.sample(SEGMENTS, 2)
    for _ in range(70):
        write(rng, run, model, names, segments)
    events, moment = run.history(), rng.randrange(model.revision // 2, model.revision)
    at_fork = Model()
    at_fork.states = [*model.states[: moment + 1], model.states[moment]]
    copies = [(run.fork("fork", at_revision=moment), at_fork), (imported(run.stub, run.export(), "import"), model)]
    assert (copies[0][0].history()[:-1], copies[1][0].history()) == (events[:moment], events)
    for copy, its_model in copies:
        for _ in range(15):
            write(rng, copy, its_model, names, segments)
        for revision in range(0, its_model.revision + 1, 3):
            compare_a_read(rng, copy, its_model, names, segments, revision)
    assert run.history() == events


def workflow(run, rate):
    """Each step is keyed, and gives what a replay must give again."""
    started = run.record("started", workflow="orders", workflow_input_json='{"net":100}', idempotency_key="start")
    made = run.call("Define", node="id", name="id", value={"expression": "uuid()"}).value_json
    task = {"set_json": '{"token":"${ uuid }"}', "export_as_json": '"${ {net: $input.net} }"'}
    token = run.call("RunTask", node="task", idempotency_key="k", **task).result_json
    run.apply(("extend", "jobs", json.dumps(["x" * 9000, "y"])), node="queue", idempotency_key="k")
    job = run.apply(("take", "jobs"), node="job", idempotency_key="k").results[0].value_json
    run.increment("charges", node="charge", idempotency_key="k")
    tax = {"jq_json": f'"${{ $context.net * {rate} }}"'}
    total = run.call("Increment", node="tax", variable={"name": "tax"}, by=tax, idempotency_key="k").result.value_json
    return started.execution.id, [made, token, job, run.get("charges")], total


@pytest.mark.parametrize("ending", ["failed", "completed"])
def test_a_rerun_on_a_fork_skips_what_was_done_and_does_the_rest_afresh(start_own, ending):
    run = Run(start_own().stub, "order-1")
    _, done, tax = workflow(run, 25)
    run.record(ending, labels={"order": "1"}, keep_history={"seconds": 600})
    before, feed = run.describe().revision, Feed(run.stub)
    fork = run.fork("order-1-again", before_node="tax", labels={"try": "2"})
    assert (tax, workflow(fork, 2)) == ("2500", (fork.id, done, "200"))
    described = fork.describe()
    assert (described.state, described.workflow, described.labels) == (1, "orders", {"order": "1", "try": "2"})
    assert described.origin == fork.history()[6].origin == pb.Origin(execution=run.id, revision=6)
    assert shown(feed.take(1)) == [(fork.id, "RESUMED", 7)]
    assert [each.id for each in run.stub.listed(labels={"order": "1"})] == [fork.id, run.id]
    assert run.stub.listed(labels={"order": "1"})[1].size_bytes == run.describe().size_bytes > 0
    moved = fork.export()
    run.stub.DeleteExecution(execution=fork.id)
    assert imported(run.stub, moved).describe().origin == described.origin
    assert (run.describe().revision, run.get("tax", peek=True)) == (before, "2500")


def test_a_fork_never_overwrites_but_may_be_sent_again(run):
    run.increment("n")
    fork = run.fork(run.id + "-2", request_id="one")
    fork.increment("n")
    assert run.fork(fork.id, request_id="one").get("n") == "2"
    fork.record("completed")
    for taken in (run.id, fork.id):
        assert reason_of(run.fork, taken) == reason_of(imported, run.stub, run.export(), taken) == "EXECUTION_EXISTS"


def test_a_fork_that_cannot_be_right_is_refused(start_sidecar, execution):
    run = Run(start_sidecar("--max-history-bytes", "2000").stub, execution)
    assert reason_of(run.fork, "new") == "EXECUTION_NOT_FOUND"
    run.increment("n", node="first")
    for fields in ({"at_revision": 2}, {"before_node": "absent"}, {"scope": ["a"]}):
        assert reason_of(run.fork, "new", **fields) == "INVALID_REQUEST"
    assert run.fork(execution + "-empty", before_node="first").read() == []
    for _ in range(100):
        run.increment("n", node="first")
    assert (
        reason_of(run.fork, "new", at_revision=1)
        == reason_of(run.fork, "new", before_node="first")
        == "HISTORY_TRIMMED"
    )
    assert run.fork(execution + "-late", at_revision=99).get("n", at_revision=98) == "98"
    run.record("completed")
    assert reason_of(run.fork, "new") == "EXECUTION_COMPLETED"


def test_large_state_and_deferred_changes_are_copied_whole(start_redis, start_sidecar):
    redis = start_redis()
    run = Run(start_sidecar(redis_url=redis.url).stub, "large")
    # The object outgrows the 2 MiB that is copied whole, and each merge has more keys than one script writes.
    for first in range(0, 15_000, 5000):
        run.merge('v.a"b.keys', json.dumps({f"k{n}": {"n": n, "pad": "x" * 220} for n in range(first, first + 5000)}))
        run.apply(("extend", "v.list", json.dumps(["é" * 100_000] * 3 + list(range(3000)))))
    run.merge('v.a"b.keys', json.dumps({f"k{n}": 0 for n in range(0, 15_000, 3)}))
    for first in (0, 1000):
        run.apply(*[("set", f"r{n}", str(n)) for n in range(first, first + 1000)], scope=["rows"], local=True)
    run.call("CloseScope", scope=["rows"])
    copies = run.fork("fork"), imported(run.stub, run.export(), "import")
    past = {revision: run.read(at_revision=revision, include_descendants=True) for revision in (4, 9, 10)}
    for copy in copies:
        for revision, variables in past.items():
            assert copy.read(at_revision=revision, include_descendants=True) == variables
        assert copy.increment('v.a"b.keys.k14999.n').result.value_json == "15000"
    wait_until(lambda: copies_in(redis.client) == [])
    assert faults_in(redis.client) == []


def test_a_moved_run_carries_on_with_its_tokens_and_tells_what_was_left_behind(start_redis, start_sidecar):
    here, there = (start_sidecar(redis_url=start_redis().url).stub for _ in range(2))
    expected = sample.write(here)
    Run(here, "forgotten").record("completed")
    files = {name: Run(here, name).export() for name in ("live", "done", "forgotten")}
    too_late = Run(here, "live").increment("n").state_token
    live, done, forgotten = (imported(there, data) for data in files.values())
    assert (live.describe().state, live.describe().reason, live.describe().origin.imported) == (3, "timeout", True)
    assert live.call("RunTask", state_token=expected["token"], **sample.TASK).result_json == expected["task"]
    assert live.increment("n", state_token=expected["token"]).result.value_json == "1.5"
    assert reason_of(live.get, "n", state_token=too_late) == "STATE_LOST"
    assert (done.get("n", peek=True), len(done.history())) == ("1", 2)
    assert reason_of(done.increment, "n") == reason_of(forgotten.increment, "n") == "EXECUTION_COMPLETED"
    assert {each.id for each in there.listed()} == set(files)


def test_many_exports_can_be_piped_into_imports_on_one_sidecar(run):
    for n in range(6):
        run.set(f"v{n}", json.dumps(random.Random(n).randbytes(500_000).hex()))

    def pipe(number):
        parts = (reply.data for reply in run.stub.Export(execution=run.id))
        return run.stub.import_(parts, execution=f"{run.id}-{number}").execution.revision

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(pipe, range(6))) == [6] * 6


def test_a_file_opens_however_it_was_saved_and_cut_into_parts(run):
    run.set("é", '{"a": [1.10, "\\r\\n"]}')
    data = run.export()
    for number, saved in enumerate([data.replace(b"\n", b"\r\n"), codecs.BOM_UTF8 + data + b"\n\n", data.rstrip()]):
        new_id = run.stub.import_(saved, part_bytes=7, execution=f"{run.id}-{number}").execution.id
        assert Run(run.stub, new_id).read() == run.read()
    with pytest.raises(Refused, match="UTF-16"):
        imported(run.stub, data.decode().encode("utf-16"), "never")
    assert reason_of(imported, run.stub, data.replace(b'"version":1', b'"version":2'), "never") == "UNSUPPORTED_FORMAT"


def test_a_file_that_was_cut_off_or_edited_leaves_nothing(start_redis, start_sidecar):
    redis = start_redis()
    run, rng = Run(start_sidecar(redis_url=redis.url).stub, "source"), random.Random(1)
    workflow(run, 1)
    run.set("large", json.dumps("x" * 1_000_000))
    data = run.export()
    lines = data.splitlines(keepends=True)
    damaged = [b"", b"hello", data + data, data.replace(b'"net":100', b'"net":101'), b"".join(lines[:-1])]
    damaged += [data[: rng.randrange(len(data) - 1)] for _ in range(5)] + [
        data[: rng.randrange(3000)] for _ in range(9)
    ]
    damaged += [b"".join(lines[:n] + lines[n + 1 :]) for n in range(len(lines))]
    assert {reason_of(imported, run.stub, each, "new") for each in damaged} == {"INVALID_REQUEST"}
    assert run.stub.import_(data, execution="new", check_only=True).execution.id == "new"
    assert reason_of(Run(run.stub, "new").describe) == "EXECUTION_NOT_FOUND"
    wait_until(lambda: copies_in(redis.client) == [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"name":"n"', b'"name":"a.b"'),
        (b'"total":"1"', b'"total":"\\u0002x"'),
        (b'"operation":"increment"', b'"operation":"explode"'),
        (b'"value":1}', b'"value":1e999}'),
        (b'"state":"RUNNING"', b'"state":"RUNNING","labels":{"a":"x\\ny"}'),
    ],
)
def test_an_edit_with_a_new_checksum_is_checked_as_a_request_is(run, old, new):
    run.increment("n")
    body = b"".join(run.export().splitlines(keepends=True)[:-1])
    assert old in body
    body = body.replace(old, new)
    data = body + json.dumps({"kind": "end", "sha256": hashlib.sha256(body).hexdigest()}).encode()
    assert reason_of(imported, run.stub, data, run.id + "-new") in ("INVALID_NAME", "INVALID_VALUE", "INVALID_REQUEST")


def test_a_fork_that_is_killed_half_way_leaves_only_keys_that_soon_expire(start_redis, start_sidecar):
    redis = start_redis()
    run = Run(start_sidecar(redis_url=redis.url).stub, "source")
    for first in range(0, 6000, 1000):
        run.apply(*[("set", f"v{n}", json.dumps("x" * 200)) for n in range(first, first + 1000)])
    run.set("last", '"the-last-part"')
    with Proxy(f"127.0.0.1:{redis.port}") as proxy:
        doomed = start_sidecar(redis_url=f"redis://{proxy.address}")
        with proxy.losing_replies_after(b"the-last-part"):
            replies = doomed.stub.Fork(context={"execution": run.id}, new_execution="new")
            wait_until(lambda: copies_in(redis.client))
            doomed.kill()
    replies.cancel()
    assert reason_of(Run(run.stub, "new").describe) == "EXECUTION_NOT_FOUND"
    assert all(0 < redis.client.ttl(key) <= 60 for key in copies_in(redis.client))
    assert len(run.fork("new").read()) == 6001
