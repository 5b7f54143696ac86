"""A fork's stream, whose request is sent again until the copy is made."""

import math
import secrets
from time import monotonic

from runvars._backoff import last_seconds
from runvars._connection import PASSING_REASONS, StreamBroken
from runvars._pending import outcome_unknown
from runvars._resuming import ResumingCall
from runvars._settings import Duration
from runvars._transport import Transport
from runvars.errors import RunvarsError
from runvars.v1.copy_pb2 import ForkRequest, ForkResponse


class ForkCall(ResumingCall):
    """With no `timeout`, the client's bounds the time without progress."""

    _METHOD = "/runvars.v1.VariableService/Fork"

    def __init__(self, transport: Transport, request: ForkRequest, timeout: Duration | None) -> None:
        request.request_id = secrets.token_hex(16)
        super().__init__(transport, request, timeout)
        self._reply = ForkResponse()
        self._most_copied = -1
        self._has_progressed = True
        self._give_up_at = self._deadline
        self._last_seconds = last_seconds(transport.timeout if timeout is None else self._time_left())
        self._stream_has_replied = False
        self._doubt = ""  # Why the fork may have been made, if it may.

    def next_reply(self) -> ForkResponse:
        """Block until the next reply. The last has the execution."""
        # The clock starts here and not at the last reply, so that the caller's callback uses none of the time.
        if self._has_progressed and self._deadline == math.inf:
            self._give_up_at = self._transport.deadline(None)
        self.fetch()
        if self._stream and self._reply.HasField("execution"):
            self._stream.let_end()
        return self._reply

    def _accept(self, reply: bytes) -> bool:
        self._reply, self._stream_has_replied = ForkResponse.FromString(reply), True
        self._has_progressed = self._reply.copied_bytes > self._most_copied
        self._most_copied = max(self._most_copied, self._reply.copied_bytes)
        return self._has_progressed

    def _open_stream(self) -> bytes | None:
        if self._failures and not self._doubt and self._time_left() < self._last_seconds:
            raise self._last_failure
        return super()._open_stream()

    def _time_left(self) -> float:
        return max(self._give_up_at - monotonic(), 0)

    _longest_silence = _time_left

    def _timed_out(self) -> RunvarsError:
        return outcome_unknown(self._doubt) if self._doubt else self._last_failure

    def _handle_break(self, broken: StreamBroken) -> None:
        had_replied, self._stream_has_replied = self._stream_has_replied, False
        if broken.lasting_reason and broken.reason not in ("OUTCOME_UNKNOWN", "DEADLINE_EXCEEDED"):
            # The sidecar looks for an earlier outcome before it refuses, unless it never let the request in.
            if self._doubt and broken.reason in (None, "BAD_TOKEN"):
                raise outcome_unknown(broken.details) from None
            raise self._transport.connection.error_of(broken) from None
        was_turned_away = broken.never_sent or broken.reason in PASSING_REASONS
        if had_replied or not was_turned_away:
            self._doubt = broken.details
        else:
            self._last_failure = self._transport.connection.error_of(broken)
