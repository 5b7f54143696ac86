"""Hands totals that were counted elsewhere to the SDK, whose own instruments cost microseconds a measurement."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    Gauge,
    Histogram,
    HistogramDataPoint,
    Metric,
    MetricProducer,
    NumberDataPoint,
    ScopeMetrics,
    Sum,
)

from runvars_sidecar.telemetry.config import SCHEMA_URL, SCOPE


class Instrument(NamedTuple):
    """A metric's description. Only a histogram has bounds."""

    kind: Literal["counter", "gauge", "histogram"]
    name: str
    unit: str
    description: str
    bounds: tuple[float, ...] = ()


Labels = tuple[tuple[str, str], ...]
Reading = tuple[Instrument, Labels, list[float]]
"""One series since the start: a single number, or a histogram's bucket counts and then its sum."""


class Producer(MetricProducer):
    """Serves one reader. With `deltas`, counters and histograms count from that reader's last collection."""

    def __init__(self, read: Callable[[], Iterable[Reading]], started_ns: int, deltas: bool) -> None:
        self._read = read
        self._since = started_ns
        self._deltas = deltas
        self._last: dict[tuple[Instrument, Labels], list[float]] = {}

    def produce(self, timeout_millis: float = 10_000) -> list[ScopeMetrics]:
        series: dict[Instrument, dict[Labels, list[float]]] = defaultdict(dict)
        for instrument, labels, totals in self._read():
            series[instrument][labels] = totals
            if self._deltas and instrument.kind != "gauge":
                if last := self._last.get((instrument, labels)):
                    series[instrument][labels] = [total - before for total, before in zip(totals, last, strict=True)]
                self._last[instrument, labels] = totals
        now = time.time_ns()
        metrics = [
            Metric(instrument.name, instrument.description, instrument.unit, self._data(instrument, points, now))
            for instrument, points in series.items()
        ]
        if self._deltas:
            self._since = now
        return [ScopeMetrics(SCOPE, metrics, SCHEMA_URL)]

    def _data(self, instrument: Instrument, series: dict[Labels, list[float]], now: int) -> Gauge | Histogram | Sum:
        temporality = AggregationTemporality.DELTA if self._deltas else AggregationTemporality.CUMULATIVE
        if instrument.kind == "histogram":
            histograms = []
            for labels, (*buckets, total) in series.items():
                counts = [int(count) for count in buckets]
                histograms.append(
                    HistogramDataPoint(
                        dict(labels), self._since, now, sum(counts), total, counts, instrument.bounds, None, None
                    )
                )
            return Histogram(histograms, temporality)
        points = [NumberDataPoint(dict(labels), self._since, now, number) for labels, (number,) in series.items()]
        return Gauge(points) if instrument.kind == "gauge" else Sum(points, temporality, is_monotonic=True)
