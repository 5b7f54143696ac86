"""The official OTLP/gRPC exporters. The one for spans is handed bytes, which takes its protected methods."""

from pathlib import Path
from typing import Any

import grpc
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from runvars_sidecar.telemetry.config import Destination


def _options(destination: Destination) -> dict[str, Any]:
    compression = grpc.Compression.Gzip if destination.compression == "gzip" else grpc.Compression.NoCompression
    authority, key, certificate = (Path(file).read_bytes() if file else None for file in destination.tls)
    return {
        "endpoint": destination.endpoint,
        "insecure": destination.insecure,
        "credentials": grpc.ssl_channel_credentials(authority, key, certificate),
        "headers": destination.headers,
        "timeout": destination.timeout,
        "compression": compression,
    }


class _BytesStub:
    def __init__(self, channel: grpc.Channel) -> None:
        self._export: Any = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        self.response = b""

    def Export(self, request: bytes, **options: Any) -> None:
        self.response = self._export(request, **options)


class GrpcSpans(OTLPSpanExporter):
    """A SpanTransport."""

    _stub: Any
    _client: Any

    def __init__(self, destination: Destination) -> None:
        super().__init__(**_options(destination))

    def _initialize_channel_and_stub(self) -> None:
        self._stub = _BytesStub
        super()._initialize_channel_and_stub()  # type: ignore[no-untyped-call]

    def _translate_data(self, data: Any) -> Any:
        return data[0]

    def send(self, request: bytes) -> bytes | None:
        batch: Any = [request]
        return self._client.response if self.export(batch) is SpanExportResult.SUCCESS else None

    def probe(self, timeout: float) -> str | None:
        try:
            self._client.Export(b"", metadata=self._headers, timeout=timeout)
        except grpc.RpcError as error:
            return error.code().name
        return None

    def close(self) -> None:
        self.shutdown()


def grpc_metrics(destination: Destination) -> OTLPMetricExporter:
    """The exporter of metrics."""
    return OTLPMetricExporter(**_options(destination))
