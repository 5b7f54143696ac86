"""Which state token a handle keeps when its calls overlap."""

import pytest

from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar
from tests.scenarios.relay import Relay, grpc_server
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
def relay(driver, own_sidecar):
    relay = Relay(own_sidecar.address)
    with grpc_server(relay.handler) as address:
        driver.connect(address=address, timeout_ms=100_000)
        yield relay


def relayed(driver, relay, op, **fields):
    driver.send(op, **fields)
    relay.deliver(relay.execute(relay.take()))
    return driver.receive()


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
