"""An import's stream, which is opened again only until some of the file has gone."""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from time import monotonic
from typing import NoReturn

from runvars._connection import Connection, Headers, Stream, StreamBroken
from runvars._pending import outcome_unknown
from runvars._retrying import RetryingCall
from runvars._transport import Transport
from runvars.errors import ClientClosedError, StoreUnavailableError
from runvars.v1.copy_pb2 import ImportRequest, ImportResponse

PART_BYTES = 256 << 10

_METHOD = "/runvars.v1.VariableService/Import"


class _Upload:
    """One stream, whose requests are handed one at a time to the thread on which gRPC writes them."""

    def __init__(self, connection: Connection, headers: Headers) -> None:
        self._changed = threading.Condition()
        self._unwritten: bytes | None = None
        self._is_complete = self._has_ended = False
        self.stream: Stream = connection.open(_METHOD, self._requests(), None, headers)
        self.stream.when_ended(self._note_end)

    def write(self, request: ImportRequest, seconds: float) -> None:
        """Block until the request has been written. Raises StreamBroken, as it does after `seconds`."""
        with self._changed:
            self._unwritten = request.SerializeToString()
            self._changed.notify_all()
            in_time = self._changed.wait_for(lambda: self._unwritten is None or self._has_ended, seconds)
            if in_time and not self._has_ended:
                return
        if not in_time:
            self.stream.give_up()
        self.stream.receive()  # It raises what the stream ended with.
        raise StreamBroken.ended_early()

    def complete(self, seconds: float) -> bytes:
        """Say that the file has ended, and block until the reply. Raises StreamBroken, as it does after `seconds`."""
        with self._changed:
            self._is_complete = True
            self._changed.notify_all()
        if (reply := self.stream.receive(seconds)) is None:
            raise StreamBroken.ended_early()
        self.stream.let_end()
        return reply

    def _note_end(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def _requests(self) -> Iterator[bytes]:
        """gRPC asks for the next request once it has written the last, and half-closes a live stream at the end."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._unwritten is not None or self._is_complete or self._has_ended)
                if (request := self._unwritten) is None or self._has_ended:
                    return
            yield request
            with self._changed:
                self._unwritten = None
                self._changed.notify_all()


class ImportCall(RetryingCall):
    """Sends a file a part at a time. The client's timeout bounds connecting, and each wait for the sidecar.

    If it is closed before it has finished, the sidecar stores nothing.
    """

    def __init__(self, transport: Transport, heading: ImportRequest) -> None:
        super().__init__(transport)
        self._connection = transport.connection
        self._timeout = transport.timeout
        self._heading = heading
        self._upload: _Upload | None = None
        self._broken: StreamBroken | None = None
        self._opening_deadline = math.inf

    def send(self, part: bytes) -> None:
        """Block until the connection has taken this part of the file."""
        if self._broken:
            self._fail(self._broken)
        if self._upload is None:
            self._start(part)
            return
        try:
            self._write(self._upload, part)
        except StreamBroken as broken:
            self._fail(broken)

    def finish(self) -> ImportResponse:
        """Block until the sidecar has made the execution from the parts that were sent."""
        upload = self._upload or self._start(b"")
        try:
            if self._broken:
                raise self._broken
            return ImportResponse.FromString(upload.complete(self._timeout))
        except StreamBroken as broken:
            if broken.refusal or self._heading.check_only:
                self._fail(broken)
            raise outcome_unknown(broken.details) from None

    def _write(self, upload: _Upload, part: bytes) -> None:
        """Raises StreamBroken only if nothing can be in doubt."""
        try:
            upload.write(ImportRequest(data=part), self._timeout)
        except StreamBroken as broken:
            if broken.refusal or broken.never_sent:
                raise
            # The part may have arrived, so what to tell the caller depends on whether it was the last.
            self._broken = broken

    def _start(self, part: bytes) -> _Upload:
        """Open streams until one takes the first part."""
        self._opening_deadline = monotonic() + self._timeout
        self._retry(lambda: self._open_stream(part))
        if self._upload is None:
            raise CancelledError
        return self._upload

    def _open_stream(self, part: bytes) -> None:
        if not (time_left := self._time_left()):
            raise self._last_failure
        upload = _Upload(self._connection, self._headers)
        self._use(upload.stream)
        # The heading goes alone, since gRPC may call a first write done just before it says why it failed.
        upload.write(self._heading, time_left)
        self._write(upload, part)
        self._upload = upload

    def _time_left(self) -> float:
        return max(self._opening_deadline - monotonic(), 0)

    def _fail(self, broken: StreamBroken) -> NoReturn:
        """Raise the error of an import that stored nothing, or whose outcome the sidecar gave."""
        if broken.refusal:
            raise self._connection.error_of(broken) from None
        if self._connection.closed:
            raise ClientClosedError from None
        raise StoreUnavailableError(
            f"The import broke off, and stored nothing: {broken.details.rstrip('.')}."
        ) from None
