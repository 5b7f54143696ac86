"""An export's stream, which is opened again only until some of the file has come."""

from time import monotonic

from runvars._connection import StreamBroken
from runvars._resuming import ResumingCall
from runvars._transport import Transport
from runvars.errors import ClientClosedError, RunvarsError, StoreUnavailableError
from runvars.v1.copy_pb2 import ExportRequest, ExportResponse


class ExportCall(ResumingCall):
    """The client's timeout bounds connecting, and each wait for a reply."""

    _METHOD = "/runvars.v1.VariableService/Export"
    _ENDS_WITH_STREAM = True

    def __init__(self, transport: Transport, request: ExportRequest) -> None:
        super().__init__(transport, request, None)
        self._part = ExportResponse()
        self._has_data = False

    def next_part(self) -> ExportResponse | None:
        """Block until the next part of the file. None is its end."""
        self.fetch()
        return None if self.ended.is_set() else self._part

    def _accept(self, reply: bytes) -> bool:
        self._part = ExportResponse.FromString(reply)
        self._has_data = self._has_data or bool(self._part.data)
        return self._has_data

    def _time_left(self) -> float:
        return max(self._opening_deadline - monotonic(), 0)

    def _longest_silence(self) -> float:
        return self._transport.timeout

    def _timed_out(self) -> RunvarsError:
        return self._last_failure

    def _handle_break(self, broken: StreamBroken) -> None:
        super()._handle_break(broken)
        if self._transport.connection.closed:
            raise ClientClosedError from None
        if self._has_data:  # Another stream would start again, from another snapshot.
            raise StoreUnavailableError(
                f"The export broke off, so its file is not whole: {broken.details.rstrip('.')}."
            ) from None
