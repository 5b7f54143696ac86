"""Putting the sidecar together, and stopping it in order."""

import asyncio
import contextlib
import logging
import re
import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from runvars._version import __version__
from runvars_sidecar.expressions import Evaluator
from runvars_sidecar.model.errors import StartupError
from runvars_sidecar.server import listeners
from runvars_sidecar.server.admin import admin_server
from runvars_sidecar.server.memory import Collector
from runvars_sidecar.server.private_redis import default_data_dir, private_redis
from runvars_sidecar.server.settings import Settings
from runvars_sidecar.service.budget import Budget
from runvars_sidecar.service.call import Runtime
from runvars_sidecar.service.dispatcher import Dispatcher
from runvars_sidecar.service.doors import pipeline
from runvars_sidecar.service.doors.access import Tokens
from runvars_sidecar.service.doors.streaming import StreamingDoor
from runvars_sidecar.service.doors.streams import Streams
from runvars_sidecar.service.doors.unary import UnaryDoor
from runvars_sidecar.service.handlers.feeds import Feeds
from runvars_sidecar.service.handlers.paging import Pager
from runvars_sidecar.service.rereading import CredentialFile, RereadFile
from runvars_sidecar.service.turns import Turns
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.redis.connection import Connector, Credentials, address_text, parse_url
from runvars_sidecar.store.store import Store
from runvars_sidecar.telemetry import Telemetry

if TYPE_CHECKING:
    from runvars_sidecar.store.format.ciphers import Keyring

log = logging.getLogger(__name__)

_VARIABLES, _PIPELINE = "runvars.v1.VariableService", "runvars.v1.PipelineService"
_FLUSH_TIMEOUT = 3.0


def run(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Raises StartupError if the sidecar cannot serve as it is configured."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", settings.namespace):
        raise StartupError("--namespace must be up to 128 letters, digits, dots, hyphens and underscores.")
    if settings.ttl.total_seconds() < 0.001 or settings.redis_timeout.total_seconds() < 0.001:
        raise StartupError("--ttl and --redis-timeout must be more than 0.")
    if settings.remember_completed.total_seconds() < 1:
        raise StartupError("--remember-completed must be a second or more.")
    if settings.require_encryption and not settings.encryption_key_file:
        raise StartupError("--require-encryption needs --encryption-key-file.")
    with contextlib.ExitStack() as stack:
        url = settings.redis_url or stack.enter_context(
            private_redis(settings.data_dir or default_data_dir(), syncs_each_write=settings.durability != "none")
        )
        telemetry = Telemetry(settings.namespace, settings.trace_values)
        stack.callback(telemetry.close, _FLUSH_TIMEOUT)
        uvloop.run(_serve(settings, _store_options(settings, url, telemetry), telemetry))


def _store_options(settings: Settings, redis_url: str, telemetry: Telemetry) -> StoreOptions:
    url = parse_url(redis_url)
    if not url.tls and (settings.redis_ca_file or settings.redis_cert_file or settings.redis_key_file):
        raise StartupError("Redis's TLS files are given, but its URL does not start with rediss.")
    connector = Connector(
        url,
        Credentials(url.username or settings.redis_username, url.password, settings.redis_password_file),
        Credentials(settings.sentinel_username, None, settings.sentinel_password_file),
        settings.redis_ca_file,
        settings.redis_cert_file,
        settings.redis_key_file,
    )
    return StoreOptions(
        connector,
        settings.namespace,
        settings.limits,
        settings.ttl.total_seconds(),
        settings.keep_history.total_seconds(),
        settings.remember_completed.total_seconds(),
        settings.redis_timeout.total_seconds(),
        settings.durability,
        settings.allow_eviction,
        settings.require_encryption,
        telemetry.metrics.count_round_trip,
        telemetry.metrics.count_lifecycle,
    )


def _key_file(path: Path) -> "RereadFile[Keyring]":
    from runvars_sidecar.store.format.ciphers import Keyring  # Its library takes memory that most sidecars can spare.

    return RereadFile(path, "encryption key file", lambda lines: Keyring({it.number: it.text for it in lines}))


def _grpc_server(settings: Settings) -> grpc.aio.Server:
    unaccepted = settings.limits.max_pending_calls + settings.limits.max_streams
    return grpc.aio.server(
        options=[
            ("grpc.so_reuseport", 0),  # Otherwise two sidecars would share a port without a word.
            # Far past the limit, so that a request which is too large gets our reason and not gRPC's.
            ("grpc.max_receive_message_length", min(11 * settings.limits.max_request_bytes + 2**20, 2**31 - 1)),
            ("grpc.http2.bdp_probe", 0),  # Otherwise every waiting call may have megabytes buffered.
            # Otherwise gRPC cancels calls, with no reason, once 1,000 wait to be accepted or one has waited for 30 s.
            ("grpc.server_max_unrequested_time_in_server", 24 * 3600),
            ("grpc.server.max_pending_requests", unaccepted),
            ("grpc.server.max_pending_requests_hard_limit", unaccepted),
            ("grpc.enable_channelz", 0),  # It costs memory for each stream, and nothing reads it.
            ("grpc.keepalive_time_ms", 60_000),
            ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
            ("grpc.keepalive_permit_without_calls", 1),
        ]
    )


async def _serve(settings: Settings, options: StoreOptions, telemetry: Telemetry) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    limits = settings.limits
    tokens = Tokens(settings.token_file)
    key_file = _key_file(settings.encryption_key_file) if settings.encryption_key_file else None
    server = _grpc_server(settings)
    addresses = listeners.bind(server, settings)

    async with contextlib.AsyncExitStack() as stack:
        turns = Turns()
        store, evaluator = Store(options, key_file.contents() if key_file else None, turns.long_turn), Evaluator(limits)
        stack.push_async_callback(store.close)
        stack.push_async_callback(evaluator.close)
        files: dict[str, CredentialFile | None] = {"encryption": key_file, "tokens": tokens.file}
        files["tls"] = listeners.tls_files(settings)
        runtime = Runtime(store, limits, evaluator, telemetry, Pager(store), Budget(limits), turns, files)
        dispatcher, feeds = Dispatcher(runtime), Feeds(runtime)
        pipelines, watch_streams = Streams(limits.max_streams, tokens), Streams(limits.max_streams, tokens)

        def ready() -> bool:
            return store.primaries.ready and not dispatcher.draining

        telemetry.metrics.observe("queue_depth", lambda: dispatcher.pending)
        telemetry.metrics.observe("watchers", lambda: feeds.count)
        telemetry.metrics.observe("streams", lambda: pipelines.count)
        telemetry.metrics.observe("store_ready", lambda: int(store.primaries.ready))
        telemetry.metrics.observe_redis_memory(
            lambda: {address_text(address): link.memory for address, link in store.primaries.links.copy().items()}
        )
        streaming = StreamingDoor(runtime, watch_streams, feeds)
        for name, handlers in (
            (_VARIABLES, UnaryDoor(dispatcher, tokens).handlers() | streaming.handlers()),
            (_PIPELINE, pipeline.handlers(dispatcher, pipelines)),
        ):
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
        checker = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checker, server)
        reflection.enable_server_reflection([_VARIABLES, _PIPELINE, health.SERVICE_NAME], server)

        await _set_health(checker, serving=False)
        await server.start()
        stack.push_async_callback(server.stop, 1)
        http = "off"
        if settings.http_listen != "off":
            from runvars_sidecar.server import http_listener  # It takes memory that most sidecars can spare.

            http_server, http = await http_listener.listen(settings, dispatcher, streaming, tokens)
            stack.push_async_callback(http_server.close)
        admin = await _admin(settings, ready, telemetry, stack)
        collector = Collector()

        connected, stopped = asyncio.create_task(store.primaries.wait_until_ready()), asyncio.create_task(stop.wait())
        stack.callback(connected.cancel)
        stack.callback(stopped.cancel)
        await asyncio.wait([connected, stopped], return_when=asyncio.FIRST_COMPLETED)
        if connected.done():
            connected.result()
            where = {"listen": ",".join(addresses), "http": http, "admin": admin, "namespace": settings.namespace}
            log.info("serving", extra=where | {"version": __version__})
        while not stop.is_set():
            await _set_health(checker, serving=ready())
            if key_file:
                store.use_keys(key_file.contents())
            if tokens.file:
                tokens.file.contents()  # So that a blank file has been seen twice before the next call comes.
            await asyncio.wait([stopped], timeout=0.25)
            collector.collect()

        log.info("stopping", extra={"calls": dispatcher.pending})
        await checker.enter_graceful_shutdown()
        await dispatcher.drain(settings.drain_timeout.total_seconds())
        await asyncio.gather(pipelines.stop(), watch_streams.stop())


async def _admin(
    settings: Settings, ready: Callable[[], bool], telemetry: Telemetry, stack: contextlib.AsyncExitStack
) -> str:
    if settings.admin_listen == "off":
        return "off"
    host, port = listeners.host_and_port(settings.admin_listen, "--admin-listen")
    admin = admin_server(ready, telemetry.metrics.render)
    try:
        port = await admin.listen(host, port)
    except OSError as error:
        raise StartupError(
            f"Cannot listen on {settings.admin_listen}: {error.strerror}. Choose another --admin-listen, or off."
        ) from None
    stack.push_async_callback(admin.close)
    return f"{host}:{port}"


async def _set_health(checker: health.aio.HealthServicer, *, serving: bool) -> None:
    status = health_pb2.HealthCheckResponse.SERVING if serving else health_pb2.HealthCheckResponse.NOT_SERVING
    for service in ("", _VARIABLES, _PIPELINE):
        await checker.set(service, status)
