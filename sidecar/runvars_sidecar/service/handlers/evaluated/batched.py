"""Evaluated writes that go to Redis in batches.

A write is computed from what its execution's line has seen, which includes the writes in front of it. If something is
lacking, one step fetches that, along with what the waiting calls will need. All this takes no task unless a child has
to evaluate. What is large, secret, or not known by name, is read from a snapshot instead.
"""

import contextlib
from collections.abc import Iterator, Sequence

from runvars_sidecar.expressions.inputs import Inputs, Needs, Source
from runvars_sidecar.expressions.jobs import Job
from runvars_sidecar.model import secrecy
from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.handlers.evaluated import requests
from runvars_sidecar.service.handlers.evaluated.state import ViewEvaluator, values_from_a_child, values_of
from runvars_sidecar.service.handlers.evaluated.taint import Taint
from runvars_sidecar.service.handlers.evaluated.transaction import Plan, Transaction
from runvars_sidecar.service.handlers.evaluated.view import View
from runvars_sidecar.service.handlers.evaluated.wanted import small
from runvars_sidecar.service.line import Line
from runvars_sidecar.store.commands import Evaluation, Fetch, Guard
from runvars_sidecar.store.outcomes import Fetched
from runvars_sidecar.store.reads import seen
from runvars_sidecar.store.reads.targets import ReadTarget

_MOST_TARGETS = 128
_MOST_LOOKED_AT = 128
_WORTH_WAITING_FOR = 8


def small_fetch(call: Call, targets: Sequence[ReadTarget], lease_ms: int | None = None) -> Fetch:
    """One step, which stops short of large values."""
    context, sealer = call.context, call.sealer
    asked = [target.for_script(sealer) for target in targets]
    tokens = context.state_token, context.remembered_token
    return Fetch(*tokens, context.must_exist, False, asked, 2 * seen.LARGEST_VALUE, lease_ms=lease_ms)


class BatchedWrite(Transaction):
    """A subclass says what job the sources make, and what plan its values do."""

    def __init__(
        self,
        runtime: Runtime,
        call: Call,
        sources: tuple[Source, ...],
        inputs: Inputs,
        whole_state: tuple[str, ...] = (),
    ) -> None:
        super().__init__(runtime, call)
        self.sources, self.inputs, self._whole_state = sources, inputs, whole_state

    def job(self) -> Job:
        raise NotImplementedError

    def plan(self, values: list[str]) -> Plan:
        raise NotImplementedError

    async def take_in(self, evaluator: ViewEvaluator, taint: Taint) -> None:
        """Note that some of the sources read a secret, before `plan` is called."""
        raise NotImplementedError

    def for_a_secret(self, refusal: Refusal) -> Refusal:
        if refusal.unquoted:
            return super().for_a_secret(refusal)
        return secrecy.without_details(refusal, (), [source.text for source in self.sources])

    def start(self, needs: Needs | None) -> Work | None:
        """Begin, as a handler does. The sources' `needs` are None if only a child can tell them."""
        runtime, call = self.runtime, self.call
        wanted = small(needs, runtime.limits, self._whole_state)
        if wanted is None:
            return self.commit_from_a_view(self._compute)
        self._wanted = wanted
        if not (wanted.parts or wanted.needs_the_start):
            return self._evaluate({}, Evaluation())
        line = call.in_line()
        if found := self._look(line):
            return self._evaluate(*found)
        call.hold()
        targets = seen.targets_of(call.scope, wanted.parts)
        targets = list(dict.fromkeys([*targets, *self._needed_next(line, _MOST_TARGETS - len(targets))]))
        fetch = small_fetch(call, targets, self.lease_ms)
        runtime.store.submit(runtime.store.locate(call.execution), fetch, _Fetching(self, targets), 64 * len(targets))
        return None

    def fetched(self, targets: Sequence[ReadTarget], fetched: Fetched, token: str) -> Work | None:
        """Go on with what the step has found."""
        line = self.call.in_line()
        line.seen.learn(targets, fetched, token, self.runtime.store.cache, self.call.sealer)
        found = self._look(line)
        return self._evaluate(*found) if found else self.commit_from_a_view(self._compute)

    def _look(self, line: Line) -> tuple[dict[str, str], Evaluation] | None:
        """The variables that it wants and the guards on them, if the line has seen them all."""
        guards: list[Guard] = []
        texts, last = line.seen.look(self.call.scope, self._wanted.parts, guards), line.seen.last
        if texts is None:
            return None
        evaluation = Evaluation(guards, line.seen.token)
        if self._wanted.needs_the_start:
            if last is None:
                return None
            evaluation.started_us, evaluation.workflow = last.started_us, last.workflow
        return texts, evaluation

    def _needed_next(self, line: Line, room: int) -> Iterator[ReadTarget]:
        """What the waiting calls will want and the line has not seen."""
        runtime = self.runtime
        for count, call in enumerate(line.ahead(), 1):
            with contextlib.suppress(Refusal):
                sources, whole_state = requests.foreseen(call, runtime.limits)
                wanted = small(runtime.evaluator.known_needs(sources), runtime.limits, whole_state)
                if wanted and line.seen.look(call.scope, wanted.parts) is None:
                    targets = seen.targets_of(call.scope, wanted.parts)
                    room -= len(targets)
                    yield from targets
            if room <= 0 or count == _MOST_LOOKED_AT:
                return

    def _evaluate(self, texts: dict[str, str], evaluation: Evaluation) -> Work | None:
        wanted, inputs = self._wanted, self.inputs
        wanted.fill(inputs, texts, stored=True)
        if wanted.needs.built_ins:
            inputs.built_ins = wanted.built_ins(self.call.execution, evaluation.workflow or "", evaluation.started_us)
        if self.runtime.turns.is_overdue():
            return self._evaluate_in_turn(evaluation)
        return self._evaluate_now(evaluation)

    async def _evaluate_in_turn(self, evaluation: Evaluation) -> None:
        await self.runtime.turns.wait(self.call.execution)
        if work := self._evaluate_now(evaluation):
            await work

    def _evaluate_now(self, evaluation: Evaluation) -> Work | None:
        job = self.job()
        values = self.runtime.evaluator.values_at_once(job)
        if values is None:
            return self.evaluate_in_a_child(job, evaluation)
        try:
            self.commit(self.plan(values), evaluation)
        except Refusal as refusal:
            self.fail(Taint(self.call, self.sources, {}).discreet(refusal), evaluation)
        return None

    async def evaluate_in_a_child(self, job: Job, evaluation: Evaluation) -> None:
        try:
            self.call.carry(self.inputs.size(), may_overdraw=True)
            plan = self.plan(await values_from_a_child(self.runtime, self.call, job))
            # A child answers one call of a line at a time, and each would get a round trip to Redis for itself.
            self.commit(plan, evaluation, more_is_coming=self.call.in_line().waiting_count > _WORTH_WAITING_FOR)
        except Refusal as refusal:
            self.fail(Taint(self.call, self.sources, {}).discreet(refusal), evaluation)

    async def _compute(self, view: View) -> Plan:
        evaluator = ViewEvaluator(self.runtime, self.call, view, stored=True)
        await evaluator.fill(self.inputs, self.sources, self._whole_state)
        taint = await evaluator.taint(self.sources)
        if taint.secrets:
            await self.take_in(evaluator, taint)
        with taint.discreetly():
            return self.plan(await values_of(self.runtime, self.call, self.job()))


class _Fetching:
    """The waiter for a write's step."""

    __slots__ = ("_targets", "_write")

    def __init__(self, write: BatchedWrite, targets: Sequence[ReadTarget]) -> None:
        self._write, self._targets = write, targets

    @property
    def deadline(self) -> float:
        return self._write.deadline

    def resolve(self, fetched: Fetched, token: str) -> None:
        call = self._write.call
        try:
            if work := self._write.fetched(self._targets, fetched, token):
                call.dispatcher.spawn(call, work)
        except Exception as error:
            call.reject(error)

    def reject(self, refusal: Refusal) -> None:
        self._write.fail(refusal, Evaluation())
