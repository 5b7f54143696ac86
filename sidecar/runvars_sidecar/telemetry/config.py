"""The OTEL_* variables, checked. The SDK would log a wrong one and carry on without the telemetry.

A wrong value stops the sidecar as it starts. A value that OpenTelemetry defines and the sidecar lacks only logs a
warning, so that a pod's containers can share their settings. Times are in milliseconds.
"""

import logging
import math
import os
import re
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from runvars._version import __version__
from runvars_sidecar.model.errors import StartupError, quoted

log = logging.getLogger(__name__)

SCHEMA_URL = "https://opentelemetry.io/schemas/1.45.0"
SCOPE = InstrumentationScope("runvars", __version__, SCHEMA_URL)
USER_AGENT = f"runvars/{__version__}"

Signal = Literal["TRACES", "METRICS"]

_HEADER = re.compile(r"[a-z0-9_.-]+=[ -~]*")
_SAMPLERS = [base + root for base in ("parentbased_", "") for root in ("always_on", "always_off", "traceidratio")]
# What the specification defines and the sidecar lacks. A pod's containers often share these, so they only warn.
_OTHER_SAMPLERS = ("jaeger_remote", "parentbased_jaeger_remote", "xray")
_OTHER_EXPORTERS = {"console", "logging", "otlp/stdout", "zipkin", "jaeger"}
_LARGEST = 2**31 - 1


class TlsFiles(NamedTuple):
    """Paths of PEM files."""

    authority: str | None
    key: str | None
    certificate: str | None


@dataclass(frozen=True, slots=True)
class Destination:
    """Where one signal goes, and how."""

    signal: Signal
    protocol: str
    endpoint: str
    """It holds no credentials, so it may be shown."""
    insecure: bool
    tls: TlsFiles
    timeout: float
    compression: str
    headers: dict[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Sampling:
    """Every standard sampler keeps a ratio of traces, and perhaps lets a parent decide instead."""

    follow_parent: bool
    ratio: float


@dataclass(frozen=True, slots=True)
class Batching:
    """How many spans may wait, how many go in one export, and how many seconds the last few wait."""

    queue_size: int
    batch_size: int
    delay: float


def destination(signal: Signal) -> Destination | None:
    """Where a signal is exported, or None if it is not.

    `OTEL_EXPORTER_OTLP_ENDPOINT` is the collector's URL. `http://` is plain text, and `https://` or a bare `HOST:PORT`
    is TLS. The same prefix takes `PROTOCOL` (`grpc`, the default, or `http/protobuf`), `HEADERS`, `CERTIFICATE`,
    `CLIENT_CERTIFICATE`, `CLIENT_KEY`, `INSECURE`, `COMPRESSION` (`gzip`, or over HTTP `deflate`) and `TIMEOUT` (10000,
    or 0 for none). Each has a form for one signal, such as `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT`, which wins.
    `OTEL_BSP_EXPORT_TIMEOUT` and `OTEL_METRIC_EXPORT_TIMEOUT` can shorten the timeout.

    `none` in `OTEL_TRACES_EXPORTER` or `OTEL_METRICS_EXPORTER` turns that export off, and `OTEL_SDK_DISABLED=true`
    both.
    """
    if _choice("OTEL_SDK_DISABLED", ("false", "true")) == "true":
        return None
    if not _text(_otlp(signal, "ENDPOINT")) or not _wants_otlp(signal):
        return None
    # A receiver of OTLP's JSON takes protobuf at the same URL.
    protocol = _choice(_otlp(signal, "PROTOCOL"), ("grpc", "http/protobuf"), {"http/json": "http/protobuf"})
    compressions = ("none", "gzip") if protocol == "grpc" else ("none", "gzip", "deflate")
    # The specification says milliseconds, though Python's exporters would read seconds.
    timeout = _timeout(_otlp(signal, "TIMEOUT"), 10_000)
    overall = _timeout("OTEL_BSP_EXPORT_TIMEOUT" if signal == "TRACES" else "OTEL_METRIC_EXPORT_TIMEOUT", 0)
    endpoint = _endpoint(signal, protocol)
    insecure = _choice(_otlp(signal, "INSECURE"), ("false", "true")) == "true"
    return Destination(
        signal=signal,
        protocol=protocol,
        endpoint=endpoint,
        insecure=endpoint.lower().startswith("http:") if "://" in endpoint else insecure,
        tls=_tls_files(signal),
        timeout=min(timeout, overall),
        compression=_choice(_otlp(signal, "COMPRESSION"), compressions),
        headers=_headers(_otlp(signal, "HEADERS")),
    )


def sampling() -> Sampling:
    """What OTEL_TRACES_SAMPLER asks for.

    `OTEL_TRACES_SAMPLER` is `always_on`, `always_off` or `traceidratio`, each also with `parentbased_` before it. The
    default is `parentbased_always_on`, and `OTEL_TRACES_SAMPLER_ARG` is the ratio.
    """
    sampler = _choice("OTEL_TRACES_SAMPLER", _SAMPLERS, dict.fromkeys(_OTHER_SAMPLERS, _SAMPLERS[0]))
    if sampler.endswith("traceidratio"):
        ratio = _number("OTEL_TRACES_SAMPLER_ARG", 1, least=0, most=1)
    else:
        ratio = 1 if sampler.endswith("always_on") else 0
    return Sampling(sampler.startswith("parentbased_"), ratio)


def batching() -> Batching:
    """What the OTEL_BSP_* variables ask for. The defaults are larger than the SDK's, as every mutation has a span.

    `OTEL_BSP_MAX_QUEUE_SIZE` spans (32768) may wait, in at most 512 bytes a slot. An export has up to
    `OTEL_BSP_MAX_EXPORT_BATCH_SIZE` of them (8192), and one that is not full waits for `OTEL_BSP_SCHEDULE_DELAY`
    (1000).
    """
    queue_size = int(_number("OTEL_BSP_MAX_QUEUE_SIZE", 32_768))
    # Waking the exporter only when the queue is full would drop the spans that come before it runs.
    batch_size = int(_number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", min(8192, (queue_size + 1) // 2), most=queue_size))
    return Batching(queue_size, batch_size, _milliseconds("OTEL_BSP_SCHEDULE_DELAY", 1000))


def metric_interval() -> float:
    """The seconds between exports of metrics. With none, exporting would take a whole core, so 0 gives 1.

    `OTEL_METRIC_EXPORT_INTERVAL` (60000) is the time between exports of metrics.
    """
    return _milliseconds("OTEL_METRIC_EXPORT_INTERVAL", 60_000) or 1


def wants_deltas() -> bool:
    """Whether exported metrics count from the last export, not from the start.

    `OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE` is `cumulative`, the default, or `delta`.
    """
    preferences = ("cumulative", "delta", "lowmemory")
    return _choice("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", preferences) != "cumulative"


def resource(namespace: str) -> Resource:
    """Who the telemetry is from. The environment overrides the sidecar's own attributes.

    The resource has `service.name` (`runvars`), `service.version`, `service.instance.id` and `runvars.namespace`.
    `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES` override and add to those.
    """
    if any("=" not in pair for pair in _text("OTEL_RESOURCE_ATTRIBUTES").split(",") if pair.strip()):
        raise StartupError("OTEL_RESOURCE_ATTRIBUTES must be key=value pairs with commas between.")
    found = dict(Resource.create().attributes or {})
    if str(found["service.name"]).startswith("unknown_service"):
        del found["service.name"]
    own = {"service.name": "runvars", "service.version": __version__, "runvars.namespace": namespace}
    return Resource({**own, **found}, SCHEMA_URL)


def _text(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _otlp(signal: Signal, option: str) -> str:
    """The variable that decides an option: the signal's own if it is set."""
    own = f"OTEL_EXPORTER_OTLP_{signal}_{option}"
    return own if _text(own) else f"OTEL_EXPORTER_OTLP_{option}"


def _wants_otlp(signal: Signal) -> bool:
    """Whether the signal's list of exporters has OTLP. One that lacks it may hold no unknown name, such as a typo."""
    variable = f"OTEL_{signal}_EXPORTER"
    names = {name.strip() for name in _text(variable).lower().split(",")} - {""} or {"otlp"}
    # /metrics is always served, so asking for Prometheus only leaves OTLP out.
    lacking = names - ({"otlp", "none", "prometheus"} if signal == "METRICS" else {"otlp", "none"})
    if "otlp" not in names and lacking - _OTHER_EXPORTERS:
        raise StartupError(f"{variable} is {quoted(_text(variable))}; use otlp, none, or a list that has otlp.")
    if lacking:
        log.warning("exporters other than otlp are ignored", extra={"variable": variable, "ignored": sorted(lacking)})
    return "otlp" in names


def _choice(variable: str, choices: Sequence[str], substitutes: Mapping[str, str] | None = None) -> str:
    """One of `choices`, of which the first is the default. `substitutes` has one for each legal value that is not."""
    choice = _text(variable).lower() or choices[0]
    if substitutes and choice in substitutes:
        choice = substitutes[choice]
        log.warning("a setting is not supported, so another is used", extra={"variable": variable, "used": choice})
    if choice not in choices:
        raise StartupError(f"{variable} is {quoted(_text(variable))}; use one of {', '.join(choices)}.")
    return choice


def _number(variable: str, default: float, least: int = 1, most: int = _LARGEST) -> float:
    if not (text := _text(variable)):
        return default
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise StartupError(f"{variable} is {quoted(text)}; use a number from {least} to {most}.")
    return number


def _milliseconds(variable: str, default: float) -> float:
    return _number(variable, default, least=0) / 1000


def _timeout(variable: str, default: float) -> float:
    """In seconds. 0 means no limit, for which the specification allows the largest value: 24 days."""
    return _milliseconds(variable, default) or _LARGEST / 1000


def _endpoint(signal: Signal, protocol: str) -> str:
    variable = _otlp(signal, "ENDPOINT")
    endpoint = _text(variable)
    try:
        url = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}")
        schemes = ("http", "https", "") if protocol == "grpc" else ("http", "https")
        valid = url.scheme in schemes and url.hostname and url.port != 0 and not re.search(r"\s", endpoint)
    except ValueError:
        valid = False
    if not valid:
        raise StartupError(f"{variable} must be a URL such as http://collector:4317 or https://collector:4318.")
    # The exporters log their endpoint when they fail.
    if "@" in url.netloc or url.query:
        raise StartupError(f"{variable} may hold no credentials or query; put them in OTEL_EXPORTER_OTLP_HEADERS.")
    if protocol != "grpc" and signal not in variable:
        return f"{endpoint.removesuffix('/')}/v1/{signal.lower()}"
    return endpoint


def _headers(variable: str) -> dict[str, str]:
    """Parsed here because the SDK logs a malformed header, secret and all."""
    headers = {}
    for position, pair in enumerate(_text(variable).split(","), 1):
        if not pair.strip():
            continue
        name, equals, value = (unquote(part).strip() for part in pair.partition("="))
        if not _HEADER.fullmatch(name.lower() + equals + value):
            raise StartupError(f"Header {position} of {variable} must be name=value, in printable ASCII.")
        headers[name.lower()] = value
    return headers


def _tls_files(signal: Signal) -> TlsFiles:
    authority, certificate, key = (_otlp(signal, part) for part in ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"))
    if bool(_text(certificate)) != bool(_text(key)):
        raise StartupError(f"Set both {certificate} and {key}, or neither.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if _text(authority):
            context.load_verify_locations(_text(authority))
    except OSError as error:
        raise StartupError(f"{authority} must name a PEM certificate: {error.strerror}.") from error
    try:
        if _text(certificate):
            context.load_cert_chain(_text(certificate), _text(key), password="")
    except OSError as error:
        raise StartupError(f"{certificate} and {key} must name a PEM pair: {error.strerror}.") from error
    return TlsFiles(_text(authority) or None, _text(key) or None, _text(certificate) or None)
