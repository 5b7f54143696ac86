"""Any unary RPC as the Connect protocol's JSON, from its description in the proto."""

import asyncio
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from runvars_sidecar.service.backlog import LARGE_REPLY
from runvars_sidecar.service.call import Rpc
from runvars_sidecar.service.doors.http.calls import Calls
from runvars_sidecar.service.doors.http.exchange import Exchange
from runvars_sidecar.service.doors.http.message_json import json_of, message_of
from runvars_sidecar.service.doors.http.problems import invalid, wrong_method
from runvars_sidecar.service.doors.protobuf import parsed
from runvars_sidecar.service.handlers.rpcs import SERVICE

_REQUESTS = {method.name: GetMessageClass(method.input_type) for method in SERVICE.methods}
_LONGEST_CAUSE = 500
_CONDITIONS = {b"if-match", b"if-none-match", b"if-unmodified-since"}


async def serve(exchange: Exchange, calls: Calls, rpc: Rpc) -> None:
    if exchange.scope["method"] != "POST":
        raise wrong_method(["POST"])
    check_no_query(exchange)
    exchange.most *= 2  # A value is a string in the request, and escaping it may double its length.
    response = await calls.with_body(
        exchange, rpc, lambda body: parsed(rpc.request_type, request_of(exchange, rpc.name, body).SerializeToString())
    )
    await exchange.respond(await as_json(response), [])


def check_no_query(exchange: Exchange) -> None:
    """A scope that was put there and ignored would have a write land somewhere else."""
    if exchange.scope["query_string"]:
        raise invalid("An RPC takes no query parameters; put them in the request's JSON.")


def request_of(exchange: Exchange, rpc: str, body: bytes) -> Any:
    """The RPC's request in this JSON, with what the headers add."""
    text = body.strip() or b"{}"
    if not _CONDITIONS.isdisjoint(exchange.headers):
        raise invalid("An RPC takes no If-Match or other such header; put ifRevision in the request's variable.")
    try:
        if not text.startswith(b"{"):
            raise json_format.ParseError("it is not a JSON object")
        request: Any = message_of(_REQUESTS[rpc], text.decode())
    except (json_format.ParseError, UnicodeDecodeError) as error:
        cause = str(error)[:_LONGEST_CAUSE].encode(errors="replace").decode()
        raise invalid(f"The body is not a {_REQUESTS[rpc].__name__}: {cause}") from None
    exchange.fill(getattr(request, "context", request))
    if rpc == "Fork":  # It has its own field for a repeat.
        request.request_id = request.request_id or exchange.header(b"idempotency-key")
    return request


async def as_json(message: Message) -> bytes:
    if message.ByteSize() > LARGE_REPLY:  # Its fields are converted in Python, which would hold up other calls.
        return await asyncio.to_thread(json_of, message)
    return json_of(message)
