"""One call from when it is made until it has an outcome, and what its caller is told if no reply settles it."""

from typing import Any

from runvars._backoff import last_seconds
from runvars._tokens import Session
from runvars.errors import DeadlineExceededError, OutcomeUnknownError, RunvarsError, StoreUnavailableError

_READS = {"read", "get_execution", "evaluate", "check_graph", "list_executions", "get_history", "diagnose"}

Carried = tuple[str, str | None]
"""The handle's token and the remembered one, as a call carried them. None keeps its reply from being remembered."""


class Pending:
    """A call. Its `outcome` is its reply's message or an exception, and its `waiter` is what its caller waits on."""

    # Most calls never change these, so they cost nothing to set up.
    in_doubt = False
    in_reserve = False
    last_refusal: RunvarsError | None = None

    def __init__(
        self, request: bytes, kind: str, session: Session, carried: Carried | None, now: float, timeout: float
    ) -> None:
        self.request = request
        self.size = len(request)
        self.kind = kind
        self.session = session
        self.carried = carried
        self.timeout = timeout
        self.deadline = now + timeout
        self.waiter: Any = None
        self.outcome: Any = None
        self.sequence = 0
        self.first_sent = 0.0
        self.on_stream = False

    def doubt(self) -> None:
        """Note that the call may have been applied, if it is a write."""
        self.in_doubt = self.kind not in _READS

    @property
    def may_go_again(self) -> bool:
        """False for a deletion that is in doubt, since the id may belong to a new run by now."""
        return not (self.in_doubt and self.kind == "delete_execution")

    def is_too_late(self, now: float, obstacle: RunvarsError | None) -> bool:
        """Whether its time has run out, or a send that got no answer in time would turn a sure refusal into doubt."""
        if self.in_doubt or not (self.last_refusal or obstacle):
            return now >= self.deadline
        return now >= self.deadline - last_seconds(self.timeout)

    def timed_out(self, obstacle: RunvarsError | None, unreachable: str | None = None) -> RunvarsError:
        """The error when its time has run out.

        `obstacle` is the refusal that holds its execution back, and `unreachable` says why there is no stream.
        """
        if refusal := self.last_refusal or (obstacle and _held_up_by(obstacle)):
            return outcome_unknown(_cause_of(refusal)) if self.in_doubt else refusal
        if self.in_doubt:
            return outcome_unknown(unreachable or "no answer came before the deadline")
        if unreachable and not self.first_sent:
            return StoreUnavailableError(unreachable)
        return DeadlineExceededError("The call's time ran out before it was answered, and it changed nothing.")


def outcome_unknown(cause: str) -> OutcomeUnknownError:
    """The error for a write in doubt."""
    return OutcomeUnknownError(f"The write may or may not have been applied: {cause.rstrip('.')}.", {"cause": cause})


def _held_up_by(refusal: RunvarsError) -> RunvarsError:
    """The error of a call that waited behind another call's refusal."""
    if isinstance(refusal, OutcomeUnknownError):  # That doubt is about the other call.
        return StoreUnavailableError(f"Nothing was applied: {_cause_of(refusal).rstrip('.')}.", refusal.metadata)
    return type(refusal)(refusal.message, refusal.metadata)


def _cause_of(refusal: RunvarsError) -> str:
    """What the sidecar said is in the way. Its message would not do, since that speaks for one attempt only."""
    return refusal.metadata.get("cause", refusal.reason)
