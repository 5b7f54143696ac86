"""The book of unanswered calls: what to send next, and what to send again. pipeline.proto has its rules.

It does no I/O and is not thread-safe. The pipeline calls it under one lock.
"""

import functools
import heapq
import secrets
import sys
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from runvars._backoff import LAST_SECONDS, backoff
from runvars._pending import Pending, outcome_unknown
from runvars._tokens import RememberedTokens, replaces
from runvars._window import Share, Window
from runvars.errors import DeadlineExceededError, OutcomeUnknownError, RunvarsError, error_for
from runvars.v1.error_pb2 import Error, ErrorReason
from runvars.v1.pipeline_pb2 import Call, PipelineRequest, Reply

FRAME_CALLS = 512
FRAME_BYTES = 1 << 20

_NO_LIMIT = sys.maxsize
_REASONS = {number: name.removeprefix("ERROR_REASON_") for name, number in ErrorReason.items()}


class _Lane(Share):
    """One execution's unanswered calls. A refusal pauses it, after which it speeds up with each final answer."""

    __slots__ = ("limit", "obstacle", "on_stream", "pauses_in_a_row", "resume_at", "sequences", "waiting")

    def __init__(self) -> None:
        self.sequences: deque[int] = deque()  # In order. The first is unanswered, and later ones may not be.
        self.waiting: list[int] = []  # A heap of the calls that wait for the pause, the limit or their turn.
        self.held = 0
        self.line = None
        self.on_stream = 0
        self.limit = _NO_LIMIT  # How many calls it may have on the stream. It is 0 during a pause.
        self.obstacle: RunvarsError | None = None  # The refusal that holds the calls back, until one gets past it.
        self.pauses_in_a_row = 0
        self.resume_at = 0.0


class _Frame:
    """The encoded calls that go next."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.calls = 0
        self.size = 0
        self.stamp = Call()


class Ledger:
    """One retry identity's calls. Those that it gives an outcome wait for `take_finished`."""

    def __init__(self, remembered: RememberedTokens) -> None:
        self.unanswered: dict[int, Pending] = {}
        self._remembered = remembered
        self._client_id = secrets.token_urlsafe(16)
        self._last_sequence = 0
        self._lanes: dict[str, _Lane] = {}
        self._new: deque[int] = deque()  # The calls that were added since the last frame.
        self._new_bytes = 0
        self._window: Window[_Lane] = Window()
        self._backing_off: list[tuple[float, int, _Lane]] = []  # A heap of paused lanes with nothing on the stream.
        self._cancelled: list[int] = []
        self._finished: list[Pending] = []

    def add(self, pending: Pending) -> None:
        """Queue a call behind all earlier ones."""
        pending.sequence = sequence = self._last_sequence = self._last_sequence + 1
        if (lane := self._lanes.get(pending.session.execution)) is None:
            lane = self._lanes[pending.session.execution] = _Lane()
        lane.sequences.append(sequence)
        self._new_bytes += pending.size
        self._new.append(sequence)
        self.unanswered[sequence] = pending  # Last, so that a signal's exception never leaves a call with no lane.

    def take_finished(self) -> list[Pending]:
        """The calls that have been given an outcome since the last time, whose callers must be woken."""
        finished, self._finished = self._finished, []
        return finished

    def has_unsent(self) -> bool:
        """Whether there may be more for `next_frame`, now or later."""
        return bool(self._new or self._backing_off or self._cancelled) or self._window.has_line()

    def next_resend(self) -> float | None:
        """When the first backoff ends."""
        return self._backing_off[0][0] if self._backing_off else None

    def next_frame(self, now: float) -> bytes | None:
        """The encoded frame to write now, if any. Its calls count as sent."""
        while self._backing_off and self._backing_off[0][0] <= now:
            lane = heapq.heappop(self._backing_off)[-1]
            lane.limit = 1
            self._review(lane)
        has_line = self._window.has_line()
        if not (self._new or has_line or self._cancelled):
            return None
        frame = _Frame()
        if has_line or len(self._new) > FRAME_CALLS or self._new_bytes > FRAME_BYTES:
            self._take_new(None, now)
            self._fill_by_turns(frame, now)
        else:
            self._take_new(frame, now)
        if not frame.calls and not self._cancelled:
            return None
        frame.parts.append(PipelineRequest(client_id=self._client_id, cancelled=self._cancelled).SerializeToString())
        self._cancelled.clear()
        return b"".join(frame.parts)

    def _take_new(self, frame: _Frame | None, now: float) -> None:
        """Line the new calls up. Given a frame that holds them all, those that need not wait skip the line."""
        new, window = self._new, self._window
        while new:
            if (pending := self.unanswered.get(new.popleft())) is None:
                continue
            lane = self._lanes[pending.session.execution]
            if frame and not lane.waiting and lane.on_stream < lane.limit:
                # The first test spares most calls the cost of the second.
                if now >= pending.deadline - LAST_SECONDS and self._end_if_too_late(pending, lane, now):
                    continue
                if window.admit(lane, pending):
                    self._send(pending, lane, frame, now)
                    continue
            heapq.heappush(lane.waiting, pending.sequence)
            if lane.line is None:
                self._review(lane)
        self._new_bytes = 0

    def _fill_by_turns(self, frame: _Frame, now: float) -> None:
        window = self._window
        while lane := window.next_turn():
            pending = self.unanswered[lane.waiting[0]]
            if self._end_if_too_late(pending, lane, now):
                continue
            if frame.calls and (frame.calls >= FRAME_CALLS or frame.size + pending.size > FRAME_BYTES):
                window.frame_is_full()
                return
            window.end_turn(lane)
            window.admit(lane, pending)
            heapq.heappop(lane.waiting)
            self._send(pending, lane, frame, now)
            self._review(lane)

    def _review(self, lane: _Lane) -> None:
        """Keep a lane that has changed in line only while it may send."""
        waiting = lane.waiting
        while waiting and waiting[0] not in self.unanswered:
            heapq.heappop(waiting)
        if waiting and lane.on_stream < lane.limit:
            self._window.line_up(lane, self.unanswered[waiting[0]].size)
        else:
            self._window.leave_line(lane)

    def _end_if_too_late(self, pending: Pending, lane: _Lane, now: float) -> bool:
        if is_too_late := pending.is_too_late(now, lane.obstacle):
            self._finish(pending, lane, pending.timed_out(lane.obstacle))
        return is_too_late

    def _send(self, pending: Pending, lane: _Lane, frame: _Frame, now: float) -> None:
        """Put a call that the window has admitted in the frame."""
        size = pending.size
        frame.calls += 1
        frame.size += size
        lane.on_stream += 1
        pending.on_stream = True
        pending.first_sent = pending.first_sent or now
        stamp = frame.stamp
        stamp.sequence = pending.sequence
        stamp.lowest_unanswered = lane.sequences[0]
        stamp.timeout_ms = int((pending.deadline - now) * 1000) + 1
        stamp.resent_after_ms = int((now - pending.first_sent) * 1000) + 1 if pending.in_doubt else 0
        # Two encodings of a message, end to end, are read as one. That is quicker than copying each Call.
        head = stamp.SerializeToString()
        frame.parts += (_call_prefix(len(head) + size), head, pending.request)

    def answer(self, replies: Iterable[Reply], now: float) -> None:
        """Take in a frame of replies."""
        for reply in replies:
            if (pending := self.unanswered.get(reply.sequence)) is None or not pending.on_stream:
                continue
            lane = self._lanes[pending.session.execution]
            if not reply.HasField("error"):
                outcome = getattr(reply, pending.kind)
                self._follow_tokens(pending, outcome)  # Here, under the lock, since callers may wake in any order.
            elif (outcome := self._refuse(pending, lane, reply.error, now)) is None:
                continue
            if lane.limit < _NO_LIMIT:
                lane.pauses_in_a_row = 0
                if lane.limit:
                    lane.limit += 1
                    lane.obstacle = None
            self._leave_stream(pending, lane)
            self._finish(pending, lane, outcome)

    def _refuse(self, pending: Pending, lane: _Lane, refusal: Error, now: float) -> RunvarsError | None:
        """The call's error, if the refusal is final. Otherwise it pauses the lane, and holds or ends the call."""
        error = error_for(_REASONS.get(refusal.reason, ""), refusal.message, refusal.metadata)
        if isinstance(error, OutcomeUnknownError):
            pending.doubt()
        if not refusal.resend:
            return pending.timed_out(lane.obstacle) if isinstance(error, DeadlineExceededError) else error
        if lane.limit:
            lane.limit = 0
            lane.pauses_in_a_row += 1
            lane.resume_at = now + backoff(lane.pauses_in_a_row)
        self._leave_stream(pending, lane)
        pending.last_refusal = lane.obstacle = error
        if pending.may_go_again and not pending.is_too_late(now, error):
            heapq.heappush(lane.waiting, pending.sequence)
            self._review(lane)
        else:
            self._finish(pending, lane, pending.timed_out(error))
        return None

    def _leave_stream(self, pending: Pending, lane: _Lane) -> None:
        pending.on_stream = False
        self._window.release(lane, pending)
        lane.on_stream -= 1
        if not lane.limit and not lane.on_stream:
            heapq.heappush(self._backing_off, (lane.resume_at, pending.sequence, lane))

    def _follow_tokens(self, pending: Pending, reply: Any) -> None:
        session = pending.session
        if pending.carried:
            if token := reply.state_token:
                own, remembered = pending.carried
                if replaces(token, session.state_token, own):
                    session.state_token = token
                if remembered is not None:
                    self._remembered.offer(session.execution, token, remembered)
        elif pending.kind == "delete_execution":
            session.state_token = ""
            self._remembered.forget(session.execution)

    def stream_broke(self) -> None:
        """Put every call back in line, in sequence order, and end all pauses and limits."""
        self._lanes.clear()
        self._backing_off.clear()
        self._cancelled.clear()
        self._window = Window()
        self._new = deque(self.unanswered)
        self._new_bytes = sum(pending.size for pending in self.unanswered.values())
        for pending in list(self.unanswered.values()):
            lane = self._lanes.setdefault(pending.session.execution, _Lane())
            lane.sequences.append(pending.sequence)
            if pending.on_stream:
                pending.on_stream = False
                pending.doubt()
            if not pending.may_go_again:
                self._finish(pending, lane, outcome_unknown("the connection broke"))

    def fail_all(self, make_error: Callable[[], Exception]) -> None:
        """End every call, each with an error of its own, after `stream_broke`."""
        for pending in list(self.unanswered.values()):
            error = outcome_unknown(str(make_error())) if pending.in_doubt else make_error()
            self._finish(pending, self._lanes[pending.session.execution], error)

    def abandon(self, pending: Pending, unreachable: str | None) -> None:
        """End a call whose caller waits no longer. `unreachable` says why there is no stream, if there is none."""
        if self.unanswered.get(pending.sequence) is not pending:
            return
        lane = self._lanes[pending.session.execution]
        if pending.on_stream:
            self._cancelled.append(pending.sequence)
            self._leave_stream(pending, lane)
            pending.doubt()
        self._finish(pending, lane, pending.timed_out(lane.obstacle, unreachable))
        self._finished.pop()  # Its caller is awake already.
        while self._new and self._new[0] not in self.unanswered:
            self._new.popleft()

    def _finish(self, pending: Pending, lane: _Lane, outcome: object) -> None:
        pending.outcome = outcome
        self._finished.append(pending)
        unanswered, sequences = self.unanswered, lane.sequences
        del unanswered[pending.sequence]
        while sequences and sequences[0] not in unanswered:
            sequences.popleft()
        if lane.waiting:
            self._review(lane)
        if not sequences:
            del self._lanes[pending.session.execution]


@functools.lru_cache(maxsize=1024)
def _call_prefix(length: int) -> bytes:
    """What goes before a Call of this many bytes in a PipelineRequest: the field's tag, and the length as a varint."""
    prefix = [PipelineRequest.CALLS_FIELD_NUMBER << 3 | 2]
    while length > 0x7F:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length])
