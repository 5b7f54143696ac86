"""One call, from the door it came through to its answer."""

import contextlib
import logging
import math
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from google.protobuf.message import Message

from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.model.identities import Identity
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.names import Scope
from runvars_sidecar.model.secrecy import MASK
from runvars_sidecar.service.backlog import Backlog
from runvars_sidecar.service.budget import Budget, Grant
from runvars_sidecar.service.rereading import CredentialFile
from runvars_sidecar.service.turns import Turns
from runvars_sidecar.store.format.sealing import Sealer
from runvars_sidecar.store.store import Store
from runvars_sidecar.telemetry import Telemetry
from runvars_sidecar.telemetry.spans import Step, Trace

if TYPE_CHECKING:
    from runvars_sidecar.expressions import Evaluator
    from runvars_sidecar.service.dispatcher import Dispatcher
    from runvars_sidecar.service.handlers.paging import Pager
    from runvars_sidecar.service.line import Line

log = logging.getLogger(__name__)

TOO_MUCH_WAITING = "calls waiting for this execution's share (RUNVARS_MAX_PENDING_CALLS, RUNVARS_MAX_PENDING_BYTES)"
_WORTH_COUNTING = 2048


@dataclass(frozen=True, slots=True)
class Runtime:
    """What handlers work with."""

    store: Store
    limits: Limits
    evaluator: "Evaluator"
    telemetry: Telemetry
    pager: "Pager"
    budget: Budget
    turns: Turns
    credential_files: dict[str, CredentialFile | None]
    """By the subject that Diagnose reports each under."""


Work = Coroutine[Any, Any, None]
Handler = Callable[[Runtime, "Call"], Work | None]
"""Queues the call's one command, or returns a coroutine that answers it.

With a coroutine, the execution's later calls wait until the call is answered or calls `release`. Either may raise a
Refusal. The handler is run again if the call's first command is called back, as line.py tells.
"""


@dataclass(frozen=True, slots=True)
class Rpc:
    """A unary method. `operation` is what its span says until the handler knows better."""

    name: str
    operation: str
    handler: Handler
    writes: bool
    evaluates: bool
    request_type: type[Message]
    has_context: bool
    has_execution: bool


class Door(Protocol):
    """Where answers go, and who came through it."""

    identity: Identity

    def answer(self, call: "Call", response: Message) -> None:
        """Encode and send the response. If it cannot be sent, this raises a Refusal instead."""

    def refuse(self, call: "Call", refusal: Refusal) -> None: ...

    @property
    def backlog(self) -> Backlog: ...


def overloaded(what: str) -> Refusal:
    """The refusal for having too much of something."""
    return passing(Reason.OVERLOADED, f"the sidecar has too many {what}")


class Call:
    """It is also the waiter for its own command, so that a plain call needs no task or future."""

    __slots__ = (
        "client",
        "conflicts",
        "context",
        "cost",
        "deadline",
        "dispatcher",
        "done",
        "door",
        "execution",
        "grant",
        "line",
        "lowest_unanswered",
        "node",
        "request",
        "resent_after_ms",
        "rpc",
        "scope",
        "sequence",
        "size",
        "started_ns",
        "steps",
        "then",
        "trace",
        "withdrawn",
    )

    observes: ClassVar[bool] = False
    """Whether its evaluations only look, as a watch does."""

    dispatcher: "Dispatcher"
    context: Any
    """The request's CallContext, if it has one."""
    started_ns: int
    trace: Trace
    then: Callable[["Call", Any, str], None]
    """What to do with the outcome and state token of the command that this call waits for."""

    def __init__(self, rpc: Rpc, request: Any, size: int, door: Door) -> None:
        self.rpc = rpc
        self.request = request
        self.size = size
        self.door = door
        self.deadline = math.inf
        self.client = self.execution = self.node = ""
        self.sequence = self.lowest_unanswered = self.resent_after_ms = self.conflicts = self.cost = 0
        self.scope: Scope = ()
        self.steps: Sequence[Step] = ()
        """What gets a span, and nothing else."""
        self.done = False
        self.grant: Grant | None = None
        self.line: Line | None = None
        self.withdrawn: Refusal | None = None

    @property
    def identity(self) -> Identity:
        return self.door.identity

    @property
    def sealer(self) -> Sealer:
        store = self.dispatcher.runtime.store
        return store.sealer(store.locate(self.execution).tag)

    def mask_steps(self) -> None:
        """Keep values, and the keys in them, out of its spans."""
        self.steps = [(step[0], step[1].partition(".")[0], step[2] and MASK, *step[3:]) for step in self.steps]  # type: ignore[misc]

    def succeed(self, response: Message, revision: int = 0, replayed: bool = False, *, skipped: bool = False) -> None:
        """Answer the call."""
        self.door.answer(self, response)
        self.dispatcher.close(self, "skipped" if skipped else "replayed" if replayed else "ok", revision)

    @contextlib.asynccontextmanager
    async def turn_to_answer(self) -> AsyncIterator[None]:
        """For making an answer, if the call has read enough for that to be large."""
        if self.grant is None:
            yield
            return
        await self.door.backlog.room()
        async with self.dispatcher.runtime.turns.long_turn():
            yield

    def check_backlog(self) -> None:
        """Refuse to make a large reply for a caller who is not taking them."""
        if self.door.backlog.is_full():
            raise overloaded("replies that this caller has not read")

    def carry(self, size: int, *, may_overdraw: bool = False) -> None:
        """Count what the call holds while it waits as part of its request, or refuse it if that finds no room.

        An execution's one write in progress `may_overdraw` its share, or the calls behind it could keep it out.
        """
        requests = self.dispatcher.runtime.budget.requests
        if size > _WORTH_COUNTING:
            if not requests.allows(None if may_overdraw else self.execution, size):
                raise overloaded(TOO_MUCH_WAITING)
            requests.add(self.execution, size)
            self.cost += size

    async def make_room(self, size: int, holding: int) -> None:
        """Wait until it may hold this much of what it reads. It holds some already."""
        budget = self.dispatcher.runtime.budget
        if self.grant is None:
            self.grant = Grant(budget.evaluations if self.rpc.evaluates else budget.reads, self.execution)
        if not self.grant.try_to_grow(size):
            self.carry(0 if self.grant.size else holding, may_overdraw=self.rpc.writes)
            await self.grant.grow(size)
        if not self.rpc.writes:
            self.check_backlog()

    def withdraw(self, refusal: Refusal) -> None:
        """Have the call end with this refusal, unless it has reached Redis."""
        self.deadline, self.withdrawn = 0, refusal

    def in_line(self) -> "Line":
        """Its execution's line, which is opened for it if there is none. Only for a call that is being started."""
        return self.line or self.dispatcher.open_line(self)

    def hold(self) -> None:
        """Have the execution's later calls wait."""
        self.in_line().holder = self

    def release(self) -> None:
        """Let the execution's later calls go ahead."""
        if self.line:
            self.line.release(self)

    def resolve(self, outcome: Any, token: str) -> None:
        try:
            self.then(self, outcome, token)
        except Exception as error:
            self.reject(error)

    def reject(self, refusal: Exception) -> None:
        if not isinstance(refusal, Refusal):
            log.error("a call went wrong", exc_info=refusal, extra={"rpc": self.rpc.name})
            reason = Reason.OUTCOME_UNKNOWN if self.rpc.writes else Reason.INTERNAL
            refusal = Refusal(reason, "The sidecar has a fault; its log has the details.")
        elif self.line and self.line.takes_back(self, refusal):
            if self.grant:
                self.grant.close()
            return
        elif self.withdrawn and refusal.reason is Reason.DEADLINE_EXCEEDED:
            refusal = self.withdrawn
        # Its traceback refers back to this call, and such a cycle would keep the request in memory.
        refusal.__traceback__ = refusal.__context__ = None
        if not self.done:
            if self.rpc.has_context and self.request.context.secret:
                self.mask_steps()
                refusal.message = refusal.unquoted or refusal.message
            else:  # Only Redis knows whether a variable is secret, and it may not have been asked.
                self.steps = [(step[0], step[1].partition(".")[0], "") for step in self.steps]
            self.dispatcher.close(self, refusal.reason.value, 0)
            self.door.refuse(self, refusal)
