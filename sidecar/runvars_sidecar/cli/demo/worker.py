"""A worker process of the demo. It books its share of the orders, and prints a line of JSON for each."""

import json
import os
import sys
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from runvars import Client, Execution, Mutation


def book(run: Execution, order: dict[str, Any], crash: bool) -> bool:
    """Book an order, and return whether it had been counted before. The keys make it safe to run again."""
    step, key = run.scope("orders", order["id"]).node("book"), order["id"]
    step.set("cents", order["cents"], local=True, idempotency_key=f"{key}/cents")
    counted = step.mutate(Mutation.increment("processed"), idempotency_key=f"{key}/count")
    if crash:
        os._exit(1)
    step.increment("revenue_cents", order["cents"], idempotency_key=f"{key}/revenue")
    step.append("done", key, idempotency_key=f"{key}/done")
    step.merge("status", {key: "booked"}, idempotency_key=f"{key}/status")
    return counted.replayed


def refund(run: Execution, order: dict[str, Any]) -> None:
    """Take a refund off the revenue. This has the bug that the demo hunts: it should increment, not set."""
    run.node("refund").set("revenue_cents", -order["refund"], idempotency_key=order["id"])


def main() -> None:
    """The arguments are the execution, the worker's share, the number of shares, and an order to crash on."""
    execution, share, shares, crash_on = sys.argv[1:]
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("runvars.demo")
    with Client() as client:
        run = client.execution(execution)
        for order in run.get("orders")[int(share) :: int(shares)]:
            with tracer.start_as_current_span(f"book {order['id']}"):
                replayed = book(run, order, crash=order["id"] == crash_on)
            if "refund" in order:
                with tracer.start_as_current_span(f"refund {order['id']}"):
                    refund(run, order)
            print(json.dumps({"order": order["id"], "replayed": replayed}), flush=True)
