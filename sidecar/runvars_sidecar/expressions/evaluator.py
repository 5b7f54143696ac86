"""Evaluates sources: small copies in this process, and everything else in a child."""

import asyncio
import time
from collections.abc import Sequence

from runvars_sidecar.expressions.inputs import Inputs, Needs, Row, Source
from runvars_sidecar.expressions.lookup import Missing, Names
from runvars_sidecar.expressions.messages import EVALUATIONS_PER_JOB, Analyse, Answer, Failed, Run
from runvars_sidecar.expressions.pool import Pool
from runvars_sidecar.expressions.programs import Compiler, Program
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import KIB, REPLY_BYTES, Limits, reply_too_large

_SMALL_SOURCE = 8 * KIB
_SMALL_COPY = 256 * KIB
"""Past these, the work would hold up the event loop."""

_TURN_SECONDS = 0.002

Outcome = str | Refusal
"""Compact JSON, or the EXPRESSION_FAILED that came instead, or one row's LIMIT_EXCEEDED."""


class Evaluator:
    """Evaluates within `limits`, and lets no evaluation hold up those of other executions. It starts nothing yet."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._compiler = Compiler(limits)
        self._pool = Pool(limits)

    async def needs(self, execution: str, sources: Sequence[Source]) -> Needs:
        """What must be in the inputs to evaluate the sources. One that cannot be split needs nothing to fail."""
        parts: list[Answer] = []
        pace = _Pace()
        for source in dict.fromkeys(sources):
            if len(source.text) > _SMALL_SOURCE:
                await self._pool.run(execution, source, Analyse(source), lambda _, answer: parts.append(answer))
            elif program := self._compiled(source):
                parts.append(program.needs)
            await pace.keep()
        found = [part for part in parts if isinstance(part, Needs)]
        return found[0] if len(found) == 1 else Needs.union(found)

    async def evaluate(self, execution: str, sources: Sequence[Source], inputs: Inputs) -> list[str]:
        """Each source's value. Raises the first Refusal."""
        found = []
        for outcome in await self._outcomes(execution, sources, inputs, [Row()], per_row=False):
            if isinstance(outcome, Refusal):
                raise outcome
            found.append(outcome)
        return found

    async def evaluate_rows(
        self, execution: str, source: Source, inputs: Inputs, rows: Sequence[Row], *, per_row: bool
    ) -> list[Outcome]:
        """The source's outcome in each row. A refusal other than EXPRESSION_FAILED ends them all and is raised.

        With `per_row`, a row that passes a limit fails alone, until the rows together have had the time of a job.
        """
        return await self._outcomes(execution, [source], inputs, rows, per_row=per_row)

    async def close(self) -> None:
        """End the child processes."""
        await self._pool.close()

    async def _outcomes(
        self, execution: str, sources: Sequence[Source], inputs: Inputs, rows: Sequence[Row], *, per_row: bool
    ) -> list[Outcome]:
        """For one source in many rows, or many sources in one."""
        results, names, pace = _Results(len(sources) * len(rows)), Names(inputs), _Pace()
        left: list[int] = []
        for first, source in enumerate(sources):
            program = self._compiled(source) if len(source.text) <= _SMALL_SOURCE else None
            for index, row in enumerate(rows, first):
                names.enter(row)
                if program and program.only_copies and (value := self._copied(program, names)):
                    results.put(index, value)
                else:
                    left.append(index)
                await pace.keep()
        if per_row:
            await self._run_rows(execution, Run(list(sources), inputs, list(rows)), left, results)
        elif left:
            job = Run([sources[index] for index in left], inputs, list(rows))
            if refusal := await self._run(execution, job, _Progress(left, results)):
                raise refusal
        return results.outcomes

    async def _run_rows(self, execution: str, whole: Run, left: Sequence[int], results: "_Results") -> None:
        """Run these rows. One that passes a limit ends its job, so those after it go in another."""
        spent = 0.0
        while left:
            progress = _Progress(left, results)
            job = Run(whole.sources, whole.inputs, [whole.rows[index] for index in left])
            refusal = await self._run(execution, job, progress)
            if refusal is None or progress.reached == len(left):
                return
            row, left = left[progress.reached], left[progress.reached + 1 :]
            spent += 1 + progress.seconds / self._limits.max_evaluation_seconds
            # A job's own end for lack of time comes as an answer, while an endless row kills its child.
            out_of_time = progress.ending and refusal.metadata["setting"] == "RUNVARS_MAX_EVALUATION_SECONDS"
            if out_of_time or spent >= EVALUATIONS_PER_JOB:
                message = f"At row {row}, with the time for this call's rows used up: {refusal.message}"
                raise Refusal(refusal.reason, message, {**refusal.metadata, "row": str(row)})
            results.put(row, refusal)

    async def _run(self, execution: str, job: Run, progress: "_Progress") -> Refusal | None:
        """Have a child do the job. Returns the LIMIT_EXCEEDED of the evaluation that ended it early, if one did."""
        try:
            await self._pool.run(execution, tuple(job.sources), job, progress.receive)
            if progress.ending:
                raise progress.ending
        except Refusal as refusal:
            # A reply that is too large is no one evaluation's doing, and has no setting.
            if refusal.reason is Reason.LIMIT_EXCEEDED and "setting" in refusal.metadata:
                return refusal
            raise
        return None

    def _compiled(self, source: Source) -> Program | None:
        try:
            return self._compiler.compile(source)
        except Refusal:
            return None

    def _copied(self, program: Program, names: Names) -> str | None:
        """The value, if that is little work and nothing goes wrong. Explaining a failure is left to a child."""
        parts, work = [], 0.0
        for path in program.paths:
            assert path
            work += names.cost(path)
            if work > _SMALL_COPY or isinstance(part := names.follow(path), Missing):
                return None
            parts.append(part)
        try:
            return program.layout.fill(parts, self._limits)
        except Refusal:
            return None


class _Results:
    """A call's outcomes. They all go in its reply, so together they can be no larger than that."""

    def __init__(self, count: int) -> None:
        self.outcomes: list[Outcome] = [""] * count
        self._size = 0

    def put(self, index: int, outcome: Outcome) -> None:
        # A job that was stopped gives its first outcomes again.
        earlier, self.outcomes[index] = self.outcomes[index], outcome
        self._size += (len(outcome) if isinstance(outcome, str) else 0) - (
            len(earlier) if isinstance(earlier, str) else 0
        )
        if self._size > REPLY_BYTES:
            raise reply_too_large(self._size)


class _Progress:
    """Puts one job's answers in these places of the results, and notes how far it got and in how many seconds."""

    def __init__(self, places: Sequence[int], results: _Results) -> None:
        self.reached = 0
        self.seconds = 0.0
        self.ending: Refusal | None = None
        self._places, self._results = places, results
        self._first_answer = 0.0

    def receive(self, position: int, answer: Answer) -> None:
        assert isinstance(answer, str | Failed)
        if not position:
            self._first_answer = time.monotonic()
        self.seconds = time.monotonic() - self._first_answer
        outcome = answer if isinstance(answer, str) else Refusal(answer.reason, answer.message, answer.metadata)
        if isinstance(outcome, Refusal) and outcome.reason is not Reason.EXPRESSION_FAILED:
            self.ending = outcome  # Raising it here would cost the child its life.
        else:
            self._results.put(self._places[position], outcome)
            self.reached = position + 1


class _Pace:
    """Gives other calls their turn during a long loop."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def keep(self) -> None:
        if time.monotonic() - self._since > _TURN_SECONDS:
            await asyncio.sleep(0)
            self._since = time.monotonic()
