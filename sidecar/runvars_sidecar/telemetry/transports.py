"""Chooses how to reach the collector, and imports only that protocol's libraries."""

from typing import TYPE_CHECKING, Protocol

from runvars_sidecar.telemetry.config import Destination

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics.export import MetricExporter


class SpanTransport(Protocol):
    """Carries encoded ExportTraceServiceRequests to a collector."""

    def send(self, request: bytes, timeout: float) -> bytes:
        """Try once, and give the collector's encoded response. Raises ExportFailed."""

    def close(self) -> None:
        """Let go of the connection. Another thread may be in `send`."""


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
