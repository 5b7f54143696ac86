"""gRPC streams to one sidecar, and the ways in which they break."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeAlias
from urllib.parse import quote

import grpc

from runvars._credentials import tls_files, token_headers
from runvars._gevent import PatchableLock, cooperative_channel
from runvars._settings import Settings
from runvars._threads import uninterrupted
from runvars.errors import ClientClosedError, ConfigurationError, RunvarsError, StoreUnavailableError, error_for

Headers: TypeAlias = tuple[tuple[str, str], ...]

PIPELINE_METHOD = "/runvars.v1.PipelineService/Pipeline"
PASSING_REASONS = {"STORE_UNAVAILABLE", "OVERLOADED"}

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    # Otherwise a new channel inherits the reconnect backoff of the one that it replaces.
    ("grpc.use_local_subchannel_pool", 1),
    # Rarer than any server objects to. It also makes the kernel give up on a peer that has vanished.
    ("grpc.keepalive_time_ms", 360_000),
]
# gRPC would otherwise widen each stream's window to megabytes, which a watch that nobody reads would fill.
_WATCH_OPTIONS = [*_CHANNEL_OPTIONS, ("grpc.http2.bdp_probe", 0)]
_LASTING_CODES = {grpc.StatusCode.UNAUTHENTICATED: "BAD_TOKEN", grpc.StatusCode.UNIMPLEMENTED: "STORE_UNAVAILABLE"}
# Only gRPC's text says that a call got no connection. Any other text leaves the call in doubt, which is safe.
_NO_CONNECTION = ("failed to connect to all addresses", "DNS resolution failed", "errors resolving")


@functools.cache
def _keep_grpc_running() -> grpc.Channel:
    """A channel that never connects and is never dropped.

    When its last channel goes, gRPC shuts down in the background under a lock. A child forked at that moment
    inherits the lock held, and hangs.
    """
    return grpc.insecure_channel("unix:never-connected")


class StreamBroken(Exception):
    """A stream could not be opened, or did not end with OK. `reason` is set if the sidecar gave one.

    `never_sent` is set if it is certain that the request did not leave this process.
    """

    def __init__(
        self, code: grpc.StatusCode, details: str, reason: str | None = None, *, never_sent: bool = False
    ) -> None:
        super().__init__(details)
        self.code = code
        self.details = details
        self.reason = reason
        self.never_sent = never_sent

    @classmethod
    def ended_early(cls) -> Self:
        """For a stream that ended with OK while more was due."""
        return cls(grpc.StatusCode.UNAVAILABLE, "it ended the stream")

    @property
    def refusal(self) -> str | None:
        """The reason for which the server refused the call, if it did. Otherwise the stream just broke."""
        return self.reason or _LASTING_CODES.get(self.code)

    @property
    def names_a_cause(self) -> bool:
        """False if all that is known is that the stream was cancelled, or that its time ran out."""
        return bool(self.reason) or self.code not in (grpc.StatusCode.CANCELLED, grpc.StatusCode.DEADLINE_EXCEEDED)

    @property
    def lasting_reason(self) -> str | None:
        """The reason to give callers if another stream would fare no better, and otherwise None."""
        return None if self.reason in PASSING_REASONS else self.refusal


class Stream:
    """The replies of one streaming call. It keeps its channel alive."""

    def __init__(self, connection: "Connection", channel: grpc.Channel, call: Any) -> None:
        self._connection = connection
        self._channel = channel
        self._call = call
        self._was_silent = False

    def receive(self, seconds: float | None = None) -> bytes | None:
        """The next reply, or None once the stream has ended with OK. Raises StreamBroken, also after `seconds`."""
        if seconds is None:
            return self._receive()
        alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self.give_up)
        alarm.daemon = True
        alarm.start()
        try:
            return self._receive()
        finally:
            alarm.cancel()

    def _receive(self) -> bytes | None:
        try:
            return next(self._call, None)
        except grpc.RpcError:
            code, details, trailers = self._call.code(), self._call.details(), self._call.trailing_metadata()
        reason = dict(trailers or ()).get("runvars-reason")
        if reason is None:
            self._connection.retire(self._channel)
        if self._was_silent and code is grpc.StatusCode.CANCELLED:
            details = "it did not answer in time"
        never_sent = reason is None and code is grpc.StatusCode.UNAVAILABLE and str(details).startswith(_NO_CONNECTION)
        raise StreamBroken(code, details or code.name, reason, never_sent=never_sent)

    def let_end(self) -> None:
        """After the last reply, give the stream a moment to end, so that the sidecar does not count it as cancelled."""
        with contextlib.suppress(StreamBroken):
            self.receive(1)

    def when_ended(self, callback: Callable[[], object]) -> None:
        """Call this, on any thread, once the stream has ended in any way."""
        self._call.add_done_callback(lambda _: callback())

    def give_up(self) -> None:
        """Break the stream because the sidecar has been silent for too long."""
        self._was_silent = True
        self.cancel()

    def cancel(self) -> None:
        """Break the stream, from any thread."""
        self._call.cancel()


class Connection:
    """Opens streams. A channel that fails is replaced, which skips gRPC's backoff and rereads rotated certificates.

    Watches, waits and copies have a channel of their own, so that they can't use up the streams of the calls'.
    """

    def __init__(self, settings: Settings) -> None:
        self.address = settings.address
        self.closed = False
        self._settings = settings
        self._lock = PatchableLock()
        self._current: dict[bool, grpc.Channel] = {}  # By whether it is for watches.
        self._channels: weakref.WeakSet[grpc.Channel] = weakref.WeakSet()
        # A wrong path is told now, rather than as a timeout on the first call.
        token_headers(settings)
        tls_files(settings)

    def open(
        self, method: str, requests: bytes | Iterator[bytes], timeout: float | None = None, headers: Headers = ()
    ) -> Stream:
        """Start a call with one request, or with a stream of them. Raises StreamBroken or ClientClosedError."""
        # gRPC never polls a call whose start was interrupted, and closing its channel then waits for ever.
        return uninterrupted(functools.partial(self._open, method, requests, timeout, headers))

    def _open(self, method: str, requests: bytes | Iterator[bytes], timeout: float | None, headers: Headers) -> Stream:
        is_watch = method != PIPELINE_METHOD
        with self._lock.current():
            if self.closed:
                raise ClientClosedError
            try:
                metadata = token_headers(self._settings) + headers
                if (channel := self._current.get(is_watch)) is None:
                    options = _WATCH_OPTIONS if is_watch else _CHANNEL_OPTIONS
                    channel = self._current[is_watch] = cooperative_channel(lambda: self._new_channel(options))
            except ConfigurationError as error:  # A file may be gone for a moment while it is rotated.
                raise StreamBroken(grpc.StatusCode.UNAVAILABLE, str(error), never_sent=True) from None
            start: Any = channel.unary_stream if isinstance(requests, bytes) else channel.stream_stream
            return Stream(self, channel, start(method)(requests, timeout, metadata=metadata))

    def retire(self, channel: grpc.Channel) -> None:
        """Open no more streams on a channel. It closes when the last one is dropped."""
        with self._lock.current():
            self._current = {is_watch: kept for is_watch, kept in self._current.items() if kept is not channel}

    def suspend(self) -> None:
        """Break every stream, and hold back new ones until `resume`."""
        self._lock.current().acquire()
        self._current = {}
        for channel in list(self._channels):
            channel.close()
        self._channels.clear()

    def resume(self, *, forked: bool = False) -> None:
        """Undo `suspend`."""
        if forked:
            self._lock = PatchableLock()
        else:
            self._lock.current().release()

    def close(self) -> None:
        """Break every stream, and refuse new ones."""
        self.closed = True
        self.suspend()
        self.resume()

    def unreachable(self, cause: str) -> str:
        """What to tell a caller whose request never got through."""
        return f"Can't reach the sidecar at {self.address} ({cause}). Check that `runvars serve` listens there."

    def error_of(self, broken: StreamBroken) -> RunvarsError:
        """What to tell a caller whose stream broke, if nothing is in doubt."""
        if broken.code is grpc.StatusCode.UNIMPLEMENTED and not broken.reason:
            return StoreUnavailableError(
                f"The server at {self.address} does not have this call. It is an older sidecar, or another service."
            )
        if reason := broken.refusal:
            return error_for(reason, broken.details)
        return StoreUnavailableError(self.unreachable(broken.details))

    def _new_channel(self, options: list[tuple[str, int]]) -> grpc.Channel:
        _keep_grpc_running()
        path = self.address.removeprefix("unix:")
        target = f"dns:///{self.address}" if path == self.address else f"unix:{quote(path)}"
        if files := tls_files(self._settings):
            channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(*files), options)
        else:
            channel = grpc.insecure_channel(target, options)
        self._channels.add(channel)
        return channel
