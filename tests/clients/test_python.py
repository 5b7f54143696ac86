"""What only the Python client has, beyond tests/scenarios: its own signatures, threads, forks and asyncio."""

import asyncio
import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import runvars
from runvars import AsyncClient, Client, Mutation, RawJson, State, Template
from tests.harness.processes import clean_environment, wait_until
from tests.harness.proxy import Proxy

FORKING = """
import asyncio, multiprocessing, os, sys, threading
from runvars import AsyncClient, Client

run, async_run = Client().execution(sys.argv[1]), AsyncClient().execution(sys.argv[1])

def work():
    run.increment("children")
    asyncio.run(async_run.increment("children"))

def keep_busy():
    while not done.is_set():
        totals.append(run.increment("parent"))

work()
watch, done, totals = run.watch("children"), threading.Event(), []
busy = threading.Thread(target=keep_busy)
busy.start()
children = [multiprocessing.get_context("fork").Process(target=work, daemon=True) for _ in range(8)]
for child in children:
    child.start()
    run.get("children")
for child in children:
    child.join(60)
done.set()
busy.join()

assert [child.exitcode for child in children] == [0] * 8
assert run.get("children") == 18
assert totals == list(range(1, run.get("parent") + 1))
assert {next(watch).caller.rpartition(":")[2] for _ in range(16)} == {str(child.pid) for child in children}
"""


@pytest.fixture
def client(sidecar):
    with Client(sidecar.address) as client:
        yield client


@pytest.fixture
def run(client, execution):
    return client.execution(execution)


@pytest.fixture
def proxy(sidecar):
    with Proxy(sidecar.address) as proxy:
        yield proxy


def test_the_short_forms_return_plain_values(run):
    run.set("user", {"email": "a@example.com", "phone": None})
    assert run.scope("rows", 17).increment("processed") == 1
    assert run.append("scores", 4) == 1
    assert (run.get("user.email"), run.get("user.phone"), run.get("user.fax", "none")) == (
        "a@example.com",
        None,
        "none",
    )
    assert run.render("{{ vars.processed }} done") == "1 done"
    assert run.delete("user") is True
    assert run.read().to_dict() == {"processed": 1, "scores": [4]}
    with pytest.raises(KeyError):
        run.get("user")


def test_money_stays_exact(run):
    assert repr(run.increment("owed", Decimal("1.10"))) == "Decimal('1.10')"
    assert run.increment("owed", 0.2) == 1.3
    assert repr(run.get("owed", decimals=True)) == "Decimal('1.30')"
    assert run.increment("owed", 10**20, decimals=True) == Decimal("100000000000000000001.30")
    exact = {"owed": Decimal("100000000000000000001.30")}
    assert (run.read().to_dict(decimals=True), run.read().by_scope(decimals=True)) == (exact, {(): exact})


def test_every_result_gives_a_long_fraction_as_a_float(run):
    long, node = RawJson("65.27000000000000004"), run.node("n")
    total = run.mutate(Mutation.increment("total", long)).value
    run.set("total", long)
    first, second = (event.changes[0] for event in run.history())
    task = run.run_task(result=long, idempotency_key="k")
    snapshot = run.read("total")
    values = [total, first.value, first.total, second.previous, task.result, task.output, run.evaluate(long).value]
    values += [snapshot.variables[0].value, snapshot.to_dict()["total"], snapshot.by_scope()[()]["total"]]
    values += [node.define("once", long).value, *node.define_per_row("each", long, [1], key=str).values]
    assert [repr(value) for value in values] == ["65.27"] * 12


def test_a_run_that_deletes_itself_leaves_its_id_to_others(client, execution):
    with client.run(execution) as run:
        run.delete_execution()
        client.execution(execution).set("newer", 1)
    assert client.execution(execution).get("newer") == 1


def test_a_condition_is_one_state_or_several_but_never_none(run):
    run.start()
    assert run.resume(if_state=State.PAUSED).skipped
    with pytest.raises(runvars.InvalidRequestError):
        run.complete(if_state=[])
    assert run.describe().state == "RUNNING"


@pytest.mark.parametrize(
    "call",
    [
        lambda run, name: run.get(name),
        lambda run, name: run.read(name),
        lambda run, name: run.update(name, str),
        lambda run, name: run.node("n").define(name, 1),
        lambda run, name: list(run.history(name)),
    ],
)
def test_a_call_that_takes_no_template_as_a_name_says_so(run, call):
    with pytest.raises(TypeError, match="not Template; `render` fills in a template"):
        call(run, runvars.Template("{{ data.name }}"))


def test_a_mistake_in_the_arguments_writes_nothing(run):
    with pytest.raises(TypeError, match="idempotancy_key"):
        run.increment("n", idempotancy_key="k")
    with pytest.raises(TypeError, match="NoneType"):
        run.scope("rows", None)
    with pytest.raises(runvars.InvalidRequestError):
        run.node("n").define_per_row("v", 1, [*range(1500), 0], key=str)
    with pytest.raises(runvars.InvalidValueError):
        run.node("n").define_per_row("v", 1, [*range(1500), float("nan")], key=str)
    assert run.read().state is None


def test_define_hands_back_the_callers_own_rows(run):
    rows = [{"id": 1, "n": 2}, {"id": 2}]
    defined = run.node("n").define_per_row("v", Template("{{ row.n }}"), rows, key=lambda row: row["id"])
    assert (defined.values, [error.key for error in defined.errors]) == ([2], ["2"])
    assert defined.rows[0] is rows[0]


def test_rows_are_keyed_by_a_field_and_read_back_by_scope(run):
    rows = run.scope("rows").node("n")
    with pytest.raises(runvars.InvalidRequestError, match=r"Row 1 .* 'id'"):
        rows.define_per_row("v", 1, [{"id": "unwritten"}, {}], key="id")
    run.set("v", 0)
    rows.define_per_row("v", Template("{{ row.n }}"), [{"id": 1, "n": 2}, {"id": "b", "n": 3}], key="id")
    held = run.read(include_descendants=True).by_scope()
    assert held == {(): {"v": 0}, ("rows", "1"): {"v": 2}, ("rows", "b"): {"v": 3}}


def test_times_are_datetimes(client, run):
    started = run.start(workflow=run.id, ttl="2h")
    assert timedelta(hours=1) < started.expires_in <= timedelta(hours=2)
    assert abs(started.started_at - datetime.now(UTC)) < timedelta(hours=1)
    for shift, expected in ((-1, [run.id]), (1, [])):
        since = started.changed_at + timedelta(seconds=shift)
        assert [found.id for found in client.executions(workflow=run.id, changed_since=since)] == expected


def test_a_paged_read_starts_again_if_its_history_is_trimmed(sidecar, execution):
    with Client(sidecar.address) as client:
        run = client.execution(execution)
        for name in "abcde":
            run.set(name, name * 1_000_000)
        send, disturbed = run._inner._transport.send, []

        async def send_after_a_write(call, *rest):
            """A sidecar keeps what a read in progress needs, so only a very slow reader would meet this refusal."""
            if call.read.page_token and not disturbed:
                disturbed.append(True)
                await run._inner.set("a", "z" * 1_000_000)
                raise runvars.errors.HistoryTrimmedError("The revision is gone.")
            return await send(call, *rest)

        run._inner._transport.send = send_after_a_write
        snapshot = run.read()
        assert (snapshot.revision, snapshot.to_dict()["a"][0]) == (6, "z")


def test_threads_that_share_a_handle_each_get_their_own_reply(run):
    with ThreadPoolExecutor(32) as pool:
        assert sorted(pool.map(lambda _: run.increment("n"), range(2000))) == list(range(1, 2001))


def test_forked_children_and_a_busy_parent_all_count_once(sidecar, execution):
    env = clean_environment(RUNVARS_ADDRESS=sidecar.address)
    done = subprocess.run([sys.executable, "-c", FORKING, execution], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_dropped_client_leaves_no_thread(sidecar, execution):
    before = set(threading.enumerate())
    run = Client(sidecar.address).execution(execution)
    gc.collect()
    assert run.increment("n") == 1
    started = set(threading.enumerate()) - before
    assert started
    del run
    wait_until(lambda: not any(thread.is_alive() for thread in started))


def test_close_waits_for_calls_in_flight_and_ends_watches(proxy, run):
    client = Client(proxy.address)
    remote = client.execution(run.id)
    watch = remote.watch("never")
    remote.read()
    proxy.lose_replies()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(remote.increment, "n")
        wait_until(lambda: run.get("n", None))
        closing = pool.submit(client.close)
        wait_until(lambda: remote._inner._transport._pipeline._closing)
        proxy.cut()
        closing.result()
        assert call.result() == 1
    with pytest.raises(runvars.ClientClosedError):
        next(watch)


def test_the_users_error_survives_a_failure_to_record_it(client, execution):
    def work():
        with client.run(execution) as run:
            run.complete()
            raise LookupError("mine")

    with pytest.raises(LookupError, match="mine") as raised:
        work()
    assert raised.value.__notes__


def test_one_async_client_serves_several_loops_and_keeps_each_ones_order(sidecar, run):
    shared = AsyncClient(sidecar.address).execution(run.id)

    async def fill(name):
        await asyncio.gather(*(shared.append(name, n) for n in range(200)))

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: asyncio.run(fill(name)), "abc"))
    assert run.read().to_dict() == {name: list(range(200)) for name in "abc"}


def test_an_answered_caller_that_does_not_run_holds_up_no_other(sidecar, execution):
    shared = AsyncClient(sidecar.address).execution(execution)
    with asyncio.Runner() as paused:
        loop = paused.get_loop()
        first = loop.create_task(shared.increment("n"))
        loop.stop()
        loop.run_forever()  # One turn, which sends the call.
        wait_until(lambda: shared.state_token)
        assert asyncio.run(shared.increment("n")) == 2
        assert loop.run_until_complete(first) == 1


def test_a_cancelled_call_is_not_sent_and_disturbs_no_other(proxy, run):
    async def scenario():
        async with AsyncClient(proxy.address) as client:
            with proxy.stalled():
                calls = [asyncio.create_task(client.execution(run.id).increment(name)) for name in "abc"]
                await asyncio.sleep(0)
                calls[1].cancel()
                await asyncio.wait(calls[1:2])
            assert [await calls[0], calls[1].cancelled(), await calls[2]] == [1, True, 1]

    asyncio.run(scenario())
    assert run.read().to_dict() == {"a": 1, "c": 1}


def test_cancelling_a_run_cancels_its_execution(sidecar, run):
    async def scenario():
        async with AsyncClient(sidecar.address) as client, client.run(run.id):
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(scenario())
    assert run.describe().state == "CANCELLED"


def test_giving_up_on_the_next_event_loses_none(sidecar, execution):
    async def scenario():
        async with AsyncClient(sidecar.address) as client, await client.execution(execution).watch() as watch:
            for _ in range(3):
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(anext(watch), 0.01)
            await client.execution(execution).increment("n")
            assert (await anext(watch)).changes[0].total == 1
            asyncio.get_running_loop().call_soon(watch.close)
            assert [event async for event in watch] == []

    asyncio.run(scenario())
