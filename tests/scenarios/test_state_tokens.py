"""How a client notices lost state: the token that a handle keeps, and the one that the client remembers."""

import pytest

from tests.harness.processes import wait_until
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar
from tests.harness.stub import reason_of
from tests.scenarios.runner import failure, raw


@pytest.fixture(scope="module")
def mortal_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def own_sidecar(mortal_redis, tmp_path_factory):
    with Sidecar(tmp_path_factory.mktemp("sidecar"), mortal_redis.url) as server:
        yield server


@pytest.fixture
def behind_relay(own_sidecar):
    return own_sidecar


def relayed(driver, relay, op, **fields):
    driver.send(op, **fields)
    relay.pass_on()
    return driver.receive()


def restart(redis, sidecar, *, empty):
    """Kill Redis and start it again, empty or from its last save."""
    redis.kill()
    if empty:
        (redis.directory / "dump.rdb").unlink(missing_ok=True)
    redis.start()
    wait_until(lambda: reason_of(sidecar.stub.GetExecution, execution="none") == "EXECUTION_NOT_FOUND")


def two_increments(driver, relay):
    """Two calls of one handle, which carry the same token since neither has been answered."""
    driver.send("load", step={"op": "increment", "execution": driver.execution, "name": "n"}, callers=2, count=2)
    return relay.take(), relay.take()


@pytest.mark.parametrize("earlier_writes", [0, 5])
def test_a_call_that_outlives_a_restore_does_not_hide_the_loss_of_another(driver, relay, mortal_redis, earlier_writes):
    for _ in range(earlier_writes):
        relayed(driver, relay, "increment", name="n")
    mortal_redis.client.save()
    first, second = two_increments(driver, relay)
    lost = relay.execute(first)
    relay.deliver(lost)
    mortal_redis.kill()
    mortal_redis.start()
    survivor = relay.execute(second)
    relay.deliver(survivor)
    driver.receive()
    assert lost.increment.result.value_json == survivor.increment.result.value_json == str(earlier_writes + 1)
    assert failure(lambda: relayed(driver, relay, "get", name="n")).reason == "STATE_LOST"


@pytest.mark.parametrize("order", [list, reversed])
def test_the_later_token_is_kept_in_whichever_order_replies_come(driver, relay, order):
    replies = [relay.execute(call) for call in two_increments(driver, relay)]
    relay.deliver(*order(replies))
    driver.receive()
    assert driver.state_token().state_token == replies[1].increment.state_token


def test_each_page_of_a_read_carries_the_token_of_the_last(driver, relay, own_sidecar, execution):
    for name in "abcde":
        own_sidecar.stub.Set(context={"execution": execution}, variable={"name": name}, value=raw("x" * 900_000))
    driver.send("read")
    seen, pages = "", 0
    while True:
        frame = relay.take()
        assert frame.calls[0].read.context.state_token == seen
        reply = relay.execute(frame)
        relay.deliver(reply)
        seen, pages = reply.read.state_token or seen, pages + 1
        if not reply.read.next_page_token:
            break
    assert pages > 1
    assert len(driver.receive().variables) == 5


def test_a_new_handle_notices_a_loss_that_its_client_can_know_of(driver, mortal_redis, own_sidecar):
    driver.connect(address=own_sidecar.address)
    charge = {"name": "charged", "idempotency_key": "charge"}
    driver.increment(**charge)
    restart(mortal_redis, own_sidecar, empty=True)
    assert failure(driver.get, name="charged", state_token="").reason == "STATE_LOST"
    assert failure(driver.increment, **charge, state_token="").reason == "STATE_LOST"
    assert failure(driver.watch, state_token="").reason == "STATE_LOST"
    assert failure(driver.run).reason == "STATE_LOST"

    driver.delete_execution()
    assert driver.increment(**charge, state_token="").pick("value_json", "replayed") == ("1", None)


def test_a_new_handle_does_not_take_a_deliberate_deletion_for_a_loss(driver, stub, execution):
    for _ in range(2):
        assert driver.increment(name="n", state_token="").value_json == "1"
        stub.DeleteExecution(execution=execution)
        assert not driver.get(name="n", state_token="").found
        driver.watch(state_token="")
    stub.Increment(context={"execution": execution}, variable={"name": "n"})
    assert driver.increment(name="n", state_token="").value_json == "2"


def test_a_handle_whose_run_lost_state_can_still_delete_it(driver, mortal_redis, own_sidecar):
    driver.connect(address=own_sidecar.address)
    driver.increment(name="n")
    mortal_redis.client.save()
    driver.increment(name="n")
    restart(mortal_redis, own_sidecar, empty=False)
    assert failure(driver.get, name="n").reason == "STATE_LOST"
    assert driver.delete_execution().existed
    assert driver.increment(name="n").value_json == "1"


@pytest.mark.parametrize("op", ["read", "evaluate"])
def test_the_remembered_token_follows_every_reply_but_that_to_a_peek(driver, relay, own_sidecar, execution, op):
    def tokens_sent(**fields):
        driver.send(op, **fields, **({"value": {"expression": "1"}} if op == "evaluate" else {}))
        context = getattr(relay.pass_on(), op).context
        driver.receive()
        return context.state_token, context.remembered_token

    relayed(driver, relay, "increment", name="n")
    first = driver.state_token().state_token
    assert tokens_sent() == (first, "")
    own_sidecar.stub.Increment(context={"execution": execution}, variable={"name": "n"})
    assert tokens_sent(state_token="", peek=True) == ("", first)
    assert tokens_sent(state_token="") == ("", first)
    second = driver.state_token().state_token
    assert tokens_sent(state_token="") == ("", second) != ("", first)


@pytest.mark.parametrize("op", ["fork", "import"])
def test_a_copy_may_take_the_id_of_a_run_that_was_lost(driver, own_sidecar, mortal_redis, execution, tmp_path, op):
    source, file = f"{execution}-source", str(tmp_path / "export.jsonl")
    driver.connect(address=own_sidecar.address)
    driver.increment(name="lost")
    restart(mortal_redis, own_sidecar, empty=True)
    assert failure(driver.get, state_token="", name="lost").reason == "STATE_LOST"
    driver.increment(execution=source, name="n")
    driver.export(execution=source, file=file)
    driver.step(op, execution=source, new_execution=execution, file=file)
    assert driver.get(state_token="", name="n").native == "1"
