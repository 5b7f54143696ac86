"""What a real sidecar tells of its calls."""

import uuid
from collections import Counter
from datetime import timedelta

import pytest
from opentelemetry.sdk.trace import TracerProvider

from runvars import Client
from runvars.v1.pipeline_pb2 import PipelineRequest, PipelineResponse
from runvars_sidecar.model.errors import Reason
from tests.core.run import Run
from tests.harness.collector import Collector
from tests.harness.processes import wait_until
from tests.harness.sidecar import Sidecar
from tests.harness.stub import reason_of
from tests.harness.topologies import Cluster
from tests.telemetry.scraping import samples, total

SECRET = "hunter2-planted"
ONE = {"json": "1"}


@pytest.fixture(scope="module")
def received():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def traced(received, redis_server, tmp_path_factory):
    """A sidecar that exports to `received`."""
    with Sidecar(tmp_path_factory.mktemp("traced"), redis_server.url, env=received.env()) as sidecar:
        yield sidecar
        assert "Traceback" not in sidecar.log()


class Worker:
    """A worker's span, as a stock stub passes it on."""

    def __init__(self, flags="01"):
        self.trace_id, self.span_id = uuid.uuid4().hex, uuid.uuid4().hex[:16]
        self.traceparent = f"00-{self.trace_id}-{self.span_id}-{flags}"
        self.metadata = [("traceparent", self.traceparent), ("tracestate", "shop=7")]


def settled(sidecar, collector, execution):
    """All the spans of an execution: they come in order, so a later call's span shows that none is still on its way."""
    marker = f"marker-{uuid.uuid4()}"
    sidecar.stub.Read(context={"execution": marker}, metadata=Worker().metadata)
    collector.wait_for_spans(1, marker)
    return collector.spans(execution)


def told(spans, *keys):
    return [tuple(span.attributes.get(f"runvars.{key}") for key in keys) for span in spans]


def increment(sidecar, execution, **options):
    return sidecar.stub.Increment(context={"execution": execution}, variable={"name": "count"}, **options)


def test_a_unary_calls_span_is_the_workers_child_and_says_what_happened(traced, received, execution):
    worker, context = Worker(), {"execution": execution, "node": "price", "scope": ["rows", "17"]}
    traced.stub.Set(context=context, variable={"name": "total", "local": True}, value=ONE, metadata=worker.metadata)
    [span] = settled(traced, received, execution)
    assert (span.trace_id, span.parent_id, span.trace_state) == (worker.trace_id, worker.span_id, "shop=7")
    assert span.attributes == {
        "rpc.system.name": "grpc",
        "rpc.method": "runvars.v1.VariableService/Set",
        "rpc.status_code": "OK",
        "runvars.execution.id": execution,
        "runvars.node": "price",
        "runvars.scope": ["rows", "17"],
        "runvars.operation": "set",
        "runvars.variable.name": "total",
        "runvars.revision": 1,
        "runvars.outcome": "ok",
    }


def test_each_call_in_a_batch_has_its_own_parent(traced, received, execution):
    workers = [Worker() for _ in range(20)]
    request = {"context": {"execution": execution}, "variable": {"name": "count"}}
    calls = [
        {"sequence": sequence, "lowest_unanswered": 1, "traceparent": worker.traceparent, "increment": request}
        for sequence, worker in enumerate(workers, 1)
    ]
    pipeline = traced.stub.channel.stream_stream(
        "/runvars.v1.PipelineService/Pipeline", PipelineRequest.SerializeToString, PipelineResponse.FromString
    )
    frames = pipeline(iter([PipelineRequest(client_id=uuid.uuid4().hex, calls=calls)]), timeout=60)
    assert sum(len(frame.replies) for frame in frames) == 20
    spans = settled(traced, received, execution)
    assert sorted((s.attributes["runvars.revision"], s.trace_id, s.parent_id) for s in spans) == [
        (revision, worker.trace_id, worker.span_id) for revision, worker in enumerate(workers, 1)
    ]


def test_the_client_passes_on_the_current_span(traced, received, execution):
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("worker")
    with Client(traced.address) as client, tracer.start_as_current_span("step") as step:
        client.execution(execution).increment("count")
    [span] = settled(traced, received, execution)
    assert (int(span.trace_id, 16), int(span.parent_id, 16)) == (step.context.trace_id, step.context.span_id)


def test_each_change_in_history_leads_to_its_span(traced, received, execution):
    context = {"execution": execution, "node": "totals"}
    mutations = [
        {"operation": "OPERATION_SET", "variable": {"name": "a"}, "value": ONE},
        {"operation": "OPERATION_DELETE", "variable": {"name": "absent"}},
        {"operation": "OPERATION_APPEND", "variable": {"name": "b"}, "value": ONE},
    ]
    traced.stub.RecordLifecycle(context=context, lifecycle="LIFECYCLE_STARTED")
    traced.stub.Apply(context=context, mutations=mutations, metadata=Worker().metadata)
    traced.stub.RunTask(context=context | {"idempotency_key": "task"}, set_json='{"c": 1, "d": "${ 1 + 1 }"}')
    rows = [{"key": "1", "json": "{}"}, {"key": "2", "json": '{"n": 2}'}, {"key": "3", "json": '{"n": 3}'}]
    traced.stub.Define(context=context, name="e", value={"expression": "row.n"}, mode="MODE_PER_ROW", rows=rows)
    traced.stub.CloseScope(context=context | {"scope": ["2"]})

    spans = {(span.trace_id, span.span_id): span.attributes for span in settled(traced, received, execution)}
    events = traced.stub.GetHistory(execution=execution).events
    assert [spans[event.trace_id, event.span_id]["runvars.revision"] for event in events] == [1, 2, 3, 4, 5]
    changes = [(event.trace_id, change) for event in events[:-1] for change in event.changes]
    assert {change.name for _, change in changes} >= set("abcde")
    for trace_id, change in changes:
        span = spans[trace_id, change.span_id]
        assert (span["runvars.variable.name"], span.get("runvars.scope", [])) == (change.name, change.scope)
    [closed] = events[-1].changes
    assert (events[-1].trace_id, closed.span_id) in spans


def test_every_mutation_has_one_span_whatever_its_outcome(traced, received, execution):
    stub, context = traced.stub, {"execution": execution}
    mutations = [
        {"operation": "OPERATION_INCREMENT", "variable": {"name": "count"}},
        {"operation": "OPERATION_MERGE", "variable": {"name": "user"}, "value": {"json": "{}"}},
    ]
    for _ in range(2):
        stub.Apply(context=context | {"idempotency_key": "once"}, mutations=mutations)
    stub.Set(context=context, variable={"name": "user"}, value=ONE)
    assert reason_of(stub.Apply, context=context, mutations=mutations) == "TYPE_MISMATCH"
    assert reason_of(stub.Delete, context=context, variable={"name": "a..b"}) == "INVALID_NAME"
    stub.RecordLifecycle(context=context, lifecycle="LIFECYCLE_COMPLETED", if_state=["STATE_PAUSED"])
    stub.RecordLifecycle(context=context, lifecycle="LIFECYCLE_COMPLETED")
    spans = settled(traced, received, execution)
    assert told(spans, "operation", "variable.name", "outcome", "revision") == [
        ("increment", "count", "ok", 1),
        ("merge", "user", "ok", 1),
        ("increment", "count", "replayed", 1),
        ("merge", "user", "replayed", 1),
        ("set", "user", "ok", 2),
        ("increment", "count", "TYPE_MISMATCH", None),
        ("merge", "user", "TYPE_MISMATCH", None),
        ("delete", "a", "INVALID_NAME", None),
        ("completed", None, "skipped", 2),
        ("completed", None, "ok", 3),
    ]
    assert not any(span.failed for span in spans)
    assert len({span.span_id for span in spans}) == len(spans)


def test_names_and_keys_tell_a_retry_from_a_second_charge(traced, received, execution):
    with Client(traced.address) as client:
        run = client.execution(execution)
        for key in ("first", "first", "second", None):
            run.increment("charges.eu", idempotency_key=key)
        run.complete()
    assert [(s.name, s.attributes.get("runvars.idempotency_key")) for s in settled(traced, received, execution)] == [
        ("increment charges", "first"),
        ("increment charges (replayed)", "first"),
        ("increment charges", "second"),
        ("increment charges", None),
        ("completed", None),
    ]


def test_a_wait_that_its_caller_gives_up_is_no_error(traced, received, execution):
    increment(traced, execution)
    wait = traced.stub.WaitUntil(context={"execution": execution}, expression="vars.count > 1")
    assert not next(wait).met
    wait.cancel()
    span = received.wait_for_spans(2, execution)[1]
    assert (span.name, span.failed, span.attributes["runvars.outcome"]) == ("wait_until", False, "DEADLINE_EXCEEDED")


def test_a_call_that_finds_redis_gone_is_an_error(start_sidecar, start_redis, collector, execution):
    server = start_redis()
    sidecar = start_sidecar(redis_url=server.url, env=collector.env())
    server.kill()
    assert reason_of(sidecar.stub.Read, context={"execution": execution}) == "STORE_UNAVAILABLE"
    [span] = collector.wait_for_spans(1, execution)
    assert (span.failed, span.attributes["error.type"]) == (True, "UNAVAILABLE")


def test_each_lifecycle_event_is_counted_once_among_the_sidecars(start_sidecar, start_redis):
    url = start_redis().url
    sidecars = [start_sidecar(redis_url=url) for _ in range(2)]

    def counted():
        counts = Counter()
        for sample in samples("".join(sidecar.admin("/metrics")[1] for sidecar in sidecars)):
            if sample.name == "runvars_lifecycle_events_total" and sample.value:
                counts[sample.labels["workflow"], sample.labels["event"]] += sample.value
        return counts

    with Client(sidecars[0].address) as first, Client(sidecars[1].address) as second:
        first.execution("a").start(workflow="order")
        second.execution("a").pause()
        first.execution("a").resume()
        for client in (first, second):
            client.execution("a").fail(idempotency_key="once")
        second.execution("b").start(workflow="order")
        second.execution("b").cancel()
        first.execution("c").start(workflow="refund")
        second.execution("c").complete()
        first.execution("d").start(workflow="refund", ttl=timedelta(milliseconds=200))
    expected = {("order", event): 1 for event in ("paused", "resumed", "failed", "cancelled")}
    expected |= {
        ("order", "started"): 2,
        ("refund", "started"): 2,
        ("refund", "completed"): 1,
        ("refund", "expired"): 1,
    }
    wait_until(lambda: counted() >= Counter(expected))
    assert counted() == expected


def test_each_primarys_memory_is_reported_while_it_is_connected(start_sidecar, tmp_path):
    with Cluster(tmp_path) as cluster:
        sidecar = start_sidecar(redis_url=cluster.url)
        limited, unlimited, lost = (f"127.0.0.1:{server.port}" for server in cluster.servers)

        def memory(kind):
            found = samples(sidecar.admin("/metrics")[1])
            return {s.labels["primary"]: s.value for s in found if s.name == f"runvars_redis_memory_{kind}_bytes"}

        cluster.servers[0].client.config_set("maxmemory", 2**30)
        wait_until(lambda: memory("max") == {limited: 2**30, unlimited: 0, lost: 0})
        assert 0 < memory("used")[limited] < 2**24
        cluster.servers[0].client.setrange("b", 2**24, "x")  # Its slot is the first primary's.
        wait_until(lambda: memory("used").get(limited, 0) > 2**24)
        cluster.servers[2].kill()
        wait_until(lambda: memory("used").keys() == {limited, unlimited})


def test_reads_and_evaluations_are_traced(traced, received, execution):
    context = {"execution": execution}
    increment(traced, execution)
    traced.stub.Read(context=context)
    traced.stub.Evaluate(context=context, value={"expression": "vars.count + 1"})
    assert reason_of(traced.stub.Evaluate, context=context, value={"expression": "vars.nope"}) == "EXPRESSION_FAILED"
    assert told(settled(traced, received, execution)[1:], "operation", "outcome", "revision") == [
        ("read", "ok", 1),
        ("evaluate", "ok", 1),
        ("evaluate", "EXPRESSION_FAILED", None),
    ]


def test_an_unsampled_mutation_has_its_history_and_no_span(traced, received, execution):
    worker = Worker(flags="00")
    increment(traced, execution, metadata=worker.metadata)
    assert settled(traced, received, execution) == []
    [event] = traced.stub.GetHistory(execution=execution).events
    assert (event.trace_id, len(event.span_id), event.changes[0].total_json) == (worker.trace_id, 16, "1")


def test_without_an_exporter_history_has_only_the_callers_trace(sidecar, execution):
    worker = Worker()
    for metadata in (worker.metadata, None, [("traceparent", "nonsense")]):
        increment(sidecar, execution, metadata=metadata)
    events = sidecar.stub.GetHistory(execution=execution).events
    assert [event.trace_id for event in events] == [worker.trace_id, "", ""]


def test_the_sampler_and_trace_values_are_obeyed(start_sidecar, collector, execution):
    sidecar = start_sidecar("--trace-values", env=collector.env(OTEL_TRACES_SAMPLER="parentbased_always_off"))
    increment(sidecar, execution)
    increment(sidecar, execution, by={"json": "2.50"}, metadata=Worker().metadata)
    assert told(settled(sidecar, collector, execution), "revision", "variable.value") == [(2, "2.50")]


def test_sigterm_flushes_spans_and_metrics(start_sidecar, collector, protocol, execution):
    sidecar = start_sidecar(env=collector.env(protocol, OTEL_BSP_SCHEDULE_DELAY="600000"))
    for _ in range(10):
        increment(sidecar, execution)
    assert collector.spans() == []
    assert sidecar.stop() == 0
    assert len(collector.spans(execution)) == 10
    assert collector.metrics()[-1]["runvars.calls"].sum.data_points[0].as_int == 10


def test_a_dead_collector_fails_no_write_and_its_spans_are_counted(start_sidecar, dead_endpoint, execution):
    sidecar = start_sidecar(env={"OTEL_EXPORTER_OTLP_ENDPOINT": dead_endpoint, "OTEL_EXPORTER_OTLP_TIMEOUT": "100"})
    assert [increment(sidecar, execution).result.revision for _ in range(10)] == list(range(1, 11))
    wait_until(lambda: total(sidecar.admin("/metrics")[1], "runvars_spans_dropped_total") == 10)
    [finding] = [finding for finding in sidecar.stub.Diagnose().findings if dead_endpoint in finding.detail]
    assert finding.remedy
    assert sidecar.stop() == 0


def test_a_hanging_collector_holds_up_neither_writes_nor_shutdown(start_sidecar, collector, execution):
    collector.answering.clear()
    sidecar = start_sidecar(env=collector.env(OTEL_EXPORTER_OTLP_TIMEOUT="3600000", OTEL_BSP_MAX_QUEUE_SIZE="4"))
    assert [increment(sidecar, execution).result.revision for _ in range(20)] == list(range(1, 21))
    assert total(sidecar.admin("/metrics")[1], "runvars_spans_dropped_total", cause="queue_full") >= 14
    assert sidecar.stop() == 0


def test_a_wrong_otel_setting_stops_the_sidecar_with_its_name(start_sidecar):
    sidecar = start_sidecar(env={"OTEL_TRACES_SAMPLER": "sometimes"}, wait=False)
    assert sidecar.process.wait(60) != 0
    assert "OTEL_TRACES_SAMPLER" in sidecar.log()
    assert "Traceback" not in sidecar.log()


def test_a_span_has_a_path_only_into_what_is_known_to_be_no_secret(traced, received, execution):
    run = Run(traced.stub, execution)
    for name in ("open", "hidden"):
        run.set(name, '{"key":1}', secret=name == "hidden")
        run.increment(f"{name}.key")
        run.get(f"{name}.key")
    for how in ({"peek": True}, {"at_revision": 3}, {"include_descendants": True}):
        run.get("hidden.key", **how)
    run.get("hidden.absent")
    assert reason_of(run.append, "hidden.key", "1") == "TYPE_MISMATCH"
    assert reason_of(run.set, "hidden.key", "1", if_revision=1) == "REVISION_MISMATCH"
    names = [name for (name,) in told(settled(traced, received, execution), "variable.name")]
    assert names == ["open", "open.key", "open.key", *["hidden"] * 9]


def test_a_planted_value_is_in_no_span_log_or_metric(start_sidecar, collector, execution):
    sidecar = start_sidecar("--log-level", "debug", env=collector.env())
    stub, secret, x = sidecar.stub, f'"{SECRET}"', {"name": "x"}
    context = {"execution": execution, "node": "n", "data_json": f'{{"s": {secret}}}', "jq": {"env": {"S": SECRET}}}
    stub.RecordLifecycle(context=context, lifecycle="LIFECYCLE_STARTED", workflow_input_json=secret)
    stub.Set(context=context, variable=x, value={"string_value": SECRET})
    stub.Append(context=context, variable={"name": "list"}, value={"template": "{{ data.s }}"})
    stub.Merge(context=context, variable={"name": "map"}, value={"json": f"{{{secret}: {secret}}}"})
    stub.RunTask(context=context | {"idempotency_key": "task"}, set_json='{"y": "${ $env.S }"}')
    rows = [{"key": "1", "json": secret}]
    assert stub.Define(
        context=context, name="z", value={"expression": "vars[row]"}, mode="MODE_PER_ROW", rows=rows
    ).errors
    assert SECRET in stub.Evaluate(context=context, value={"expression": "vars.x"}).value_json
    assert SECRET in str(stub.Read(context=context))
    refusals = [
        reason_of(stub.Set, context=context, variable=x, value={"json": secret[:-1]}),
        reason_of(stub.Set, context=context, variable=x, value={"string_value": SECRET * 150_000}),
        reason_of(stub.Append, context=context, variable=x, value={"json": secret}),
        reason_of(stub.Increment, context=context, variable={"name": "n"}, by={"json": secret}),
        reason_of(stub.Set, context=context, variable=x, value={"expression": "vars[data.s]"}),
        reason_of(stub.Set, context=context, variable=x, value={"expression": f"{secret} +"}),
        reason_of(stub.Evaluate, context=context, value={"jq_json": '"${ $data.x | debug | stderr | error }"'}),
    ]
    assert None not in refusals
    stub.RecordLifecycle(context=context, lifecycle="LIFECYCLE_FAILED", reason=SECRET)
    scraped = sidecar.admin("/metrics")[1]
    assert sidecar.stop() == 0
    assert [outcome for (outcome,) in told(collector.spans(execution), "outcome")][-8:-1] == refusals
    assert collector.metrics()
    assert SECRET.encode() not in b"".join(export.body for export in collector.exports)
    assert SECRET not in sidecar.log() + scraped


def test_metrics_tell_what_the_sidecar_did_and_name_nothing(start_sidecar, execution):
    sidecar = start_sidecar()
    context, variable = {"execution": execution, "idempotency_key": "once"}, {"name": "count"}
    for _ in range(3):
        sidecar.stub.Increment(context=context, variable=variable)
    assert reason_of(sidecar.stub.Append, context={"execution": execution}, variable=variable, value=ONE)
    watch = sidecar.stub.Watch(execution=execution)
    next(watch)

    text = sidecar.admin("/metrics")[1]
    assert total(text, "runvars_calls_total", rpc="Increment", outcome="ok") == 1
    assert total(text, "runvars_calls_total", rpc="Increment", outcome="replayed") == 2
    assert total(text, "runvars_refusals_total", reason="TYPE_MISMATCH") == 1
    assert total(text, "runvars_call_duration_seconds_count", rpc="Increment") == 3
    assert total(text, "runvars_call_duration_seconds_sum") > 0
    assert total(text, "runvars_redis_round_trip_duration_seconds_count") >= 4
    assert total(text, "runvars_redis_batch_size_sum") >= 4
    gauges = [total(text, f"runvars_{name}") for name in ("watchers", "streams", "store_ready", "queue_depth")]
    assert gauges == [1, 0, 1, 0]
    labels = {value for sample in samples(text) for key, value in sample.labels.items() if key not in ("le", "primary")}
    assert labels <= {"Increment", "Append", "Watch", "ok", "replayed", "queue_full", "export_failed", *Reason}
    watch.cancel()
    wait_until(lambda: total(sidecar.admin("/metrics")[1], "runvars_watchers") == 0)
