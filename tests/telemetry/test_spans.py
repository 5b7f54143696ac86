"""The spans that we encode ourselves, held to the OpenTelemetry SDK."""

import tracemalloc

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.semconv.attributes.error_attributes import ERROR_TYPE
from opentelemetry.semconv.attributes.rpc_attributes import RPC_METHOD, RPC_STATUS_CODE, RPC_SYSTEM_NAME
from opentelemetry.semconv.schemas import Schemas
from opentelemetry.trace import SpanKind, StatusCode, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from runvars._version import __version__
from runvars_sidecar.model.errors import Reason
from runvars_sidecar.model.span_ids import nth_span_id
from runvars_sidecar.telemetry.config import Sampling
from runvars_sidecar.telemetry.spans import Tracer
from tests.harness.collector import plain

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
CALL = {
    "started_ns": 1_700_000_000_000_000_000,
    "ended_ns": 1_700_000_000_000_250_000,
    "rpc": "Set",
    "execution": "order-1",
    "node": "price",
    "scope": ("rows", "17"),
    "outcome": "ok",
    "revision": 300,
    "steps": [("set", "total", "9.5")],
}


def spans_of(traceparent="", tracestate="", trace_values=False, **changes):
    encoded = []
    tracer = Tracer(encoded.append, Sampling(True, 1), trace_values)
    trace = tracer.start(traceparent, tracestate)
    tracer.finish(trace, **CALL | changes)
    return trace[0], [Span.FromString(span) for span in encoded]


def extracted(traceparent, tracestate=""):
    return TraceContextTextMapPropagator().extract({"traceparent": traceparent, "tracestate": tracestate})


class GivenIds(IdGenerator):
    def __init__(self, ids):
        self.ids = ids
        self.step = -1

    def generate_trace_id(self):
        return int(self.ids[:32], 16)

    def generate_span_id(self):
        self.step += 1
        return (int(self.ids[32:], 16) + self.step) % 2**64


def sdk_request(ids, context, call, trace_values, resource):
    provider = TracerProvider(sampling.DEFAULT_ON, resource, shutdown_on_exit=False, id_generator=GivenIds(ids))
    tracer = provider.get_tracer("runvars", __version__, Schemas.V1_45_0.value)
    method = f"runvars.v1.VariableService/{call['rpc']}"
    code = {"TYPE_MISMATCH": "FAILED_PRECONDITION", "STATE_LOST": "DATA_LOSS"}.get(call["outcome"], "OK")
    failed = code == "DATA_LOSS"
    spans = []
    for operation, name, value, *scope in call["steps"]:
        attributes = {
            "runvars.execution.id": call["execution"],
            "runvars.revision": call["revision"],
            "runvars.node": call["node"],
            "runvars.idempotency_key": call.get("idempotency_key"),
            RPC_SYSTEM_NAME: "grpc",
            RPC_METHOD: method,
            RPC_STATUS_CODE: code,
            ERROR_TYPE: failed and code,
            "runvars.operation": operation,
            "runvars.outcome": call["outcome"],
            "runvars.scope": scope[0] if scope else call["scope"],
            "runvars.variable.name": name,
            "runvars.variable.value": trace_values and value,
        }
        given = {key: value for key, value in attributes.items() if value}
        title = " ".join(filter(None, [operation, name.split(".")[0], call["outcome"] == "replayed" and "(replayed)"]))
        spans.append(tracer.start_span(title, context, SpanKind.SERVER, given, start_time=call["started_ns"]))
        if failed:
            spans[-1].set_status(StatusCode.ERROR)
        spans[-1].end(call["ended_ns"])
    return encode_spans(spans)


texts = st.text(max_size=8) | st.builds(lambda unit, n: unit * n, st.sampled_from("x%é😀\0"), st.integers(90, 512))
scopes = st.lists(texts, max_size=32).map(tuple)
operations = st.sampled_from(["set", "increment", "completed", "read"])
calls = st.fixed_dictionaries(
    {
        "started_ns": st.integers(1, 2**63),
        "ended_ns": st.integers(1, 2**63),
        "rpc": st.sampled_from(["Set", "Apply", "Read"]),
        "execution": texts,
        "node": texts,
        "scope": scopes,
        "outcome": st.sampled_from(["ok", "replayed", "skipped", "TYPE_MISMATCH", "STATE_LOST"]),
        "idempotency_key": texts,
        "revision": st.sampled_from([0, 127, 128, 16383, 16384]) | st.integers(0, 2**53),
        "steps": st.lists(
            st.tuples(operations, texts, texts) | st.tuples(operations, texts, texts, scopes), min_size=1, max_size=3
        ),
    }
)


@settings(max_examples=60)
@given(calls, st.sampled_from(["", TRACEPARENT]), st.sampled_from(["", "a=1", "a=1 , b@c=x y,,"]), st.booleans())
def test_a_span_equals_the_sdks(call, traceparent, tracestate, trace_values):
    ids, spans = spans_of(traceparent, tracestate, trace_values, **call)
    expected = sdk_request(ids, extracted(traceparent, tracestate), call, trace_values, Resource({}))
    assert spans == list(expected.resource_spans[0].scope_spans[0].spans)


def test_a_whole_export_equals_the_sdks(make_telemetry, collector, protocol):
    telemetry = make_telemetry(collector.env(protocol, OTEL_BSP_SCHEDULE_DELAY="600000"))
    call = CALL | {"rpc": "Apply", "steps": [("set", "a", "1"), ("delete", "b", "", ("rows",))]}
    trace = telemetry.tracer.start(TRACEPARENT, "a=1")
    telemetry.tracer.finish(trace, **call)
    telemetry.close(30)
    [body] = [export.body for export in collector.exports if export.signal == "traces"]
    resource = Resource(collector.spans()[0].resource, Schemas.V1_45_0.value)
    expected = sdk_request(trace[0], extracted(TRACEPARENT, "a=1"), call, False, resource)
    assert ExportTraceServiceRequest.FromString(body) == expected


@given(
    st.builds(
        lambda header, at, cut, text: header[:at] + text + header[at + cut :],
        st.sampled_from([TRACEPARENT, f"01-{TRACE}-{PARENT}-03-more"]),
        st.integers(0, 56),
        st.integers(0, 2),
        st.text("0f1F-g٣", max_size=2),
    )
)
@example(f"00-{'0' * 32}-{PARENT}-01")
@example(f"00-{TRACE}-{'0' * 16}-01")
@example(f"ff-{TRACE}-{PARENT}-01")
@example(f"{TRACEPARENT}-more")
def test_a_traceparent_is_valid_when_the_sdk_says_so(header):
    parent = get_current_span(extracted(header)).get_span_context()
    ids = Tracer(None, Sampling(True, 1), False).start(header, "")[0]
    assert ids[:32] == (f"{parent.trace_id:032x}" if parent.is_valid else "")


@pytest.mark.parametrize("name", sampling._KNOWN_SAMPLERS)
def test_a_sampler_decides_as_the_sdks_does(make_telemetry, collector, name):
    telemetry = make_telemetry(collector.env(OTEL_TRACES_SAMPLER=name, OTEL_TRACES_SAMPLER_ARG="0.25"))
    sampler = sampling._get_from_env_or_default()
    lows = [1, 2**62 - 1, 2**62, 2**64 - 1]
    headers = [f"00-{TRACE[:16]}{low:016x}-{PARENT}-{flags}" for low in lows for flags in ("00", "01", "02", "03")]
    expected = []
    for header in headers + [""] * 100:
        trace = telemetry.tracer.start(header, "")
        telemetry.tracer.finish(trace, **CALL)
        assert len(trace[0]) == 48
        if sampler.should_sample(extracted(header), int(trace[0][:32], 16), "").decision.is_sampled():
            expected.append(trace[0])
    telemetry.close(30)
    assert [span.trace_id + span.span_id for span in collector.spans()] == expected


def test_span_ids_never_repeat():
    tracer = Tracer([].append, Sampling(True, 1), False)
    assert len({tracer.start(header, "")[0][32:] for header in ["", TRACEPARENT] * 2000}) == 4000


def test_step_ids_wrap_around():
    assert [nth_span_id("f" * 15 + "e", step).hex() for step in (0, 3)] == ["fffffffffffffffe", "0000000000000001"]


def test_a_call_with_no_steps_has_one_span():
    _, [span] = spans_of(rpc="Apply", outcome="INVALID_REQUEST", steps=[])
    assert (span.name, plain(span.attributes)["runvars.outcome"]) == ("Apply", "INVALID_REQUEST")


def test_a_spans_name_leaves_the_path_to_the_attribute():
    _, [span] = spans_of(outcome="replayed", steps=[("increment", "charges.eu.7", "1")])
    assert span.name == "increment charges (replayed)"
    assert plain(span.attributes)["runvars.variable.name"] == "charges.eu.7"


@pytest.mark.parametrize("rpc", ["Set", "WaitUntil"])
def test_only_the_sidecars_own_failures_are_errors(rpc):
    expected = {
        "STORE_UNAVAILABLE": "UNAVAILABLE",
        "OUTCOME_UNKNOWN": "UNKNOWN",
        "STATE_LOST": "DATA_LOSS",
        "DATA_ALTERED": "DATA_LOSS",
        "INTERNAL": "INTERNAL",
        "DEADLINE_EXCEEDED": "DEADLINE_EXCEEDED" if rpc == "Set" else None,
    }
    for reason in Reason:
        _, [span] = spans_of(rpc=rpc, outcome=reason.value)
        attributes, error = plain(span.attributes), expected.get(reason)
        assert (attributes["runvars.outcome"], attributes.get("error.type")) == (reason, error)
        assert span.status.code == (span.status.STATUS_CODE_ERROR if error else span.status.STATUS_CODE_UNSET)


@pytest.mark.parametrize(
    ("header", "kept"),
    [
        ("no equals sign", ""),
        ("a=1,B=2", ""),
        ("a=\n", ""),
        ("a=" + "x" * 10**6, ""),
        (f"a={'x' * 250},b={'y' * 250},c={'z' * 250}", f"a={'x' * 250},b={'y' * 250}"),
        (",".join(f"k{n}=1" for n in range(40)), ",".join(f"k{n}=1" for n in range(32))),
    ],
    ids=range(6),
)
def test_a_bad_or_long_tracestate_costs_only_itself(header, kept):
    _, [span] = spans_of(TRACEPARENT, header)
    assert (span.parent_span_id.hex(), span.trace_state) == (PARENT, kept)


def test_overlong_text_is_cut():
    long = "é" * 10**6
    call = {"execution": long, "node": long, "scope": (long,) * 1000, "steps": [("set", long, long)]}
    _, [span] = spans_of(trace_values=True, outcome="replayed", idempotency_key=long, **call)
    attributes, cut = plain(span.attributes), "é" * 512 + "…"
    assert {attributes[f"runvars.{key}"] for key in ("execution.id", "node", "variable.name", "idempotency_key")} == {
        cut
    }
    assert span.name == f"set {cut} (replayed)"
    assert attributes["runvars.scope"] == [cut] * 64 + ["…"]
    assert attributes["runvars.variable.value"] == "é" * 1024 + "…"


@pytest.mark.parametrize("unit", ["x", "é", "東", "😀"])
@pytest.mark.parametrize("count", [0, 1, 1024, 1025, 5000])
def test_a_value_in_bytes_is_shown_as_its_text(unit, count):
    _, [from_text] = spans_of(trace_values=True, steps=[("set", "a", unit * count)])
    _, [from_bytes] = spans_of(trace_values=True, steps=[("set", "a", (unit * count).encode())])
    assert from_bytes.attributes == from_text.attributes


def test_half_a_surrogate_pair_does_not_spoil_the_batch():
    _, [span] = spans_of(steps=[("set", "a\ud800", "1")])
    assert (span.name, plain(span.attributes)["runvars.variable.name"]) == ("set a?", "a?")


def test_distinct_names_do_not_pile_up():
    tracer = Tracer(len, Sampling(True, 1), False)
    trace = tracer.start("", "")
    tracemalloc.start()
    try:
        for n in range(20_000):
            name = f"{n:0{150 if n % 100 else 100_000}}"
            names = {"execution": name, "scope": (name,), "steps": [("set", name, "")], "idempotency_key": name}
            tracer.finish(trace, **CALL | names)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 8 * 2**20
