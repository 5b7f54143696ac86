"""Reads what a request brings to an evaluation."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from runvars.v1 import context_pb2
from runvars_sidecar.expressions import jq_syntax
from runvars_sidecar.expressions.inputs import JQ_STATE, Inputs, Kind, Source
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.operations import Mutation

_TAKEN = frozenset({"data", "env", "ENV", "__loc__", *JQ_STATE})


def source_of(operand: Any) -> Source | bytes | None:
    """What there is to evaluate, or else the literal's unchecked JSON, or None if the operand was left out."""
    field = operand.WhichOneof("source")
    if field is None:
        return None
    if field == "json":
        literal: bytes = operand.json
        return literal
    if field == "string_value":
        return msgspec.json.encode(operand.string_value)
    return Source(Kind(field), getattr(operand, field))


def callers_inputs(context: context_pb2.CallContext, limits: Limits) -> Inputs:
    """The inputs that come from the caller rather than from the execution."""
    inputs = Inputs()
    if context.data_json:
        inputs.data = values.compact(context.data_json, "data_json", limits)
    if context.jq.task_input_json:
        inputs.jq_input = values.compact(context.jq.task_input_json, "task_input_json", limits)
    for name, text in context.jq.bindings_json.items():
        if name in _TAKEN or not re.fullmatch(jq_syntax.NAME, name):
            fault = "is one of jq's own names" if name in _TAKEN else "is not a jq name such as item, with no $"
            raise Refusal(Reason.INVALID_REQUEST, f"The binding {quoted(name)} {fault}; choose another.")
        inputs.jq_names[name] = values.compact(text, f"The binding {quoted(name)}", limits)
    inputs.jq_names["env"] = values.object_of(
        {key: values.string(text) for key, text in sorted(context.jq.env.items())}
    )
    return inputs


def check_total(mutations: Iterable[Mutation], limits: Limits) -> None:
    """Refuse to store more in one call than a request could have carried, which would block Redis for too long."""
    size = 0
    for mutation in mutations:
        size += len(mutation.value)
        if size > limits.max_request_bytes:
            raise limits.exceeded("max_request_bytes", "What this call would store", size)
