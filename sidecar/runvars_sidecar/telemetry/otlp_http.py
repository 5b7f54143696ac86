"""OTLP over HTTP. Metrics use the official exporter. Spans are already bytes, which that does not take."""

import gzip
import time
import zlib
from collections.abc import Callable
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter

from runvars_sidecar.telemetry.config import USER_AGENT, Destination
from runvars_sidecar.telemetry.export_failed import ExportFailed

_TRANSIENT = {429, 502, 503, 504}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {"gzip": gzip.compress, "deflate": zlib.compress}


class _Session(requests.Session):
    """Keeps to the CA that it was given, which a plain session lets REQUESTS_CA_BUNDLE replace."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        if isinstance(self.verify, str):
            options["verify"] = self.verify
        return super().send(request, **options)


class HttpSpans:
    """A SpanTransport."""

    def __init__(self, destination: Destination) -> None:
        self._endpoint = destination.endpoint
        self._compress = _COMPRESSORS.get(destination.compression)
        self._session = session = _Session()
        session.headers.update({"content-type": "application/x-protobuf", "user-agent": USER_AGENT})
        if self._compress:
            session.headers["content-encoding"] = destination.compression
        session.headers.update(destination.headers)
        authority, key, certificate = destination.tls
        session.verify = authority or True
        session.cert = (certificate, key) if certificate and key else None

    def send(self, request: bytes, timeout: float) -> bytes:
        body = self._compress(request) if self._compress else request
        try:
            # Following a redirect could give the headers, which may be secret, to another host.
            response = self._session.post(self._endpoint, body, timeout=timeout, allow_redirects=False)
        except requests.RequestException as error:
            raise ExportFailed(type(error).__name__, isinstance(error, requests.ConnectionError)) from None
        if (status := response.status_code) >= 300:
            delay = _asked_delay(response.headers.get("retry-after", ""))
            raise ExportFailed(f"HTTP {status}", status in _TRANSIENT, delay)
        return response.content

    def close(self) -> None:
        self._session.close()


def _asked_delay(retry_after: str) -> float:
    """The header is a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date else 0


def http_metrics(destination: Destination) -> OTLPMetricExporter:
    """The exporter of metrics."""
    return OTLPMetricExporter(
        session=_Session(),
        endpoint=destination.endpoint,
        certificate_file=destination.tls.authority,
        client_key_file=destination.tls.key,
        client_certificate_file=destination.tls.certificate,
        headers=destination.headers,
        timeout=destination.timeout,
        compression=Compression(destination.compression),
    )
