"""The mutation RPCs and Apply are one thing in several shapes. This reads their requests and builds their replies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from runvars.v1 import mutation_pb2
from runvars_sidecar.model import operations
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.operations import Operation
from runvars_sidecar.service.call import Call
from runvars_sidecar.store.outcomes import Written

Requested = tuple[Operation, mutation_pb2.Target, Any]
"""One mutation as it was asked for, with its Operand as messages.py parses it."""


class _Form(NamedTuple):
    operation: Operation
    operand_field: str
    response: Any


_NO_OPERAND = mutation_pb2.Operand()
_FORMS = {
    "Set": _Form(operations.SET, "value", mutation_pb2.SetResponse),
    "Increment": _Form(operations.INCREMENT, "by", mutation_pb2.IncrementResponse),
    "Append": _Form(operations.APPEND, "value", mutation_pb2.AppendResponse),
    "Merge": _Form(operations.MERGE, "value", mutation_pb2.MergeResponse),
    "Delete": _Form(operations.DELETE, "", mutation_pb2.DeleteResponse),
}
RPC_NAMES = [*_FORMS, "Apply"]


def requested(call: Call, limits: Limits) -> Sequence[Requested]:
    """The call's mutations, in order."""
    request = call.request
    if form := _FORMS.get(call.rpc.name):
        operation, field, _ = form
        return ((operation, request.variable, getattr(request, field) if field else _NO_OPERAND),)
    count = len(request.mutations)
    if count > limits.max_mutations:
        raise limits.exceeded("max_mutations", "The number of mutations", count)
    if not count:
        raise Refusal(Reason.INVALID_REQUEST, "Apply has no mutations; give at least one.")
    return [(operations.operation_of(each.operation), each.variable, each.value) for each in request.mutations]


def without_operands(call: Call, asked: Sequence[Requested], limits: Limits) -> Sequence[Requested]:
    """Free the request's own copy of each operand, and return what is left. Protobuf frees only whole messages."""
    for _, _, operand in asked:
        operand.Clear()
    call.request = type(call.request).FromString(call.request.SerializeToString())
    call.context = call.request.context
    return requested(call, limits)


def memo_entry(name: str, evaluated_operand: bytes) -> tuple[bytes, bytes]:
    """What the memo of evaluated mutations has for each: its name as JSON, and its operand unless that is a literal."""
    return msgspec.json.encode(name), evaluated_operand


def read_memo(memo: Sequence[bytes]) -> list[tuple[str, bytes]]:
    return [(msgspec.json.decode(name), operand) for name, operand in zip(memo[::2], memo[1::2], strict=True)]


def answer(
    call: Call, asked: Sequence[Requested], outcome: Written, token: str, evaluated: Sequence[tuple[str, bytes]] = ()
) -> None:
    """Reply with a write's outcome. `evaluated` is what its memo says, if it has one."""
    form, revision, replayed = _FORMS.get(call.rpc.name), outcome.revision, outcome.replayed
    response: Any = (form.response if form else mutation_pb2.ApplyResponse)()
    response.state_token = token
    for i, done in enumerate(outcome.results):
        result = response.result if form else response.results.add()
        operation, target, _ = asked[i]
        if evaluated:
            result.name, result.value_json = evaluated[i]
        else:
            result.name = target.name
        result.revision = revision
        if done.earlier_node is not False:
            result.existed = True
        if replayed:
            result.replayed = True
        if done.distance < len(call.scope):
            result.scope.extend(call.scope[: len(call.scope) - done.distance])
        if done.total:
            result.value_json = done.total
        if operation.length:
            result.length = operation.length(done.length_before)
    call.succeed(response, revision, replayed)
