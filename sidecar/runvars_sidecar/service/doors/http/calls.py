"""Takes a request through the dispatcher, and waits for its answer."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from google.protobuf.message import Message

from runvars.v1 import read_pb2
from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.model.identities import Identity
from runvars_sidecar.service.backlog import LARGE_REPLY, Backlog
from runvars_sidecar.service.call import Call, Rpc
from runvars_sidecar.service.dispatcher import Dispatcher
from runvars_sidecar.service.doors.http.exchange import Exchange
from runvars_sidecar.service.doors.http.problems import caller_left
from runvars_sidecar.service.doors.intake import Intake
from runvars_sidecar.service.doors.protobuf import encoded
from runvars_sidecar.service.messages import ReadResponseOfBytes
from runvars_sidecar.service.turns import LARGE_REQUEST


class _Answer:
    """One call's door."""

    __slots__ = ("backlog", "data", "future", "identity")

    identity: Identity
    backlog: Backlog
    future: asyncio.Future[Any]
    data: bytes

    def answer(self, call: Call, response: Message) -> None:
        self.data = encoded(call, response)
        if (size := len(self.data)) > LARGE_REPLY:
            self.backlog.resize(self.backlog.size + size)  # Until the exchange has written it.
        if not self.future.done():
            self.future.set_result(response)

    def refuse(self, call: Call, refusal: Refusal) -> None:
        if not self.future.done():
            self.future.set_result(refusal)


class Calls:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._intake = Intake(dispatcher.runtime.turns)
        self._loop = asyncio.get_running_loop()

    def with_body(self, exchange: Exchange, rpc: Rpc, request_of: Callable[[bytes], Any]) -> Awaitable[Any]:
        """The response to the request that `request_of` makes of the body."""
        if (body := exchange.small_body()) is None:
            return self._once_received(exchange, rpc, request_of)
        return _response(exchange, self._accept(exchange, rpc, request_of(body)))

    async def _once_received(self, exchange: Exchange, rpc: Rpc, request_of: Callable[[bytes], Any]) -> Any:
        def accept(body: bytes) -> Call:
            return self._accept(exchange, rpc, request_of(body))

        length = exchange.stated_length()
        if length is not None and length <= LARGE_REQUEST:
            call = accept(await exchange.read())
        else:
            call = await self._intake.receive(exchange, accept)
        return await _response(exchange, call)

    def read(self, exchange: Exchange, rpc: Rpc, request: Any) -> Awaitable[Any]:
        """The response to a Read. In a large one, values are bytes."""
        return _response(exchange, self._accept(exchange, rpc, request), as_bytes=True)

    def _accept(self, exchange: Exchange, rpc: Rpc, request: Any) -> Call:
        connection, headers, answer = exchange.connection, exchange.headers, _Answer()
        if connection.has_left and not exchange.has_begun:
            raise caller_left()
        answer.identity, answer.backlog = exchange.identity, connection.backlog
        answer.future = self._loop.create_future()
        call = Call(rpc, request, request.ByteSize(), answer)
        if b"connect-timeout-ms" in headers:
            call.deadline = self._loop.time() + (exchange.timeout() or 0)
        if parent := headers.get(b"traceparent"):  # A malformed one is ignored further on, as W3C's rules say.
            self._dispatcher.accept(call, parent.decode("latin-1"), headers.get(b"tracestate", b"").decode("latin-1"))
        else:
            self._dispatcher.accept(call, "", "")
        return call


async def _response(exchange: Exchange, call: Call, *, as_bytes: bool = False) -> Any:
    """With `as_bytes`, that is what the values in a large response to a Read are. Otherwise they are text."""
    answer: Any = call.door
    if not exchange.has_begun:
        exchange.connection.on_left = lambda: call.withdraw(caller_left())
    try:
        response = await answer.future
    finally:
        exchange.connection.on_left = None
    if isinstance(response, Refusal):
        # Raising the one that the call holds would tie the two in a cycle, and keep the request in memory.
        raise Refusal(response.reason, response.message, response.metadata)
    if len(answer.data) <= LARGE_REPLY or as_bytes == (type(response) is ReadResponseOfBytes):
        return response
    return (ReadResponseOfBytes if as_bytes else read_pb2.ReadResponse).FromString(answer.data)
