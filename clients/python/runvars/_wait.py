"""Waiting for an expression to be true, across broken connections."""

from concurrent.futures import CancelledError

from runvars._results import Evaluation
from runvars._resuming import ResumingCall
from runvars._settings import Duration
from runvars._transport import Transport
from runvars.v1.evaluation_pb2 import WaitUntilRequest, WaitUntilResponse


class WaitCall(ResumingCall):
    """A wait's replies. Each says how far the sidecar has looked, so that a new stream misses no revision."""

    _METHOD = "/runvars.v1.VariableService/WaitUntil"
    _TIMED_OUT = "The wait's time ran out before its expression was true."
    _request: WaitUntilRequest

    def __init__(self, transport: Transport, request: WaitUntilRequest, timeout: Duration | None) -> None:
        super().__init__(transport, request, timeout)
        self._met: Evaluation | None = None

    def until_met(self) -> Evaluation:
        """Block until the expression is true. Raises CancelledError if the call is closed first."""
        while not self.ended.is_set():
            self.fetch()
        if self._met is None:
            raise CancelledError
        return self._met

    def _accept(self, reply: bytes) -> bool:
        progress = WaitUntilResponse.FromString(reply)
        self._request.after_revision = progress.revision
        self._request.context.state_token = progress.state_token or self._request.context.state_token
        if progress.met:
            self._met = Evaluation(progress.value_json, progress.revision)
            self.ended.set()
        return True
