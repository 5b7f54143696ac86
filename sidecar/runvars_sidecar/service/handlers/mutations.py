"""Set, Increment, Append, Merge, Delete, Apply and CloseScope."""

from collections.abc import Sequence
from functools import partial

from runvars.v1 import mutation_pb2
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.operations import TAKE
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.handlers import evaluated, mutation_forms, writes
from runvars_sidecar.service.handlers.evaluated.requests import source_of
from runvars_sidecar.service.handlers.mutation_forms import Requested
from runvars_sidecar.service.turns import LARGE_REQUEST
from runvars_sidecar.store.outcomes import Written


def mutate(runtime: Runtime, call: Call) -> Work | None:
    """Literal names and operands go straight to the store. Anything else is evaluated first."""
    limits = runtime.limits
    asked = mutation_forms.requested(call, limits)
    mutations, steps = [], []
    try:
        for operation, target, operand in asked:
            name, value = target.name, operand.json or source_of(operand)
            if not (type(value) is bytes or value is None) or (not name and target.name_template):
                return evaluated.mutate(runtime, call, asked)
            mutation = writes.prepared(operation, target, name.split("."), value, limits)
            mutations.append(mutation)
            steps.append(writes.span_step(mutation))
    except Refusal as refusal:
        if call.context.secret or not refusal.unquoted:
            raise
        return evaluated.mutate(runtime, call, asked)  # It fails again there, where Redis picks the words.
    finally:
        call.steps = steps if len(steps) == len(asked) else [(each.name, target.name, b"") for each, target, _ in asked]
    command = writes.write_command(call, limits)
    if len(mutations) > 1 or operation is TAKE:
        writes.check_reply_fits(call, command, mutations)
    if call.size > LARGE_REQUEST and not call.line:  # In a line it may have to start again.
        asked = mutation_forms.without_operands(call, asked, limits)
    call.then = partial(_answer, asked)
    writes.submit(runtime, call, command, mutations)
    return None


def _answer(asked: Sequence[Requested], call: Call, outcome: Written, token: str) -> None:
    if outcome.memo:
        call.dispatcher.spawn(call, _answer_from_memo(asked, call, outcome, token))
    else:
        mutation_forms.answer(asked, (), call, outcome, token)


async def _answer_from_memo(asked: Sequence[Requested], call: Call, outcome: Written, token: str) -> None:
    """With first_wins, the first request under this key may have had operands to evaluate."""
    memo = await writes.kept_results(call.dispatcher.runtime, call, outcome, outcome.memo)
    mutation_forms.answer(asked, mutation_forms.read_memo(memo), call, outcome, token)


def close_scope(runtime: Runtime, call: Call) -> None:
    if not call.scope:
        raise Refusal(Reason.INVALID_REQUEST, "CloseScope needs a scope; to end the whole run, complete it.")
    command = writes.write_command(call, runtime.limits)
    command.closes_scope, call.then = True, _closed
    writes.submit(runtime, call, command)


def _closed(call: Call, outcome: Written, token: str) -> None:
    revision, replayed = outcome.revision, outcome.replayed
    call.succeed(
        mutation_pb2.CloseScopeResponse(revision=revision, state_token=token, replayed=replayed), revision, replayed
    )
