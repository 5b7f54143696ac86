"""One execution's commands on their way to Redis. A lane has one batch out at a time, which keeps their order."""

import math
from collections import deque
from typing import Protocol

from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.store.commands import Command, Erase, Outcome, Write, changes_state

_TIME_TO_ANSWER = 0.3
"""While Redis is away, a call is refused this long before its deadline. Unanswered, its caller would be in doubt."""


class Waiter(Protocol):
    """Whoever gets a command's outcome. Neither method may raise."""

    @property
    def deadline(self) -> float:
        """When it stops waiting, by the event loop's clock. It may move earlier."""

    def resolve(self, outcome: Outcome, token: str) -> None: ...

    def reject(self, refusal: Refusal) -> None: ...


class Ticket:
    """A command with its waiter. `weight` is about its size in bytes."""

    __slots__ = ("command", "give_up_at", "in_doubt", "waiter", "weight")

    def __init__(self, command: Command, waiter: Waiter, weight: int) -> None:
        self.command = command
        self.waiter = waiter
        self.weight = weight
        self.in_doubt = False
        self.give_up_at = math.inf


Answers = tuple[str, list[Ticket], list[Outcome], str]
"""An execution's id, a batch, the outcomes of its first commands, and the state token."""


class Lane:
    """`waiting` holds what has no outcome yet, of which `batch` is what was last sent."""

    __slots__ = ("batch", "cause", "execution", "failures", "has_chores", "keys", "slot", "tag", "waiting")

    def __init__(self, execution: str, tag: str, keys: list[bytes], slot: int) -> None:
        self.execution = execution
        self.tag = tag
        self.keys = keys
        self.slot = slot
        self.waiting: deque[Ticket] = deque()
        self.batch: list[Ticket] = []
        self.has_chores = False
        self.failures = 0
        self.cause = ""

    def take(self, now: float, room: int, most: int, own_client: str) -> int:
        """Make the next batch, of at most `most` commands and about `room` bytes. Returns its weight."""
        waiting, batch, weight, own_floor = self.waiting, self.batch, 0, 0
        while waiting and weight < room and len(batch) < most:
            command = waiting[0].command
            if batch and (type(command) is Erase or type(batch[0].command) is Erase):
                break
            ticket = waiting.popleft()
            if ticket.waiter.deadline <= now or ticket.give_up_at <= now:
                self._give_up(ticket)
                continue
            if type(command) is Write and command.client is own_client:
                command.lowest_unanswered = own_floor = own_floor or command.sequence
            batch.append(ticket)
            weight += ticket.weight
        return weight

    def put_back(self, answered: int = 0) -> None:
        """Return the batch's unanswered commands to the front."""
        if answered < len(self.batch):
            self.waiting.extendleft(reversed(self.batch[answered:]))
        self.batch = []

    def fail(self, cause: str, now: float, patience: float, *, maybe_applied: bool) -> None:
        """Note that Redis did not answer, and give up on the commands that have waited long enough."""
        for ticket in self.batch:
            ticket.in_doubt |= maybe_applied and changes_state(ticket.command)
            if ticket.in_doubt and type(ticket.command) is Write:
                ticket.command.resent_after_ms = ticket.command.resent_after_ms or 1
        self.put_back()
        self.has_chores = False
        self.failures += 1
        self.held_up(cause, now, patience)

    def held_up(self, cause: str, now: float, patience: float) -> None:
        """Note why the waiting commands cannot be sent, and give up on those that have waited long enough."""
        self.cause = cause
        waiting, self.waiting = self.waiting, deque()
        hopeless = []
        for ticket in waiting:
            deadline = ticket.waiter.deadline
            margin = 0 if ticket.in_doubt else min(_TIME_TO_ANSWER, max(deadline - now, 0) / 3)
            ticket.give_up_at = min(ticket.give_up_at, now + patience, deadline - margin)
            if ticket.give_up_at <= now or (ticket.in_doubt and type(ticket.command) is Erase):
                hopeless.append(ticket)
            else:
                self.waiting.append(ticket)
        for ticket in hopeless:
            self._give_up(ticket)

    def recover(self) -> None:
        """Note that Redis answers again."""
        self.failures, self.cause = 0, ""
        for ticket in self.waiting:
            ticket.give_up_at = math.inf

    def _give_up(self, ticket: Ticket) -> None:
        cause = f"Redis cannot be used ({self.cause or 'its reply was lost'})"
        if ticket.in_doubt:
            refusal = passing(Reason.OUTCOME_UNKNOWN, cause)
            refusal.resend = type(ticket.command) is Write
        elif ticket.give_up_at < math.inf:
            refusal = passing(Reason.STORE_UNAVAILABLE, cause)
        else:
            refusal = Refusal(Reason.DEADLINE_EXCEEDED, "The call's time ran out before it was applied.")
        ticket.waiter.reject(refusal)
