"""The resend rules that a healthy sidecar gives no way to provoke, on the book that holds them."""

import random

import pytest

from runvars._ledger import FRAME_BYTES, FRAME_CALLS, WINDOW_BYTES, WINDOW_CALLS, Ledger, Pending, Session
from runvars.v1.pipeline_pb2 import Call, PipelineRequest, Reply


def next_frame(ledger, now):
    encoded = ledger.next_frame(now)
    return encoded and PipelineRequest.FromString(encoded)


def add(ledger, kind="increment", execution="a", size=10):
    pending = Pending(Call(**{kind: {}}).SerializeToString(), kind, Session(execution), size, 1000.0, None)
    ledger.add(pending)
    return pending


def refusal(sequence, reason, resend):
    return Reply(sequence=sequence, error={"reason": f"ERROR_REASON_{reason}", "resend": resend})


@pytest.mark.parametrize(
    ("kind", "broke", "answer", "resend", "outcome"),
    [
        ("increment", False, "OVERLOADED", True, "OVERLOADED"),
        ("increment", True, "OVERLOADED", True, "OUTCOME_UNKNOWN"),
        ("increment", False, "OUTCOME_UNKNOWN", True, "OUTCOME_UNKNOWN"),
        ("increment", False, "DEADLINE_EXCEEDED", False, "DEADLINE_EXCEEDED"),
        ("increment", True, "DEADLINE_EXCEEDED", False, "OUTCOME_UNKNOWN"),
        ("increment", True, "STORE_FULL", False, "STORE_FULL"),
        ("read", True, "STORE_UNAVAILABLE", True, "STORE_UNAVAILABLE"),
    ],
)
def test_a_failure_says_not_applied_only_when_that_is_known(kind, broke, answer, resend, outcome):
    ledger = Ledger()
    pending = add(ledger, kind)
    next_frame(ledger, 1)
    if broke:
        ledger.stream_broke()
        assert bool(next_frame(ledger, 2).calls[0].resent_after_ms) == (kind != "read")
    ledger.answer([refusal(1, answer, resend)], 3)
    ledger.abandon(pending, None)
    assert pending.outcome.reason == outcome


def test_a_refused_call_backs_off_and_an_uncertain_delete_does_not_go_again():
    ledger = Ledger()
    add(ledger)
    deletion = add(ledger, "delete_execution")
    next_frame(ledger, 1)
    assert ledger.answer([refusal(1, "OVERLOADED", True), refusal(2, "OUTCOME_UNKNOWN", True)], 1) == [deletion]
    assert next_frame(ledger, 1) is None
    assert [(call.sequence, call.resent_after_ms) for call in next_frame(ledger, 2).calls] == [(1, 0)]


def test_a_sent_call_that_is_abandoned_is_cancelled_and_an_unsent_one_never_goes():
    ledger = Ledger()
    sent = add(ledger)
    next_frame(ledger, 1)
    for pending in (sent, add(ledger)):
        ledger.abandon(pending, None)
    frame = next_frame(ledger, 1)
    assert (frame.cancelled, frame.calls) == ([1], [])


@pytest.mark.parametrize("seed", range(4))
def test_frames_keep_to_their_limits_and_every_call_ends(seed):
    dice, ledger, calls, on_stream, now = random.Random(seed), Ledger(), [], set(), 1.0
    while len(calls) < 4000 or ledger.unanswered:
        now += 0.05
        for _ in range(dice.randrange(900) if len(calls) < 4000 else 0):
            calls.append(add(ledger, execution=dice.choice("abc"), size=3 << 20 if dice.random() < 0.002 else 100))
        lowest = {each.session.execution: each.sequence for each in reversed(ledger.unanswered.values())}
        while frame := next_frame(ledger, now):
            sent = [calls[call.sequence - 1] for call in frame.calls]
            assert len(sent) <= FRAME_CALLS
            assert len(sent) == 1 or sum(each.size for each in sent) <= FRAME_BYTES
            assert [call.lowest_unanswered for call in frame.calls] == [lowest[each.session.execution] for each in sent]
            assert on_stream.isdisjoint(call.sequence for call in frame.calls)
            on_stream.update(call.sequence for call in frame.calls)
        assert len(on_stream) <= WINDOW_CALLS
        assert sum(calls[sequence - 1].size for sequence in on_stream) <= WINDOW_BYTES
        if dice.random() < 0.1:
            ledger.stream_broke()
            on_stream.clear()
        answered = dice.sample(sorted(on_stream), (len(on_stream) + 1) // 2)
        on_stream.difference_update(answered)
        ledger.answer(
            [
                refusal(n, "OVERLOADED", True) if dice.random() < 0.1 else Reply(sequence=n, increment={})
                for n in answered
            ],
            now,
        )
    assert not any(isinstance(each.outcome, Exception | None) for each in calls)


def test_a_late_reply_does_not_bring_back_the_token_of_a_deleted_execution():
    ledger, session = Ledger(), Session("a", "e.5")
    for kind, request in (("evaluate", {"context": {"state_token": "e.5"}}), ("delete_execution", {})):
        ledger.add(Pending(Call(**{kind: request}).SerializeToString(), kind, session, 10, 1000.0, None))
    next_frame(ledger, 1.0)
    ledger.answer([Reply(sequence=2, delete_execution={}), Reply(sequence=1, evaluate={"state_token": "e.6"})], 2.0)
    assert session.state_token == ""
