"""Set, Increment, Append, Merge, Delete, Apply and CloseScope."""

import msgspec

from runvars.v1 import mutation_pb2
from runvars_sidecar.model import names, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.service import evaluated, mutation_forms
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.writes import OPERATION_NAMES, check_reply_fits, checked_value, write_command
from runvars_sidecar.store import commands, keys
from runvars_sidecar.store.commands import Outcome, Particulars


def mutate(runtime: Runtime, call: Call) -> Work | None:
    """Literal names and operands go straight to the store. Anything else is evaluated first."""
    limits = runtime.limits
    asked = mutation_forms.asked(call, limits)
    steps = call.steps = [(OPERATION_NAMES[operation], target.name, "") for operation, target, _ in asked]
    mutations = []
    for i, (operation, target, operand) in enumerate(asked):
        label, name, _ = steps[i]
        source = operand.WhichOneof("source")
        if source == "json":
            text: str | None = operand.json
        elif source is None:
            text = None
        elif source == "string_value":
            text = values.string(operand.string_value)
        else:
            return evaluated.mutate(runtime, call, asked)
        if not name and target.name_template:
            return evaluated.mutate(runtime, call, asked)
        names.check_name(name, limits)
        value = checked_value(operation, name, text, limits)
        steps[i] = label, name, value
        if_revision = target.if_revision if target.HasField("if_revision") else None
        mutations.append(commands.mutation(operation, call.scope, name, value, target.local, if_revision))
    if len(mutations) > 1:
        check_reply_fits(mutations)
    call.then = _answer
    runtime.store.submit(call.execution, write_command(call, call.request.context, limits, mutations), call, call.size)
    return None


def _answer(call: Call, outcome: Outcome, token: str) -> None:
    # With first_wins, the first request under this key may have had operands to evaluate.
    memo = outcome[3]
    mutation_forms.answer(call, outcome, token, msgspec.json.decode(memo) if memo else ())


def close_scope(runtime: Runtime, call: Call) -> None:
    if not call.scope:
        raise Refusal(Reason.INVALID_REQUEST, "CloseScope needs a scope; to end the whole run, complete it.")
    closing = Particulars(closed_scope=keys.scope_key(call.scope))
    call.then = _closed
    runtime.store.submit(call.execution, write_command(call, call.request.context, runtime.limits, [], closing), call)


def _closed(call: Call, outcome: Outcome, token: str) -> None:
    _, revision, _, _, replayed = outcome
    response = mutation_pb2.CloseScopeResponse(revision=revision, state_token=token, replayed=replayed)
    call.succeed(response, revision, replayed)
