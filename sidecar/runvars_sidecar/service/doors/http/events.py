"""Any streaming RPC: its replies as server-sent events, and Import's requests as a line of JSON each."""

import asyncio
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.service.doors.http import connect
from runvars_sidecar.service.doors.http.exchange import Exchange
from runvars_sidecar.service.doors.http.problems import caller_left, invalid, problem_of, wrong_method
from runvars_sidecar.service.doors.streaming import StreamingDoor
from runvars_sidecar.service.handlers.rpcs import SERVICE

WATCHES = ("Watch", "WatchAll", "WaitUntil")
"""They resume from Last-Event-ID, and can be opened with GET too, as most libraries for events do."""


async def serve(exchange: Exchange, door: StreamingDoor, rpc: str) -> None:
    stream, task, connection = _Stream(exchange, rpc), asyncio.current_task(), exchange.connection
    assert task
    exchange.most *= 2
    request = b"" if stream.method.client_streaming else await _request(exchange, rpc)
    exchange.check_still_there()
    time_limit = asyncio.timeout(exchange.timeout())

    def on_left() -> None:
        if connection.transport.is_closing():
            task.cancel()
        elif rpc in WATCHES and not time_limit.expired():  # Other streams end by themselves.
            time_limit.reschedule(0)

    connection.on_left = on_left
    try:
        async with time_limit:
            refusal = await door.serve(rpc, request, stream)
    except TimeoutError:
        ran_out = Refusal(Reason.DEADLINE_EXCEEDED, "The time that Connect-Timeout-Ms allows has run out.")
        refusal = caller_left() if connection.has_left else ran_out
    except asyncio.CancelledError:
        if not connection.transport.is_closing():
            raise
        return
    finally:
        connection.on_left = None
    if refusal and not exchange.has_begun:
        raise refusal
    if stream.method.server_streaming:
        last = b"event: error\ndata: %s\n\n" % problem_of(refusal).body() if refusal else b"event: end\ndata: {}\n\n"
        await exchange.write(last, is_last=True)


async def _request(exchange: Exchange, rpc: str) -> bytes:
    method, allowed = exchange.scope["method"], ["GET", "POST"] if rpc in WATCHES else ["POST"]
    if method not in allowed:
        raise wrong_method(allowed)
    if method == "POST":
        connect.check_no_query(exchange)
        body = await exchange.read()
    else:
        exchange.check_no_body()
        query = dict(exchange.query())
        body = query.pop("message", "").encode()
        if query:
            raise invalid("A watch takes one query parameter, message, with its request as JSON.")
    request = connect.request_of(exchange, rpc, body)
    if rpc in WATCHES and (last_id := exchange.header(b"last-event-id")):
        _resume(request, last_id)
    data: bytes = request.SerializeToString()
    return data


def _id_of(reply: Any) -> str:
    return str(reply.cursor) if hasattr(reply, "cursor") else f"{reply.revision}:{reply.state_token}"


def _resume(request: Any, last_id: str) -> None:
    if hasattr(request, "cursor"):
        request.cursor, request.from_oldest = last_id, False
        return
    revision, _, token = last_id.partition(":")
    try:
        request.after_revision = int(revision)
    except ValueError:
        raise invalid("Last-Event-ID is not the id of one of this watch's events.") from None
    if token:
        getattr(request, "context", request).state_token = token


class _Stream:
    """What the streaming door needs of a call."""

    def __init__(self, exchange: Exchange, rpc: str) -> None:
        self.method = SERVICE.methods_by_name[rpc]
        self.peer = exchange.peer
        self._exchange = exchange
        self._unread, self._has_more = bytearray(), True
        if self.method.client_streaming:
            connect.check_no_query(exchange)
            if exchange.scope["method"] != "POST":
                raise wrong_method(["POST"])

    def invocation_metadata(self) -> list[tuple[str, str]]:
        return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in self._exchange.headers.items()]

    async def read(self) -> bytes | None:
        """The request on the body's next line that is not blank."""
        while (line := await self._next_line()).isspace():
            pass
        return connect.request_of(self._exchange, self.method.name, line).SerializeToString() if line else None

    async def _next_line(self) -> bytes:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0 and self._has_more:
            self._exchange.check_size(searched := len(self._unread))
            part, self._has_more = await self._exchange.next_part()
            self._unread += part
        line = bytes(self._unread[: end + 1 or None])
        del self._unread[: len(line)]
        return line

    async def write(self, data: bytes) -> None:
        exchange, reply = self._exchange, GetMessageClass(self.method.output_type).FromString(data)
        text = await connect.as_json(reply)
        if not self.method.server_streaming:
            await exchange.respond(text, [])
            return
        if not exchange.has_begun:
            await exchange.begin(b"text/event-stream", [])
        id_line = f"id: {_id_of(reply)}\n".encode() if self.method.name in WATCHES else b""
        await exchange.write(b"%sdata: %s\n\n" % (id_line, text))
        if exchange.connection.flow.write_paused:  # The reply counts against the watches' memory until it is taken.
            await exchange.connection.flow.drain()
