"""The official OTLP/HTTP exporters. The one for spans is handed bytes, which takes its protected client."""

from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

from runvars_sidecar.telemetry.config import Destination


class _Session(requests.Session):
    """Keeps to the CA that it was given, which a plain session lets REQUESTS_CA_BUNDLE replace."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        if isinstance(self.verify, str):
            options["verify"] = self.verify
        return super().send(request, **options)


def _options(destination: Destination) -> dict[str, Any]:
    return {
        "endpoint": destination.endpoint,
        "certificate_file": destination.tls.authority,
        "client_key_file": destination.tls.key,
        "client_certificate_file": destination.tls.certificate,
        "headers": destination.headers,
        "timeout": destination.timeout,
        "compression": Compression(destination.compression),
    }


class HttpSpans(OTLPSpanExporter):
    """A SpanTransport."""

    def __init__(self, destination: Destination) -> None:
        self._response = b""
        session = _Session()
        session.hooks["response"].append(self._keep)
        super().__init__(session=session, **_options(destination))

    def _keep(self, response: requests.Response, **_: object) -> None:
        self._response = response.content

    def send(self, request: bytes) -> bytes | None:
        return self._response if self._client.export(request).success else None

    def probe(self, timeout: float) -> str | None:
        result = self._client._submit(self._client._compress(b""), timeout)
        if result.status_code is None:
            return type(result.error).__name__
        return None if result.status_code < 300 else f"HTTP {result.status_code}"

    def close(self) -> None:
        self._client.shutdown()


def http_metrics(destination: Destination) -> OTLPMetricExporter:
    """The exporter of metrics."""
    return OTLPMetricExporter(session=_Session(), **_options(destination))
