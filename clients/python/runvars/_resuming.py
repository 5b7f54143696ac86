"""What watches, waits, forks and exports share: one request's replies, across broken connections."""

import math
from abc import abstractmethod
from time import monotonic
from typing import ClassVar

from google.protobuf.message import Message

from runvars._connection import StreamBroken
from runvars._retrying import RetryingCall
from runvars._settings import Duration, positive_seconds
from runvars._transport import Transport
from runvars.errors import DeadlineExceededError, RunvarsError

_LONGEST_STREAM = 10**8  # Seconds. gRPC can't hold every float as a deadline.


class ResumingCall(RetryingCall):
    """Fetches a reply at a time, so that a slow reader holds back the sidecar's stream.

    `timeout` is for the whole call, and None is no limit. The client's timeout is for opening a stream.
    """

    _METHOD: ClassVar[str]
    _TIMED_OUT: ClassVar[str]
    _ENDS_WITH_STREAM: ClassVar[bool] = False  # Otherwise even a stream that ends with OK has broken.

    def __init__(self, transport: Transport, request: Message, timeout: Duration | None) -> None:
        super().__init__(transport)
        self._request = request
        self._has_opened = False
        self._deadline = math.inf if timeout is None else monotonic() + positive_seconds(timeout)
        self._opening_deadline = min(transport.deadline(None), self._deadline)

    @abstractmethod
    def _accept(self, reply: bytes) -> bool:
        """Take a reply, and make the request resume after it.

        Returns whether that was progress, after which the backoff starts again.
        """

    async def open(self) -> None:
        """Wait for the first reply."""
        try:
            await self._transport.run_blocking(self.fetch)
        except BaseException:
            self.close()
            raise

    def fetch(self) -> None:
        """Block until one more reply has come or the call has ended, reconnecting for as long as there is time."""
        self._retry(self._take_reply)

    def _take_reply(self) -> None:
        reply = self._stream.receive(self._longest_silence()) if self._stream else self._open_stream()
        if reply is None:
            if not self._ENDS_WITH_STREAM:
                raise StreamBroken.ended_early()
            self.ended.set()
        elif self._accept(reply):
            self._failures = 0

    def _time_left(self) -> float:
        return max((self._deadline if self._has_opened else self._opening_deadline) - monotonic(), 0)

    def _longest_silence(self) -> float | None:
        """How long an open stream's next reply may take."""
        return None

    def _timed_out(self) -> RunvarsError:
        return DeadlineExceededError(self._TIMED_OUT) if self._has_opened else self._last_failure

    def _open_stream(self) -> bytes | None:
        """The first reply of a new stream."""
        if not (time_left := self._time_left()):
            raise self._timed_out()
        lifetime = None if self._deadline == math.inf else min(self._deadline - monotonic(), _LONGEST_STREAM)
        request = self._request.SerializeToString()
        stream = self._use(self._transport.connection.open(self._METHOD, request, lifetime, self._headers))
        reply = stream.receive(min(time_left, self._transport.timeout))
        self._has_opened = True
        return reply
