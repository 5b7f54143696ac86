"""The resend rules that a healthy sidecar gives no way to provoke, on the book that holds them."""

import random

import pytest

from runvars._ledger import FRAME_BYTES, FRAME_CALLS, Ledger
from runvars._pending import Pending
from runvars._tokens import REMEMBERED_EXECUTIONS, RememberedTokens, Session
from runvars._window import CALL_COST, RESERVE_BYTES, WINDOW_BYTES
from runvars.v1.pipeline_pb2 import Call, PipelineRequest, Reply


def next_frame(ledger, now):
    encoded = ledger.next_frame(now)
    return encoded and PipelineRequest.FromString(encoded)


def add(ledger, kind="increment", execution="a", size=10, timeout=1000.0):
    request = Call(tracestate="x" * size, **{kind: {}}).SerializeToString()
    pending = Pending(request, kind, Session(execution), None, 0.0, timeout)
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
    ledger = Ledger(RememberedTokens())
    pending = add(ledger, kind)
    next_frame(ledger, 1)
    if broke:
        ledger.stream_broke()
        assert bool(next_frame(ledger, 2).calls[0].resent_after_ms) == (kind != "read")
    ledger.answer([refusal(1, answer, resend)], 3)
    ledger.abandon(pending, None)
    assert pending.outcome.reason == outcome


def test_a_refused_call_backs_off_and_an_uncertain_delete_does_not_go_again():
    ledger = Ledger(RememberedTokens())
    add(ledger)
    deletion = add(ledger, "delete_execution")
    next_frame(ledger, 1)
    ledger.answer([refusal(1, "OVERLOADED", True), refusal(2, "OUTCOME_UNKNOWN", True)], 1)
    assert ledger.take_finished() == [deletion]
    assert next_frame(ledger, 1) is None
    assert [(call.sequence, call.resent_after_ms) for call in next_frame(ledger, 2).calls] == [(1, 0)]


@pytest.mark.parametrize(("timeout", "last_send"), [(30, 29.7), (0.6, 0.4)])
@pytest.mark.parametrize("in_doubt", [False, True])
def test_only_a_call_in_doubt_goes_again_near_its_deadline(timeout, last_send, in_doubt):
    ledger = Ledger(RememberedTokens())
    add(ledger, timeout=timeout)
    for now in (0.1, last_send - 0.05):
        assert next_frame(ledger, now).calls
        ledger.answer([refusal(1, "OUTCOME_UNKNOWN" if in_doubt else "OVERLOADED", True)], now)
    assert bool(next_frame(ledger, last_send + 0.01)) == in_doubt
    assert [each.outcome.reason for each in ledger.take_finished()] == ([] if in_doubt else ["OVERLOADED"])


def test_the_backoff_doubles_until_a_call_gets_a_final_answer():
    ledger, now, waits = Ledger(RememberedTokens()), 1.0, []
    for _ in range(2):
        add(ledger)
    for pause in range(10):
        sent = [call.sequence for call in next_frame(ledger, now).calls]
        if pause == 9:
            ledger.answer([Reply(sequence=1, increment={})], now)
            sent = [call.sequence for call in next_frame(ledger, now).calls]
        ledger.answer([refusal(sequence, "OVERLOADED", True) for sequence in sent], now)
        waits.append(ledger.next_resend() - now)
        now += 1
    least = [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.5, 0.5, 0.5, 0.01]
    assert all(low <= wait <= 2 * low for low, wait in zip(least, waits, strict=True))


def test_a_paused_execution_leaves_the_window_to_others_and_a_new_stream_ends_its_pause():
    ledger = Ledger(RememberedTokens())
    for _ in range(1000):
        add(ledger)
    sent = [call.sequence for call in next_frame(ledger, 1).calls]
    ledger.answer([refusal(sequence, "OVERLOADED", True) for sequence in sent], 1)
    others = [add(ledger, execution="b").sequence for _ in sent]
    assert [call.sequence for call in next_frame(ledger, 1).calls] == others
    ledger.stream_broke()
    assert [call.sequence for call in next_frame(ledger, 1).calls[:4]] == [1, others[0], 2, others[1]]


def test_small_calls_go_first_but_never_keep_a_large_one_out_of_two_frames_in_a_row():
    ledger, frames = Ledger(RememberedTokens()), []
    for _ in range(2):
        add(ledger, execution="large", size=2 << 20)
    for n in range(5):
        add(ledger, execution=f"quiet-{n}")
        frames.append([call.sequence for call in next_frame(ledger, 1).calls])
    assert frames == [[3], [1], [4, 5], [2], [6, 7]]


def test_a_sent_call_that_is_abandoned_is_cancelled_and_an_unsent_one_never_goes():
    ledger = Ledger(RememberedTokens())
    sent = add(ledger)
    next_frame(ledger, 1)
    for pending in (sent, add(ledger)):
        ledger.abandon(pending, None)
    frame = next_frame(ledger, 1)
    assert (frame.cancelled, frame.calls) == ([1], [])


@pytest.mark.parametrize("seed", range(4))
def test_frames_keep_to_their_limits_and_order_and_every_call_ends(seed):
    dice, ledger, calls, on_stream, now = random.Random(seed), Ledger(RememberedTokens()), [], set(), 1.0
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
            waiting = {execution: [] for execution in "abc"}
            for sequence in sorted(ledger.unanswered.keys() - on_stream, reverse=True):
                waiting[calls[sequence - 1].session.execution].append(sequence)
            assert [each.sequence for each in sent] == [waiting[each.session.execution].pop() for each in sent]
            on_stream.update(call.sequence for call in frame.calls)
        cost = sum(calls[sequence - 1].size + CALL_COST for sequence in on_stream)
        assert cost <= WINDOW_BYTES + RESERVE_BYTES + (4 << 20)
        if dice.random() < 0.1:
            ledger.stream_broke()
            on_stream.clear()
        answered = dice.sample(sorted(on_stream), (len(on_stream) + 1) // 2)
        on_stream.difference_update(answered)
        ledger.answer(
            [
                refusal(n, "OVERLOADED", True) if dice.random() < 0.01 else Reply(sequence=n, increment={})
                for n in answered
            ],
            now,
        )
    assert not any(isinstance(each.outcome, Exception | None) for each in calls)


def test_a_call_that_is_interrupted_while_it_is_queued_leaves_the_book_in_order(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    ledger, interrupted = Ledger(RememberedTokens()), Pending(b"", "increment", Session("a"), None, 0.0, 1000.0)
    with monkeypatch.context() as patch:
        patch.setattr("runvars._ledger._Lane", interrupt)
        with pytest.raises(KeyboardInterrupt):
            ledger.add(interrupted)
    ledger.abandon(interrupted, None)
    following = add(ledger)
    assert [call.sequence for call in next_frame(ledger, 1).calls] == [following.sequence]


def test_a_late_reply_does_not_bring_back_the_token_of_a_deleted_execution():
    remembered, session = RememberedTokens(), Session("a", "e.5")
    remembered.offer("a", "e.5", "")
    ledger = Ledger(remembered)
    for kind, carried in (("evaluate", ("e.5", "e.5")), ("delete_execution", None)):
        ledger.add(Pending(Call(**{kind: {}}).SerializeToString(), kind, session, carried, 0.0, 1000.0))
    next_frame(ledger, 1.0)
    ledger.answer([Reply(sequence=2, delete_execution={}), Reply(sequence=1, evaluate={"state_token": "e.6"})], 2.0)
    assert (session.state_token, remembered.recall("a")) == ("", "")


def test_tokens_are_remembered_for_the_executions_used_most_lately():
    remembered = RememberedTokens()
    for n in range(REMEMBERED_EXECUTIONS + 2):
        remembered.offer(str(n), "e.1", "")
        remembered.recall("0")
    assert [remembered.recall(str(n)) for n in range(4)] == ["e.1", "", "", "e.1"]
