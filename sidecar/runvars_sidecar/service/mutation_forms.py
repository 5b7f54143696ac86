"""The five mutation RPCs and Apply are one thing in six shapes. This reads their requests and builds their replies."""

from collections.abc import Sequence
from typing import Any

from runvars.v1 import mutation_pb2
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.service.call import Call
from runvars_sidecar.store.commands import APPEND, DELETE, INCREMENT, MERGE, SET

Asked = tuple[int, mutation_pb2.Target, mutation_pb2.Operand]
"""One mutation as it was asked for."""

_NO_OPERAND = mutation_pb2.Operand()
_FORMS: dict[str, tuple[int, Any]] = {
    "Set": (SET, mutation_pb2.SetResponse),
    "Increment": (INCREMENT, mutation_pb2.IncrementResponse),
    "Append": (APPEND, mutation_pb2.AppendResponse),
    "Merge": (MERGE, mutation_pb2.MergeResponse),
    "Delete": (DELETE, mutation_pb2.DeleteResponse),
}


def asked(call: Call, limits: Limits) -> Sequence[Asked]:
    """The call's mutations, in order."""
    request = call.request
    if form := _FORMS.get(call.rpc.name):
        operation = form[0]
        operand = request.by if operation == INCREMENT else _NO_OPERAND if operation == DELETE else request.value
        return ((operation, request.variable, operand),)
    count = len(request.mutations)
    if count > limits.max_mutations:
        raise limits.exceeded("max_mutations", "The number of mutations", count)
    if not count:
        raise Refusal(Reason.INVALID_REQUEST, "Apply has no mutations; give at least one.")
    mutations = [(each.operation or SET, each.variable, each.value) for each in request.mutations]
    if unknown := [operation for operation, _, _ in mutations if not SET <= operation <= DELETE]:
        raise Refusal(Reason.INVALID_REQUEST, f"There is no operation {unknown[0]}; upgrade the sidecar.")
    return mutations


def answer(call: Call, outcome: list[Any], token: str, evaluated: Sequence[tuple[str, str]] = ()) -> None:
    """Reply with a write's outcome. `evaluated` has each mutation's name and evaluated operand, or "" for a literal."""
    _, revision, results, _, replayed = outcome
    form = _FORMS.get(call.rpc.name)
    response: Any = (form[1] if form else mutation_pb2.ApplyResponse)()
    response.state_token = token
    for i, (distance, earlier_node, figure) in enumerate(results):
        result = response.result if form else response.results.add()
        operation, name = call.steps[i][:2]
        if evaluated:
            name, result.value_json = evaluated[i]
        result.name = name
        result.revision = revision
        if earlier_node is not False:
            result.existed = True
        if replayed:
            result.replayed = True
        if distance < len(call.scope):
            result.scope.extend(call.scope[: len(call.scope) - distance])
        if operation == "increment":
            result.value_json = figure
        elif operation == "append":
            result.length = figure + 1
    call.succeed(response, revision, replayed)
