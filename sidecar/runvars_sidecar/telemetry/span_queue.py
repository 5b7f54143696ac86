"""Spans that wait for the collector, and the thread that sends them."""

import collections
import logging
import threading
from collections.abc import Sequence

from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.metrics.export import MetricsData, ResourceMetrics
from opentelemetry.sdk.resources import Resource

from runvars_sidecar.telemetry.config import SCHEMA_URL, SCOPE, Batching
from runvars_sidecar.telemetry.delivery import Delivery
from runvars_sidecar.telemetry.wire import Pieces, header, nested, string

log = logging.getLogger(__name__)

_BYTES_PER_SLOT = 512
_LEAST_QUEUE_BYTES = 6 * 2**20
_MOST_HEADER_BYTES = 4  # Before a span, or any other message of under 2 MiB.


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

    def __init__(self, delivery: Delivery, resource: Resource, batching: Batching) -> None:
        self.exported = 0
        self.overflowed = 0
        self.failed = 0
        self._delivery = delivery
        # With no delay the first span wakes the thread, which otherwise sleeps.
        self._delay = batching.delay or None
        self._wake_size = batching.batch_size if batching.delay else 1
        self._wake_bytes = delivery.most_bytes
        self._queue_size = batching.queue_size
        self._batch_size = batching.batch_size
        self._most_bytes = max(batching.queue_size * _BYTES_PER_SLOT, _LEAST_QUEUE_BYTES)
        self._resource = nested(1, _encoded(resource)) + string(3, SCHEMA_URL)
        self._scope = nested(1, string(1, SCOPE.name) + string(2, SCOPE.version or "")) + string(3, SCHEMA_URL)
        self._span_headers: Pieces[int] = Pieces(lambda size: header(2, size))
        self._spans: collections.deque[bytes] = collections.deque()
        self._bytes_put = 0
        self._bytes_taken = 0
        self._in_flight = 0
        self._closing = False
        self._abandoned = delivery.closed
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
        if (count >= self._wake_size or size >= self._wake_bytes) and not self._wake.is_set():
            self._wake.set()

    def close(self, timeout: float) -> None:
        """Send what is waiting, and give up on what is left after `timeout` seconds."""
        if self._closing:
            return
        self._closing = True
        self._wake.set()
        self._thread.join(timeout)
        unsent = len(self._spans) + self._in_flight
        self._delivery.close()
        if unsent:
            log.warning("spans were dropped at shutdown", extra={"spans": unsent})

    def _run(self) -> None:
        reported = 0
        while not self._abandoned.is_set():
            self._wake.clear()
            self._wake_bytes = self._delivery.most_bytes
            full = len(self._spans) >= self._wake_size or self._bytes_put - self._bytes_taken >= self._wake_bytes
            if not full and not self._closing:
                self._wake.wait(self._delay)
            closing = self._closing
            delivered = bool(self._spans) and self._send(self._take_batch())
            if (dropped := self.overflowed + self.failed) > reported and not self._abandoned.is_set():
                log.warning("spans were dropped", extra={"spans": dropped - reported})
                reported = dropped
            if closing and not delivered:  # Either all is sent, or the collector is not worth waiting for.
                return

    def _send(self, batch: list[bytes]) -> bool:
        """Whether the collector took any of it."""
        self._in_flight, taken = len(batch), False
        try:
            for count, response in self._delivery.send(batch, self._request):
                lost = count if response is None else min(_rejected(response), count)
                self.exported += count - lost
                self.failed += lost
                self._in_flight -= count
                taken |= response is not None
        except Exception:
            if not self._abandoned.is_set():
                log.exception("the span exporter failed")
        self.failed += self._in_flight
        self._in_flight = 0
        return taken

    def _take_batch(self) -> list[bytes]:
        """The oldest spans, as many as fit in one request, and at least one."""
        take, room = self._spans.popleft, self._delivery.most_bytes - len(self._request(())) - 2 * _MOST_HEADER_BYTES
        likely_to_fit = max(room // (len(self._spans[0]) + _MOST_HEADER_BYTES), 1)
        batch = [take() for _ in range(min(len(self._spans), self._batch_size, likely_to_fit))]
        size = sum(map(len, batch))
        while len(batch) > 1 and size + _MOST_HEADER_BYTES * len(batch) > room:
            size -= len(batch[-1])
            self._spans.appendleft(batch.pop())
        self._bytes_taken += size
        return batch

    def _request(self, spans: Sequence[bytes]) -> bytes:
        """An ExportTraceServiceRequest."""
        parts = [b""] * (2 * len(spans))
        parts[::2], parts[1::2] = map(self._span_headers.__getitem__, map(len, spans)), spans
        # The envelope is sized first, so that the spans are copied once.
        size = sum(map(len, parts))
        envelope = self._resource + header(2, len(self._scope) + size) + self._scope
        return b"".join([header(1, len(envelope) + size), envelope, *parts])
