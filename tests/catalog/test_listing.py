"""Labels, and finding executions."""

import random

import pytest

from runvars.v1 import execution_pb2 as pb
from tests.core.pipeline import Pipeline
from tests.core.run import Run
from tests.core.test_lifecycle import expire
from tests.harness.processes import wait_until
from tests.harness.stub import reason_of


def ids(stub, **fields):
    return [each.id for each in stub.listed(**fields)]


def record_many(stub, lifecycle, names, **fields):
    """Records an event in each execution, many at a time. `labels` is a function of the name."""
    pipeline, labels = Pipeline(stub), fields.pop("labels", lambda name: {})
    requests = [{"context": {"execution": name}, "lifecycle": lifecycle, "labels": labels(name)} for name in names]
    for first in range(0, len(requests), 500):
        calls = enumerate(requests[first : first + 500], first + 1)
        replies = pipeline.exchange(*[{"sequence": n, "record_lifecycle": each | fields} for n, each in calls])
        assert not any(reply.HasField("error") for reply in replies)
    pipeline.close()


def test_labels_are_set_changed_and_removed_by_any_event(stub, execution):
    run = Run(stub, execution)
    run.record("started", labels={"order": "8841", "tier": "a=b é"})
    assert run.record("started", labels={"order": "8841"}).replayed
    run.record("failed", labels={"order": "", "cause": "card"})
    assert run.record("completed", keep_history={"seconds": 60}).execution.labels == {"tier": "a=b é", "cause": "card"}
    assert [dict(event.labels) for event in run.history()][1:] == [{"order": "", "cause": "card"}, {}]


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ({"a b": "1"}, "INVALID_REQUEST"),
        ({"__proto__": "1"}, "INVALID_REQUEST"),
        ({"": "1"}, "INVALID_REQUEST"),
        ({"a": "x\nb=1"}, "INVALID_REQUEST"),
        ({"a": "é" * 129}, "LIMIT_EXCEEDED"),
        ({f"new{n}": "1" for n in range(8)}, "LIMIT_EXCEEDED"),
    ],
)
def test_a_label_that_breaks_the_rules_changes_nothing(stub, execution, labels, reason):
    run = Run(stub, execution)
    run.record("started", labels={"first": "1"})
    assert reason_of(run.record, "paused", labels=labels) == reason
    assert (run.describe().revision, run.describe().labels) == (1, {"first": "1"})


def test_listings_agree_with_a_model_and_are_newest_first(start_own):
    stub, rng, model = start_own().stub, random.Random(1), {}
    for step in range(560):
        name = f"}}{{*{rng.randrange(350)}"
        run, known, roll = Run(stub, name), model.get(name), rng.random()
        if roll < 0.08 or (known and known.state == pb.STATE_COMPLETED):
            stub.DeleteExecution(execution=name)
            model.pop(name, None)
            continue
        if roll < 0.2:
            run.increment("n")
        else:
            event = rng.choice(["started", "started", "failed", "completed"])
            own = {"workflow": f"w{step % 3}"} if event == "started" else {}
            run.record(event, labels={rng.choice("ab"): rng.choice(["", "1", "2"])}, **own)
        described = run.describe()
        if name in model and described.state == pb.STATE_COMPLETED:
            del model[name]
            stub.ListExecutions(workflow="none")  # On a Cluster, runs that end at nearly one time may swap pages.
        model[name] = described
    times = sorted((each.changed_at for each in model.values()), key=lambda time: time.ToMicroseconds())
    for _ in range(40):
        state, workflow = rng.choice([0, 0, 1, 3, 5]), rng.choice(["", "", "w1", "w"])
        labels, since = rng.choice([{}, {}, {"a": "1"}, {"a": "2", "b": "1"}]), rng.choice([None, None, *times[::55]])
        want = [
            name
            for name, each in reversed(model.items())
            if state in (0, each.state)
            and workflow in ("", each.workflow)
            and labels.items() <= dict(each.labels).items()
            and each.changed_at.ToMicroseconds() >= (since.ToMicroseconds() if since else 0)
        ]
        assert ids(stub, state=state, workflow=workflow, labels=labels, changed_since=since) == want
    assert stub.ListExecutions().next_page_token


def test_no_execution_is_missed_for_ending_during_a_listing(start_own):
    stub, names = start_own().stub, [f"run-{n}" for n in range(1500)]
    record_many(stub, pb.LIFECYCLE_STARTED, names)
    left, seen, token = random.Random(2).sample(names, 1400), [], ""
    while token or not seen:
        page = stub.ListExecutions(page_token=token)
        seen += [each.id for each in page.executions]
        token, ending, left = page.next_page_token, left[:700], left[700:]
        record_many(stub, pb.LIFECYCLE_COMPLETED, ending)
    assert sorted(seen) == sorted(names)


def test_finding_one_among_many_costs_no_more_than_among_few(start_redis, start_sidecar):
    redis = start_redis()
    stub = start_sidecar(redis_url=redis.url).stub
    Run(stub, "running").record("started", labels={"order": "live"})
    stub.listed()
    names = [f"{n:036}" for n in range(20_000)]
    record_many(stub, pb.LIFECYCLE_COMPLETED, names, labels=lambda name: {"order": name.lstrip("0") or "0"})
    stub.ListExecutions()
    before = redis.client.info("stats")["total_commands_processed"]
    assert ids(stub, state=pb.STATE_RUNNING) == ids(stub, labels={"order": "live"}) == ["running"]
    assert ids(stub, labels={"order": "8841"}) == [names[8841]]
    assert redis.client.info("stats")["total_commands_processed"] - before < 2000


def test_an_expired_run_moves_to_the_ended_ones_and_stays_refused(start_own):
    run = Run(start_own().stub, "abandoned")
    run.record("started", workflow="orders", labels={"order": "1"})
    expire(run)
    wait_until(lambda: ids(run.stub, state=pb.STATE_EXPIRED, labels={"order": "1"}) == [run.id])
    assert ids(run.stub, state=pb.STATE_PAUSED) == []
    assert (run.describe().workflow, round(run.describe().expires_in.seconds / 86400)) == ("orders", 30)
    assert reason_of(run.increment, "n") == "EXECUTION_EXPIRED"
    assert [event.lifecycle for event in run.watch()] == [pb.LIFECYCLE_EXPIRED]


def test_a_run_is_listed_for_as_long_as_it_is_remembered_or_its_history_is_kept(start_own):
    stub = start_own("--remember-completed", "1s").stub
    Run(stub, "brief").record("completed")
    Run(stub, "kept").record("completed", keep_history={"seconds": 600})
    wait_until(lambda: ids(stub, state=pb.STATE_COMPLETED) == ["kept"])


def test_deleting_a_run_leaves_its_id_and_labels_only_in_the_feed(start_redis, start_sidecar):
    redis = start_redis("--rdbcompression", "no")
    stub = start_sidecar(redis_url=redis.url).stub
    for name, event in (("hunter2-a", "started"), ("hunter2-b", "completed"), ("other", "completed")):
        Run(stub, name).record(event, labels={"customer": name})
    assert len(stub.listed()) == 3
    for name in ("hunter2-a", "hunter2-b"):
        stub.DeleteExecution(execution=name)
    assert ids(stub) == ids(stub) == ["other"]
    assert [key[-5:] for key in redis.client.scan_iter() if b"hunter2" in redis.client.dump(key)] == [b":feed"]


def test_live_runs_are_found_again_after_the_catalog_is_lost(start_redis, start_sidecar):
    redis = start_redis()
    stub = start_sidecar(redis_url=redis.url).stub
    record_many(stub, pb.LIFECYCLE_STARTED, names := [f"run-{n}" for n in range(300)], labels=lambda _: {"a": "1"})
    assert len(stub.listed()) == 300
    redis.client.delete(*redis.client.keys("*:catalog"), *redis.client.keys("*:index"))
    assert sorted(ids(stub, labels={"a": "1"})) == sorted(names)
