import re

import pytest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AggregationTemporality
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from tests.harness.collector import plain
from tests.harness.processes import ROOT, wait_until
from tests.telemetry.scraping import samples, total


def test_calls_are_counted_by_method_and_outcome(make_telemetry):
    metrics = make_telemetry({}).metrics
    for rpc, outcome in [("Set", "ok"), ("Set", "ok"), ("Set", "replayed"), ("Merge", "TYPE_MISMATCH")]:
        metrics.count_call(rpc, outcome, 0.25)
    text = metrics.render().decode()
    assert total(text, "runvars_calls_total", rpc="Set", outcome="ok") == 2
    assert total(text, "runvars_calls_total", outcome="replayed") == 1
    assert total(text, "runvars_call_duration_seconds_sum", rpc="Set") == 0.75
    assert total(text, "runvars_refusals_total") == total(text, "runvars_refusals_total", reason="TYPE_MISMATCH") == 1
    assert total(text, "runvars_refusals_total", reason="STATE_LOST") == 0
    assert metrics.render().decode() == text


def workflows(metrics):
    """How many events each value of the `workflow` label has."""
    text = metrics.render().decode()
    names = {sample.labels["workflow"] for sample in samples(text) if "workflow" in sample.labels}
    return {name: total(text, "runvars_lifecycle_events_total", workflow=name) for name in names}


def test_lifecycle_events_are_counted_by_event_and_workflow(make_telemetry):
    metrics = make_telemetry({}).metrics
    for event, workflow in [("started", "order"), ("started", "order"), ("failed", "order"), ("started", "refund")]:
        metrics.count_lifecycle(event, workflow)
    text = metrics.render().decode()
    assert total(text, "runvars_lifecycle_events_total", event="started", workflow="order") == 2
    assert total(text, "runvars_lifecycle_events_total", event="failed", workflow="order") == 1
    assert total(text, "runvars_lifecycle_events_total", event="failed", workflow="refund") == 0


def test_workflows_past_the_first_hundred_share_a_name(make_telemetry):
    metrics = make_telemetry({}).metrics
    for number in [*range(1000), 0]:
        metrics.count_lifecycle("started", f"w{number}")
    assert workflows(metrics) == {f"w{number}": 1 for number in range(100)} | {"w0": 2, "(other)": 900}


def test_any_workflow_name_survives_scraping_and_export(make_telemetry, collector):
    telemetry, odd = make_telemetry(collector.env()), 'a"} 1\nb\\n{é'
    for workflow in (odd, "", "x" * 200, "x" * 300, "half \ud800"):
        telemetry.metrics.count_lifecycle("failed", workflow)
    expected = {odd: 1, "": 1, "x" * 128 + "…": 2, "half ?": 1}
    assert workflows(telemetry.metrics) == expected
    telemetry.close(30)
    points = collector.metrics()[-1]["runvars.lifecycle.events"].sum.data_points
    assert {plain(point.attributes)["workflow"]: point.as_int for point in points if point.as_int} == expected


def test_round_trips_and_gauges_are_reported(make_telemetry):
    metrics, waiting = make_telemetry({}).metrics, []
    metrics.observe("queue_depth", waiting.__len__)
    metrics.count_round_trip(0.002, 3)
    metrics.count_round_trip(0.2, 5000)
    waiting += "abc"
    text = metrics.render().decode()
    assert total(text, "runvars_queue_depth") == 3
    assert total(text, "runvars_redis_round_trip_duration_seconds_bucket", le="0.0025") == 1
    assert [total(text, "runvars_redis_batch_size_bucket", le=le) for le in ("2.0", "4.0", "+Inf")] == [0, 1, 2]


def test_a_histogram_equals_the_sdks(make_telemetry, collector, protocol):
    durations = [0, 0.0001, 0.00011, 0.001, 0.3, 10, 11]
    telemetry = make_telemetry(collector.env(protocol))
    for seconds in durations:
        telemetry.metrics.count_call("Set", "ok", seconds)
    telemetry.close(30)
    [ours] = collector.metrics()[-1]["runvars.call.duration"].histogram.data_points

    reader = InMemoryMetricReader()
    meter = MeterProvider([reader], shutdown_on_exit=False).get_meter("test")
    histogram = meter.create_histogram("duration", explicit_bucket_boundaries_advisory=list(ours.explicit_bounds))
    for seconds in durations:
        histogram.record(seconds)
    [theirs] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics[0].data.data_points
    assert (tuple(ours.bucket_counts), ours.count, ours.sum) == (theirs.bucket_counts, theirs.count, theirs.sum)
    assert plain(ours.attributes) == {"rpc": "Set"}


@pytest.mark.parametrize("preference", ["cumulative", "delta"])
def test_exports_count_each_call_once_in_either_temporality(make_telemetry, collector, preference):
    env = {"OTEL_METRIC_EXPORT_INTERVAL": "20", "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": preference}
    telemetry = make_telemetry(collector.env(**env))
    telemetry.metrics.count_call("Set", "ok", 0.1)
    wait_until(lambda: sum("runvars.calls" in export for export in collector.metrics()) >= 2)
    telemetry.metrics.count_call("Set", "ok", 0.1)
    telemetry.close(30)
    sums = [export["runvars.calls"].sum for export in collector.metrics() if "runvars.calls" in export]
    counts = [each.data_points[0].as_int for each in sums]
    assert AggregationTemporality.Name(sums[0].aggregation_temporality).endswith(preference.upper())
    assert (sum(counts) if preference == "delta" else counts[-1]) == 2
    assert total(telemetry.metrics.render().decode(), "runvars_calls_total") == 2


def test_the_docs_list_exactly_the_metrics(make_telemetry, collector):
    telemetry = make_telemetry(collector.env())
    telemetry.metrics.count_call("Set", "ok", 0.1)
    telemetry.metrics.count_lifecycle("started", "order")
    telemetry.metrics.observe_redis_memory(lambda: {"redis:6379": (1, 2)})
    for gauge in ("queue_depth", "watchers", "streams", "store_ready"):
        telemetry.metrics.observe(gauge, int)
    served = re.findall(r"^# TYPE (\S+) (\S+)", telemetry.metrics.render().decode(), re.MULTILINE)
    telemetry.close(30)
    rows = re.findall(r"^\| `(runvars_\S+)` \| `(\S+)` \| (\S+)", (ROOT / "docs/reference.md").read_text(), re.M)
    assert set(served) == {(name, kind) for name, _, kind in rows}
    assert set(collector.metrics()[-1]) == {name for _, name, _ in rows}
