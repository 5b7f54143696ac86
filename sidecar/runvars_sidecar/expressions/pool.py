"""The child processes, and who gets one.

There are four places, and an execution has one question in them at a time. A question waits for the kind of place
that suits the time that it is expected to take, so it never waits behind much slower ones. One that outstays a quick
place moves to a slow one, and if those are taken it is stopped and waits for one.
"""

import asyncio
import enum
from collections import deque
from dataclasses import dataclass, field
from typing import Protocol

from cachetools import LRUCache

from runvars_sidecar.expressions import messages
from runvars_sidecar.expressions.messages import Answer, Done, Question
from runvars_sidecar.expressions.process import Process, broken
from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.model.limits import KIB, Limits, reply_too_large


class _Speed(enum.IntEnum):
    INSTANT = 0
    QUICK = 1
    SLOW = 2


_PLACES = {_Speed.INSTANT: 1, _Speed.QUICK: 1, _Speed.SLOW: 2}
_INSTANT_SECONDS, _QUICK_SECONDS = 0.003, 0.25
_SMALL_QUESTION = 16 * KIB
_TOGETHER = 16
"""How many instant questions, of different executions, go to a child at once."""

_TICK = 0.05
_GRACE_SECONDS = 120
"""Added to a job's processor time for the wait on a child, which may get little of it."""


class Caller(Protocol):
    @property
    def execution(self) -> str: ...

    @property
    def deadline(self) -> float:
        """When it stops waiting, by the event loop's clock. It may move earlier."""


@dataclass(slots=True)
class Answered:
    """A question's answers. `ending` says why they stop short if the child died. `seconds` is from first to last."""

    answers: list[Answer] = field(default_factory=list)
    ending: Refusal | None = None
    seconds: float = 0


@dataclass(slots=True, eq=False)
class _Ticket:
    caller: Caller
    question: bytes
    kind: tuple[int, int]
    """The same code on input of about the same size is expected to take about as long."""
    most_bytes: int
    future: asyncio.Future[Answered]


class _Child:
    """A process, the place that it has if it is not idle, and the questions that it has been given."""

    process: Process

    def __init__(self) -> None:
        self.place: _Speed | None = None
        self.tickets: deque[_Ticket] = deque()
        self.is_ready = self.must_end = False
        self.answered, self.size, self.began, self.first_answer = Answered(), 0, 0.0, 0.0


class Pool:
    """Starts children when they are needed and retires them when they are idle."""

    def __init__(self, limits: Limits, idle_seconds: float = 60) -> None:
        self._limits = limits
        self._idle_seconds = idle_seconds
        self._timeout = limits.max_evaluation_seconds * messages.EVALUATIONS_PER_JOB + _GRACE_SECONDS
        self._loop = asyncio.get_running_loop()
        self._turns: dict[str, deque[_Ticket]] = {}
        self._waiting: dict[_Speed, deque[_Ticket]] = {speed: deque() for speed in _Speed}
        self._free = dict(_PLACES)
        self._speeds: LRUCache[tuple[int, int], _Speed] = LRUCache(4096)
        self._children: list[_Child] = []
        self._tickets: set[_Ticket] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._endings: set[asyncio.Task[None]] = set()

    async def ask(self, caller: Caller, question: Question, most_bytes: int) -> Answered:
        """Have a child answer. Raises DEADLINE_EXCEEDED, or LIMIT_EXCEEDED if the answers are over `most_bytes`."""
        framed = messages.framed(question)
        kind = hash(question.sources), len(framed).bit_length()
        ticket = _Ticket(caller, framed, kind, most_bytes, self._loop.create_future())
        del framed
        self._tickets.add(ticket)
        self._timer = self._timer or self._loop.call_later(_TICK, self._tick)
        if (turns := self._turns.get(caller.execution)) is None:
            self._turns[caller.execution] = deque()
            self._waiting[self._speed_of(ticket)].append(ticket)
            self._fill_places()
        else:
            turns.append(ticket)
        try:
            return await ticket.future
        finally:
            ticket.question = b""
            self._tickets.remove(ticket)

    async def close(self) -> None:
        """End every child."""
        if self._timer:
            self._timer.cancel()
        for child in list(self._children):
            self._end(child)
        await asyncio.gather(*self._endings)

    def _speed_of(self, ticket: _Ticket) -> _Speed:
        guess = _Speed.INSTANT if len(ticket.question) <= _SMALL_QUESTION else _Speed.QUICK
        return self._speeds.get(ticket.kind, guess)

    def _fill_places(self) -> None:
        """Instant questions may have the quick place too, unless others wait for it."""
        for speed, place in (*zip(_Speed, _Speed, strict=True), (_Speed.INSTANT, _Speed.QUICK)):
            while self._waiting[speed] and self._free[place]:
                if tickets := self._take(speed):
                    self._give(tickets, place)

    def _take(self, speed: _Speed) -> list[_Ticket]:
        """The next that wait for such a place. Some may have turned out slower meanwhile, or have been given up."""
        waiting = self._waiting[speed]
        tickets: list[_Ticket] = []
        while waiting and len(tickets) < (_TOGETHER if speed is _Speed.INSTANT else 1):
            ticket = waiting.popleft()
            if ticket.future.done():
                self._next_turn(ticket)
            elif (now := self._speed_of(ticket)) > speed:
                self._waiting[now].append(ticket)
            else:
                tickets.append(ticket)
        return tickets

    def _next_turn(self, ticket: _Ticket) -> None:
        turns = self._turns[ticket.caller.execution]
        while turns and turns[0].future.done():
            turns.popleft()
        if turns:
            self._waiting[self._speed_of(turns[0])].append(turns.popleft())
            self._loop.call_soon(self._fill_places)
        else:
            del self._turns[ticket.caller.execution]

    def _give(self, tickets: list[_Ticket], place: _Speed) -> None:
        """The first idle child is taken, so that the others can retire."""
        child = next((each for each in self._children if each.place is None), None)
        try:
            child = child or self._start()
        except OSError as error:
            for ticket in tickets:
                self._finish(ticket, broken(f"could not be started ({error.strerror})"))
            return
        self._free[place] -= 1
        child.place = place
        child.tickets.extend(tickets)
        if child.is_ready:
            self._send(child)

    def _start(self) -> _Child:
        child = _Child()
        child.process = Process(self._limits, lambda message: self._hear(child, message))
        child.began = self._loop.time()
        self._children.append(child)
        return child

    def _send(self, child: _Child) -> None:
        for ticket in [each for each in child.tickets if each.future.done()]:
            child.tickets.remove(ticket)
            self._next_turn(ticket)
        child.began = self._loop.time()
        if child.tickets:
            child.process.send(b"".join([ticket.question for ticket in child.tickets]))
        else:
            self._leave_place(child)

    def _hear(self, child: _Child, message: Answer | Done | None) -> None:
        if message is None:
            self._end(child, has_died=True)
        elif not child.is_ready:
            child.is_ready = True
            self._send(child)
        elif isinstance(message, Done):
            self._done(child, message)
        else:
            child.first_answer = child.first_answer or self._loop.time()
            child.answered.seconds = self._loop.time() - child.first_answer
            child.answered.answers.append(message)
            child.size += len(message) if isinstance(message, str) else 0
            if child.size <= child.tickets[0].most_bytes:
                return
            self._finish(child.tickets.popleft(), reply_too_large(child.size))
            self._end(child)
        self._fill_places()

    def _done(self, child: _Child, done: Done) -> None:
        ticket = child.tickets.popleft()
        speed = _Speed((done.seconds > _INSTANT_SECONDS) + (done.seconds > _QUICK_SECONDS))
        if speed is not self._speed_of(ticket):
            self._speeds[ticket.kind] = speed
        self._finish(ticket, child.answered)
        child.answered, child.size, child.began, child.first_answer = Answered(), 0, self._loop.time(), 0
        if child.must_end or not done.is_fit:
            self._end(child)
        elif not child.tickets:
            self._leave_place(child)

    def _finish(self, ticket: _Ticket, outcome: Answered | Refusal) -> None:
        if not ticket.future.done():
            if isinstance(outcome, Refusal):
                ticket.future.set_exception(outcome)
            else:
                ticket.future.set_result(outcome)
        self._next_turn(ticket)

    def _leave_place(self, child: _Child) -> None:
        if child.place is not None:
            self._free[child.place] += 1
            child.place = None

    def _tick(self) -> None:
        now = self._loop.time()
        for ticket in self._tickets:
            if ticket.caller.deadline <= now and not ticket.future.done():
                ticket.future.set_exception(
                    Refusal(Reason.DEADLINE_EXCEEDED, "The call's time ran out during its evaluation.")
                )
        for child in list(self._children):
            self._look_at(child, now - child.began)
        self._fill_places()
        self._timer = self._loop.call_later(_TICK, self._tick) if self._children or self._tickets else None

    def _look_at(self, child: _Child, seconds: float) -> None:
        """`seconds` is how long it has been idle, or starting, or at its present question."""
        if child.place is None:
            if seconds > self._idle_seconds:
                self._end(child)
        elif seconds > self._timeout:
            cause = "the sidecar has too little processor time to finish an evaluation"
            self._finish(child.tickets.popleft(), passing(Reason.OVERLOADED, cause))
            self._end(child)
        elif child.is_ready and seconds > _QUICK_SECONDS:
            self._speeds[child.tickets[0].kind] = _Speed.SLOW
            if child.tickets[0].future.done() or not (child.place is _Speed.SLOW or self._free[_Speed.SLOW]):
                self._end(child)
            elif child.place is not _Speed.SLOW:
                self._leave_place(child)
                self._free[_Speed.SLOW] -= 1
                # The questions that were sent behind this one go to another child, so this one can't be used again.
                child.place, child.must_end = _Speed.SLOW, len(child.tickets) > 1
                self._put_back(child, keep=1)

    def _put_back(self, child: _Child, keep: int = 0) -> None:
        while len(child.tickets) > keep:
            ticket = child.tickets.pop()
            if ticket.future.done():
                self._next_turn(ticket)
            else:
                self._waiting[self._speed_of(ticket)].appendleft(ticket)

    def _end(self, child: _Child, *, has_died: bool = False) -> None:
        """Its questions wait again, apart from the one during which it died."""
        self._children.remove(child)
        self._leave_place(child)
        cause = child.tickets.popleft() if has_died and child.tickets else None
        self._put_back(child)
        child.process.stop_hearing(kill=not has_died)
        ending = self._loop.create_task(self._wait_for_exit(child, cause))
        self._endings.add(ending)
        ending.add_done_callback(self._endings.discard)

    async def _wait_for_exit(self, child: _Child, cause: _Ticket | None) -> None:
        status = await child.process.exit_status()
        if cause and child.is_ready:
            child.answered.ending = child.process.cause_of(status)
            self._finish(cause, child.answered)
        elif cause:
            self._finish(cause, broken("did not start; check that its Python can import jq and jinja2"))
