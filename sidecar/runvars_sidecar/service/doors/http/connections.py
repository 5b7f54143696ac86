"""HTTP/1.1 on uvicorn, with the bounds on time and memory that it leaves to a proxy in front of it."""

import asyncio
import math
import select
import socket
import ssl
from collections import deque
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any

import httptools
from uvicorn.config import Config
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from runvars_sidecar.model.limits import KIB
from runvars_sidecar.service.backlog import Backlog
from runvars_sidecar.service.budget import Account

_LONGEST_UNFINISHED_HEAD = 64 * KIB
_MOST_PIPELINED = 64
_PATIENCE_SECONDS = 10.0
"""How long a request's head may take, and how long its body may pause."""
_HALF_CLOSED_SECONDS = 1.0
"""A caller who closes its half to await the answer looks like one who gives up. It gets this long after sending."""
_UNREAD_SECONDS = 60.0
_IDLE_SECONDS = 120
"""Longer than most clients keep an idle connection, so that they close it and no write races our closing."""

App = Callable[[Any, Any, Any], Coroutine[Any, Any, None]]


class _Pipeline(deque[Any]):
    """The requests that wait for an earlier one's response."""

    def appendleft(self, request: Any) -> None:
        if len(self) >= _MOST_PIPELINED:
            raise httptools.HttpParserError
        super().appendleft(request)


class Connection(HttpToolsProtocol):
    """The app finds it in its scope, as `scope["state"]["connection"]`."""

    def __init__(self, server: "HttpServer") -> None:
        super().__init__(server.config, server.state, {"connection": self})
        self.pipeline = _Pipeline()
        self.backlog = Backlog(server.replies, id(self))
        self.running: RequestResponseCycle = self.cycle
        """The request that the app has now. `cycle` is the last one that has arrived."""
        self.task: asyncio.Task[None] | None = None
        self.has_left = False
        """Whether the caller seems to have given up. Unless the transport is closing, it may yet read an answer."""
        self.on_left: Callable[[], object] | None = None
        self._open = server.open
        self._make_room = server.make_room
        self._unparsed = self._progress = 0
        self._heard_at = self._seen_since = monotonic()
        self._last_seen = _PATIENCE_SECONDS, 0
        self._written_by = math.inf

    @property
    def is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def is_late(self, now: float) -> bool:
        """Whether it has stood still for too long. Looking now and then spares each request a timer."""
        patience = self._patience()
        if (patience, self._progress) != self._last_seen:
            self._last_seen, self._seen_since = (patience, self._progress), now
        return min(self._seen_since + patience, self._written_by) < now

    def _patience(self) -> float:
        if self.flow.read_paused:  # It is we who keep the caller waiting.
            return math.inf
        if self.cycle is None or self.cycle.scope is not self.scope:  # A head has yet to end.
            return _PATIENCE_SECONDS
        if self.cycle.response_complete:
            return _IDLE_SECONDS
        return _PATIENCE_SECONDS if self.cycle.more_body else math.inf

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if self._make_room():
            self._open[self] = None
        else:
            transport.abort()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Whether to stay open for the answers to whole requests. TLS cannot."""
        if self.is_idle or self.cycle.more_body or self.scheme == "https":
            return False
        self.cycle.keep_alive = False
        if self.cycle.response_started:
            self._note_leaving()
        else:
            self.loop.call_later(self._heard_at + _HALF_CLOSED_SECONDS - monotonic(), self._note_leaving)
        return True

    def look_for_leaving(self, now: float) -> None:
        """Nothing is read while a request waits behind another, so the caller's closing would go unseen."""
        if self.pipeline and now > self._heard_at + _HALF_CLOSED_SECONDS and not self.transport.is_closing():
            poll = select.poll()
            poll.register(self.transport.get_extra_info("socket"), getattr(select, "POLLRDHUP", 0))
            if poll.poll(0):
                self._note_leaving()

    def _note_leaving(self) -> None:
        self.has_left = True
        if self.on_left:
            self.on_left()

    def connection_lost(self, exc: Exception | None) -> None:
        self.cycle = self.running  # uvicorn tells only this one, which may have been waiting its turn.
        super().connection_lost(exc)
        self._open.pop(self, None)
        self.backlog.taken(0)
        self._note_leaving()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unparsed += len(data)
        earlier, self._heard_at = self.cycle, monotonic()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._go_on_without_upgrade(bytes(data[upgrade.args[0] :]))
        except httptools.HttpParserError:
            self._give_up("The request is not HTTP/1.1. For gRPC, use the address in --listen.")
        if self.cycle is not earlier:
            self._unparsed, self._progress = 0, self._progress + 1
        elif self._unparsed > _LONGEST_UNFINISHED_HEAD:
            self._give_up("The request's URL and headers are over 64 KiB.")

    def _should_upgrade(self) -> bool:
        """Has uvicorn leave alone a request that offers any upgrade."""
        return True

    def _go_on_without_upgrade(self, rest: bytes) -> None:
        """Java's own client offers HTTP/2 unasked. The parser skips the body of such a request, so it starts again."""
        headers = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(headers) == len(self.headers):
            self._give_up("The sidecar is not a proxy.")
            return
        line = b"%s %s HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"".join([line, *headers, b"\r\n", rest]))

    def _give_up(self, message: str) -> None:
        if not self.is_idle:  # An answer would be taken for that of the earlier request, which may yet be applied.
            self.transport.abort()
        elif not self.transport.is_closing():
            self.send_400_response(message)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        """The connection holds the task, which costs less than uvicorn's set and its callback."""
        self.running, self.task = cycle, self.loop.create_task(cycle.run_asgi(app))

    def on_body(self, body: bytes) -> None:
        self._unparsed, self._progress = 0, self._progress + 1
        HttpToolsProtocol.on_body(self, body)

    def respond_at_once(self, status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> bool:
        """Answer the running request in one packet, unless that takes more than writing it. uvicorn would use two.

        Nothing checks the headers, so they must be the sidecar's own, and give the length of any body.
        """
        cycle = self.running
        if not cycle.keep_alive or cycle.disconnected or self.flow.write_paused or cycle.scope["method"] == "HEAD":
            return False
        self.transport.write(b"\r\n".join([STATUS_LINE[status][:-2], *map(b": ".join, headers), b"", body]))
        cycle.response_started = cycle.response_complete = True
        if self.backlog.size:
            self.count_unread()
        self.on_response_complete()
        return True

    def on_response_complete(self) -> None:
        """Where uvicorn would start a timer for each request, this leaves the idle connection to the server's one."""
        if self.pipeline:
            super().on_response_complete()
        elif self.flow.read_paused:
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._written_by = monotonic() + _UNREAD_SECONDS
        self.count_unread()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._written_by = math.inf
        self.count_unread()

    def count_unread(self) -> None:
        """Have the backlog be what the caller has left unread, unless that is little."""
        is_held_up = self._written_by < math.inf and not self.transport.is_closing()
        self.backlog.taken(self.transport.get_write_buffer_size() if is_held_up else 0)


class HttpServer:
    """Serves an ASGI app on the running loop."""

    _server: asyncio.Server
    _timer: asyncio.TimerHandle

    def __init__(self, app: App, most_connections: int, replies: Account) -> None:
        self.config = Config(
            app,
            http=HttpToolsProtocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
        )
        self.state = ServerState()
        self.replies = replies
        self.open: dict[Connection, None] = {}
        """Oldest first."""
        self._most = most_connections
        self._loop = asyncio.get_running_loop()

    async def listen(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> int:
        """Begin to answer, and return the port. Raises OSError if it cannot bind."""
        patience = _PATIENCE_SECONDS if tls else None
        self._server = await self._loop.create_server(
            lambda: Connection(self), host, port, ssl=tls, ssl_handshake_timeout=patience, backlog=1024
        )
        for listener in self._server.sockets:  # Connections inherit it. It ends the watches of callers that vanish.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._drop_the_late()
        return int(self._server.sockets[0].getsockname()[1])

    def make_room(self) -> bool:
        """Whether there is room for another connection. The oldest idle one makes way."""
        if len(self.open) >= self._most and (idle := next((each for each in self.open if each.is_idle), None)):
            del self.open[idle]
            idle.transport.abort()
        return len(self.open) < self._most

    def _drop_the_late(self) -> None:
        self._timer = self._loop.call_later(_PATIENCE_SECONDS / 10, self._drop_the_late)
        now = monotonic()
        for connection in list(self.open):
            connection.look_for_leaving(now)
            if connection.is_late(now):
                connection.transport.abort()

    async def close(self) -> None:
        """Stop listening, give the last answers a second to go out, and drop the connections."""
        self._server.close()
        self._timer.cancel()
        if tasks := [each.task for each in self.open if each.task]:
            await asyncio.wait(tasks, timeout=1)
        for connection in list(self.open):
            connection.transport.abort()
