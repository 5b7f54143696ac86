"""The book of unanswered calls: what to send next, what to send again, and what a caller is told.

It does no I/O and is not thread-safe. The pipeline calls it under one lock.
"""

import functools
import heapq
import random
import secrets
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from runvars._connection import backoff
from runvars.errors import DeadlineExceededError, OutcomeUnknownError, RunvarsError, StoreUnavailableError, error_for
from runvars.v1.error_pb2 import Error, ErrorReason
from runvars.v1.pipeline_pb2 import Call, PipelineRequest, Reply

FRAME_CALLS = 512
FRAME_BYTES = 1 << 20
WINDOW_CALLS = 1024
WINDOW_BYTES = 8 << 20

_READS = {"read", "get_execution", "evaluate", "check_graph", "list_executions", "get_history", "diagnose"}
_TOKENLESS = _READS - {"read", "evaluate"}
_REASONS = {number: name.removeprefix("ERROR_REASON_") for name, number in ErrorReason.items()}


@dataclass(slots=True)
class Session:
    """What all the handles derived from one `client.execution(...)` share."""

    execution: str
    state_token: str = ""


class Pending:
    """One call, from when it is submitted until it has an `outcome`: its reply's message, or an exception."""

    # Most calls never change these, so they cost nothing to set up.
    in_doubt = False
    refusals = 0
    last_refusal: RunvarsError | None = None

    def __init__(self, request: bytes, kind: str, session: Session, size: int, deadline: float, waiter: Any) -> None:
        self.request = request
        self.kind = kind
        self.session = session
        self.size = size
        self.deadline = deadline
        self.waiter = waiter
        self.outcome: Any = None
        self.sequence = 0
        self.first_sent = 0.0
        self.on_stream = False


class Ledger:
    """One retry identity's calls. Methods that return calls have just given them their outcomes."""

    def __init__(self) -> None:
        self.unanswered: dict[int, Pending] = {}
        self._client_id = secrets.token_urlsafe(16)
        self._last_sequence = 0
        self._by_execution: dict[str, deque[int]] = {}
        self._unsent: deque[int] = deque()
        self._resends: list[tuple[float, int]] = []
        self._cancelled: list[int] = []
        self._window_calls = 0
        self._window_bytes = 0

    def add(self, pending: Pending) -> None:
        """Queue a call behind all earlier ones."""
        pending.sequence = sequence = self._last_sequence = self._last_sequence + 1
        self.unanswered[sequence] = pending
        self._unsent.append(sequence)
        if (queue := self._by_execution.get(pending.session.execution)) is None:
            queue = self._by_execution[pending.session.execution] = deque()
        queue.append(sequence)

    def has_unsent(self) -> bool:
        """Whether there may be more for `next_frame`, now or later."""
        return bool(self._unsent or self._resends or self._cancelled)

    def next_resend(self) -> float | None:
        """When the first call that is backing off comes due."""
        return self._resends[0][0] if self._resends else None

    def next_frame(self, now: float) -> bytes | None:
        """The encoded frame to write now, if any. Its calls count as sent."""
        parts: list[bytes] = []
        resends, unsent, stamp = self._resends, self._unsent, Call()
        count = size = 0
        while count < FRAME_CALLS:
            if resend := resends and resends[0][0] <= now:
                pending = self.unanswered.get(resends[0][1])
            elif unsent:
                pending = self.unanswered.get(unsent[0])
            else:
                break
            if pending is not None and pending.deadline > now:
                size += pending.size
                if (count and size > FRAME_BYTES) or not (resend or self._admit(pending, now)):
                    break
                count += 1
                pending.on_stream = True
                stamp.sequence = pending.sequence
                stamp.lowest_unanswered = self._by_execution[pending.session.execution][0]
                stamp.timeout_ms = int((pending.deadline - now) * 1000) + 1
                stamp.resent_after_ms = int((now - pending.first_sent) * 1000) + 1 if pending.in_doubt else 0
                # Two encodings of a message, end to end, are read as one. That is quicker than copying each Call.
                head = stamp.SerializeToString()
                parts += (_call_prefix(len(head) + len(pending.request)), head, pending.request)
            if resend:
                heapq.heappop(resends)
            else:
                unsent.popleft()
        if not count and not self._cancelled:
            return None
        parts.append(PipelineRequest(client_id=self._client_id, cancelled=self._cancelled).SerializeToString())
        self._cancelled.clear()
        return b"".join(parts)

    def _admit(self, pending: Pending, now: float) -> bool:
        """Give a call a place in the window, which it keeps through every resend."""
        if self._window_calls >= WINDOW_CALLS or self._window_bytes + pending.size > WINDOW_BYTES:
            return False
        self._window_calls += 1
        self._window_bytes += pending.size
        pending.first_sent = now
        return True

    def answer(self, replies: Iterable[Reply], now: float) -> list[Pending]:
        """Take in a frame of replies."""
        finished = []
        jitter = random.random()  # One for the frame, so that calls refused together go again in order.
        for reply in replies:
            if (pending := self.unanswered.get(reply.sequence)) is None:
                continue
            pending.on_stream = False
            if not reply.HasField("error"):
                outcome = getattr(reply, pending.kind)
                _follow_token(pending, outcome)  # Here, under the lock, since callers may wake in any order.
            elif (outcome := self._refuse(pending, reply.error)) is None:
                heapq.heappush(self._resends, (now + backoff(pending.refusals, jitter), pending.sequence))
                continue
            finished.append(self._finish(pending, outcome))
        return finished

    def _refuse(self, pending: Pending, refusal: Error) -> RunvarsError | None:
        """The call's error, or None if it is to go again."""
        error = error_for(_REASONS.get(refusal.reason, ""), refusal.message, refusal.metadata)
        if isinstance(error, OutcomeUnknownError) and pending.kind not in _READS:
            pending.in_doubt = True
        if refusal.resend and not (pending.in_doubt and pending.kind == "delete_execution"):
            pending.refusals += 1
            pending.last_refusal = error
            return None
        if isinstance(error, DeadlineExceededError):
            return _timed_out(pending, None)
        return error

    def stream_broke(self) -> list[Pending]:
        """Put whatever was sent back in line, in sequence order."""
        finished = []
        self._resends.clear()
        self._cancelled.clear()
        for pending in list(self.unanswered.values()):
            pending.in_doubt |= pending.on_stream and pending.kind not in _READS
            pending.on_stream = False
            if pending.in_doubt and pending.kind == "delete_execution":
                finished.append(self._finish(pending, _unknown("the connection broke")))
            elif pending.first_sent:
                self._resends.append((0.0, pending.sequence))  # In rising order, which is a heap.
        return finished

    def fail_all(self, make_error: Callable[[], Exception]) -> list[Pending]:
        """End every call, each with an error of its own, once the stream is gone."""
        return [
            self._finish(pending, _unknown(str(make_error())) if pending.in_doubt else make_error())
            for pending in list(self.unanswered.values())
        ]

    def abandon(self, pending: Pending, unreachable: str | None) -> None:
        """End a call whose caller waits no longer. `unreachable` says why there is no stream, if there is none."""
        if self.unanswered.get(pending.sequence) is not pending:
            return
        if pending.on_stream:
            self._cancelled.append(pending.sequence)
            pending.in_doubt |= pending.kind not in _READS
        self._finish(pending, _timed_out(pending, unreachable))
        while self._unsent and self._unsent[0] not in self.unanswered:
            self._unsent.popleft()

    def _finish(self, pending: Pending, outcome: object) -> Pending:
        pending.outcome = outcome
        unanswered = self.unanswered
        del unanswered[pending.sequence]
        if pending.first_sent:
            self._window_calls -= 1
            self._window_bytes -= pending.size
        queue = self._by_execution[pending.session.execution]
        while queue and queue[0] not in unanswered:
            queue.popleft()
        if not queue:
            del self._by_execution[pending.session.execution]
        return pending


@functools.lru_cache(maxsize=1024)
def _call_prefix(length: int) -> bytes:
    """What goes before a Call of this many bytes in a PipelineRequest: the field's tag, and the length as a varint."""
    prefix = [PipelineRequest.CALLS_FIELD_NUMBER << 3 | 2]
    while length > 0x7F:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length])


def _follow_token(pending: Pending, reply: Any) -> None:
    """Take a reply's state token only if it vouches for the session's, which would otherwise never be checked.

    It does if it is later in the same epoch, or if the call carried the session's token and the sidecar checked it.
    """
    session, kind = pending.session, pending.kind
    if kind == "delete_execution":
        session.state_token = ""
    elif kind not in _TOKENLESS and (token := reply.state_token) and token != (held := session.state_token):
        follows = token > held and token.partition(".")[0] == held.partition(".")[0]
        if follows or held == getattr(Call.FromString(pending.request), kind).context.state_token:
            session.state_token = token


def _timed_out(pending: Pending, unreachable: str | None) -> RunvarsError:
    if pending.in_doubt:
        return _unknown(unreachable or str(pending.last_refusal or "no answer came before the deadline"))
    if pending.last_refusal:
        return pending.last_refusal
    if unreachable and not pending.first_sent:
        return StoreUnavailableError(unreachable)
    return DeadlineExceededError("The call's time ran out before it was answered, and it changed nothing.")


def _unknown(cause: str) -> OutcomeUnknownError:
    return OutcomeUnknownError(f"The write may or may not have been applied: {cause.rstrip('.')}.")
