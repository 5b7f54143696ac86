"""One execution's commands on their way to Redis. A lane has one batch out at a time, which keeps their order."""

import math
from collections import deque
from typing import Any, Protocol

from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.store.commands import Command, Write
from runvars_sidecar.store.format.keys import Location
from runvars_sidecar.store.format.pieces import Uploads
from runvars_sidecar.store.outcomes import Unsplit

BULKY = 1024 * 1024
"""The weight of a command that should have a write to Redis to itself."""

_NOTHING_ASKED: frozenset[Unsplit] = frozenset()
_LIGHT_BYTES, _LIGHT_COMMANDS = 32 * 1024, 16
_TIME_TO_ANSWER = 0.3
"""While Redis is away, a call is refused this long before its deadline. Unanswered, its caller would be in doubt."""


class Deadline(Protocol):
    @property
    def deadline(self) -> float:
        """When the caller stops waiting, by the event loop's clock. It may move earlier."""


class Waiter(Deadline, Protocol):
    """Whoever gets a command's outcome. Neither method may raise."""

    def resolve(self, outcome: Any, token: str) -> None: ...

    def reject(self, refusal: Refusal) -> None: ...


class Nobody:
    """The waiter of a command whose outcome does not matter."""

    deadline = math.inf

    def resolve(self, outcome: Any, token: str) -> None: ...

    def reject(self, refusal: Refusal) -> None: ...

    async def make_room(self, size: int, holding: int) -> None: ...


class Ticket:
    """A command with its waiter and the pieces that it brings. `weight` is about its size in bytes, or its reply's."""

    __slots__ = ("asked", "command", "give_up_at", "in_doubt", "sums", "uploads", "waiter", "weight")

    def __init__(self, command: Command[Any], waiter: Waiter, weight: int, uploads: Uploads | None = None) -> None:
        self.command = command
        self.waiter = waiter
        self.weight = weight
        self.uploads = uploads
        self.in_doubt = False
        self.asked = _NOTHING_ASKED  # See splitting.py.
        self.sums: dict[int, Any] | None = None  # See counters.py.
        self.give_up_at = math.inf


class Lane:
    """`waiting` holds what has no outcome yet, apart from the `batch` that was last sent.

    Loads need no order, so an execution has a second lane, with `loads`, for them. `cause` is why it is held up.
    """

    __slots__ = (
        "batch",
        "cause",
        "clear_names",
        "failures",
        "has_deferred",
        "has_uploads",
        "lingers",
        "loads",
        "location",
        "name",
        "waiting",
    )

    def __init__(self, name: str, location: Location, loads: bool) -> None:
        self.name = name
        self.location = location
        self.loads = loads
        self.waiting: deque[Ticket] = deque()
        self.batch: list[Ticket] = []
        self.has_deferred = self.has_uploads = self.lingers = False
        self.clear_names: tuple[str, ...] = ()  # See batches.py.
        self.failures = 0
        self.cause = ""

    def is_light(self) -> bool:
        """Whether all that waits is little work."""
        waiting = self.waiting
        if len(waiting) == 1:
            return waiting[0].weight <= _LIGHT_BYTES and not self.has_deferred
        return 0 < len(waiting) <= _LIGHT_COMMANDS and sum([each.weight for each in waiting]) <= _LIGHT_BYTES

    def take(self, now: float, room: int, most: int, own_client: str) -> int:
        """Make the next batch, of at most `most` commands and about `room` bytes. Returns its weight."""
        waiting, batch, weight, own_floor = self.waiting, self.batch, 0, 0
        self.has_uploads = False
        while waiting and weight < room and len(batch) < most:
            command = waiting[0].command
            if batch and not (command.may_be_resent and batch[0].command.may_be_resent):
                break
            ticket = waiting.popleft()
            if ticket.waiter.deadline <= now or ticket.give_up_at <= now:
                self._give_up(ticket)
                continue
            if type(command) is Write and command.client is own_client:
                command.lowest_unanswered = own_floor = own_floor or command.sequence
            if ticket.uploads:
                self.has_uploads = True
            batch.append(ticket)
            weight += ticket.weight
        return weight

    def put_back(self, answered: int = 0) -> None:
        """Return the batch's unanswered commands to the front."""
        if answered < len(self.batch):
            self.waiting.extendleft(reversed(self.batch[answered:]))
        self.batch = []

    def fail(self, cause: str, now: float, timeout: float, *, maybe_applied: bool) -> None:
        """Note that Redis did not serve the batch."""
        for ticket in self.batch:
            ticket.in_doubt |= maybe_applied and ticket.command.changes_state
            if ticket.in_doubt and type(ticket.command) is Write:
                ticket.command.resent_after_ms = ticket.command.resent_after_ms or 1
        self.put_back()
        self.has_deferred = False
        self.failures += 1
        self.held_up(cause, now, timeout)

    def held_up(self, cause: str, now: float, timeout: float) -> None:
        """Note why the waiting commands cannot be sent, and give up on those that have waited long enough."""
        self.cause = cause
        waiting, self.waiting = self.waiting, deque()
        hopeless = []
        for ticket in waiting:
            deadline = ticket.waiter.deadline
            margin = 0 if ticket.in_doubt else min(_TIME_TO_ANSWER, max(deadline - now, 0) / 3)
            ticket.give_up_at = min(ticket.give_up_at, now + timeout, deadline - margin)
            if ticket.give_up_at <= now or (ticket.in_doubt and not ticket.command.may_be_resent):
                hopeless.append(ticket)
            else:
                self.waiting.append(ticket)
        for ticket in hopeless:
            self._give_up(ticket)

    def refuse_writes(self, cause: str) -> None:
        """Give up at once on the next command and on every write, so that the reads among them can be served."""
        for i, ticket in enumerate(self.waiting):
            if not i or ticket.command.changes_state:
                ticket.give_up_at = 0
        self.held_up(cause, 0, math.inf)
        self.recover()

    def refuse_next(self, refusal: Refusal) -> None:
        """Refuse the first waiting command, unless a copy of it that was held up on the way might yet be applied."""
        ticket = self.waiting.popleft()
        if ticket.in_doubt:
            self._give_up(ticket)
        else:
            ticket.waiter.reject(refusal)

    def recover(self) -> None:
        """Note that Redis serves it again."""
        self.failures, self.cause = 0, ""
        for ticket in self.waiting:
            ticket.give_up_at = math.inf

    def _give_up(self, ticket: Ticket) -> None:
        cause = f"Redis cannot be used ({self.cause or 'its reply was lost'})"
        if ticket.in_doubt:
            refusal = passing(Reason.OUTCOME_UNKNOWN, cause)
            refusal.resend = ticket.command.may_be_resent
        elif ticket.give_up_at < math.inf:
            refusal = passing(Reason.STORE_UNAVAILABLE, cause)
        else:
            refusal = Refusal(Reason.DEADLINE_EXCEEDED, "The call's time ran out before it was applied.")
        ticket.waiter.reject(refusal)
