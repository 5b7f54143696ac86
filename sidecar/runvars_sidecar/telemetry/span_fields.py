"""The fields of an OTLP Span, encoded. Protobuf takes fields in any order, so a span is these joined."""

import re
from collections.abc import Callable

from runvars_sidecar.telemetry.wire import nested, string, varint

_MOST_NAME_CHARACTERS = 512
_MOST_VALUE_CHARACTERS = 1024
_MOST_SEGMENTS = 64
_MOST_STATE_CHARACTERS = 512
_MOST_STATE_MEMBERS = 32
_STATE_MEMBER = re.compile(r"[a-z0-9][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{1,256}")

# Field numbers of Span.
_TRACE_STATE, _NAME, _ATTRIBUTES, _STATUS = 3, 5, 9, 15
_KIND_SERVER = b"\x30\x02"
_STATUS_ERROR = b"\x18\x02"


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _attribute(key: str, any_value: bytes) -> bytes:
    return nested(_ATTRIBUTES, string(1, key) + nested(2, any_value))


def text_attribute(key: str, most: int = _MOST_NAME_CHARACTERS) -> Callable[[str], bytes]:
    """The encoder of an attribute that is cut at `most` characters, and left out when empty."""
    encoded_key = string(1, key)

    def encode(text: str) -> bytes:
        return nested(_ATTRIBUTES, encoded_key + nested(2, string(1, _shortened(text, most)))) if text else b""

    return encode


execution = text_attribute("runvars.execution.id")
node = text_attribute("runvars.node")
variable = text_attribute("runvars.variable.name")
value = text_attribute("runvars.variable.value", _MOST_VALUE_CHARACTERS)


def segment(text: str) -> bytes:
    """One element of a scope."""
    return nested(1, string(1, _shortened(text, _MOST_NAME_CHARACTERS)))


def scope(segments: tuple[str, ...]) -> bytes:
    """The scope as an array, which is left out for the whole run."""
    if len(segments) > _MOST_SEGMENTS:
        segments = (*segments[:_MOST_SEGMENTS], "…")
    return _attribute("runvars.scope", nested(5, b"".join(map(segment, segments)))) if segments else b""


def revision(number: int) -> bytes:
    """The revision, which is left out if it is 0. The number's varint comes last."""
    return _attribute("runvars.revision", b"\x18" + varint(number)) if number else b""


def kind_of_call(call: tuple[str, str, str]) -> bytes:
    """All that follows from the method, the operation and the outcome."""
    rpc, operation, outcome = call
    method = f"runvars.v1.VariableService/{rpc}"
    refused = outcome not in ("ok", "replayed")
    attributes = {
        "rpc.system.name": "grpc",
        "rpc.method": method,
        "error.type": outcome if refused else "",
        "runvars.operation": operation,
        "runvars.outcome": outcome,
    }
    status = nested(_STATUS, _STATUS_ERROR if refused else b"")
    encoded = b"".join(text_attribute(key)(text) for key, text in attributes.items())
    return string(_NAME, method) + _KIND_SERVER + status + encoded


def trace_state(header: str) -> bytes:
    """A tracestate header, less the members past W3C's limits. A malformed one is left out."""
    if len(header) > _MOST_STATE_CHARACTERS:
        header = header[: _MOST_STATE_CHARACTERS + 1].rpartition(",")[0]
    members = [member for part in header.split(",") if (member := part.strip(" \t"))][:_MOST_STATE_MEMBERS]
    return string(_TRACE_STATE, ",".join(members)) if all(map(_STATE_MEMBER.fullmatch, members)) else b""
