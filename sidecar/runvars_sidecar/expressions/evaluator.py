"""Evaluates sources: small copies in this process, and everything else in a child."""

import asyncio
import time
from collections.abc import Sequence

from runvars_sidecar.expressions.inputs import Inputs, Needs, Row, Source
from runvars_sidecar.expressions.lookup import Missing, Names
from runvars_sidecar.expressions.messages import Analyse, Answer, Failed, Run
from runvars_sidecar.expressions.pool import Pool
from runvars_sidecar.expressions.programs import Compiler, Program
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import KIB, REPLY_BYTES, Limits, reply_too_large

_SMALL_SOURCE = 8 * KIB
_SMALL_COPY = 256 * KIB
"""Past these, the work would hold up the event loop."""

_TURN_SECONDS = 0.002

Outcome = str | Refusal
"""Compact JSON, or the EXPRESSION_FAILED that came instead."""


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
        for outcome in await self._outcomes(execution, sources, inputs, [Row()]):
            if isinstance(outcome, Refusal):
                raise outcome
            found.append(outcome)
        return found

    async def evaluate_rows(self, execution: str, source: Source, inputs: Inputs, rows: Sequence[Row]) -> list[Outcome]:
        """The source's outcome in each row. A refusal other than EXPRESSION_FAILED ends them all and is raised."""
        return await self._outcomes(execution, [source], inputs, rows)

    async def close(self) -> None:
        """End the child processes."""
        await self._pool.close()

    async def _outcomes(
        self, execution: str, sources: Sequence[Source], inputs: Inputs, rows: Sequence[Row]
    ) -> list[Outcome]:
        """For one source in many rows, or many sources in one."""
        results, names, pace = _Results(len(sources), len(rows)), Names(inputs), _Pace()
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
        if not left:
            return results.outcomes
        if len(rows) == 1:
            job = Run([sources[index] for index in left], inputs, list(rows))
        else:
            job = Run(list(sources), inputs, [rows[index] for index in left])
        await self._run(execution, job, left, results)
        return results.outcomes

    async def _run(self, execution: str, job: Run, places: Sequence[int], results: "_Results") -> None:
        """Have a child fill these places of the results."""
        reached = 0
        ending: list[Refusal] = []

        def receive(position: int, answer: Answer) -> None:
            nonlocal reached
            assert isinstance(answer, str | Failed)
            outcome = answer if isinstance(answer, str) else Refusal(answer.reason, answer.message, answer.metadata)
            if isinstance(outcome, Refusal) and outcome.reason is not Reason.EXPRESSION_FAILED:
                ending.append(outcome)  # Raising it here would cost the child its life.
            else:
                results.put(places[position], outcome)
                reached = position + 1

        try:
            await self._pool.run(execution, tuple(job.sources), job, receive)
            if ending:
                raise ending[0]
        except Refusal as refusal:
            if results.are_rows and refusal.reason is Reason.LIMIT_EXCEEDED and reached < len(places):
                refusal.message = f"At row {places[reached]}: {refusal.message}"
                refusal.metadata = {**refusal.metadata, "row": str(places[reached])}
            raise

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

    def __init__(self, sources: int, rows: int) -> None:
        self.outcomes: list[Outcome] = [""] * (sources * rows)
        self.are_rows = rows > 1
        self._size = 0

    def put(self, index: int, outcome: Outcome) -> None:
        # A job that was stopped gives its first outcomes again.
        earlier, self.outcomes[index] = self.outcomes[index], outcome
        self._size += (len(outcome) if isinstance(outcome, str) else 0) - (
            len(earlier) if isinstance(earlier, str) else 0
        )
        if self._size > REPLY_BYTES:
            raise reply_too_large(self._size)


class _Pace:
    """Gives other calls their turn during a long loop."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def keep(self) -> None:
        if time.monotonic() - self._since > _TURN_SECONDS:
            await asyncio.sleep(0)
            self._since = time.monotonic()
