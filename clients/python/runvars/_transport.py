"""How a caller waits for its call: a thread on a lock, or a task on a future. Also what a fork does to a client."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import os
import socket
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from time import monotonic
from typing import Any, TypeVar

from opentelemetry.trace import INVALID_SPAN, get_current_span

from runvars._connection import Connection, Headers
from runvars._gevent import PatchableLock, is_starting_subprocess, keep_descriptors_until_exec
from runvars._pending import Carried, Pending
from runvars._pipeline import Pipeline
from runvars._settings import Duration, Settings, timeout_seconds
from runvars._threads import on_new_thread
from runvars._tokens import RememberedTokens, Session
from runvars._turns import Turns
from runvars.errors import LimitExceededError
from runvars.v1.pipeline_pb2 import Call

_LARGEST_CALL = (4 << 20) - (64 << 10)  # A gRPC message, less room for the frame around the call.
_ALARM_SECONDS = 0.01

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
        self._begin()
        with _registry_lock.current():
            _transports.add(self)

    def _begin(self) -> None:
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


class BlockingTransport(Transport):
    """Its `send` blocks the thread and never suspends, so a coroutine over it needs no event loop."""

    async def _exchange(self, pending: Pending) -> Any:
        answered = pending.waiter = threading.Lock()
        answered.acquire()
        try:
            self._pipeline.submit(pending)
            answered.acquire(timeout=max(pending.deadline - monotonic(), 0))
        finally:
            self._pipeline.leave(pending)
        if isinstance(pending.outcome, Exception):
            raise pending.outcome
        return pending.outcome

    @staticmethod
    def _wake(finished: list[Pending]) -> None:
        for pending in finished:
            pending.waiter.release()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251 (there is no loop)

    async def wait_for(self, future: concurrent.futures.Future[None], seconds: float) -> None:
        concurrent.futures.wait([future], seconds)

    async def run_blocking(self, work: Callable[[], _T]) -> _T:
        return work()

    async def result_of(self, awaitable: Awaitable[_T]) -> _T:
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        raise TypeError("Client can't wait for an async function; use AsyncClient")


class _Alarm:
    """One timer for calls of one loop whose deadlines are close together. Only that loop's thread changes it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, deadline: float) -> None:
        self.loop: asyncio.AbstractEventLoop | None = loop
        self.earliest = deadline
        self.latest = deadline + _ALARM_SECONDS
        self.waiters: set[asyncio.Future[None]] = set()
        self._timer: asyncio.TimerHandle | None = loop.call_later(self.latest - monotonic(), self.ring)

    def ring(self) -> None:
        """Wake whoever still waits, and let go of the loop, so that no later call joins."""
        if self._timer:
            self._timer.cancel()
        self.loop = self._timer = None
        _resolve(self.waiters)


class AsyncioTransport(Transport):
    """Serves any number of event loops."""

    def _begin(self) -> None:
        super()._begin()
        self._alarm: _Alarm | None = None

    async def _exchange(self, pending: Pending) -> Any:
        loop = asyncio.get_running_loop()
        answered = pending.waiter = loop.create_future()
        alarm = self._alarm
        if alarm is None or alarm.loop is not loop or not alarm.earliest <= pending.deadline <= alarm.latest:
            alarm = self._alarm = _Alarm(loop, pending.deadline)
        waiters = alarm.waiters
        waiters.add(answered)
        try:
            self._pipeline.submit(pending)
            await answered
        finally:
            self._pipeline.leave(pending)
            waiters.remove(answered)
            if not waiters:
                alarm.ring()
        if isinstance(pending.outcome, Exception):
            raise pending.outcome
        return pending.outcome

    @staticmethod
    def _wake(finished: list[Pending]) -> None:
        by_loop = defaultdict(list)
        for pending in finished:
            by_loop[pending.waiter.get_loop()].append(pending.waiter)
        for loop, waiters in by_loop.items():
            with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody waits.
                loop.call_soon_threadsafe(_resolve, waiters)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait_for(self, future: concurrent.futures.Future[None], seconds: float) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)

    async def run_blocking(self, work: Callable[[], _T]) -> _T:
        return await in_thread(work)

    async def result_of(self, awaitable: Awaitable[_T]) -> _T:
        return await awaitable


def in_thread(work: Callable[[], _T]) -> asyncio.Future[_T]:
    """Run a wait that may never end."""
    return asyncio.wrap_future(on_new_thread(work))


def _resolve(waiters: Iterable[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)


_transports: weakref.WeakSet[Transport] = weakref.WeakSet()
_registry_lock = PatchableLock()
_suspended: list[Transport] = []


def _before_fork() -> None:
    if is_starting_subprocess():
        return
    # A child that is forked while a thread waits inside gRPC can crash on its first call, so every
    # stream is ended first. To the parent that is a broken connection, and it resends.
    _registry_lock.current().acquire()
    for transport in list(_transports):
        _suspended.append(transport)
        transport.connection.suspend()


def _after_fork(*, in_child: bool) -> None:
    global _registry_lock
    if is_starting_subprocess():
        if in_child:
            keep_descriptors_until_exec()
        return
    while _suspended:
        transport = _suspended.pop()
        transport.connection.resume(forked=in_child)
        if in_child:
            transport._begin()
    if in_child:
        _registry_lock = PatchableLock()
    else:
        _registry_lock.current().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(in_child=False),
        after_in_child=lambda: _after_fork(in_child=True),
    )
