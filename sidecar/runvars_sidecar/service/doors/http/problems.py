"""Refusals as the problem details of RFC 9457."""

from collections.abc import Sequence
from http import HTTPStatus

import msgspec

from runvars_sidecar.model.errors import STATUS_OF, Reason, Refusal

Headers = list[tuple[bytes, bytes]]

_HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ABORTED": 409,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNKNOWN": 500,
    "INTERNAL": 500,
    "DATA_LOSS": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
"""For each gRPC status, as the Connect protocol has it."""


class Problem(Exception):
    """`code` and `message` are the fields that a Connect client reads."""

    def __init__(
        self, status: int, code: str, reason: str, message: str, headers: Sequence[tuple[bytes, bytes]] = ()
    ) -> None:
        super().__init__(message)
        self.status, self.headers = status, list(headers)
        self.fields: dict[str, object] = {"reason": reason, "detail": message, "code": code, "message": message}

    def body(self) -> bytes:
        return msgspec.json.encode({"title": HTTPStatus(self.status).phrase, "status": self.status} | self.fields)


def problem_of(refusal: Refusal, status: int | None = None) -> Problem:
    """`status` stands in for the reason's usual one."""
    code = STATUS_OF[refusal.reason]
    headers = [(b"www-authenticate", b"Bearer")] if refusal.reason is Reason.BAD_TOKEN else []
    problem = Problem(status or _HTTP_STATUS[code], code.lower(), refusal.reason.value, refusal.message, headers)
    if refusal.metadata:
        problem.fields["metadata"] = refusal.metadata
    return problem


def invalid(message: str) -> Refusal:
    """The refusal for a request that cannot be understood."""
    return Refusal(Reason.INVALID_REQUEST, message)


def caller_left() -> Refusal:
    """The refusal for a caller who has closed its half of the connection, in case it still reads."""
    return Refusal(
        Reason.DEADLINE_EXCEEDED, "The caller closed its half of the connection; keep it open to wait longer."
    )


def wrong_method(allowed: Sequence[str]) -> Problem:
    """The problem for a method that the path does not have."""
    methods = ", ".join(allowed)
    message = f"This path takes only {methods}."
    return Problem(405, "unimplemented", Reason.INVALID_REQUEST.value, message, [(b"allow", methods.encode())])
