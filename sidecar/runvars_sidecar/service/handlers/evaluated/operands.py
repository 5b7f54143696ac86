"""Evaluate, and mutations whose names or operands have to be evaluated."""

import contextlib
from collections.abc import Sequence

import msgspec

from runvars.v1 import evaluation_pb2
from runvars_sidecar.expressions.inputs import Inputs, Kind, Source
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers import mutation_forms, writes
from runvars_sidecar.service.handlers.evaluated.requests import callers_inputs, check_total, source_of
from runvars_sidecar.service.handlers.evaluated.state import ViewEvaluator
from runvars_sidecar.service.handlers.transaction import Plan, transact
from runvars_sidecar.service.handlers.view import View

_ATTEMPTS = 5


async def evaluate(runtime: Runtime, call: Call) -> None:
    """Compute a value from one snapshot."""
    source = source_of(call.request.value)
    if source is None:
        raise Refusal(Reason.INVALID_VALUE, "There is nothing to evaluate; give a value.")
    callers = callers_inputs(call.context, runtime.limits)
    for attempt in range(_ATTEMPTS):
        view = View(runtime, call, pinned=attempt > 0, on_queued=call.release)
        try:
            with contextlib.closing(view.snapshot):
                value = await _value(runtime, call, view, source, callers)
        except Refusal as refusal:
            if refusal.reason is Reason.HISTORY_TRIMMED and attempt + 1 < _ATTEMPTS:
                continue
            raise
        revision, token = view.snapshot.revision, view.snapshot.token
        call.succeed(evaluation_pb2.EvaluateResponse(value_json=value, revision=revision, state_token=token), revision)
        return


async def _value(runtime: Runtime, call: Call, view: View, source: Source | bytes, callers: Inputs) -> str:
    evaluator = ViewEvaluator(runtime, call, view, stored=False)
    inputs = callers if isinstance(source, bytes) else await evaluator.inputs([source], callers)
    # Even a value that reads nothing renews the lifetime, and is refused if the execution is over.
    await view.snapshot.open()
    if isinstance(source, bytes):
        return values.checked(source, "The value", runtime.limits).decode()
    return (await evaluator.values([source], inputs))[0]


async def mutate(runtime: Runtime, call: Call, asked: Sequence[mutation_forms.Requested]) -> None:
    """Evaluate every name and operand on the state before the call, then apply the mutations as one revision."""
    limits = runtime.limits
    callers = callers_inputs(call.context, limits)
    forms = [
        (Source(Kind.TEXT_TEMPLATE, target.name_template) if target.name_template else target.name, source_of(operand))
        for _, target, operand in asked
    ]
    sources = [each for form in forms for each in form if isinstance(each, Source)]

    async def compute(view: View) -> Plan:
        evaluator = ViewEvaluator(runtime, call, view, stored=True)
        results = iter(await evaluator.values(sources, await evaluator.inputs(sources, callers)))
        plan = Plan([], [])
        for (operation, target, _), (naming, operand) in zip(asked, forms, strict=True):
            name = msgspec.json.decode(next(results)) if isinstance(naming, Source) else naming
            value = next(results).encode() if isinstance(operand, Source) else operand
            mutation = writes.prepared(operation, target, name, value, limits)
            shown = mutation.value if isinstance(operand, Source) else b""
            plan.mutations.append(mutation)
            plan.memo += mutation_forms.memo_entry(name, shown)
            plan.reply_bytes += len(shown)
        call.steps = [(each.operation.name, each.name, each.value) for each in plan.mutations]
        check_total(plan.mutations, limits)
        return plan

    outcome, memo, token = await transact(runtime, call, compute)
    if evaluated := mutation_forms.read_memo(memo):
        call.steps = [
            (step[0], name, value or step[2]) for step, (name, value) in zip(call.steps, evaluated, strict=True)
        ]
    mutation_forms.answer(call, asked, outcome, token, evaluated)
