"""Evaluates jobs: at once if that is little work and nothing goes wrong, and otherwise in a child."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from runvars_sidecar.expressions.cache import Cache
from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.inputs import Inputs, Needs, Row, Source
from runvars_sidecar.expressions.jobs import Job, Outcome, Run, Task
from runvars_sidecar.expressions.lookup import Names
from runvars_sidecar.expressions.messages import EVALUATIONS_PER_JOB, Analyse, Answer, Failed
from runvars_sidecar.expressions.meter import LITTLE, Meter, NeedsChild
from runvars_sidecar.expressions.pool import Caller, Pool
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import KIB, MIB, REPLY_BYTES, Limits, reply_too_large

if TYPE_CHECKING:
    from runvars_sidecar.expressions.programs import Programs

_GIVING_UP = (NeedsChild, Fault, Refusal)
"""Explaining a failure can be slow, so that is left to a child too."""

Pause = Callable[[], Awaitable[None]]
"""Lets other calls have their turn."""

_LARGEST_KNOWN = 48 * KIB

_TURNS_FOR_ROWS = 32
"""How many times the rows of one call may have a little work done at once."""


class _OwnEngine:
    """Evaluates in this process, until its meter runs out."""

    __slots__ = ("_programs", "limits", "meter")

    def __init__(self, programs: "Programs", limits: Limits) -> None:
        self._programs, self.limits, self.meter = programs, limits, Meter()

    def outcomes(self, source: Source, inputs: Inputs, rows: Sequence[Row]) -> list[Outcome]:
        (row,) = rows
        return [self._programs.of(source, self.meter).value(Names(inputs, row, self.limits, self.meter))]


class Evaluator:
    """Evaluates within `limits`, and lets no evaluation hold up those of other executions. It starts nothing yet."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._needs: Cache[tuple[Source, ...], Needs] = Cache(4096, 2 * MIB)
        self._pool = Pool(limits)

    @cached_property
    def _programs(self) -> "Programs":
        from runvars_sidecar.expressions.programs import Programs  # Jinja takes memory that an idle sidecar can spare.

        return Programs(self._limits)

    def known_needs(self, sources: tuple[Source, ...]) -> Needs | None:
        """What must be in the inputs to evaluate the sources, if that has been worked out lately."""
        return self._needs.get(sources)

    def needs_at_once(self, sources: tuple[Source, ...]) -> Needs | None:
        """What must be in the inputs to evaluate the sources, if it is little work to tell."""
        if (needs := self._needs.get(sources)) is not None:
            return needs
        meter = Meter()
        try:
            return self._kept(sources, Needs.union(self._programs.of(source, meter).needs for source in sources))
        except _GIVING_UP:
            return None

    async def needs(self, caller: Caller, sources: tuple[Source, ...]) -> Needs:
        """What must be in the inputs to evaluate the sources. A malformed one needs nothing to fail."""
        if (needs := self.needs_at_once(sources)) is not None:
            return needs
        answered = await self._pool.ask(caller, Analyse(sources), 0)
        if answered.ending:
            raise answered.ending
        (answer,) = answered.answers
        if not isinstance(answer, Needs):
            raise _refusal(answer)
        return self._kept(sources, answer)

    def _kept(self, sources: tuple[Source, ...], needs: Needs) -> Needs:
        size = 512 + sum(100 + len(source.text) for source in sources) + 200 * len(needs.variables | needs.state)
        return self._needs.put(sources, needs, size) if size <= _LARGEST_KNOWN else needs

    def values_at_once(self, job: Job) -> list[str] | None:
        """The job's values, if that is little work and nothing goes wrong."""
        try:
            if type(job) is Run:  # Its sources share their inputs, which are then taken apart only once.
                (row,), programs, meter = job.rows, self._programs, Meter()
                names = Names(job.inputs, row, self._limits, meter)
                return [programs.of(source, meter).value(names) for source in job.sources]
            outcomes: list[Any] = list(job.outcomes(_OwnEngine(self._programs, self._limits)))
        except _GIVING_UP:
            return None
        return None if outcomes and isinstance(outcomes[-1], Refusal) else outcomes

    async def values(self, caller: Caller, job: Job) -> list[str]:
        """The job's values, from a child. Raises the first Refusal."""
        # A task's reply may leave out what it repeats.
        answered = await self._pool.ask(caller, job, REPLY_BYTES * (len(job.sources) if type(job) is Task else 1))
        values = []
        for answer in answered.answers:
            if not isinstance(answer, str):
                raise _refusal(answer)
            values.append(answer)
        if answered.ending:
            raise answered.ending
        return values

    async def rows(
        self, caller: Caller, source: Source, inputs: Inputs, rows: Sequence[Row], pause: Pause, *, per_row: bool
    ) -> list[Outcome]:
        """The source's outcome in each row. A refusal other than EXPRESSION_FAILED ends them all and is raised.

        With `per_row`, a row that passes a limit fails alone, until the rows together have had the time of a job.
        """
        outcomes = await self._rows_at_once(source, inputs, rows, pause)
        left, spent = [index for index, outcome in enumerate(outcomes) if not outcome], 0.0
        while left:
            room = REPLY_BYTES - _size(outcomes)
            answered = await self._pool.ask(caller, Run((source,), inputs, [rows[index] for index in left]), room)
            given = [answer if isinstance(answer, str) else _refusal(answer) for answer in answered.answers]
            # A job's own end comes as its last answer, while an endless row kills its child.
            last = given[-1] if given else ""
            own_end = last if isinstance(last, Refusal) and last.reason is not Reason.EXPRESSION_FAILED else None
            reached = len(given) - bool(own_end)
            for index, outcome in zip(left, given[:reached], strict=False):
                outcomes[index] = outcome
            if reached == len(left):
                break
            refusal = own_end or answered.ending
            assert refusal
            if not per_row or "setting" not in refusal.metadata:
                raise refusal
            row, left = left[reached], left[reached + 1 :]
            spent += 1 + answered.seconds / self._limits.max_evaluation_seconds
            if spent >= EVALUATIONS_PER_JOB or (own_end and own_end.metadata["setting"].endswith("_SECONDS")):
                message = f"At row {row}, with the time for this call's rows used up: {refusal.message}"
                raise Refusal(refusal.reason, message, {**refusal.metadata, "row": str(row)})
            outcomes[row] = refusal
        return outcomes

    async def _rows_at_once(self, source: Source, inputs: Inputs, rows: Sequence[Row], pause: Pause) -> list[Outcome]:
        """The value of each row that is little work, or else an empty string."""
        outcomes: list[Outcome] = [""] * len(rows)
        names, turns = Names(inputs, Row(), self._limits, Meter()), 1
        try:
            program = self._programs.of(source, names.meter)
        except _GIVING_UP:
            return outcomes
        for index, row in enumerate(rows if all(program.fillers) else ()):
            if names.meter.left < LITTLE / 2:
                if (turns := turns + 1) > _TURNS_FOR_ROWS:
                    break
                await pause()
                names.meter.left = LITTLE
            names.enter(row)
            try:
                outcomes[index] = program.value(names)
            except _GIVING_UP:
                continue
        if (size := _size(outcomes)) > REPLY_BYTES:
            raise reply_too_large(size)
        return outcomes

    async def close(self) -> None:
        """End the child processes."""
        await self._pool.close()


def _size(outcomes: Sequence[Outcome]) -> int:
    return sum([len(each) for each in outcomes if isinstance(each, str)])


def _refusal(answer: Answer) -> Refusal:
    assert isinstance(answer, Failed)
    return Refusal(answer.reason, answer.message, answer.metadata)
