"""Requests from bytes and responses to bytes, for the doors that speak gRPC."""

from typing import Any

from google.protobuf.message import DecodeError, Message

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import REPLY_BYTES, reply_too_large
from runvars_sidecar.service.call import Call


def parsed(request_type: Any, data: bytes) -> Any:
    """The request in these bytes."""
    try:
        return request_type.FromString(data)
    except DecodeError:
        message = f"The request is not a {request_type.__name__}, or has text that is not UTF-8."
        raise Refusal(Reason.INVALID_REQUEST, message) from None


def encoded(call: Call, response: Message) -> bytes:
    """The response's bytes, unless a stock stub could not receive them. A write was checked before it committed."""
    data = response.SerializeToString()
    if len(data) > REPLY_BYTES and not call.rpc.writes:
        raise reply_too_large(len(data))
    return data
