"""Chooses the official OTLP exporter for a protocol, and imports only that one."""

from typing import TYPE_CHECKING, Protocol

from runvars_sidecar.telemetry.config import Destination

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics.export import MetricExporter


class SpanTransport(Protocol):
    """Carries encoded ExportTraceServiceRequests to a collector."""

    def send(self, request: bytes) -> bytes | None:
        """The collector's encoded response, or None if it did not take the request within the destination's timeout."""

    def probe(self, timeout: float) -> str | None:
        """Send an empty request once. Returns None if it was taken, and otherwise a status or an error's type."""

    def close(self) -> None:
        """Stop retrying and let go of the connection. Another thread may be in `send`."""


def span_transport(destination: Destination) -> SpanTransport:
    """A new connection for spans, which opens on first use."""
    if destination.protocol == "grpc":
        from runvars_sidecar.telemetry.otlp_grpc import GrpcSpans

        return GrpcSpans(destination)
    from runvars_sidecar.telemetry.otlp_http import HttpSpans

    return HttpSpans(destination)


def metric_exporter(destination: Destination) -> "MetricExporter":
    """A new connection for metrics, which opens on first use."""
    if destination.protocol == "grpc":
        from runvars_sidecar.telemetry.otlp_grpc import grpc_metrics

        return grpc_metrics(destination)
    from runvars_sidecar.telemetry.otlp_http import http_metrics

    return http_metrics(destination)
