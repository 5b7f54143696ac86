"""The loop that every call with a stream of its own shares: after a break, back off and try another stream."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from runvars._backoff import backoff
from runvars._connection import Stream, StreamBroken
from runvars._transport import Transport, trace_headers
from runvars.errors import RunvarsError, StoreUnavailableError


class RetryingCall(ABC):
    """Has one stream at a time, and remembers why the last one failed."""

    def __init__(self, transport: Transport) -> None:
        self.ended = threading.Event()
        self._transport = transport
        self._headers = trace_headers()
        self._stream: Stream | None = None
        self._failures = 0
        self._last_failure: RunvarsError = StoreUnavailableError(transport.connection.unreachable("no answer yet"))

    def close(self) -> None:
        """End the call, from any thread."""
        self.ended.set()
        if stream := self._stream:
            stream.cancel()

    @abstractmethod
    def _time_left(self) -> float:
        """The seconds in which another stream may still be opened."""

    def _retry(self, attempt: Callable[[], None]) -> None:
        """Block until an attempt passes without a break, or the call has ended. The attempt raises when time is up."""
        while not self.ended.is_set():
            try:
                attempt()
                return
            except StreamBroken as broken:
                self._stream = None
                if not self.ended.is_set():
                    self._handle_break(broken)
            self._failures += 1
            self.ended.wait(min(backoff(self._failures), self._time_left()))

    def _use(self, stream: Stream) -> Stream:
        """Make a new stream the one that `close` cancels."""
        self._stream = stream
        if self.ended.is_set():  # It was closed while there was no stream to cancel.
            stream.cancel()
        return stream

    def _handle_break(self, broken: StreamBroken) -> None:
        """Raise the error, unless its cause may pass."""
        if broken.lasting_reason:
            raise self._transport.connection.error_of(broken) from None
        if broken.names_a_cause:
            self._last_failure = self._transport.connection.error_of(broken)
