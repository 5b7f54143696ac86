"""What a client and its handles send calls through. A subclass says how a caller waits."""

import concurrent.futures
import os
import socket
import weakref
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, TypeVar

from opentelemetry.trace import INVALID_SPAN, get_current_span

from runvars._connection import Connection, Headers
from runvars._pending import Carried, Pending
from runvars._pipeline import Pipeline
from runvars._process_forks import keep_across_forks
from runvars._settings import Duration, Settings, timeout_seconds
from runvars._tokens import RememberedTokens, Session
from runvars._turns import Turns
from runvars.errors import LimitExceededError
from runvars.v1.pipeline_pb2 import Call

_LARGEST_CALL = (4 << 20) - (64 << 10)  # A gRPC message, less room for the frame around the call.

_T = TypeVar("_T")


def trace_headers() -> Headers:
    """The W3C headers that make the caller's current span, if any, the parent of the sidecar's."""
    if (span := get_current_span()) is INVALID_SPAN or not (parent := span.get_span_context()).is_valid:
        return ()
    traceparent = ("traceparent", f"00-{parent.trace_id:032x}-{parent.span_id:016x}-{parent.trace_flags:02x}")
    return (traceparent, ("tracestate", parent.trace_state.to_header())) if parent.trace_state else (traceparent,)


class Transport(ABC):
    """All that a client and its handles share. Its threads end when it is closed or no longer referenced."""

    def __init__(self, settings: Settings) -> None:
        self.connection = Connection(settings)
        self.remembered = RememberedTokens()
        self.timeout = settings.timeout
        self._settings = settings
        self.begin()
        keep_across_forks(self)

    def begin(self) -> None:
        """Take a new identity, as each process must."""
        self.caller = self._settings.caller or f"{socket.gethostname()}:{os.getpid()}"
        self.turns = Turns()
        self._pipeline = Pipeline(self.connection, self.remembered, self._wake)
        if self.connection.closed:
            self._pipeline.release()
        # Not at exit, when the program's own exit handlers may still have calls to make.
        weakref.finalize(self, self._pipeline.release).atexit = False

    @abstractmethod
    async def _exchange(self, pending: Pending) -> Any:
        """Give a call its waiter, submit it, and return or raise its outcome."""

    @staticmethod
    @abstractmethod
    def _wake(finished: list[Pending]) -> None:
        """Let these calls' callers go on. It runs on one of the pipeline's threads."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None:
        """Pause the caller."""

    @abstractmethod
    async def wait_for(self, future: concurrent.futures.Future[None], seconds: float) -> None:
        """Pause the caller until a future is done, or for this long."""

    @abstractmethod
    async def run_blocking(self, work: Callable[[], _T]) -> _T:
        """The result of work that may block for ever. If the caller is cancelled, it must make the work end."""

    @abstractmethod
    async def result_of(self, awaitable: Awaitable[_T]) -> _T:
        """The result of something that the caller's own function returned."""

    def close(self) -> None:
        """Block until the calls in flight have ended, and disconnect."""
        self._pipeline.close()

    def new_session(self, execution: str, token: str) -> Session:
        """The session of an execution that this client has just made as a copy."""
        self._pipeline.remember(execution, token)
        return Session(execution, token)

    def deadline(self, timeout: Duration | None) -> float:
        """The monotonic time at which a call that starts now ends."""
        return monotonic() + (self.timeout if timeout is None else timeout_seconds(timeout))

    def send(
        self, call: Call, kind: str, session: Session, timeout: Duration | None, carried: Carried | None = None
    ) -> Awaitable[Any]:
        """The reply to a call whose request is in the field named `kind`. Nothing is sent until it is awaited."""
        for field, text in trace_headers():
            setattr(call, field, text)
        request = call.SerializeToString()
        if (size := len(request)) > _LARGEST_CALL:
            raise LimitExceededError(
                f"The request is {size:,} bytes, more than a gRPC message holds; store a reference instead.",
                {"limit": str(_LARGEST_CALL), "size": str(size)},
            )
        seconds = self.timeout if timeout is None else timeout_seconds(timeout)
        return self._exchange(Pending(request, kind, session, carried, monotonic(), seconds))
