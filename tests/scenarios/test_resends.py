"""The rules of pipeline.proto for calls that are refused, seen on the wire."""

import json
import time

import pytest

from runvars.v1.pipeline_pb2 import Reply
from tests.harness.processes import free_port, wait_until
from tests.harness.sidecar import Sidecar
from tests.scenarios.relay import Script, Tap, grpc_server, refusal
from tests.scenarios.runner import failure, raw


@pytest.fixture(scope="module")
def sidecar_without_redis(tmp_path_factory):
    sidecar = Sidecar(tmp_path_factory.mktemp("alone"), f"redis://127.0.0.1:{free_port()}").start(False)
    try:
        wait_until(lambda: sidecar.admin("/readyz")[0])
        yield sidecar
    finally:
        sidecar.kill()


def append(execution, number, **fields):
    return {"op": "append", "execution": execution, "name": "list", "value": raw(number)} | fields


def test_writes_keep_their_order_through_overload(driver, mortal_sidecar, execution, stored):
    tap = Tap(mortal_sidecar.address, together=40)
    steps = [append(execution, n) for n in range(40)] + [append(execution, n, delay_ms=2) for n in range(40, 60)]
    with grpc_server(tap.handler) as address:
        driver.connect(address=address, timeout_ms=100_000)
        burst = driver.burst(steps=steps)
    assert any(reply.error.resend for reply in tap.replies)
    numbers = {call.sequence: int(call.append.value.json) for call in tap.calls}
    order = [numbers[sequence] for sequence in sorted(numbers)]
    assert json.loads(stored("list")) == order
    assert [answer.length for answer in burst.answers] == [order.index(n) + 1 for n in range(60)]
    if burst.in_order:
        assert order == list(range(60))


def test_a_refusal_pauses_its_own_execution_which_then_speeds_up(driver, relay, execution, stored):
    driver.send("burst", steps=[append(execution, n) for n in range(4)] + [append(f"{execution}-other", 0)])
    calls = [relay.take().calls[0] for _ in range(5)]
    own = [call for call in calls if call.append.context.execution == execution]
    (other,) = [call for call in calls if call not in own]

    def sent_meanwhile(expected):
        """The frames of these calls, once a resend of the other execution's call has shown that no more follow."""
        frames = [relay.take() for _ in expected]
        relay.deliver(refusal(other))
        assert relay.take().calls[0].sequence == other.sequence
        assert [frame.calls[0].sequence for frame in frames] == [call.sequence for call in expected]
        return frames

    relay.deliver(*map(refusal, own[:3]))
    for _ in range(2):  # Longer than the first backoff, but one call still has no reply.
        sent_meanwhile([])
    relay.deliver(refusal(own[3]))
    relay.pass_on(*sent_meanwhile(own[:1]))
    for frame in sent_meanwhile(own[1:3]):
        relay.pass_on(frame)
    assert relay.pass_on().sequence == own[3].sequence
    relay.deliver(Reply(sequence=other.sequence, error={"reason": "ERROR_REASON_STORE_FULL"}))
    answers = driver.receive().answers
    assert sorted(answer.length for answer in answers[:4]) == [1, 2, 3, 4]
    assert answers[4].error.reason == "STORE_FULL"
    assert json.loads(stored("list")) == [int(call.append.value.json) for call in own]


def test_a_refused_write_is_not_sent_again_so_late_that_it_could_end_in_doubt(driver):
    def answer_late(call):
        time.sleep(max(call.timeout_ms - 240, 0) / 1000)
        return refusal(call)

    script = Script(answer_late)
    with grpc_server(script.handler) as address:
        driver.connect(address=address)
        # On a busy machine the refusal may miss the deadline, which rightly leaves the write in doubt.
        wait_until(lambda: failure(driver.increment, name="n", timeout_ms=900).reason == "OVERLOADED")
    assert len(script.calls) == len({call.sequence for call in script.calls})


def test_a_write_in_doubt_gives_the_cause_once_and_never_a_later_refusals_message(driver):
    def answer(call):
        reason = "STORE_UNAVAILABLE" if call.resent_after_ms else "OUTCOME_UNKNOWN"
        return refusal(call, reason, message="Redis is away. Nothing was applied.", metadata={"cause": "Redis is away"})

    def was_refused_in_time():
        failures.append(failure(driver.increment, name="n", timeout_ms=300))
        return "Redis is away" in failures[-1].message

    script, failures = Script(answer), []
    with grpc_server(script.handler) as address:
        driver.connect(address=address)
        wait_until(was_refused_in_time)
    assert failures[-1].reason == "OUTCOME_UNKNOWN"
    assert failures[-1].message.count("Redis is away") == 1
    assert "Nothing was applied" not in failures[-1].message


def test_a_write_that_never_reached_redis_is_not_in_doubt(driver, sidecar_without_redis):
    def was_refused_in_time():
        failures.append(failure(driver.increment, name="n", timeout_ms=600))
        return "cause" in failures[-1].metadata and failures[-1].reason != "OUTCOME_UNKNOWN"

    failures = []
    driver.connect(address=sidecar_without_redis.address)
    assert any(was_refused_in_time() for _ in range(5)), failures  # A busy machine may make an answer late.
    assert failures[-1].reason == "STORE_UNAVAILABLE"
    assert failures[-1].message.count(failures[-1].metadata["cause"]) == 1


def errors_of_burst(driver, steps):
    return [
        (answer.error.reason, (answer.error.metadata or {}).get("cause"))
        for answer in driver.burst(steps=steps).answers
    ]


def test_no_concurrent_write_is_in_doubt_when_redis_was_never_there(driver, sidecar_without_redis, execution):
    def all_were_refused():
        seen.append(errors_of_burst(driver, steps))
        return all(reason == "STORE_UNAVAILABLE" and cause for reason, cause in seen[-1])

    seen = []
    steps = [append(execution, n, timeout_ms=900) for n in range(4)]
    steps += [append(execution, n, timeout_ms=timeout, delay_ms=50) for n, timeout in enumerate((300, 900, 900), 4)]
    driver.connect(address=sidecar_without_redis.address)
    assert any(all_were_refused() for _ in range(5)), seen  # A busy machine may make an answer late.


@pytest.mark.parametrize("timeout_ms", [300, 1000], ids=["still held", "free too late"])
@pytest.mark.parametrize(("refused", "told"), [("OVERLOADED", "OVERLOADED"), ("OUTCOME_UNKNOWN", "STORE_UNAVAILABLE")])
def test_a_call_held_behind_a_refusal_ends_with_it_and_is_never_sent(driver, execution, refused, told, timeout_ms):
    def answer(call):
        """Refuses a call once, and leaves its resend on the stream, where it uses up the execution's limit."""
        is_first = [each.sequence for each in script.calls].count(call.sequence) == 1
        return refusal(call, refused, metadata={"cause": "Redis is away"}) if is_first else None

    def was_held():
        script.calls.clear()
        seen.append(errors_of_burst(driver, steps))
        return seen[-1][1] == (told, "Redis is away") and {call.append.value.json for call in script.calls} == {"0"}

    script, seen = Script(answer), []
    steps = [append(execution, 0, timeout_ms=1000), append(execution, 1, timeout_ms=timeout_ms, delay_ms=150)]
    with grpc_server(script.handler) as address:
        driver.connect(address=address)
        assert any(was_held() for _ in range(8)), seen  # On a busy machine the second call may precede the refusal.


@pytest.mark.parametrize(("count", "size"), [(1100, 1), (10, 1_000_000)], ids=["calls", "bytes"])
def test_a_paused_execution_leaves_the_window_to_the_others(driver, execution, count, size):
    def answer(call):
        """Refuses the crowd until the other execution's call has got through."""
        if call.append.context.execution != execution:
            others.append(call)
        return Reply(sequence=call.sequence, append={"result": {"length": 1}}) if others else refusal(call)

    others = []
    steps = [append(execution, "x" * size)] * count + [append(f"{execution}-other", 0, delay_ms=100)]
    with grpc_server(Script(answer).handler) as address:
        driver.connect(address=address, timeout_ms=60_000)
        assert [answer.length for answer in driver.burst(steps=steps).answers] == [1] * (count + 1)


def test_a_call_that_times_out_while_it_waits_for_room_is_not_in_doubt(driver, execution):
    def has_waited():
        seen.append([reason for reason, _ in errors_of_burst(driver, steps)])
        return seen[-1] == ["OUTCOME_UNKNOWN", "OUTCOME_UNKNOWN", "DEADLINE_EXCEEDED"]

    seen, value = [], "x" * 3_000_000
    steps = [append(execution, value, timeout_ms=1500)] * 2 + [append(execution, value, timeout_ms=300, delay_ms=400)]
    with grpc_server(Script(lambda call: None).handler) as address:
        driver.connect(address=address)
        assert any(has_waited() for _ in range(8)), seen  # A busy machine may start them in another order.
