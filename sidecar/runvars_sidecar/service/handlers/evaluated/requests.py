"""Reads what a request brings to an evaluation."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from runvars.v1 import context_pb2, evaluation_pb2
from runvars_sidecar.expressions import jq_syntax
from runvars_sidecar.expressions.inputs import JQ_STATE, Inputs, Kind, Source
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import KIB, Limits
from runvars_sidecar.model.operations import Mutation
from runvars_sidecar.service.call import Call
from runvars_sidecar.service.handlers import mutation_forms

_TAKEN = frozenset({"data", "env", "ENV", "__loc__", *JQ_STATE})
_KINDS = {kind.value: kind for kind in Kind}
_NAME = Kind.NAME
_LARGEST_FORESEEN = 16 * KIB

Form = tuple[Source | str, Source | bytes | None]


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
    return Source(_KINDS[field], getattr(operand, field))


def forms_of(asked: Sequence[mutation_forms.Requested]) -> tuple[list[Form], tuple[Source, ...]]:
    """Each mutation's name and operand, and in order those of them that are to be evaluated."""
    forms: list[Form] = []
    sources = []
    for _, target, operand in asked:
        name = Source(_NAME, template) if (template := target.name_template) else target.name
        if type(name) is Source:
            sources.append(name)
        if type(value := source_of(operand)) is Source:
            sources.append(value)
        forms.append((name, value))
    return forms, tuple(sources)


def task_parts(request: evaluation_pb2.RunTaskRequest) -> tuple[dict[str, Source], tuple[str, ...]]:
    """A task's sources by part, and what of JQ_STATE its reply needs whole."""
    sources = {"set": Source(Kind.JQ, request.set_json)} if request.HasField("set_json") else {}
    for part, document in (("output.as", request.output_as_json), ("export.as", request.export_as_json)):
        if document:
            sources[part] = Source(Kind.JQ, jq_syntax.with_bare_program(document))
    return sources, () if "export.as" in sources else ("context",)


def foreseen(call: Call, limits: Limits) -> tuple[tuple[Source, ...], tuple[str, ...]]:
    """The same for any small write that has not been started yet. Other calls have none."""
    if call.size <= _LARGEST_FORESEEN and call.rpc.name == "RunTask":
        sources, whole_state = task_parts(call.request)
        return tuple(sources.values()), whole_state
    if call.size <= _LARGEST_FORESEEN and call.rpc.name in mutation_forms.RPC_NAMES:
        return forms_of(mutation_forms.requested(call, limits))[1], ()
    return (), ()


def callers_inputs(context: context_pb2.CallContext, limits: Limits) -> Inputs:
    """The inputs that come from the caller rather than from the execution."""
    inputs = Inputs(jq_names={"env": "{}"})
    if data := context.data_json:
        inputs.data = values.compact(data, "data_json", limits)
    if not context.HasField("jq"):
        return inputs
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
