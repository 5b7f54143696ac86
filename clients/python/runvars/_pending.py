"""One call from when it is made until it has an outcome, and what its caller is told if no reply settles it."""

from typing import Any

from runvars._tokens import Session
from runvars.errors import DeadlineExceededError, OutcomeUnknownError, RunvarsError, StoreUnavailableError

_READS = {"read", "get_execution", "evaluate", "check_graph", "list_executions", "get_history", "diagnose"}
_LAST_SECONDS = 0.3

Carried = tuple[str, str | None]
"""The handle's token and the remembered one, as a call carried them. None keeps its reply from being remembered."""


class Pending:
    """A call. Its `outcome` is its reply's message or an exception, and its `waiter` is what its caller waits on."""

    # Most calls never change these, so they cost nothing to set up.
    in_doubt = False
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
        self.deadline = self.send_by = now + timeout
        self.waiter: Any = None
        self.outcome: Any = None
        self.sequence = 0
        self.first_sent = 0.0
        self.on_stream = False

    def doubt(self) -> None:
        """Note that the call may have been applied, if it is a write."""
        if self.kind not in _READS:
            self.in_doubt = True
            self.send_by = self.deadline

    def refused(self, refusal: RunvarsError) -> None:
        """Note a refusal whose cause may pass."""
        self.last_refusal = refusal
        if not self.in_doubt:
            # A later resend might get no answer in time, which would turn a sure refusal into doubt.
            self.send_by = self.deadline - min(self.timeout / 3, _LAST_SECONDS)

    @property
    def may_go_again(self) -> bool:
        """False for a deletion that is in doubt, since the id may belong to a new run by now."""
        return not (self.in_doubt and self.kind == "delete_execution")

    def timed_out(self, unreachable: str | None = None) -> RunvarsError:
        """The error when its time has run out. `unreachable` says why there is no stream, if there is none."""
        if self.in_doubt:
            return self.unknown(unreachable)
        if self.last_refusal:
            return self.last_refusal
        if unreachable and not self.first_sent:
            return StoreUnavailableError(unreachable)
        return DeadlineExceededError("The call's time ran out before it was answered, and it changed nothing.")

    def unknown(self, stream_failure: str | None) -> OutcomeUnknownError:
        """The error for a write in doubt. It never quotes a refusal's message, which speaks for one attempt only."""
        refusal = self.last_refusal
        causes = (refusal and refusal.metadata.get("cause", f"the sidecar answered {refusal.reason}"), stream_failure)
        cause = "; ".join(each.rstrip(".") for each in causes if each) or "no answer came before the deadline"
        return OutcomeUnknownError(f"The write may or may not have been applied: {cause}.", {"cause": cause})
