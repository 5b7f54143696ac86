"""What makes two requests under one idempotency key the same."""

import functools
import hashlib
from typing import Any

import msgspec

from runvars_sidecar.service.call import Call
from runvars_sidecar.store.commands import Receipt

# With first_wins these may differ, wherever they are in the request.
_OPERANDS = frozenset(
    {"value", "by", "if_revision", "json", "reason", "workflow_input_json", "labels"}
    | {"set_json", "result_json", "output_as_json", "export_as_json"}
)
_HOLDERS = frozenset({"variable", "mutations", "rows"})


def receipt_of(call: Call, key: str) -> Receipt:
    """The digests of a request that has an idempotency key. They are stored, so they must never change."""
    request = type(call.request)()
    request.CopyFrom(call.request)
    context = request.context
    jq = (context.jq.task_input_json, sorted(context.jq.bindings_json.items())) if context.HasField("jq") else ("", [])
    inputs = msgspec.msgpack.encode((context.data_json, *jq))
    first_wins, is_secret = context.first_wins, context.secret
    request.ClearField("context")
    method = call.rpc.name.encode()
    whole = _digest(method + b" secret" * is_secret + inputs + request.SerializeToString(deterministic=True))
    _clear_operands(request)
    shape = _digest(method + request.SerializeToString(deterministic=True))
    return Receipt(_digest(msgspec.msgpack.encode((call.scope, call.node, key))), shape, whole, first_wins)


@functools.cache
def _fields_of(kind: Any) -> tuple[list[str], list[str]]:
    """The operands that a kind of message can have, and its fields that hold more."""
    fields = kind.fields_by_name
    return [name for name in fields if name in _OPERANDS], [name for name in fields if name in _HOLDERS]


def _clear_operands(message: Any) -> None:
    operands, holders = _fields_of(message.DESCRIPTOR)
    for name in operands:
        message.ClearField(name)
    for name in holders:
        if name != "variable":
            for inner in getattr(message, name):
                _clear_operands(inner)
        elif message.HasField(name):
            _clear_operands(message.variable)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()
