"""The admin port: /livez, /readyz and /metrics. It serves no user data, and one request on each connection."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from http import HTTPStatus

log = logging.getLogger(__name__)

_MOST_HEAD_BYTES = 16 * 1024
_MOST_CONNECTIONS = 64
_PATIENCE_SECONDS = 10
_TEXT = "text/plain; charset=utf-8"
_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


def _response(status: HTTPStatus, body: bytes = b"", content_type: str = _TEXT) -> tuple[bytes, bytes]:
    body = body or f"{status.phrase}\n".encode()
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
        "Allow: GET, HEAD\r\nConnection: close\r\n\r\n"
    )
    return head.encode(), body


class AdminServer:
    """A running admin port."""

    _server: asyncio.Server

    def __init__(self, ready: Callable[[], bool], metrics: Callable[[], bytes]) -> None:
        self.port = 0
        self._ready = ready
        self._metrics = metrics
        self._connections: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

    async def listen(self, host: str, port: int) -> None:
        """Bind and begin to answer."""
        self._server = await asyncio.start_server(self._accept, host, port, limit=_MOST_HEAD_BYTES)
        self.port = self._server.sockets[0].getsockname()[1]

    async def close(self) -> None:
        """Stop listening and drop the open connections."""
        self._server.close()
        tasks = list(self._connections)
        for task in tasks:
            self._drop(task)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The oldest makes way, so that idle connections cannot keep the kubelet's probes out.
        if len(self._connections) >= _MOST_CONNECTIONS:
            self._drop(next(iter(self._connections)))
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections[task] = writer
        task.add_done_callback(self._drop)

    def _drop(self, task: asyncio.Task[None]) -> None:
        task.cancel()
        if writer := self._connections.pop(task, None):
            writer.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                try:
                    reply = self._answer(await reader.readuntil(b"\r\n\r\n"))
                except asyncio.LimitOverrunError:
                    reply = b"".join(_response(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE))
                if not writer.is_closing():
                    writer.write(reply)
                    writer.close()
                    await writer.wait_closed()

    def _answer(self, request: bytes) -> bytes:
        match request.partition(b"\r\n")[0].split(b" "):
            case [b"GET" | b"HEAD" as method, target, b"HTTP/1.0" | b"HTTP/1.1"]:
                try:
                    head, body = self._get(target.partition(b"?")[0])
                except Exception:
                    log.exception("an admin request failed")
                    head, body = _response(HTTPStatus.INTERNAL_SERVER_ERROR)
                return head if method == b"HEAD" else head + body
            case [_, _, b"HTTP/1.0" | b"HTTP/1.1"]:
                return b"".join(_response(HTTPStatus.METHOD_NOT_ALLOWED))
            case _:
                return b"".join(_response(HTTPStatus.BAD_REQUEST))

    def _get(self, path: bytes) -> tuple[bytes, bytes]:
        match path:
            case b"/livez":
                return _response(HTTPStatus.OK)
            case b"/readyz":
                return _response(HTTPStatus.OK if self._ready() else HTTPStatus.SERVICE_UNAVAILABLE)
            case b"/metrics":
                return _response(HTTPStatus.OK, self._metrics(), _PROMETHEUS_TEXT)
            case _:
                return _response(HTTPStatus.NOT_FOUND, b"Try /livez, /readyz or /metrics.\n")


async def serve_admin(host: str, port: int, ready: Callable[[], bool], metrics: Callable[[], bytes]) -> AdminServer:
    """Serve the admin port on the running loop. Raises OSError if it cannot bind."""
    server = AdminServer(ready, metrics)
    await server.listen(host, port)
    return server
