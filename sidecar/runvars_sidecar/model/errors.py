"""Why a call is refused."""

import enum
from collections.abc import Mapping


class Reason(enum.StrEnum):
    """The proto's ErrorReason without its prefix, as it goes on the wire."""

    INVALID_REQUEST = "INVALID_REQUEST"
    INVALID_NAME = "INVALID_NAME"
    INVALID_VALUE = "INVALID_VALUE"
    EXPRESSION_FAILED = "EXPRESSION_FAILED"
    NON_DETERMINISTIC = "NON_DETERMINISTIC"
    IDEMPOTENCY_KEY_REUSED = "IDEMPOTENCY_KEY_REUSED"
    LIMIT_EXCEEDED = "LIMIT_EXCEEDED"
    TYPE_MISMATCH = "TYPE_MISMATCH"
    EXECUTION_COMPLETED = "EXECUTION_COMPLETED"
    EXECUTION_EXPIRED = "EXECUTION_EXPIRED"
    REVISION_MISMATCH = "REVISION_MISMATCH"
    EXECUTION_NOT_FOUND = "EXECUTION_NOT_FOUND"
    EXECUTION_EXISTS = "EXECUTION_EXISTS"
    NUMBER_OUT_OF_RANGE = "NUMBER_OUT_OF_RANGE"
    HISTORY_TRIMMED = "HISTORY_TRIMMED"
    OVERLOADED = "OVERLOADED"
    STORE_FULL = "STORE_FULL"
    STORE_UNAVAILABLE = "STORE_UNAVAILABLE"
    OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN"
    STATE_LOST = "STATE_LOST"
    BAD_TOKEN = "BAD_TOKEN"
    DEADLINE_EXCEEDED = "DEADLINE_EXCEEDED"
    UNSUPPORTED_FORMAT = "UNSUPPORTED_FORMAT"
    INTERNAL = "INTERNAL"
    RESULT_TRIMMED = "RESULT_TRIMMED"
    PERMISSION_DENIED = "PERMISSION_DENIED"
    SECRET_WITHHELD = "SECRET_WITHHELD"
    ENCRYPTION_KEY_MISSING = "ENCRYPTION_KEY_MISSING"
    DATA_ALTERED = "DATA_ALTERED"


UNREADABLE = (Reason.DATA_ALTERED, Reason.ENCRYPTION_KEY_MISSING)
"""Why something that is stored can't be opened."""

_REASONS = {
    "INVALID_ARGUMENT": (
        Reason.INVALID_REQUEST,
        Reason.INVALID_NAME,
        Reason.INVALID_VALUE,
        Reason.EXPRESSION_FAILED,
        Reason.NON_DETERMINISTIC,
        Reason.IDEMPOTENCY_KEY_REUSED,
        Reason.LIMIT_EXCEEDED,
    ),
    "FAILED_PRECONDITION": (
        Reason.TYPE_MISMATCH,
        Reason.EXECUTION_COMPLETED,
        Reason.EXECUTION_EXPIRED,
        Reason.UNSUPPORTED_FORMAT,
        Reason.SECRET_WITHHELD,
        Reason.ENCRYPTION_KEY_MISSING,
    ),
    "ABORTED": (Reason.REVISION_MISMATCH,),
    "NOT_FOUND": (Reason.EXECUTION_NOT_FOUND,),
    "ALREADY_EXISTS": (Reason.EXECUTION_EXISTS,),
    "OUT_OF_RANGE": (Reason.NUMBER_OUT_OF_RANGE, Reason.HISTORY_TRIMMED, Reason.RESULT_TRIMMED),
    "RESOURCE_EXHAUSTED": (Reason.OVERLOADED, Reason.STORE_FULL),
    "UNAVAILABLE": (Reason.STORE_UNAVAILABLE,),
    "UNKNOWN": (Reason.OUTCOME_UNKNOWN,),
    "DATA_LOSS": (Reason.STATE_LOST, Reason.DATA_ALTERED),
    "PERMISSION_DENIED": (Reason.PERMISSION_DENIED,),
    "UNAUTHENTICATED": (Reason.BAD_TOKEN,),
    "DEADLINE_EXCEEDED": (Reason.DEADLINE_EXCEEDED,),
    "INTERNAL": (Reason.INTERNAL,),
}
STATUS_OF = {reason: code for code, reasons in _REASONS.items() for reason in reasons}
"""The name of each reason's gRPC status."""


class Refusal(Exception):
    """A call's failure, as its caller will see it.

    The message may quote the caller's values, so it belongs in the reply and never in a span or log.
    `resend` says that the cause may pass and that sending the call again under its retry identity is safe.
    """

    unquoted = ""
    """The message for a secret call, if the usual one quotes the call's own value."""

    def __init__(
        self, reason: Reason, message: str, metadata: Mapping[str, str] | None = None, *, resend: bool = False
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.metadata = metadata or {}
        self.resend = resend


def passing(reason: Reason, cause: str) -> Refusal:
    """The refusal for a cause that may pass, such as "Redis cannot be used". It asks for a resend."""
    if reason is Reason.OUTCOME_UNKNOWN:
        message = f"The write may or may not have been applied: {cause}. Repeat it only under an idempotency key."
    else:
        message = f"{cause[0].upper()}{cause[1:]}. Nothing was applied; back off and try again."
    return Refusal(reason, message, {"cause": cause}, resend=True)


class StartupError(Exception):
    """The sidecar cannot serve as it is configured. The message names the fix."""


def quoted(text: str, most: int = 80) -> str:
    """A user's text for a message: short, and with its control characters escaped."""
    return repr(text if len(text) <= most else text[:most] + "…")
