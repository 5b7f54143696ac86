"""The official OTLP/HTTP exporters. The one for spans is handed bytes, which takes its protected client."""

from typing import Any

from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

from runvars_sidecar.telemetry.config import Destination


def _options(destination: Destination) -> dict[str, Any]:
    compression = Compression(destination.compression)
    return {"headers": destination.headers, "timeout": destination.timeout, "compression": compression}


class HttpSpans(OTLPSpanExporter):
    """A SpanTransport."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(**_options(destination))

    def send(self, request: bytes) -> bool:
        return self._client.export(request).success

    def probe(self, timeout: float) -> str | None:
        result = self._client._submit(self._client._compress(b""), timeout)
        if result.status_code is None:
            return type(result.error).__name__
        return None if result.status_code < 300 else f"HTTP {result.status_code}"

    def close(self) -> None:
        self._client.shutdown()


def http_metrics(destination: Destination) -> OTLPMetricExporter:
    """The exporter of metrics."""
    return OTLPMetricExporter(**_options(destination))
