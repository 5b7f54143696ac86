"""Group commit toward one primary: whatever is waiting goes in one write, while the next write's worth gathers."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections import deque
from typing import Protocol

from redis import exceptions

from runvars_sidecar.store.commit.batches import Batches
from runvars_sidecar.store.commit.gathering import SMALL_WRITE, Gathering
from runvars_sidecar.store.commit.lane import BULKY, Lane, Ticket
from runvars_sidecar.store.commit.requests import Reply, Request, requests_for
from runvars_sidecar.store.commit.session import Session
from runvars_sidecar.store.commit.watchdog import Watchdog
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.outcomes import BatchReply, Status
from runvars_sidecar.store.redis import server_facts
from runvars_sidecar.store.redis.connection import Address, address_text
from runvars_sidecar.store.redis.failures import FAILURES, REDIRECTIONS, describe
from runvars_sidecar.store.redis.replicas import Replicas
from runvars_sidecar.store.redis.side_connection import SideConnection

log = logging.getLogger(__name__)

_FLUSH_COMMANDS = 256
_MANY_COMMANDS, _MUCH_WEIGHT = 48, 96 * 1024
_MIXED_FOR = 0.1
_IDLE_CHECK = 1.0
_STALLED_AFTER = 0.1
_NOT_REACHED = BatchReply(Status.NOT_REACHED, "", [])

NOT_TRIED = ConnectionError("not connected yet")

Answers = tuple[Lane, list[Ticket], BatchReply]
"""A lane's batch, whose first commands have their outcomes in the reply."""


class Lanes(Protocol):
    """Takes a lane back once its batch has been tried."""

    client: str
    batches: Batches
    has_several_callers: bool

    def answered(self, lane: Lane, reply: BatchReply | str) -> Answers: ...

    def hand_out(self, answers: Answers) -> None: ...

    def failed(self, lane: Lane, cause: str, *, maybe_applied: bool) -> None: ...

    def carry_on(self, lane: Lane) -> None: ...


class Link:
    """`problem` is None while the primary can be used. `slot` is one that the primary has.

    With `by_slot`, a script's keys must share a slot, as in a Cluster. `connection` stands for the present connection,
    or the next if there is none.
    """

    def __init__(self, address: Address, slot: int, options: StoreOptions, lanes: Lanes) -> None:
        self.address = address
        self.slot = slot
        self.problem: Exception | None = NOT_TRIED
        self.by_slot = options.is_cluster
        self.connection = object()
        self.replicas = Replicas()
        self.side = SideConnection(options.connector, address, options.timeout)
        self._options = options
        self._lanes = lanes
        self._ready: deque[Lane] = deque()
        self._bulky_is_due, self._mixed_until = False, 0.0
        self._loop = asyncio.get_running_loop()
        self._answered: list[Answers] = []
        self._woken: asyncio.Future[None] | None = None
        self._session: Session | None = None
        self._gathering = Gathering()
        self._task = asyncio.create_task(self._work())
        self._watchdog = Watchdog(self._task, options.timeout)

    @property
    def memory(self) -> tuple[int, int] | None:
        """The bytes that the primary last said it uses, and its maxmemory or 0. None while it is not connected."""
        session = self._session  # Read once, since metrics are collected in another thread.
        return server_facts.memory(session.server.facts) if session else None

    def send(self, lane: Lane) -> None:
        """Take the lane's next batch in the next write."""
        self._ready.append(lane)
        self._wake()

    def check(self) -> None:
        """Look at the primary now, unless that was done lately."""
        session = self._session
        if session is None or time.monotonic() - session.inspected_at > (0 if session.server.refusing else _IDLE_CHECK):
            self._wake()

    def stalled(self) -> str:
        """Why what is in progress takes so long, or "" if it does not."""
        return "" if self._watchdog.elapsed() < _STALLED_AFTER else self.cause("it does not answer")

    def cause(self, otherwise: str) -> str:
        """The primary's address, with its problem if it has one."""
        return f"{address_text(self.address)}: {describe(self.problem) if self.problem else otherwise}"

    def _wake(self) -> None:
        if self._woken is not None:
            self._woken.set_result(None)
            self._woken = None

    async def _work(self) -> None:
        while True:
            sent: list[Lane] = []
            try:
                if len(self._ready) < SMALL_WRITE and self._gathering.is_worth_it(self._waiting()):
                    self._hand_out()
                    await self._gathering.wait()
                with self._watchdog:
                    await self._flush(await self._fit_session(), sent)
            except asyncio.CancelledError:
                self._fail("it is no longer the primary", sent)
                raise
            except Exception as error:
                if not isinstance(error, FAILURES):
                    log.exception("a write to Redis went wrong")
                self._note(error)
                self._fail(describe(error), sent)
                await self._close_session()
            # Answers wait for the next write to go out, unless there is none or it might be slow to.
            if not (self._ready and self._session and self._session.is_fresh()):
                self._hand_out()
            if not self._ready:
                self._woken = self._loop.create_future()
                try:
                    await self._woken
                finally:
                    self._woken = None

    async def _fit_session(self) -> Session:
        session = self._session
        if session is None:
            connection = await self._options.connector.connect(self.address)
            session = self._session = Session(connection, self._options, self.replicas, self._lanes.client)
        if not self._answered and not session.is_fresh():
            await session.inspect(self.slot)
            self.by_slot = session.server.by_slot
            self._note(session.server.refusing, session.server.facts)
        return session

    async def _flush(self, session: Session, sent: list[Lane]) -> None:
        """`sent` holds, at any moment, the lanes whose batches may have reached Redis and are not yet answered."""
        count = self._take(sent)
        if not sent:
            return
        requests = requests_for(sent, self._options.namespace, self._lanes.batches, by_slot=self.by_slot)
        confirm = session.waits and any(ticket.command.needs_confirming() for lane in sent for ticket in lane.batch)
        began = time.perf_counter()
        await session.send(requests, confirm=confirm)
        self._hand_out()
        replies = await session.receive(requests, confirm=confirm)
        if not all(type(reply) is list for reply in replies):
            await self._run_refused_again(session, requests, replies, confirm)
        self._options.on_round_trip(time.perf_counter() - began, count)
        overlapped = bool(self._ready) or count > 1 or bool(sent[0].waiting)
        self._gathering.note(overlapped=overlapped and self._lanes.has_several_callers)
        sent.clear()
        for request, reply in zip(requests, replies, strict=True):
            lanes = request.lanes
            if isinstance(reply, list):
                # Lanes that the script had no time for go first next time, or a busy one would keep them out.
                first = reply.index(_NOT_REACHED) if reply[-1] == _NOT_REACHED else 0
                self._answered += [self._lanes.answered(lanes[i], reply[i]) for i in range(first - len(lanes), first)]
                continue
            # The script catches its own faults, so an error means that it did not run.
            if not (isinstance(reply, REDIRECTIONS) and self._options.is_cluster):
                session.doubt()
            for lane in lanes:
                self._lanes.failed(lane, f"{address_text(self.address)}: {describe(reply)}", maybe_applied=False)

    def _waiting(self) -> int:
        return sum([len(lane.waiting) for lane in itertools.islice(self._ready, 2 * _FLUSH_COMMANDS)])

    def _is_worth_halving(self, waiting: int) -> bool:
        """Whether Redis would take longer over these commands than a second round trip costs."""
        if not 1 < waiting < _MANY_COMMANDS:
            return waiting > 1
        # Pieces never enter the script, so they keep the sidecar busier than Redis.
        return sum([each.weight for lane in self._ready for each in lane.waiting if not each.uploads]) >= _MUCH_WEIGHT

    def _take(self, lanes: list[Lane]) -> int:
        """Add the lanes of the next write, and return how many commands they have.

        Of much work it takes half, so that Redis works on one half while the sidecar answers the other. While
        some lanes have little to send and others much, they get every other write, and the writes of the others are
        smaller. So the first never wait for long.
        """
        ready, now, room, count = self._ready, self._loop.time(), BULKY, 0
        waiting = self._waiting()
        most = min((waiting + 1) // 2, _FLUSH_COMMANDS) if self._is_worth_halving(waiting) else waiting
        are_light = [lane.is_light() for lane in ready]
        takes_light = all(are_light) or (any(are_light) and not self._bulky_is_due)
        self._bulky_is_due = takes_light and not all(are_light)
        if self._bulky_is_due:
            self._mixed_until = now + _MIXED_FOR
        if now < self._mixed_until and not takes_light:
            room, most = BULKY // 8, min(most, _FLUSH_COMMANDS // 4)
        passed_over = []
        for is_light in are_light:
            lane = ready.popleft()
            if is_light is not takes_light:
                passed_over.append(lane)
                continue
            room -= lane.take(now, room, most - count, self._lanes.client)
            if lane.batch or lane.has_deferred:
                lanes.append(lane)
                count += len(lane.batch)
            else:
                self._lanes.carry_on(lane)
            if room <= 0 or count >= most:
                break
        ready.extendleft(reversed(passed_over))
        return count

    def _hand_out(self) -> None:
        answered, self._answered = self._answered, []
        for answers in answered:
            self._lanes.hand_out(answers)

    @staticmethod
    async def _run_refused_again(
        session: Session, requests: list[Request], replies: list[Reply], confirm: bool
    ) -> None:
        for kind in (exceptions.NoScriptError, exceptions.OutOfMemoryError):
            if refused := [i for i, reply in enumerate(replies) if isinstance(reply, kind)]:
                full, again = kind is exceptions.OutOfMemoryError, [requests[i] for i in refused]
                if not full:
                    await session.server.load_scripts()
                await session.send(again, confirm=confirm, full=full)
                for i, reply in zip(refused, await session.receive(again, confirm=confirm), strict=True):
                    replies[i] = reply

    def _fail(self, cause: str, sent: list[Lane]) -> None:
        self._hand_out()
        unsent, self._ready = self._ready, deque()
        cause = f"{address_text(self.address)}: {cause}"
        for lane in sent:
            self._lanes.failed(lane, cause, maybe_applied=True)
        for lane in unsent:
            self._lanes.failed(lane, cause, maybe_applied=False)

    def _note(self, problem: Exception | None, facts: server_facts.Facts | None = None) -> None:
        """Log a change in whether the primary can be used."""
        where = {"redis": address_text(self.address)}
        if problem is None and self.problem is not None:
            log.info("connected to Redis", extra=where)
            if facts and server_facts.has_no_second_copy(facts):
                message = "Redis has no append-only file and no replica, so a restart loses all since its last snapshot"
                log.warning(message, extra=where)
        elif problem is not None and (self.problem is None or describe(problem) != describe(self.problem)):
            log.warning("cannot use Redis", extra=where | {"cause": describe(problem)})
        self.problem = problem

    async def _close_session(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            self.connection = object()
            with contextlib.suppress(*FAILURES):
                await session.close()

    async def close(self) -> None:
        """Stop, and hand back every lane."""
        self._task.cancel()
        await asyncio.wait([self._task])
        self._fail("it is no longer the primary", [])
        await self._close_session()
        await self.side.close()
