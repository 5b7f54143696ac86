"""Spans that wait for the collector, and the thread that sends them."""

import collections
import logging
import threading

from opentelemetry.sdk.resources import Resource

from runvars_sidecar.telemetry.config import SCHEMA_URL, SCOPE, Batching
from runvars_sidecar.telemetry.transports import SpanTransport
from runvars_sidecar.telemetry.wire import Pieces, nested, string, varint

log = logging.getLogger(__name__)

_BATCH_BYTES = 3 * 2**20  # Collectors refuse a gRPC message over 4 MiB.
_BYTES_PER_SLOT = 512


def _encode_resource(resource: Resource) -> bytes:
    # Imported late: a sidecar that exports nothing loads no part of the OTLP exporters.
    from opentelemetry.exporter.otlp.proto.common._internal import _encode_resource

    return _encode_resource(resource).SerializeToString()


class SpanQueue:
    """Takes spans without ever waiting, and drops and counts those that it has no room for or cannot deliver.

    One thread puts and another sends. They share no lock: the deque is atomic, and each counter has one writer.
    """

    def __init__(self, transport: SpanTransport, resource: Resource, batching: Batching) -> None:
        self.exported = 0
        self.overflowed = 0
        self.failed = 0
        self._transport = transport
        self._batching = batching
        self._batch_size = batching.batch_size
        self._most_bytes = max(batching.queue_size * _BYTES_PER_SLOT, 2 * _BATCH_BYTES)
        self._resource = nested(1, _encode_resource(resource)) + string(3, SCHEMA_URL)
        self._scope = nested(1, string(1, SCOPE.name) + string(2, SCOPE.version or "")) + string(3, SCHEMA_URL)
        self._span_headers: Pieces[int] = Pieces(lambda size: b"\x12" + varint(size))
        self._spans: collections.deque[bytes] = collections.deque()
        self._bytes_put = 0
        self._bytes_taken = 0
        self._in_flight = 0
        self._closing = False
        self._abandoned = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="span-export", daemon=True)

    def start(self) -> None:
        """Begin to send."""
        self._thread.start()

    def put(self, span: bytes) -> None:
        """Queue an encoded Span."""
        count, size = len(self._spans) + 1, self._bytes_put + len(span)
        if count >= self._batch_size or size - self._bytes_taken >= _BATCH_BYTES:
            if count > self._batching.queue_size or size - self._bytes_taken > self._most_bytes:
                self.overflowed += 1
                return
            self._bytes_put = size
            self._spans.append(span)
            if not self._wake.is_set():
                self._wake.set()
        else:
            self._bytes_put = size
            self._spans.append(span)

    def close(self, timeout: float) -> None:
        """Send what is waiting, and give up on what is left after `timeout` seconds."""
        if self._closing:
            return
        self._closing = True
        self._wake.set()
        self._thread.join(timeout)
        self._abandoned = True
        if unsent := len(self._spans) + self._in_flight:
            log.warning("spans were dropped at shutdown", extra={"spans": unsent})
        self._transport.close()

    def _run(self) -> None:
        reported = 0
        while not self._abandoned:
            self._wake.clear()
            full = len(self._spans) >= self._batch_size or self._bytes_put - self._bytes_taken >= _BATCH_BYTES
            if not full and not self._closing:
                self._wake.wait(self._batching.delay)
            closing = self._closing
            delivered = bool(self._spans) and self._send_batch()
            if (dropped := self.overflowed + self.failed) > reported and not self._abandoned:
                log.warning("spans were dropped", extra={"spans": dropped - reported})
                reported = dropped
            if closing and not delivered:
                return

    def _send_batch(self) -> bool:
        request = self._take_request()
        try:
            delivered = self._transport.send(request)
        except Exception:
            delivered = False
            if not self._abandoned:
                log.exception("the span exporter failed")
        if delivered:
            self.exported += self._in_flight
        else:
            self.failed += self._in_flight
        self._in_flight = 0
        return delivered

    def _take_request(self) -> bytes:
        """The oldest spans as an ExportTraceServiceRequest."""
        parts, size = [self._scope], 0
        take, headers = self._spans.popleft, self._span_headers
        for _ in range(min(len(self._spans), self._batch_size)):
            span = take()
            parts += headers[len(span)], span
            size += len(span)
            if size >= _BATCH_BYTES:
                break
        self._in_flight = len(parts) // 2
        self._bytes_taken += size
        return nested(1, self._resource + nested(2, b"".join(parts)))
