"""Where a paged call goes on. Any sidecar can read a token, since it holds all that is needed."""

import base64
from typing import Any

import msgspec

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import MIB

PAGE_BYTES = 3 * MIB + MIB // 2
"""What a page's contents may take. The rest of a message is for its tokens."""


def encode(position: object) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(position)).decode()


def decode(token: str, shape: Any) -> Any:
    """The position in a token, which must have the type `shape`."""
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(token), type=shape)
    except (ValueError, msgspec.MsgspecError):
        raise foreign() from None


def foreign() -> Refusal:
    """The refusal for a token that this call did not give out."""
    message = "The page token is not from this request; pass next_page_token unchanged, with the same request."
    return Refusal(Reason.INVALID_REQUEST, message)
