"""Evaluate, and mutations whose names or operands have to be evaluated."""

from collections.abc import Sequence

import msgspec

from runvars.v1 import evaluation_pb2
from runvars_sidecar.expressions.inputs import Inputs, Kind, Source
from runvars_sidecar.model import names, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.service import mutation_forms
from runvars_sidecar.service.call import Call, Runtime, Step
from runvars_sidecar.service.evaluated.requests import callers_inputs, check_total, source_of
from runvars_sidecar.service.evaluated.state import Reader
from runvars_sidecar.service.transaction import Plan, View, transact
from runvars_sidecar.service.writes import OPERATION_NAMES, checked_value
from runvars_sidecar.store import commands

_ATTEMPTS = 5


async def evaluate(runtime: Runtime, call: Call) -> None:
    """Compute a value from one snapshot."""
    source = source_of(call.request.value)
    if source is None:
        raise Refusal(Reason.INVALID_VALUE, "There is nothing to evaluate; give a value.")
    callers = callers_inputs(call.request.context, runtime.limits)
    for attempts_left in reversed(range(_ATTEMPTS)):
        view = View(runtime, call, on_queued=call.release)
        try:
            value = await _value(runtime, call, view, source, callers)
        except Refusal as refusal:
            if refusal.reason is Reason.HISTORY_TRIMMED and attempts_left:
                continue
            raise
        revision, token = view.snapshot.revision, view.snapshot.token
        call.succeed(evaluation_pb2.EvaluateResponse(value_json=value, revision=revision, state_token=token), revision)
        return


async def _value(runtime: Runtime, call: Call, view: View, source: Source | str, callers: Inputs) -> str:
    reader = Reader(runtime, call, view, stored=False)
    inputs = callers if isinstance(source, str) else await reader.inputs([source], callers)
    # Even a value that reads nothing renews the lifetime, and is refused if the execution is over.
    await view.snapshot.open()
    if isinstance(source, str):
        return values.checked(source, "The value", runtime.limits)
    return (await reader.values([source], inputs))[0]


async def mutate(runtime: Runtime, call: Call, asked: Sequence[mutation_forms.Asked]) -> None:
    """Evaluate every name and operand on the state before the call, then apply the mutations as one revision.

    The memo is a JSON array with each mutation's [name, evaluated operand or ""].
    """
    limits = runtime.limits
    callers = callers_inputs(call.request.context, limits)
    forms = [
        (Source(Kind.TEXT_TEMPLATE, target.name_template) if target.name_template else target.name, source_of(operand))
        for _, target, operand in asked
    ]
    sources = [each for form in forms for each in form if isinstance(each, Source)]

    async def compute(view: View) -> Plan:
        reader = Reader(runtime, call, view, stored=True)
        results = iter(await reader.values(sources, await reader.inputs(sources, callers)))
        mutations, memo = [], []
        steps: list[Step] = []
        for (operation, target, _), (naming, operand) in zip(asked, forms, strict=True):
            name = msgspec.json.decode(next(results)) if isinstance(naming, Source) else naming
            names.check_name(name, limits)
            value = checked_value(operation, name, next(results) if isinstance(operand, Source) else operand, limits)
            if_revision = target.if_revision if target.HasField("if_revision") else None
            mutations.append(commands.mutation(operation, call.scope, name, value, target.local, if_revision))
            memo.append((name, value if isinstance(operand, Source) else ""))
            steps.append((OPERATION_NAMES[operation], name, value))
        call.steps = steps
        check_total((step[2] for step in steps), limits)
        reply_bytes = sum(len(value.encode()) for _, value in memo)
        return Plan(mutations, msgspec.json.encode(memo).decode(), reply_bytes=reply_bytes)

    outcome, token = await transact(runtime, call, compute)
    evaluated = msgspec.json.decode(outcome[3]) if outcome[3] else ()
    if evaluated:
        call.steps = [
            (step[0], name, value or step[2]) for step, (name, value) in zip(call.steps, evaluated, strict=True)
        ]
    mutation_forms.answer(call, outcome, token, evaluated)
