"""Following events as they happen, across broken connections: one execution's, or the feed of them all."""

import asyncio
from collections import deque
from typing import Generic, Self, TypeVar

from google.protobuf.message import Message

from runvars import _replies
from runvars._asyncio_transport import in_thread
from runvars._results import Event, FeedEvent
from runvars._resuming import ResumingCall
from runvars._settings import Duration
from runvars._transport import Transport
from runvars.v1.execution_pb2 import WatchAllRequest, WatchAllResponse
from runvars.v1.history_pb2 import WatchRequest, WatchResponse

_Event = TypeVar("_Event")


class _EventsCall(ResumingCall, Generic[_Event]):
    """A call whose replies hold events. It is asked for a reply only once the last one's have been taken."""

    _TIMED_OUT = "The watch's time ran out."

    def __init__(self, transport: Transport, request: Message, timeout: Duration | None) -> None:
        super().__init__(transport, request, timeout)
        self._events: deque[_Event] = deque()
        self._is_closed = False

    def take(self) -> _Event | None:
        """The next event that has been fetched, if any."""
        try:
            return None if self._is_closed else self._events.popleft()
        except IndexError:
            return None

    def close(self) -> None:
        self._is_closed = True
        super().close()


class WatchCall(_EventsCall[Event]):
    """One execution's events."""

    _METHOD = "/runvars.v1.VariableService/Watch"
    _ENDS_WITH_STREAM = True
    _request: WatchRequest

    def _accept(self, reply: bytes) -> bool:
        progress = WatchResponse.FromString(reply)
        self._request.after_revision = progress.revision
        self._request.state_token = progress.state_token or self._request.state_token
        self._events.extend(map(_replies.event, progress.events))
        return True


class WatchAllCall(_EventsCall[FeedEvent]):
    """The feed's events. The request's cursor is after all that was fetched, and `cursor` after all that was taken."""

    _METHOD = "/runvars.v1.VariableService/WatchAll"
    _request: WatchAllRequest

    def __init__(self, transport: Transport, request: WatchAllRequest, timeout: Duration | None) -> None:
        super().__init__(transport, request, timeout)
        self.cursor = request.cursor

    def take(self) -> FeedEvent | None:
        if event := super().take():
            self.cursor = event.cursor if self._events else self._request.cursor
        return event

    def _accept(self, reply: bytes) -> bool:
        progress = WatchAllResponse.FromString(reply)
        if progress.cursor:
            self._request.cursor, self._request.from_oldest = progress.cursor, False
        if not progress.events:
            self.cursor = self._request.cursor
        # All at once, or a reader on another thread could take the first for the last.
        self._events.extend([_replies.feed_event(event) for event in progress.events])
        return True


class _Iterator(Generic[_Event]):
    def __init__(self, call: _EventsCall[_Event]) -> None:
        self._call = call

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Event:
        while (event := self._call.take()) is None:
            if self._call.ended.is_set():
                raise StopIteration
            self._call.fetch()
        return event

    def close(self) -> None:
        """Stop watching. Another thread may call this to end the iteration."""
        self._call.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _AsyncIterator(Generic[_Event]):
    def __init__(self, call: _EventsCall[_Event]) -> None:
        self._call = call
        self._fetching: asyncio.Future[None] | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> _Event:
        while (event := self._call.take()) is None:
            if self._call.ended.is_set():
                raise StopAsyncIteration
            if self._fetching is None or self._fetching.done():
                self._fetching = in_thread(self._call.fetch)
            await asyncio.shield(self._fetching)
        return event

    def close(self) -> None:
        """Stop watching. Another task may call this to end the iteration."""
        self._call.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class Watch(_Iterator[Event]):
    """An iterator of events, in order, once and with no gap. It ends after COMPLETED or EXPIRED, or on `close`."""


class AsyncWatch(_AsyncIterator[Event]):
    """Watch for asyncio. Cancelling a wait for the next event, as a timeout does, loses no event."""


class FeedWatch(_Iterator[FeedEvent]):
    """An iterator of every execution's lifecycle events, once each and with no gap. It ends only on `close`."""

    _call: WatchAllCall

    @property
    def cursor(self) -> str:
        """Give this to `watch_all` to get the events that this watch has not yet handed out."""
        return self._call.cursor


class AsyncFeedWatch(_AsyncIterator[FeedEvent]):
    """FeedWatch for asyncio. Cancelling a wait for the next event, as a timeout does, loses no event."""

    _call: WatchAllCall

    @property
    def cursor(self) -> str:
        """Give this to `watch_all` to get the events that this watch has not yet handed out."""
        return self._call.cursor
