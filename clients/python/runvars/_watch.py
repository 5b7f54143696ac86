"""Following an execution's events as they happen, across broken connections."""

import asyncio
import concurrent.futures
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Self

from runvars import _replies
from runvars._connection import Stream, StreamBroken, backoff
from runvars._results import Event
from runvars._transport import Transport
from runvars.errors import RunvarsError, StoreUnavailableError, error_for
from runvars.v1.history_pb2 import WatchRequest, WatchResponse

_METHOD = "/runvars.v1.VariableService/Watch"


class Feed:
    """A watch's events, fetched a reply at a time so that a slow reader holds back the sidecar's stream."""

    def __init__(self, transport: Transport, request: WatchRequest) -> None:
        self._events: deque[Event] = deque()
        self.ended = threading.Event()
        self._transport = transport
        self._request = request
        self._stream: Stream | None = None
        self._last_failure: RunvarsError = StoreUnavailableError(transport.connection.unreachable("no answer yet"))

    def open(self, deadline: float) -> None:
        """Block until the first reply, after which no event can be missed."""
        alarm = threading.Timer(deadline - monotonic(), self.close)
        alarm.daemon = True
        alarm.start()
        try:
            self.fetch()
        finally:
            alarm.cancel()
        alarm.join()
        if self.ended.is_set():
            raise self._last_failure

    def fetch(self) -> None:
        """Block until one more reply has come or the watch has ended, reconnecting for as long as that takes."""
        failures = 0
        while not self.ended.is_set():
            try:
                self._receive()
                return
            except StreamBroken as broken:
                self._stream = None
                if not self.ended.is_set():
                    self._bear(broken)
            failures += 1
            self.ended.wait(backoff(failures))

    def take(self) -> Event | None:
        """The next event that has been fetched, if any."""
        try:
            return self._events.popleft()
        except IndexError:
            return None

    def close(self) -> None:
        """End the watch, from any thread."""
        self.ended.set()
        self._events.clear()
        if stream := self._stream:
            stream.cancel()

    def _receive(self) -> None:
        if self._stream is None:
            self._stream = self._transport.connection.open(_METHOD, self._request.SerializeToString())
            if self.ended.is_set():  # It was closed while there was no stream to cancel.
                self._stream.cancel()
        if (message := self._stream.receive()) is None:
            self.ended.set()
            return
        reply = WatchResponse.FromString(message)
        self._request.after_revision = reply.revision
        self._request.state_token = reply.state_token or self._request.state_token
        self._events.extend(map(_replies.event, reply.events))

    def _bear(self, broken: StreamBroken) -> None:
        """Raise the error, unless its cause may pass."""
        if reason := broken.lasting_reason:
            raise error_for(reason, broken.details) from None
        if broken.reason:
            self._last_failure = error_for(broken.reason, broken.details)
        else:
            self._last_failure = StoreUnavailableError(self._transport.connection.unreachable(broken.details))


class Watch:
    """An iterator of events, in order, once and with no gap. It ends after COMPLETED or EXPIRED, or on `close`."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while (event := self._feed.take()) is None:
            if self._feed.ended.is_set():
                raise StopIteration
            self._feed.fetch()
        return event

    def close(self) -> None:
        """Stop watching. Another thread may call this to end the iteration."""
        self._feed.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncWatch:
    """Watch for asyncio. Cancelling a wait for the next event, as a timeout does, loses no event."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._fetching: asyncio.Future[None] | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while (event := self._feed.take()) is None:
            if self._feed.ended.is_set():
                raise StopAsyncIteration
            if self._fetching is None or self._fetching.done():
                self._fetching = in_thread(self._feed.fetch)
            await asyncio.shield(self._fetching)
        return event

    def close(self) -> None:
        """Stop watching. Another task may call this to end the iteration."""
        self._feed.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


def in_thread(work: Callable[[], None]) -> asyncio.Future[None]:
    """Run a wait that may never end. In the loop's executor it would starve other work and hold up the exit."""
    done: concurrent.futures.Future[None] = concurrent.futures.Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    threading.Thread(target=run, name="runvars-watch", daemon=True).start()
    return asyncio.wrap_future(done)
