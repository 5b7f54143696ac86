"""Mutations whose names or operands have to be evaluated."""

from collections.abc import Collection, Sequence

import msgspec

from runvars_sidecar.expressions.inputs import Source
from runvars_sidecar.expressions.jobs import Job, Run
from runvars_sidecar.model import paths, secrecy
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.handlers import mutation_forms, writes
from runvars_sidecar.service.handlers.evaluated import requests
from runvars_sidecar.service.handlers.evaluated.batched import BatchedWrite
from runvars_sidecar.service.handlers.evaluated.state import ViewEvaluator
from runvars_sidecar.service.handlers.evaluated.taint import Taint
from runvars_sidecar.service.handlers.evaluated.transaction import Plan
from runvars_sidecar.store.outcomes import Written


def mutate(runtime: Runtime, call: Call, asked: Sequence[mutation_forms.Requested]) -> Work | None:
    """Evaluate every name and operand on the state before the call, then apply the mutations as one revision."""
    return _Mutations(runtime, call, asked).start()


class _Mutations(BatchedWrite):
    _tainted: Collection[Source] = ()

    def __init__(self, runtime: Runtime, call: Call, asked: Sequence[mutation_forms.Requested]) -> None:
        self._asked, self._forms = asked, requests.forms_of(asked)
        self._evaluated: list[mutation_forms.Evaluated]
        super().__init__(runtime, call, requests.sources_in(self._forms))

    def job(self) -> Job:
        return Run(self.sources, self.inputs)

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
        limits, results, plan, steps = self.runtime.limits, iter(values), Plan([], []), []
        self._evaluated = []
        for (operation, target, _), (naming, operand) in zip(self._asked, self._forms, strict=True):
            is_template = isinstance(naming, Source)
            name = (
                paths.steps_of_rendered(msgspec.json.decode(next(results))) if is_template else target.name.split(".")
            )
            value = next(results).encode() if isinstance(operand, Source) else operand
            mutation = writes.prepared(operation, target, name, value, limits)
            if self._tainted and operand in self._tainted:
                mutation.secrecy = Secrecy.SECRET
            shown = mutation.value if isinstance(operand, Source) else b""
            plan.mutations.append(mutation)
            plan.memo += mutation_forms.memo_entry(name, shown)
            self._evaluated.append((name, shown))
            plan.reply_bytes += len(shown)
            steps.append(writes.span_step(mutation))
        self.call.steps = steps
        if len(steps) > 1:
            requests.check_total(plan.mutations, limits)
        return plan

    def answer(self, outcome: Written, memo: Sequence[bytes], token: str) -> None:
        call, is_own = self.call, bool(memo) and memo is self.memo
        evaluated = self._evaluated if is_own else mutation_forms.read_memo(memo)
        if evaluated and not is_own:
            call.steps = [
                (step[0], ".".join(name), value or step[2])
                for step, (name, value) in zip(call.steps, evaluated, strict=True)
            ]
        mutation_forms.answer(call, self._asked, outcome, token, evaluated)
