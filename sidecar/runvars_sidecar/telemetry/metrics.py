"""What the sidecar counts. Counting is plain Python; the SDK is handed the totals when it collects.

The label `outcome` is `ok`, `replayed`, `skipped` or a reason. Every reason is in `runvars_refusals_total` from the
start, so alert on that: `increase()` misses the first count of a new series. One sidecar counts each lifecycle event,
so sum over them all. Each gives its first 100 workflows their own series, and counts the rest under `(other)`.
"""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from runvars_sidecar.model.errors import Reason
from runvars_sidecar.telemetry import config
from runvars_sidecar.telemetry.delivery import Delivery
from runvars_sidecar.telemetry.metric_producer import Instrument, Producer, Reading
from runvars_sidecar.telemetry.prometheus import Exposition

if TYPE_CHECKING:
    from runvars_sidecar.telemetry.span_queue import SpanQueue

GaugeName = Literal["queue_depth", "watchers", "streams", "store_ready"]
RedisMemory = Mapping[str, tuple[int, int] | None]
"""By each primary's address, the bytes that it uses and the most that it may, or None if they are not known."""

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
_SIZES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0)

_EVENTS = ("started", "paused", "resumed", "failed", "cancelled", "completed", "expired")
_MOST_WORKFLOWS = 100
_MOST_WORKFLOW_CHARACTERS = 128
_OTHER_WORKFLOWS = "(other)"

_CALLS = Instrument("counter", "runvars.calls", "{call}", "Calls answered, by rpc and outcome.")
_REFUSALS = Instrument("counter", "runvars.refusals", "{call}", "Calls refused, by reason.")
_LIFECYCLE = Instrument("counter", "runvars.lifecycle.events", "{event}", "Lifecycle events, by event and workflow.")
_CALL_DURATION = Instrument("histogram", "runvars.call.duration", "s", "The time to answer a call, by rpc.", _SECONDS)
_ROUND_TRIP = Instrument("histogram", "runvars.redis.round_trip.duration", "s", "Round trips to Redis.", _SECONDS)
_BATCH_SIZE = Instrument("histogram", "runvars.redis.batch.size", "{call}", "Calls in a round trip to Redis.", _SIZES)
_MEMORY_USED = Instrument("gauge", "runvars.redis.memory.used", "By", "The memory that Redis uses, by primary.")
_MEMORY_MAX = Instrument("gauge", "runvars.redis.memory.max", "By", "Redis's maxmemory or else 0, by primary.")
_EXPORTED = Instrument("counter", "runvars.spans.exported", "{span}", "Spans that the collector took.")
_DROPPED = Instrument("counter", "runvars.spans.dropped", "{span}", "Sampled spans that were lost, by cause.")
_GAUGES: dict[GaugeName, Instrument] = {
    "queue_depth": Instrument("gauge", "runvars.queue.depth", "{call}", "Calls that wait for an answer."),
    "watchers": Instrument("gauge", "runvars.watchers", "{watch}", "Open watches and waits."),
    "streams": Instrument("gauge", "runvars.streams", "{stream}", "Open Pipeline streams."),
    "store_ready": Instrument("gauge", "runvars.store.ready", "", "1 while Redis can be used, and otherwise 0."),
}


def _histogram(bounds: Sequence[float]) -> list[float]:
    """A count for each bucket, and then the sum."""
    return [0] * (len(bounds) + 2)


class Metrics:
    """Count from one thread. Collection may run in another, and only reads."""

    def __init__(self, resource: Resource, spans: "SpanQueue | None", destination: config.Destination | None) -> None:
        self._spans = spans
        self._calls: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: _histogram(_SECONDS)))
        self._lifecycle: dict[str, dict[str, int]] = {}
        self._round_trips = _histogram(_SECONDS)
        self._batch_sizes = _histogram(_SIZES)
        self._gauges: dict[Instrument, Callable[[], int]] = {}
        self._redis_memory: Callable[[], RedisMemory] = dict
        self._pushed: list[MetricReader] = []
        if destination:
            # Imported late: a sidecar that exports nothing loads no part of OTLP.
            from runvars_sidecar.telemetry.metric_exporter import SplittingExporter

            producer = Producer(self._read, time.time_ns(), config.wants_deltas())
            interval = config.metric_interval()
            self._pushed.append(
                PeriodicExportingMetricReader(
                    SplittingExporter(Delivery(destination)),
                    interval * 1000,
                    destination.timeout * 1000,
                    metric_producers=[producer],
                )
            )
        # There are no exemplars. Left to choose a filter, the SDK fails on some legal OTEL_METRICS_EXEMPLAR_FILTERs.
        self._provider = MeterProvider(self._pushed[:], resource, AlwaysOffExemplarFilter(), shutdown_on_exit=False)

    def count_call(self, rpc: str, outcome: str, seconds: float) -> None:
        """Count an answered call. Both labels must come from the sidecar's own small sets, never from a caller."""
        histogram = self._calls[rpc][outcome]
        histogram[bisect_left(_SECONDS, seconds)] += 1
        histogram[-1] += seconds

    def count_lifecycle(self, event: str, workflow: str) -> None:
        """Count a lifecycle event, such as "failed". `workflow` may be any text, or "" for an execution with none.

        A long name is cut. The first names to come get their own series, and the rest share one.
        """
        if len(workflow) > _MOST_WORKFLOW_CHARACTERS:
            workflow = workflow[:_MOST_WORKFLOW_CHARACTERS] + "…"
        workflow = workflow.encode("utf-8", "replace").decode()  # Half a surrogate pair would fail every collection.
        if workflow not in self._lifecycle:
            if len(self._lifecycle) >= _MOST_WORKFLOWS:
                workflow = _OTHER_WORKFLOWS
            # All of a workflow's events appear together, so that `increase` usually has a 0 before its first failure.
            self._lifecycle.setdefault(workflow, dict.fromkeys(_EVENTS, 0))
        self._lifecycle[workflow][event] += 1

    def count_round_trip(self, seconds: float, calls: int) -> None:
        """Count a round trip to Redis that carried `calls`."""
        self._round_trips[bisect_left(_SECONDS, seconds)] += 1
        self._round_trips[-1] += seconds
        self._batch_sizes[bisect_left(_SIZES, calls)] += 1
        self._batch_sizes[-1] += calls

    def observe(self, name: GaugeName, read: Callable[[], int]) -> None:
        """Report `read()` at each collection. It may be called from another thread."""
        self._gauges[_GAUGES[name]] = read

    def observe_redis_memory(self, read: Callable[[], RedisMemory]) -> None:
        """Report `read()` at each collection. It may be called from another thread."""
        self._redis_memory = read

    def render(self) -> bytes:
        """Everything, in Prometheus's text format."""
        return Exposition(self._read).render()

    def close(self, timeout: float) -> None:
        """Export once more, blocking for at most `timeout` seconds."""
        while self._pushed:
            self._pushed.pop().shutdown(timeout * 1000)

    def _read(self) -> Iterator[Reading]:
        # Every reason is there from the start, so that an alert on an increase sees the first refusal.
        refusals: dict[str, float] = {reason.value: 0 for reason in Reason}
        # Copying a dict or a list is atomic; iterating over one that the counting thread changes is not.
        for rpc, outcomes in self._calls.copy().items():
            histograms = {str(outcome): histogram.copy() for outcome, histogram in outcomes.copy().items()}
            for outcome, histogram in histograms.items():
                count = sum(histogram[:-1])
                yield _CALLS, (("rpc", rpc), ("outcome", outcome)), [count]
                if outcome in refusals:
                    refusals[outcome] += count
            if histograms:
                yield _CALL_DURATION, (("rpc", rpc),), list(map(sum, zip(*histograms.values(), strict=True)))
        for reason, count in refusals.items():
            yield _REFUSALS, (("reason", reason),), [count]
        for workflow, events in self._lifecycle.copy().items():
            for event, count in events.copy().items():
                yield _LIFECYCLE, (("event", event), ("workflow", workflow)), [count]
        yield _ROUND_TRIP, (), self._round_trips.copy()
        yield _BATCH_SIZE, (), self._batch_sizes.copy()
        for instrument, read in self._gauges.copy().items():
            yield instrument, (), [int(read())]
        for primary, memory in self._redis_memory().items():
            if memory:
                yield _MEMORY_USED, (("primary", primary),), [memory[0]]
                yield _MEMORY_MAX, (("primary", primary),), [memory[1]]
        spans = self._spans
        yield _EXPORTED, (), [spans.exported if spans else 0]
        yield _DROPPED, (("cause", "queue_full"),), [spans.overflowed if spans else 0]
        yield _DROPPED, (("cause", "export_failed"),), [spans.failed if spans else 0]
