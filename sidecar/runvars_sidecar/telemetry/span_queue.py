"""Spans that wait for the collector, and the thread that sends them."""

import collections
import logging
import random
import threading
import time

from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.metrics.export import MetricsData, ResourceMetrics
from opentelemetry.sdk.resources import Resource

from runvars_sidecar.telemetry.config import SCHEMA_URL, SCOPE, Batching
from runvars_sidecar.telemetry.export_failed import ExportFailed
from runvars_sidecar.telemetry.transports import SpanTransport
from runvars_sidecar.telemetry.wire import Pieces, header, nested, string

log = logging.getLogger(__name__)

_BATCH_BYTES = 3 * 2**20  # Collectors refuse a gRPC message over 4 MiB.
_BYTES_PER_SLOT = 512
_FIRST_RETRY_SECONDS = 0.5


def _encoded(resource: Resource) -> bytes:
    """The library has no public encoder for a resource alone, so this takes it out of an empty export."""
    export = encode_metrics(MetricsData([ResourceMetrics(resource, [], SCHEMA_URL)]))
    encoded: bytes = export.resource_metrics[0].resource.SerializeToString()
    return encoded


def _rejected(response: bytes) -> int:
    try:
        return max(0, ExportTraceServiceResponse.FromString(response).partial_success.rejected_spans)
    except DecodeError:  # Some collectors answer with JSON or text, and the status has said that all is well.
        return 0


class SpanQueue:
    """Takes spans without ever waiting, and drops and counts those that it has no room for or cannot deliver.

    One thread puts and another sends. They share no lock: the deque is atomic, and each counter has one writer.
    """

    def __init__(self, transport: SpanTransport, timeout: float, resource: Resource, batching: Batching) -> None:
        self.exported = 0
        self.overflowed = 0
        self.failed = 0
        self._transport = transport
        self._timeout = timeout
        self._delay = batching.delay
        self._queue_size = batching.queue_size
        self._batch_size = batching.batch_size
        self._most_bytes = max(batching.queue_size * _BYTES_PER_SLOT, 2 * _BATCH_BYTES)
        self._resource = nested(1, _encoded(resource)) + string(3, SCHEMA_URL)
        self._scope = nested(1, string(1, SCOPE.name) + string(2, SCOPE.version or "")) + string(3, SCHEMA_URL)
        self._span_headers: Pieces[int] = Pieces(lambda size: header(2, size))
        self._spans: collections.deque[bytes] = collections.deque()
        self._bytes_put = 0
        self._bytes_taken = 0
        self._in_flight = 0
        self._closing = False
        self._abandoned = threading.Event()
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="span-export", daemon=True)

    def start(self) -> None:
        """Begin to send."""
        self._thread.start()

    def put(self, span: bytes) -> None:
        """Queue an encoded Span."""
        count, size = len(self._spans) + 1, self._bytes_put - self._bytes_taken + len(span)
        if count > self._queue_size or size > self._most_bytes:
            self.overflowed += 1
            return
        self._bytes_put += len(span)
        self._spans.append(span)
        if (count >= self._batch_size or size >= _BATCH_BYTES) and not self._wake.is_set():
            self._wake.set()

    def close(self, timeout: float) -> None:
        """Send what is waiting, and give up on what is left after `timeout` seconds."""
        if self._closing:
            return
        self._closing = True
        self._wake.set()
        self._thread.join(timeout)
        self._abandoned.set()
        if unsent := len(self._spans) + self._in_flight:
            log.warning("spans were dropped at shutdown", extra={"spans": unsent})
        self._transport.close()

    def _run(self) -> None:
        reported = 0
        while not self._abandoned.is_set():
            self._wake.clear()
            full = len(self._spans) >= self._batch_size or self._bytes_put - self._bytes_taken >= _BATCH_BYTES
            if not full and not self._closing:
                self._wake.wait(self._delay)
            closing = self._closing
            delivered = bool(self._spans) and self._send_batch()
            if (dropped := self.overflowed + self.failed) > reported and not self._abandoned.is_set():
                log.warning("spans were dropped", extra={"spans": dropped - reported})
                reported = dropped
            if closing and not delivered:  # Either all is sent, or the collector is not worth waiting for.
                return

    def _send_batch(self) -> bool:
        request = self._take_request()
        try:
            response = self._deliver(request)
        except Exception:
            response = None
            if not self._abandoned.is_set():
                log.exception("the span exporter failed")
        lost = self._in_flight if response is None else min(_rejected(response), self._in_flight)
        self.exported += self._in_flight - lost
        self.failed += lost
        self._in_flight = 0
        return response is not None

    def _deliver(self, request: bytes) -> bytes | None:
        """The collector's response, or None if it did not take the request in time. Transient faults are retried."""
        deadline, backoff = time.monotonic() + self._timeout, _FIRST_RETRY_SECONDS
        while True:
            try:
                return self._transport.send(request, max(deadline - time.monotonic(), 0.001))
            except ExportFailed as failed:
                pause = max(failed.delay, backoff * random.uniform(0.8, 1.2))
                if not failed.transient or time.monotonic() + pause >= deadline:
                    log.warning("the collector did not take an export of spans", extra={"fault": failed.fault})
                    return None
            if self._abandoned.wait(pause):
                return None
            backoff *= 2

    def _take_request(self) -> bytes:
        """The oldest spans as an ExportTraceServiceRequest."""
        parts, span_bytes = [], 0
        take, headers = self._spans.popleft, self._span_headers
        for _ in range(min(len(self._spans), self._batch_size)):
            span = take()
            size = len(span)
            parts.append(headers[size])
            parts.append(span)
            span_bytes += size
            if span_bytes >= _BATCH_BYTES:
                break
        self._in_flight = len(parts) // 2
        self._bytes_taken += span_bytes
        # The envelope is sized first, so that megabytes of spans are copied once.
        size = span_bytes + sum(map(len, parts[::2]))
        envelope = self._resource + header(2, len(self._scope) + size) + self._scope
        return b"".join([header(1, len(envelope) + size), envelope, *parts])
