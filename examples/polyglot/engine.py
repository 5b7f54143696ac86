"""Plays the workflow engine: stores the orders, runs four workers at once and collects what they did."""

import importlib
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from runvars import Client, State
from tests.harness.collector import Collector, Span
from tests.harness.processes import clean_environment
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar

LANGUAGES = ("python", "typescript", "go", "java")
EXECUTION = "orders-1"
ORDERS: list[dict[str, Any]] = [{"id": f"o-{number}", "cents": 1000 + 7 * number} for number in range(200)]


@dataclass(frozen=True)
class Outcome:
    """The variables just before completion, and the spans that the sidecars exported."""

    totals: dict[str, Any]
    handled_by: dict[str, str]
    trace_id: str
    steps: dict[str, str]
    """The engine's own spans, which are the parents of the sidecars': each one's name by its id."""
    spans: list[Span]


def run_workflow(directory: Path) -> Outcome:
    """Run everything on loopback, with the servers' files in `directory`, and stop it all again."""
    commands = [importlib.import_module(f"tests.scenarios.drivers.{name}").polyglot_command() for name in LANGUAGES]
    tracer = TracerProvider(sampler=ALWAYS_ON).get_tracer(__name__)
    with ExitStack() as stack:
        collector = stack.enter_context(Collector())
        redis = stack.enter_context(RedisServer(directory / "redis"))
        sidecars = []
        for name in LANGUAGES:
            env = collector.env(OTEL_SERVICE_NAME=f"runvars-{name}")
            sidecars.append(Sidecar(directory / name, redis.url, env=env).start(wait=False))
            stack.callback(sidecars[-1].kill)
        for sidecar in sidecars:
            sidecar.wait_until_ready()

        with Client(sidecars[0].address) as client, tracer.start_as_current_span("workflow") as root:
            run = client.execution(EXECUTION)
            run.set("orders", ORDERS)
            workers = {f"{name} worker": tracer.start_span(f"{name} worker") for name in LANGUAGES}
            with ThreadPoolExecutor(len(LANGUAGES)) as pool:
                list(pool.map(_run_worker, range(len(LANGUAGES)), commands, sidecars, workers.values()))
            totals = {name: run.get(name) for name in ("processed", "revenue_cents", "done")}
            handled_by = {order["id"]: run.scope("rows", order["id"]).get("handled_by") for order in ORDERS}
            run.complete(if_state=State.RUNNING)

        # A sidecar that is asked to stop first exports the spans that it still holds.
        with ThreadPoolExecutor(len(sidecars)) as pool:
            list(pool.map(Sidecar.stop, sidecars))
        spans = {"workflow": root} | workers
        steps = {trace.format_span_id(span.get_span_context().span_id): name for name, span in spans.items()}
        trace_id = trace.format_trace_id(root.get_span_context().trace_id)
        return Outcome(totals, handled_by, trace_id, steps, collector.spans(EXECUTION))


def _run_worker(shard: int, command: list[str], sidecar: Sidecar, span: trace.Span) -> None:
    with trace.use_span(span, end_on_exit=True):
        carrier: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(carrier)
        env = clean_environment(RUNVARS_ADDRESS=sidecar.address, TRACEPARENT=carrier["traceparent"])
        subprocess.run([*command, EXECUTION, str(shard), str(len(LANGUAGES))], env=env, check=True, timeout=120)
