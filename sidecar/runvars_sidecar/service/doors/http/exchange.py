"""One request and its response."""

import codecs
import urllib.parse
from typing import Any

from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.identities import Identity
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.service.backlog import LARGE_REPLY
from runvars_sidecar.service.budget import Account
from runvars_sidecar.service.call import overloaded
from runvars_sidecar.service.doors.http.connections import Connection
from runvars_sidecar.service.doors.http.problems import Headers, Problem, caller_left, invalid, problem_of
from runvars_sidecar.service.turns import LARGE_REQUEST

JSON = b"application/json"
_NEVER_CACHED = (b"cache-control", b"no-store")
_CONTEXT_HEADERS = (
    (b"runvars-caller", "caller"),
    (b"idempotency-key", "idempotency_key"),
    (b"runvars-state-token", "state_token"),
)


class Exchange:
    """It has `peer` and `read` as a gRPC call does, so that the two wait their turn to be received in one way."""

    __slots__ = ("_cycle", "_limits", "_uploads", "connection", "has_begun", "headers", "identity", "most", "scope")

    identity: Identity

    def __init__(self, scope: Any, limits: Limits, uploads: Account) -> None:
        self.scope, self._limits = scope, limits
        self.connection: Connection = scope["state"]["connection"]
        self._cycle: Any = self.connection.running
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.most = limits.max_request_bytes
        """The longest body."""
        self.has_begun = False
        self._uploads = uploads

    def peer(self) -> str:
        return str(self.scope["client"])

    def header(self, name: bytes) -> str:
        """Its value, or the empty string."""
        try:
            return self.headers.get(name, b"").decode()
        except UnicodeDecodeError:
            raise invalid(f"The header {name.decode().title()} is not UTF-8.") from None

    def timeout(self) -> float | None:
        """The seconds that the caller allows."""
        text = self.headers.get(b"connect-timeout-ms")
        if text is not None and not (text.isdigit() and len(text) <= 10):
            raise invalid("Connect-Timeout-Ms must be a number of up to 10 digits.")
        return None if text is None else int(text) / 1000

    def query(self) -> list[tuple[str, str]]:
        try:
            text = self.scope["query_string"]
            return urllib.parse.parse_qsl(text.decode(), keep_blank_values=True, errors="strict") if text else []
        except UnicodeDecodeError:
            raise invalid("The query is not percent-encoded UTF-8.") from None

    def fill(self, message: Any) -> None:
        """Set the fields of a request or its context that headers stand for, where it has them and they are empty."""
        headers = self.headers
        for header, field in _CONTEXT_HEADERS:
            if header in headers and getattr(message, field, None) == "":
                setattr(message, field, self.header(header))
        if headers.get(b"idempotency-key") == b"":
            raise invalid("Idempotency-Key is empty, so a repeat would be applied again. Give a key, or leave it out.")

    def stated_length(self) -> int | None:
        """The body's, unless it comes in chunks."""
        return None if b"transfer-encoding" in self.headers else int(self.headers.get(b"content-length", 0))

    async def next_part(self) -> tuple[bytes, bool]:
        """Some of the body, and whether more follows."""
        if b"content-encoding" in self.headers and (encoding := self.header(b"content-encoding")) != "identity":
            raise problem_of(invalid(f"The body is compressed with {quoted(encoding)}; send it as it is."), 415)
        message = await self._cycle.receive()
        if message["type"] != "http.request":
            raise invalid("The connection closed before the end of the body.")
        return message["body"], message["more_body"]

    def small_body(self) -> bytes | None:
        """The body, if it is small and has all arrived, as most have by now. Otherwise it must be `read`."""
        body = self._cycle.body
        if self._cycle.more_body or len(body) > LARGE_REQUEST or b"content-encoding" in self.headers:
            return None
        self.check_size(len(body))
        self._cycle.body = bytearray()
        return bytes(body).removeprefix(codecs.BOM_UTF8)

    async def read(self) -> bytes:
        """The whole body."""
        self.check_size(self.stated_length() or 0)
        body, has_more = await self.next_part()
        if has_more:
            body = await self._read_rest(body)
        self.check_size(len(body))
        return body.removeprefix(codecs.BOM_UTF8)

    async def _read_rest(self, first: bytes) -> bytes:
        """A sender may stall, so what has come of its body counts against a bound until the rest has."""
        parts, size, has_more = [first], 0, True
        try:
            while has_more:
                size += len(parts[-1])
                self._uploads.add(self, len(parts[-1]))
                self.check_size(size)
                if size > LARGE_REQUEST and self._uploads.free < 0:
                    raise overloaded("requests that have only partly arrived")
                part, has_more = await self.next_part()
                parts.append(part)
            return b"".join(parts)
        finally:
            self._uploads.add(self, -size)
            parts.clear()

    def check_no_body(self) -> None:
        """A scope or path that was put there and ignored would have the call do something else."""
        if self.stated_length() != 0:
            raise invalid(f"A {self.scope['method']} takes no body; use query parameters.")

    def check_still_there(self) -> None:
        if self.connection.has_left:
            raise caller_left()

    def check_size(self, size: int) -> None:
        if size > self.most:
            raise problem_of(self._limits.exceeded("max_request_bytes", "The request"), 413)

    async def begin(self, content_type: bytes, headers: Headers) -> None:
        """Send the head of a response whose body goes in chunks."""
        if self.scope["http_version"] == "1.0":
            raise problem_of(invalid("The response has to go in chunks, so ask with HTTP/1.1."), 426)
        self.has_begun = True
        headers = [(b"content-type", content_type), _NEVER_CACHED, *headers]
        await self._cycle.send({"type": "http.response.start", "status": 200, "headers": headers})

    async def write(self, data: bytes, *, is_last: bool = False) -> None:
        await self._cycle.send({"type": "http.response.body", "body": data, "more_body": not is_last})
        if self.connection.backlog.size:
            self.connection.count_unread()

    async def respond(self, body: bytes, headers: Headers, status: int = 200, content_type: bytes = JSON) -> None:
        """Send the whole response, which is 204 if it has no body."""
        if body:
            headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body)), _NEVER_CACHED, *headers]
        self.has_begun, status = True, status if body else 204
        if len(body) > LARGE_REPLY or status >= 300 or not self.connection.respond_at_once(status, headers, body):
            await self._cycle.send({"type": "http.response.start", "status": status, "headers": headers})
            await self.write(body, is_last=True)

    async def break_off(self) -> None:
        """Only a broken connection tells the caller that the body is not whole."""
        self.connection.transport.abort()
        while (await self._cycle.receive())["type"] != "http.disconnect":
            pass

    async def refuse(self, problem: Problem) -> None:
        if self.has_begun:
            await self.break_off()
            return
        if self._cycle.waiting_for_100_continue:  # The next request would be taken for the unsent body.
            problem.headers.append((b"connection", b"close"))
        # Connect's clients read an error only under the plain type.
        content_type = JSON if b"connect-protocol-version" in self.headers else b"application/problem+json"
        await self.respond(problem.body(), problem.headers, problem.status, content_type)
