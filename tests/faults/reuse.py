"""First writes of new handles, on an id whose runs are completed, deleted and begun again all the while."""

import asyncio
import collections
import contextlib
import itertools
import time
from dataclasses import dataclass

import runvars

EXECUTION = "reused"
KEPT_FOR = 600
REFUSALS = {"EXECUTION_COMPLETED", "EXECUTION_NOT_FOUND", "STORE_FULL", "STORE_UNAVAILABLE", "OVERLOADED"}


@dataclass
class Write:
    began: int
    ended: int
    outcome: str


class Reuse:
    """`writers` go through the proxies. Whoever ends the runs goes around them, and so carries on while they wait."""

    def __init__(self, writers, direct_address, rng):
        self.runs_ended = 0
        self.writes = {}
        self._writers = writers
        self._address = direct_address
        self._direct = runvars.AsyncClient(direct_address, timeout=150)
        self._rng = rng
        self._numbers = itertools.count()
        self._events = set()
        self._unobserved = []
        self._unobserved_since = None

    async def run(self, going):
        """Go on for as long as `going()`."""
        await asyncio.gather(self._end_runs(going), *(self._write(client, going) for client in self._writers))
        while not await self._end_one(complete=True):
            pass
        await self._direct.close()

    async def _write(self, client, going):
        while going():
            number, began, outcome = str(next(self._numbers)), time.monotonic_ns(), "ok"
            options = self._rng.choice([{}, {"must_exist": True, "idempotency_key": number}])
            try:
                await client.execution(EXECUTION).node(number).increment("charged", 100, **options)
            except runvars.RunvarsError as error:
                outcome = error.reason
            self.writes[number] = Write(began, time.monotonic_ns(), outcome)
            await asyncio.sleep(0.02)

    async def _end_runs(self, going):
        while going():
            await asyncio.sleep(0.04)
            self.runs_ended += await self._end_one(complete=self._rng.random() < 0.5)

    async def _end_one(self, *, complete):
        """Note the run's events and delete it. Unless it has completed, it may take more writes in between."""
        run = self._direct.execution(EXECUTION)
        with contextlib.suppress(runvars.StoreFullError, runvars.StoreUnavailableError, runvars.OutcomeUnknownError):
            try:
                await (run.complete(keep_history=KEPT_FOR) if complete else run.read(must_exist=True))
                if complete:
                    self._events |= await _events_of(run)
                else:
                    self._unobserved_since = self._unobserved_since or time.monotonic_ns()
                    self._events |= await _lasting_events_of(run)
                await run.delete_execution()
            except (runvars.ExecutionNotFoundError, runvars.ExecutionCompletedError):
                return False
            except runvars.StateLostError:
                await self._note_events_after_a_loss()
                await self._direct.execution(EXECUTION).delete_execution()
                return False
            if self._unobserved_since:
                self._unobserved.append((self._unobserved_since, time.monotonic_ns()))
            self._unobserved_since = None
            return True
        return False

    async def _note_events_after_a_loss(self):
        """Writers that never saw what was lost go on writing, for however long this one takes to notice."""
        async with runvars.AsyncClient(self._address, timeout=150) as unaware:
            with contextlib.suppress(runvars.StateLostError, runvars.ExecutionNotFoundError):
                await unaware.execution(EXECUTION).complete(keep_history=KEPT_FOR, must_exist=True)
                self._events |= await _events_of(unaware.execution(EXECUTION))

    def violations(self, losses):
        """Each broken promise, as (kind, execution, detail). `losses` are the times when Redis lost state."""
        applied = collections.Counter(node for node, _, _ in self._events)
        # What a restore undid began a little before it, and is noticed until the id is next deleted.
        lossy = [(began - 2e9, ended + 5e9) for began, ended in losses]
        for number, write in self.writes.items():
            if _overlaps(write, lossy):
                continue
            if applied[number] > 1:
                yield "applied in two runs", EXECUTION, f"{write}: {[it for it in self._events if it[0] == number]}"
            elif write.outcome in REFUSALS and applied[number]:
                yield "refused but applied", EXECUTION, f"{number}: {write.outcome}"
            elif write.outcome == "ok" and not applied[number] and not _overlaps(write, self._unobserved):
                yield "acknowledged but not applied", EXECUTION, number
            elif write.outcome not in {"ok", "OUTCOME_UNKNOWN", *REFUSALS}:
                yield write.outcome, EXECUTION, number


async def _events_of(run):
    return {(event.node, event.time, event.revision) async for event in run.history()}


async def _lasting_events_of(run):
    """History may show a write that a failover then undoes, and that is rightly applied anew. A read confirms it."""
    seen = await _events_of(run)
    await run.read(must_exist=True)
    return seen & await _events_of(run)


def _overlaps(write, spans):
    return any(write.began < ended and began < write.ended for began, ended in spans)
