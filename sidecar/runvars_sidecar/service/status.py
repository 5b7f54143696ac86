"""What travels beside the messages: a call's headers, and a refusal as a status with trailers."""

from typing import Any, NoReturn

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from runvars_sidecar.model.errors import Reason, Refusal

Context = grpc.aio.ServicerContext[Any, Any]

_REASONS = {
    StatusCode.INVALID_ARGUMENT: (
        Reason.INVALID_REQUEST,
        Reason.INVALID_NAME,
        Reason.INVALID_VALUE,
        Reason.EXPRESSION_FAILED,
        Reason.NON_DETERMINISTIC,
        Reason.IDEMPOTENCY_KEY_REUSED,
        Reason.LIMIT_EXCEEDED,
    ),
    StatusCode.FAILED_PRECONDITION: (
        Reason.TYPE_MISMATCH,
        Reason.EXECUTION_COMPLETED,
        Reason.EXECUTION_EXPIRED,
        Reason.UNSUPPORTED_FORMAT,
    ),
    StatusCode.ABORTED: (Reason.REVISION_MISMATCH,),
    StatusCode.NOT_FOUND: (Reason.EXECUTION_NOT_FOUND,),
    StatusCode.ALREADY_EXISTS: (Reason.EXECUTION_EXISTS,),
    StatusCode.OUT_OF_RANGE: (Reason.NUMBER_OUT_OF_RANGE, Reason.HISTORY_TRIMMED),
    StatusCode.RESOURCE_EXHAUSTED: (Reason.OVERLOADED, Reason.STORE_FULL),
    StatusCode.UNAVAILABLE: (Reason.STORE_UNAVAILABLE,),
    StatusCode.UNKNOWN: (Reason.OUTCOME_UNKNOWN,),
    StatusCode.DATA_LOSS: (Reason.STATE_LOST,),
    StatusCode.UNAUTHENTICATED: (Reason.BAD_TOKEN,),
    StatusCode.DEADLINE_EXCEEDED: (Reason.DEADLINE_EXCEEDED,),
    StatusCode.INTERNAL: (Reason.INTERNAL,),
}
STATUS_OF = {reason: code for code, reasons in _REASONS.items() for reason in reasons}

# Trailers carry the message twice, once percent-encoded, and clients refuse more than 8 KiB of them.
_LONGEST_MESSAGE_BYTES = 1500


async def abort(context: Context, refusal: Refusal) -> NoReturn:
    """End the RPC with the refusal's status, its ErrorInfo and the plain trailer."""
    code, reason = STATUS_OF[refusal.reason], refusal.reason.value
    message = refusal.message.encode()[:_LONGEST_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=reason, domain="runvars", metadata=refusal.metadata))
    await context.abort(
        code, message, (("runvars-reason", reason), ("grpc-status-details-bin", status.SerializeToString()))
    )


def headers(context: Context) -> dict[str, Any]:
    """The call's metadata."""
    return dict(context.invocation_metadata() or ())
