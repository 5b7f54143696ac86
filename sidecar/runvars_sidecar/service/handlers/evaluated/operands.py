"""Mutations whose names or operands have to be evaluated."""

from collections.abc import Collection, Sequence
from functools import partial

import msgspec

from runvars_sidecar.expressions.inputs import NO_NEEDS, Source
from runvars_sidecar.expressions.jobs import Job, Run
from runvars_sidecar.model import paths, secrecy
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import KIB, Limits
from runvars_sidecar.model.operations import TAKE, Mutation
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.handlers import mutation_forms, writes
from runvars_sidecar.service.handlers.evaluated import requests
from runvars_sidecar.service.handlers.evaluated.batched import BatchedWrite
from runvars_sidecar.service.handlers.evaluated.state import ViewEvaluator
from runvars_sidecar.service.handlers.evaluated.taint import Taint
from runvars_sidecar.service.handlers.evaluated.transaction import Plan
from runvars_sidecar.service.handlers.mutation_forms import Evaluated, Requested
from runvars_sidecar.store.commands import Evaluation
from runvars_sidecar.store.outcomes import Written

_SMALL_RESULT = KIB
_decode = msgspec.json.Decoder(str).decode


def mutate(runtime: Runtime, call: Call, asked: Sequence[Requested]) -> Work | None:
    """Evaluate every name and operand on the state before the call, then apply the mutations as one revision."""
    forms, sources = requests.forms_of(asked)
    context, evaluator = call.context, runtime.evaluator
    job, needs = Run(sources, requests.callers_inputs(context, runtime.limits)), evaluator.needs_at_once(sources)
    if needs == NO_NEEDS and not (context.idempotency_key or context.secret or runtime.turns.is_overdue()):
        if (values := evaluator.values_at_once(job)) is None:
            return _Mutations(runtime, call, asked, forms, job).evaluate_in_a_child(job, Evaluation())
        if _sent_as_a_literal(runtime, call, asked, forms, values):
            return None
    return _Mutations(runtime, call, asked, forms, job).start(needs)


def _sent_as_a_literal(
    runtime: Runtime, call: Call, asked: Sequence[Requested], forms: Sequence[requests.Form], values: list[str]
) -> bool:
    """What follows from the request alone needs no guard, and no memo either, since a resend computes it again."""
    if len(asked) > 1 or asked[0][0] is TAKE or sum(map(len, values)) > _SMALL_RESULT:
        return False
    try:
        mutations, evaluated = _with_values(call, asked, forms, values, runtime.limits)
    except Refusal:
        return False
    call.then = partial(mutation_forms.answer, asked, evaluated)
    writes.submit(runtime, call, writes.write_command(call, runtime.limits), mutations)
    return True


def _with_values(
    call: Call, asked: Sequence[Requested], forms: Sequence[requests.Form], values: list[str], limits: Limits
) -> tuple[list[Mutation], list[Evaluated]]:
    """The mutations once each source has its value, and what the reply shows of them."""
    results, mutations, evaluated, steps = iter(values), [], [], []
    for index, (naming, operand) in enumerate(forms):
        operation, target, _ = asked[index]
        name = naming.split(".") if isinstance(naming, str) else paths.steps_of_rendered(_decode(next(results)))
        if isinstance(operand, Source):
            mutation = writes.prepared(operation, target, name, next(results).encode(), limits)
            evaluated.append((name, mutation.value))
        else:
            mutation = writes.prepared(operation, target, name, operand, limits)
            evaluated.append((name, b""))
        mutations.append(mutation)
        steps.append(writes.span_step(mutation))
    call.steps = steps
    return mutations, evaluated


class _Mutations(BatchedWrite):
    _tainted: Collection[Source] = ()
    _evaluated: Sequence[Evaluated] = ()

    def __init__(
        self, runtime: Runtime, call: Call, asked: Sequence[Requested], forms: Sequence[requests.Form], job: Run
    ) -> None:
        self._asked, self._forms, self._job = asked, forms, job
        super().__init__(runtime, call, job.sources, job.inputs)

    def job(self) -> Job:
        return self._job

    def targets(self) -> list[tuple[str, bool]] | None:
        names = [(target.name_template or target.name).partition(".")[0] for _, target, _ in self._asked]
        if any("{" in name for name in names):
            return None
        return [(name, target.local) for name, (_, target, _) in zip(names, self._asked, strict=True)]

    async def take_in(self, evaluator: ViewEvaluator, taint: Taint) -> None:
        if any(naming in taint.secrets for naming, _ in self._forms):
            raise secrecy.name_from_a_secret()
        self._tainted = taint.secrets

    def plan(self, values: list[str]) -> Plan:
        limits = self.runtime.limits
        mutations, self._evaluated = _with_values(self.call, self._asked, self._forms, values, limits)
        if self._tainted:
            for mutation, (_, operand) in zip(mutations, self._forms, strict=True):
                if operand in self._tainted:
                    mutation.secrecy = Secrecy.SECRET
        if len(mutations) > 1:
            requests.check_total(mutations, limits)
        plan = Plan(mutations, [])
        for name, shown in self._evaluated:
            plan.memo += mutation_forms.memo_entry(name, shown)
            plan.reply_bytes += len(shown)
        return plan

    def answer(self, outcome: Written, memo: Sequence[bytes], token: str) -> None:
        call, evaluated = self.call, self._evaluated
        if self.sources and not (memo or call.context.idempotency_key):  # Its first copy was sent as a literal.
            if not evaluated:
                message = f"This write was applied at revision {outcome.revision}, but its result could not be computed"
                raise Refusal(Reason.OUTCOME_UNKNOWN, f"{message} again; read the variable instead.")
        elif not memo:
            evaluated = ()
        elif memo is not self.memo:
            evaluated = mutation_forms.read_memo(memo)
            call.steps = [
                (step[0], ".".join(name), value or step[2])
                for step, (name, value) in zip(call.steps, evaluated, strict=True)
            ]
        mutation_forms.answer(self._asked, evaluated, call, outcome, token)
