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
from runvars_sidecar.service.handlers import writes
from runvars_sidecar.store.format import codec
from runvars_sidecar.store.format.constants import Form
from runvars_sidecar.store.outcomes import Written

Requested = tuple[Operation, mutation_pb2.Target, Any]
"""One mutation as it was asked for, with its Operand as messages.py parses it."""

Evaluated = tuple[list[str], bytes]
"""The steps of a mutation's name, and its operand unless that is a literal."""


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


def memo_entry(steps: list[str], evaluated_operand: bytes) -> tuple[bytes, bytes]:
    """What the memo of evaluated mutations has for each.

    That is its name as JSON, or the name's steps if there are several, and its operand unless that is a literal.
    """
    return msgspec.json.encode(steps if len(steps) > 1 else steps[0]), evaluated_operand


def read_memo(memo: Sequence[bytes]) -> list[Evaluated]:
    names = [msgspec.json.decode(name) for name in memo[::2]]
    return [([name] if type(name) is str else name, value) for name, value in zip(names, memo[1::2], strict=True)]


def answer(
    asked: Sequence[Requested], evaluated: Sequence[Evaluated], call: Call, outcome: Written, token: str
) -> None:
    """Reply with a write's outcome. `evaluated` is empty if its names and operands were all literal."""
    form, revision, replayed = _FORMS.get(call.rpc.name), outcome.revision, outcome.replayed
    response: Any = (form.response if form else mutation_pb2.ApplyResponse)()
    response.state_token = token
    to_load = []
    if outcome.secrecy:
        call.mask_steps()
    for i, done in enumerate(outcome.results):
        result = response.result if form else response.results.add()
        operation, target, _ = asked[i]
        if evaluated:
            steps, result.value_json = evaluated[i]
        else:
            steps = target.name.split(".")
        result.name = steps[0]
        if len(steps) > 1 or target.path:
            result.path.extend([*steps[1:], *target.path])
        result.revision = revision
        if done.earlier_node is not False:
            result.existed = True
        if replayed:
            result.replayed = True
        if done.distance < len(call.scope):
            result.scope.extend(call.scope[: len(call.scope) - done.distance])
        if done.total:
            is_plain = done.total[0] != Form.SEALED and not call.dispatcher.runtime.store.keyring
            result.value_json = done.total if is_plain else _decoded(call, outcome, done.total, steps[0])
        if operation.gives_a_length:
            result.length = done.length_before + done.growth
        if done.taken and (taken := _decoded(call, outcome, done.taken, steps[0])):
            result.value_json = taken
        elif done.taken:
            to_load.append((result, done.taken))
    if to_load:
        call.dispatcher.spawn(call, _answer_with_taken(call, response, outcome, to_load))
    else:
        call.succeed(response, revision, replayed)


def _decoded(call: Call, outcome: Written, stored: str, name: str) -> bytes | None:
    """A result's JSON, unless some of it has to be loaded. A receipt that was copied does not say whose it is."""
    try:
        return codec.decode(stored, {}, call.sealer if outcome.replayed else call.sealer.of(name))
    except Refusal as refusal:
        raise writes.unreadable(refusal, outcome) from None


async def _answer_with_taken(call: Call, response: Any, outcome: Written, to_load: list[tuple[Any, str]]) -> None:
    owners = None if outcome.replayed else [result for result, _ in to_load]
    loaded = await writes.kept_results(call.dispatcher.runtime, call, outcome, [each for _, each in to_load], owners)
    async with call.turn_to_answer():
        for (result, _), taken in zip(to_load, loaded, strict=True):
            result.value_json = taken
        call.succeed(response, outcome.revision, outcome.replayed)
