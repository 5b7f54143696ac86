"""How spans and metrics reach a collector, and what happens when they cannot."""

import subprocess
import sys

import pytest
import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from runvars._version import __version__
from runvars_sidecar.model.errors import StartupError
from tests.harness.certificates import self_signed
from tests.harness.collector import Collector
from tests.harness.processes import clean_environment, wait_until
from tests.telemetry.recording import counted, record

SECRET = "hunter2-planted"


def test_without_an_endpoint_no_otlp_module_is_loaded():
    program = (
        "import sys; from runvars_sidecar.telemetry import Telemetry; telemetry = Telemetry('default', False);"
        "print(telemetry.tracer.start('', '')[0], telemetry.check_collector()[0], *sys.modules); telemetry.close(1)"
    )
    words = subprocess.check_output([sys.executable, "-c", program], env=clean_environment(), text=True).split()
    assert words[0] == "warning"
    assert [word for word in words if word.startswith(("opentelemetry.exporter.otlp", "opentelemetry.proto"))] == []


@pytest.mark.parametrize(
    ("env", "signals"),
    [
        ({}, {"traces", "metrics"}),
        ({"OTEL_SDK_DISABLED": "TRUE"}, set()),
        ({"OTEL_TRACES_EXPORTER": "none"}, {"metrics"}),
        ({"OTEL_METRICS_EXPORTER": "none"}, {"traces"}),
        ({"OTEL_TRACES_EXPORTER": "console, OTLP", "OTEL_METRICS_EXPORTER": "prometheus,otlp,"}, {"traces", "metrics"}),
        ({"OTEL_TRACES_EXPORTER": "zipkin,console", "OTEL_METRICS_EXPORTER": "otlp,a_vendors"}, {"metrics"}),
        ({"OTEL_METRICS_EXPORTER": "prometheus", "OTEL_METRICS_EXEMPLAR_FILTER": "ALWAYS_ON"}, {"traces"}),
        ({"OTEL_EXPORTER_OTLP_INSECURE": "", "OTEL_EXPORTER_OTLP_COMPRESSION": "none"}, {"traces", "metrics"}),
    ],
)
def test_each_signal_can_be_turned_off_and_metrics_are_still_served(make_telemetry, collector, env, signals):
    telemetry = make_telemetry(collector.env(**env))
    record(telemetry)
    telemetry.close(30)
    assert {export.signal for export in collector.exports} == signals
    assert counted(telemetry, "exported") == ("traces" in signals)


def test_zero_is_no_limit_for_a_timeout_and_no_wait_for_a_delay(make_telemetry, collector, protocol):
    names = "EXPORTER_OTLP_TIMEOUT BSP_EXPORT_TIMEOUT METRIC_EXPORT_TIMEOUT BSP_SCHEDULE_DELAY METRIC_EXPORT_INTERVAL"
    collector.unavailable_for = 1
    telemetry = make_telemetry(collector.env(protocol) | {f"OTEL_{name}": "0" for name in names.split()})
    for count in (1, 2):
        record(telemetry)
        assert len(collector.wait_for_spans(count)) == count
    wait_until(collector.metrics)
    assert counted(telemetry, "dropped") == 0


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_TRACES_SAMPLER", "parentbased_jaeger_remote"),
        ("OTEL_TRACES_EXPORTER", "otlp,console"),
    ],
)
def test_a_legal_value_that_the_sidecar_lacks_only_warns(make_telemetry, collector, caplog, variable, value):
    record(make_telemetry(collector.env("http/protobuf") | {variable: value}))
    assert len(collector.wait_for_spans(1)) == 1
    assert {each.variable for each in caplog.records} == {variable}


def test_headers_and_compression_are_used(make_telemetry, collector, protocol):
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20YQ==, x-team=a b,"}
    telemetry = make_telemetry(collector.env(protocol, OTEL_EXPORTER_OTLP_COMPRESSION="gzip", **headers))
    record(telemetry)
    telemetry.close(30)
    assert len(collector.spans()) == 1
    for export in collector.exports:
        assert export.protocol == protocol
        assert (export.headers["authorization"], export.headers["x-team"]) == ("Basic YQ==", "a b")
        assert protocol == "grpc" or export.headers["content-encoding"] == "gzip"


def test_a_signals_own_settings_win(make_telemetry, collector):
    env = collector.env(
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"http://127.0.0.1:{collector.ports['http/protobuf']}/v1/traces",
        OTEL_EXPORTER_OTLP_TRACES_PROTOCOL="http/protobuf",
        OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=f"127.0.0.1:{collector.ports['grpc']}",
        OTEL_EXPORTER_OTLP_METRICS_INSECURE="true",
    )
    telemetry = make_telemetry(env)
    record(telemetry)
    telemetry.close(30)
    assert {(e.signal, e.protocol) for e in collector.exports} == {("traces", "http/protobuf"), ("metrics", "grpc")}


def test_mutual_tls(make_telemetry, protocol, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", requests.certs.where())
    certificate, key = self_signed(tmp_path)
    with Collector(tls=(certificate, key)) as collector:
        env = collector.env(protocol, OTEL_EXPORTER_OTLP_CERTIFICATE=str(certificate))
        assert make_telemetry(env | {"OTEL_METRICS_EXPORTER": "none"}).check_collector()[0] == "problem"
        env |= {"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(certificate), "OTEL_EXPORTER_OTLP_CLIENT_KEY": str(key)}
        telemetry = make_telemetry(env)
        record(telemetry)
        telemetry.close(30)
        assert (len(collector.spans()), len(collector.metrics())) == (1, 1)


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, {"service.name": "runvars", "service.version": __version__, "runvars.namespace": "shop"}),
        ({"OTEL_SERVICE_NAME": "vars"}, {"service.name": "vars"}),
        ({"OTEL_RESOURCE_ATTRIBUTES": "service.name=vars,team=a%20b"}, {"service.name": "vars", "team": "a b"}),
    ],
)
def test_the_environment_overrides_the_resource(make_telemetry, collector, env, expected):
    record(make_telemetry(collector.env(**env)))
    assert expected.items() <= collector.wait_for_spans(1)[0].resource.items()


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "ftp://{address}"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://{address}x"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://user:{SECRET}@{{address}}"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{{address}}?key={SECRET}"),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization: Bearer {SECRET}"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", f"authorization={SECRET}%0Ax"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "{directory}/missing.pem"),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "{directory}/lone.pem"),
        ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "sometimes"),
        ("OTEL_TRACES_EXPORTER", "oltp,console"),
        ("OTEL_TRACES_SAMPLER", "sometimes"),
        ("OTEL_TRACES_SAMPLER_ARG", "50"),
        ("OTEL_TRACES_SAMPLER_ARG", "nan"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "0"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1000000"),
        ("OTEL_BSP_SCHEDULE_DELAY", "-1"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "-1"),
        ("OTEL_RESOURCE_ATTRIBUTES", "team"),
        ("OTEL_SDK_DISABLED", "1"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is(make_telemetry, collector, tmp_path, caplog, variable, value):
    value = value.format(address=f"127.0.0.1:{collector.ports['grpc']}", directory=tmp_path)
    with pytest.raises(StartupError, match=variable) as raised:
        make_telemetry(collector.env(OTEL_TRACES_SAMPLER="traceidratio") | {variable: value})
    assert SECRET not in str(raised.value) + caplog.text


def test_the_default_queue_holds_a_seconds_spans_through_a_stall(make_telemetry, collector, protocol):
    collector.answering.clear()
    telemetry = make_telemetry(collector.env(protocol, OTEL_EXPORTER_OTLP_TIMEOUT="120000"))
    record(telemetry, 30_000)
    collector.answering.set()
    telemetry.close(120)
    assert (counted(telemetry, "exported"), counted(telemetry, "dropped")) == (30_000, 0)


def test_a_full_batch_goes_without_waiting(make_telemetry, collector):
    env = collector.env(OTEL_BSP_SCHEDULE_DELAY="600000", OTEL_BSP_MAX_EXPORT_BATCH_SIZE="10")
    record(make_telemetry(env), 30)
    assert [span.attributes["runvars.revision"] for span in collector.wait_for_spans(30)] == list(range(1, 31))


@pytest.mark.parametrize(("slots", "scope"), [(100, ()), (2000, ("😀" * 512,) * 32)], ids=["many spans", "large spans"])
def test_a_hanging_collector_costs_bounded_memory_and_each_drop_is_counted(make_telemetry, collector, slots, scope):
    collector.answering.clear()
    env = collector.env(OTEL_BSP_MAX_QUEUE_SIZE=str(slots), OTEL_EXPORTER_OTLP_TIMEOUT="120000")
    telemetry = make_telemetry(env)
    record(telemetry, 1000, scope)
    collector.answering.set()
    telemetry.close(120)
    assert 0 < len(collector.spans()) == counted(telemetry, "exported") <= 150
    assert counted(telemetry, "dropped", cause="queue_full") == 1000 - len(collector.spans())


def test_refused_spans_are_counted_and_export_recovers(make_telemetry, collector, protocol):
    collector.refusing = True
    telemetry = make_telemetry(collector.env(protocol))
    record(telemetry, 3)
    wait_until(lambda: counted(telemetry, "dropped", cause="export_failed") == 3)
    collector.refusing = False
    record(telemetry, 2)
    assert len(collector.wait_for_spans(2)) == 2


def test_spans_wait_for_a_collector_that_is_briefly_unavailable(make_telemetry, collector, protocol):
    collector.unavailable_for = 2
    env = collector.env(protocol, OTEL_EXPORTER_OTLP_TIMEOUT="120000", OTEL_METRICS_EXPORTER="none")
    telemetry = make_telemetry(env)
    record(telemetry, 3)
    telemetry.close(120)
    assert collector.unavailable_for == 0
    assert (len(collector.spans()), counted(telemetry, "exported"), counted(telemetry, "dropped")) == (3, 3, 0)


def test_a_collector_that_asks_for_a_long_pause_is_not_tried_again(make_telemetry, collector, protocol, caplog):
    collector.unavailable_for, collector.retry_after = 2, 3600
    env = collector.env(protocol, OTEL_EXPORTER_OTLP_TIMEOUT="120000", OTEL_METRICS_EXPORTER="none")
    telemetry = make_telemetry(env)
    record(telemetry)
    telemetry.close(120)
    assert (collector.unavailable_for, counted(telemetry, "dropped", cause="export_failed")) == (1, 1)
    assert [each.fault for each in caplog.records if hasattr(each, "fault")] in (["UNAVAILABLE"], ["HTTP 503"])


@pytest.mark.parametrize(
    ("response", "dropped"),
    [(ExportTraceServiceResponse(partial_success={"rejected_spans": 2}).SerializeToString(), 2), (b"{}", 0)],
)
def test_spans_that_the_collector_rejects_are_counted(make_telemetry, collector, protocol, response, dropped):
    collector.response = response
    env = collector.env(protocol, OTEL_BSP_SCHEDULE_DELAY="600000", OTEL_METRICS_EXPORTER="none")
    telemetry = make_telemetry(env)
    record(telemetry, 5)
    telemetry.close(30)
    assert (counted(telemetry, "exported"), counted(telemetry, "dropped")) == (5 - dropped, dropped)


def test_the_export_timeout_is_in_milliseconds(make_telemetry, collector, protocol):
    collector.answering.clear()
    telemetry = make_telemetry(collector.env(protocol, OTEL_EXPORTER_OTLP_TIMEOUT="200"))
    record(telemetry)
    assert wait_until(lambda: counted(telemetry, "dropped", cause="export_failed")) == 1


def test_a_hanging_collector_does_not_keep_the_process_alive(collector, protocol):
    collector.answering.clear()
    program = (
        "from runvars_sidecar.telemetry import Telemetry; telemetry = Telemetry('default', False);"
        "telemetry.tracer.finish(telemetry.tracer.start('', ''), 1, 2, 'Set', 'e', '', (), 'ok', 1, []);"
        "telemetry.close(0.3)"
    )
    env = clean_environment(**collector.env(protocol, OTEL_EXPORTER_OTLP_TIMEOUT="3600000"))
    ended = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 0
    assert "dropped at shutdown" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_the_check_really_exports(make_telemetry, collector, protocol):
    telemetry = make_telemetry(collector.env(protocol, OTEL_EXPORTER_OTLP_COMPRESSION="gzip"))
    wait_until(lambda: telemetry.check_collector()[0] == "ok")
    assert (collector.exports[0].signal, collector.exports[0].body) == ("traces", b"")


@pytest.mark.parametrize("fault", ["dead", "hanging", "refusing", "wrong protocol"])
def test_the_check_finds_a_fault_and_shows_no_credentials(make_telemetry, collector, dead_endpoint, protocol, fault):
    env = collector.env(protocol, OTEL_EXPORTER_OTLP_HEADERS=f"authorization={SECRET}", OTEL_METRICS_EXPORTER="none")
    collector.refusing = fault == "refusing"
    if fault == "hanging":
        collector.answering.clear()
    elif fault == "dead":
        env["OTEL_EXPORTER_OTLP_ENDPOINT"] = dead_endpoint
    elif fault == "wrong protocol":
        [env["OTEL_EXPORTER_OTLP_PROTOCOL"]] = collector.ports.keys() - {protocol}
    telemetry = make_telemetry(env)

    def finding():
        found = telemetry.check_collector()
        # A busy machine may not hear the refusal within the check's two seconds.
        return None if fault == "refusing" and "no answer" in found[1] else found

    verdict, detail, remedy = wait_until(finding, "the refusal")
    assert verdict == "problem"
    assert env["OTEL_EXPORTER_OTLP_ENDPOINT"] in detail
    assert ("OTLP_HEADERS" if fault == "refusing" else "OTLP_PROTOCOL") in remedy
    assert SECRET not in detail + remedy
