"""OTLP over gRPC. Metrics use the official exporter. Spans are already bytes, which that does not take."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter

from runvars_sidecar.telemetry.config import USER_AGENT, Destination
from runvars_sidecar.telemetry.export_failed import ExportFailed

_TRANSIENT = {
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "RESOURCE_EXHAUSTED",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNAVAILABLE",
    "DATA_LOSS",
}
_CHANNEL_OPTIONS = [
    ("grpc.primary_user_agent", USER_AGENT),
    # By default a channel waits up to two minutes before it tries a returned collector, and shares that wait.
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]


def _compression(destination: Destination) -> grpc.Compression:
    return grpc.Compression.Gzip if destination.compression == "gzip" else grpc.Compression.NoCompression


def _credentials(destination: Destination) -> grpc.ChannelCredentials:
    authority, key, certificate = (Path(file).read_bytes() if file else None for file in destination.tls)
    return grpc.ssl_channel_credentials(authority, key, certificate)


class GrpcSpans:
    """A SpanTransport."""

    def __init__(self, destination: Destination) -> None:
        target = urlsplit(destination.endpoint).netloc or destination.endpoint
        compression = _compression(destination)
        if destination.insecure:
            self._channel = grpc.insecure_channel(target, _CHANNEL_OPTIONS, compression)
        else:
            self._channel = grpc.secure_channel(target, _credentials(destination), _CHANNEL_OPTIONS, compression)
        self._export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(
            "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
        )
        self._headers = tuple(destination.headers.items())

    def send(self, request: bytes, timeout: float) -> bytes:
        try:
            return self._export(request, timeout=timeout, metadata=self._headers)
        except grpc.RpcError as error:
            status = error.code().name
            raise ExportFailed(status, status in _TRANSIENT, _asked_delay(error)) from None

    def close(self) -> None:
        self._channel.close()


def _asked_delay(error: grpc.RpcError) -> float:
    trailers: Any = error.trailing_metadata() or ()
    for key, value in trailers:
        if key == "google.rpc.retryinfo-bin":
            return float(RetryInfo.FromString(value).retry_delay.ToMilliseconds()) / 1000
    return 0


def grpc_metrics(destination: Destination) -> OTLPMetricExporter:
    """The exporter of metrics."""
    return OTLPMetricExporter(
        endpoint=destination.endpoint,
        insecure=destination.insecure,
        credentials=_credentials(destination),
        headers=destination.headers,
        timeout=destination.timeout,
        compression=_compression(destination),
    )
