"""The functions of docs/recipes.md, as the page has them, with workers that run side by side and die at any call."""

import ast
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from runvars import Client, Execution, ExecutionCompletedError, ExecutionNotFoundError, StoreUnavailableError
from tests.docs.pages import blocks_of
from tests.harness.processes import wait_until

WEEK = 7 * 86400
CALLS = ("set", "increment", "apply", "take", "get", "cancel", "wait_until")


class Died(Exception):
    """A worker ended just before a call, or just after it."""


@pytest.fixture
def pool():
    with ThreadPoolExecutor(24) as threads:
        yield threads


@pytest.fixture
def client(sidecar, pool):
    """It closes before the pool does, which ends the waits of a test that has failed."""
    with Client(sidecar.address) as connected:
        yield connected


@pytest.fixture
def run(client, execution):
    handle = client.execution(execution)
    handle.start()
    return handle


@pytest.fixture
def recipes(client):
    tree = ast.parse("".join(block["code"] for block in blocks_of("recipes.md") if not block["excuse"]))
    tree.body = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)]
    names = {"client": client}
    exec(compile(tree, "recipes.md", "exec"), names)
    return SimpleNamespace(**names)


@pytest.fixture
def retried(monkeypatch, pool):
    """Starts a step as an engine would, again and again until an attempt survives. Its first attempt never does."""
    worker, seeded = threading.local(), random.Random(16)

    def risk():
        if getattr(worker, "luck", None) is not None:
            worker.luck -= 1
            if worker.luck < 0:
                raise Died

    def mortal(call):
        def wrapped(*args, **options):
            risk()
            result = call(*args, **options)
            risk()
            return result

        return wrapped

    def attempts(step, *args):
        worker.luck = seeded.randrange(2)
        while True:
            try:
                return step(*args)
            except Died:
                worker.luck = seeded.randrange(16)

    for name in CALLS:
        monkeypatch.setattr(Execution, name, mortal(getattr(Execution, name)))
    return lambda step, *args: pool.submit(attempts, step, *args)


def results(futures):
    return [future.result(120) for future in futures]


def test_one_branch_goes_on_from_a_join_and_the_waiter_gets_every_result(recipes, run, retried):
    join, branches = run.scope("joins", "a"), [f"shop.{number}" for number in range(10)]
    waiter = retried(join.wait_until, "vars.arrived >= 10 and vars.quotes")
    twins = [(it, retried(recipes.arrive, join, it, quote, 10)) for it in branches for quote in (1, 2)]
    going_on = [branch for branch, attempt in twins if attempt.result(120)]
    assert (len(going_on), len(set(going_on)), join.get("arrived")) == (2, 1, 10)
    assert waiter.result(120).value == join.get("quotes")
    assert sorted(join.get("quotes")) == branches


def test_each_row_has_its_own_join(recipes, run):
    arrivals = [recipes.arrive(run.scope("rows", row), branch, 1, 2) for row, branch in ("0a", "1a", "0b", "1b")]
    assert arrivals == [False, False, True, True]


def test_everyone_learns_the_same_verdict(recipes, run, retried, pool):
    approval = run.scope("approvals", "a")
    steps = [pool.submit(recipes.await_approval, approval, WEEK), retried(recipes.await_approval, approval, WEEK)]
    deciders = [retried(recipes.decide, approval, f"verdict {number}") for number in range(8)]
    assert set(results([*steps, *deciders])) == {approval.get("verdict")}
    assert len(list(run.history("due"))) == 1


def test_an_approval_after_the_timeout_does_not_count_and_nor_does_another_one(recipes, run):
    approval = run.scope("approvals", "a")
    recipes.decide(run.scope("approvals", "other"), "approved")

    def verdict():
        try:
            return recipes.await_approval(approval, 0.1)
        except StoreUnavailableError:  # A busy machine may not open the wait in time.
            return None

    assert wait_until(verdict) == recipes.decide(approval, "approved") == "timed out"
    assert recipes.await_approval(approval, WEEK) == "timed out"


def test_cancelling_ends_the_approvals_that_are_still_open(recipes, run, retried):
    given, open_one = run.scope("approvals", "given"), run.scope("approvals", "open")
    recipes.decide(given, "approved")
    step = retried(recipes.await_approval, open_one, WEEK)
    retried(recipes.cancel, run).result(120)
    assert step.result(120) == recipes.decide(open_one, "approved") == "cancelled"
    assert (recipes.await_approval(given, WEEK), run.describe().state) == ("approved", "CANCELLED")


def test_a_verdict_for_an_unknown_run_creates_nothing(recipes, client, execution):
    with pytest.raises(ExecutionNotFoundError):
        recipes.decide(client.execution(execution), "approved")


def test_a_child_hands_its_result_back_once(recipes, client, run, retried):
    assert results([retried(recipes.check_credit, run) for _ in range(8)]) == [{"score": 720}] * 8
    assert recipes.check_credit(run) == {"score": 720}
    child = client.execution(f"{run.id}/credit")
    assert child.describe().state == "COMPLETED"
    child.delete_execution()  # As when its marker has gone, so that a late retry runs it all again.
    assert (recipes.check_credit(run), run.get("children_done")) == ({"score": 720}, 1)
    run.complete()
    with pytest.raises(ExecutionCompletedError):
        recipes.check_credit(run)


def test_every_job_is_done_once_though_workers_die_and_have_twins(recipes, run, retried):
    working = [retried(recipes.work, run, f"w{number % 4}", abs) for number in range(6)]
    for start in range(0, 120, 20):
        run.extend("jobs", range(start, start + 20))
        run.wait_until(f"len(vars.done) >= {start + 20}", timeout="2m")
    run.extend("jobs", range(120, 150))
    run.set("queue", "closed")
    results(working)
    assert (sorted(run.get("done")), run.get("jobs")) == (list(range(150)), [])


def test_a_worker_that_dies_with_the_last_job_gets_it_again(recipes, run):
    def die(job):
        raise Died

    run.apply([recipes.Mutation.append("jobs", -1), recipes.Mutation.set("queue", "closed")])
    with pytest.raises(Died):
        recipes.work(run, "w1", die)
    recipes.work(run, "w2", abs)
    assert run.get("done", []) == []
    recipes.work(run, "w1", abs)
    assert run.get("done") == [1]


def test_a_window_has_the_newest_messages_once_at_every_revision(recipes, run, retried):
    results([retried(recipes.remember, run, number, [number, twin], 5) for number in range(30) for twin in "ab"])
    events = list(run.history("chat"))
    appended = [event.changes[0].value for event in events]
    assert sorted(number for number, _ in appended) == list(range(30))
    for count, event in enumerate(events, 1):
        assert run.get("chat.messages", at_revision=event.revision) == appended[:count][-5:]
