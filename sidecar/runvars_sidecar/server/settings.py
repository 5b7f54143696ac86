"""Every setting of `runvars serve`. A field is a flag (`--redis-url`) and a variable (`RUNVARS_REDIS_URL`)."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from runvars_sidecar.model.limits import Limits


def _setting(default: object, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True, slots=True)
class Settings:
    """How a sidecar is configured."""

    listen: str = _setting(
        "127.0.0.1:7411",
        "Where to serve gRPC: HOST:PORT or unix:PATH, or several with commas between. "
        "Beyond loopback it needs TLS with a token or client certificates.",
    )
    http_listen: str = _setting(
        "off", "Where to serve the API as plain HTTP: HOST:PORT, or off. TLS is as for --listen."
    )
    admin_listen: str = _setting("127.0.0.1:7412", "Where to serve /livez, /readyz and /metrics: HOST:PORT, or off.")
    namespace: str = _setting("default", "Starts every Redis key. Sidecars with the same namespace share executions.")
    ttl: timedelta = _setting(timedelta(hours=24), "How long an unused execution lasts, unless it sets its own.")
    keep_history: timedelta = _setting(timedelta(0), "How long history stays after completion, unless a run says.")
    remember_completed: timedelta = _setting(
        timedelta(days=7), "How long a completed execution's id is refused, and an ended execution is listed."
    )

    redis_url: str | None = _setting(
        None,
        "redis://HOST:PORT/DB, unix://PATH, redis+sentinel://HOST:PORT,HOST:PORT/SERVICE/DB or "
        "redis+cluster://HOST:PORT,HOST:PORT; rediss means TLS, and valkey may stand for redis. "
        "Left out, a private Redis is started.",
    )
    redis_username: str | None = _setting(None, "The ACL user, unless the URL names one.")
    redis_password_file: Path | None = _setting(None, "A file with Redis's password, read at every connect.")
    redis_ca_file: Path | None = _setting(None, "The CA that signed Redis's certificate, if not a system one.")
    redis_cert_file: Path | None = _setting(None, "A client certificate to show Redis.")
    redis_key_file: Path | None = _setting(None, "The key of that certificate.")
    sentinel_username: str | None = _setting(None, "The ACL user on the Sentinels.")
    sentinel_password_file: Path | None = _setting(None, "A file with the Sentinels' password.")
    redis_timeout: timedelta = _setting(timedelta(seconds=5), "How long a call keeps trying a Redis that is away.")
    durability: Literal["auto", "replicated", "fsync", "none"] = _setting(
        "auto",
        "What an answer waits for. auto: a replica, where the primary has any. replicated: always a replica. "
        "fsync: the primary's disk, and as auto. none: nothing.",
    )
    allow_eviction: bool = _setting(False, "Use a Redis that may evict live executions, or hides its policy.")
    data_dir: Path | None = _setting(
        None, "Where the private Redis keeps its data. The default is runvars under $XDG_DATA_HOME or ~/.local/share."
    )

    tls_cert_file: Path | None = _setting(None, "The certificate to serve TCP addresses with. It may be rotated.")
    tls_key_file: Path | None = _setting(None, "The key of that certificate.")
    tls_client_ca_file: Path | None = _setting(None, "Require client certificates that this CA signed.")
    token_file: Path | None = _setting(
        None,
        "Require a bearer token from this file, whose lines are TOKEN, or TOKEN NAME ROLE with the role full or "
        "read-only. It may be rotated.",
    )

    encryption_key_file: Path | None = _setting(
        None, "Encrypt values in Redis. A line is a key of 64 hex digits; the first seals, all open. It may be rotated."
    )
    require_encryption: bool = _setting(
        False, "Serve no value that Redis holds in the clear, even in a run from before encryption was turned on."
    )

    trace_values: bool = _setting(False, "Put the values that are written into spans.")
    log_level: Literal["debug", "info", "warning", "error"] = _setting("info", "The least that is logged.")
    log_format: Literal["auto", "json", "text"] = _setting("auto", "auto: text on a terminal, and otherwise JSON.")
    drain_timeout: timedelta = _setting(timedelta(seconds=10), "How long a stopping sidecar waits for its calls.")

    limits: Limits = field(default_factory=Limits)
