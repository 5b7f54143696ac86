"""The routes under /v1/executions/{id}/variables/, where a body is the JSON value itself."""

import re
from collections.abc import Awaitable
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from runvars.v1 import mutation_pb2
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.service.doors.http.calls import Calls
from runvars_sidecar.service.doors.http.exchange import JSON, Exchange
from runvars_sidecar.service.doors.http.problems import Headers, Problem, invalid, problem_of, wrong_method
from runvars_sidecar.service.handlers.rpcs import RPC_BY_NAME

PATH = re.compile(rb"/v1/executions/([^/]+)/variables/([^/]+)(?:/(increment|append|merge|extend|take|trim))?")


class Write(NamedTuple):
    """`operand` is the request's field for the body. `gives` is the result's field that the response's body is."""

    rpc: str
    operand: str
    gives: str = ""
    operation: int = 0
    needs_body: bool = True
    has_etag: bool = True


WRITES = {
    ("PUT", None): Write("Set", "value"),
    ("DELETE", None): Write("Delete", "", needs_body=False, has_etag=False),
    ("POST", b"increment"): Write("Increment", "by", "value_json", needs_body=False),
    ("POST", b"append"): Write("Append", "value", "length"),
    ("POST", b"merge"): Write("Merge", "value"),
    ("POST", b"extend"): Write("Apply", "value", "length", mutation_pb2.OPERATION_EXTEND),
    ("POST", b"take"): Write("Apply", "value", "value_json", mutation_pb2.OPERATION_TAKE, False, has_etag=False),
    ("POST", b"trim"): Write("Apply", "value", "length", mutation_pb2.OPERATION_TRIM, has_etag=False),
}
"""By method, and by the path's last segment."""

READ_PARAMETERS = ("scope", "node", "must_exist", "path", "local_only", "peek", "at_revision", "offset", "limit")
WRITE_PARAMETERS = ("scope", "node", "must_exist", "path", "local", "secret", "reason", "first_wins")
"""Each sets the field of its name, in the context or beside the variable's name."""

_FLAGS = {"": True, "true": True, "1": True, "false": False, "0": False}
_ETAG = re.compile(rb'(?:W/)?("?)([0-9]{1,19})\1')


def serve(exchange: Exchange, calls: Calls, path: re.Match[bytes]) -> Awaitable[None]:
    method, action = exchange.scope["method"], path[3]
    execution, name = _unquoted(path[1]), _unquoted(path[2])
    if write := WRITES.get((method, action)):
        return _write(exchange, calls, write, execution, name)
    if method in ("GET", "HEAD") and not action:
        return _read(exchange, calls, execution, name)
    raise wrong_method(["POST"] if action else ["GET", "HEAD", "PUT", "DELETE"])


async def _write(exchange: Exchange, calls: Calls, write: Write, execution: str, name: str) -> None:
    rpc = RPC_BY_NAME[write.rpc]
    if not write.operand:
        exchange.check_no_body()

    def request_of(body: bytes) -> Any:
        request: Any = rpc.request_type()
        mutation = request.mutations.add(operation=write.operation) if write.operation else request
        context, target = request.context, mutation.variable
        context.execution, target.name = execution, name
        _fill(exchange, WRITE_PARAMETERS, context, target)
        if (revision := _revision_asked_for(exchange.headers)) is not None:
            target.if_revision = revision
        if body:
            getattr(mutation, write.operand).json = body
        elif write.needs_body:
            raise invalid('The body is empty. It must be a JSON value, such as 5 or "text" in its quotes.')
        return request

    try:
        response = await calls.with_body(exchange, rpc, request_of)
    except Refusal as refusal:
        raise problem_of(refusal, 412 if refusal.reason is Reason.REVISION_MISMATCH else None) from None
    result = response.results[0] if write.operation else response.result
    headers = _state_token(response)
    if write.has_etag:
        headers.append((b"etag", b'"%d"' % result.revision))
    if result.replayed:
        headers.append((b"runvars-replayed", b"true"))
    if not (write.operand or result.existed):
        raise _absent(name, headers)
    await exchange.respond(str(getattr(result, write.gives)).encode() if write.gives else b"", headers)


async def _read(exchange: Exchange, calls: Calls, execution: str, name: str) -> None:
    """A value that takes several pages goes out a page at a time."""
    rpc = RPC_BY_NAME["Read"]
    exchange.check_no_body()
    request: Any = rpc.request_type()
    context = request.context
    context.execution = execution
    request.names.append(name)
    _fill(exchange, READ_PARAMETERS, context, request)
    while True:
        page = await calls.read(exchange, rpc, request)
        headers = _state_token(page)
        for variable in page.variables[:]:  # A slice costs far less to go through.
            if variable.masked:
                raise Refusal(Reason.PERMISSION_DENIED, f"{quoted(name)} is secret, and this read only observes.")
            data = variable.value_json
            data = data.encode() if isinstance(data, str) else data
            headers.append((b"etag", b'"%d"' % variable.revision))
            if not (exchange.has_begun or variable.continues):
                await exchange.respond(data, headers)
                return
            if not exchange.has_begun:
                await exchange.begin(JSON, headers)
            await exchange.write(data, is_last=not variable.continues)
            if not variable.continues:
                return
        if exchange.connection.transport.is_closing():
            await exchange.break_off()
            return
        request.page_token = page.next_page_token
        if not request.page_token:
            headers += [(b"etag", b'"%d"' % revision) for revision in page.missing_revisions]
            raise _absent(name, headers)


def _absent(name: str, headers: Headers) -> Problem:
    return Problem(404, "not_found", "VARIABLE_NOT_FOUND", f"There is nothing at {quoted(name)}.", headers)


def _state_token(response: Any) -> Headers:
    return [(b"runvars-state-token", token.encode())] if (token := response.state_token) else []


def _unquoted(segment: bytes) -> str:
    try:
        return (unquote_to_bytes(segment) if b"%" in segment else segment).decode()
    except UnicodeDecodeError:
        raise Refusal(Reason.INVALID_NAME, "The path is not percent-encoded UTF-8.") from None


def _revision_asked_for(headers: dict[bytes, bytes]) -> int | None:
    match, none_match = headers.get(b"if-match"), headers.get(b"if-none-match")
    if b"if-unmodified-since" in headers:
        raise invalid("A variable has no date to compare with If-Unmodified-Since; use If-Match.")
    if none_match is None and match is None:
        return None
    if none_match == b"*" and match is None:
        return 0
    if none_match is None and (etag := _ETAG.fullmatch(match or b"")):
        return int(etag[2])
    raise invalid('A write takes either If-Match with one ETag, such as "7", or If-None-Match: *.')


def _fill(exchange: Exchange, allowed: tuple[str, ...], context: Any, beside_name: Any) -> None:
    """Set the fields that the headers and the query stand for."""
    exchange.fill(context)
    if not exchange.scope["query_string"]:
        return
    seen = set()
    for name, text in exchange.query():
        if name not in allowed:
            raise invalid(f"There is no query parameter {quoted(name)} here; there are {', '.join(allowed)}.")
        holder = context if hasattr(context, name) else beside_name
        present = getattr(holder, name)
        if hasattr(present, "append"):
            present.append(text)
            continue
        if name in seen:
            raise invalid(f"The query has {name} twice.")
        seen.add(name)
        try:
            setattr(holder, name, _FLAGS[text.lower()] if isinstance(present, bool) else type(present)(text))
        except (KeyError, ValueError):
            wanted = "true or false" if isinstance(present, bool) else "a whole number in its range"
            raise invalid(f"The query's {name} is {quoted(text)}, which is not {wanted}.") from None
