"""The sidecar's exports, as the OpenTelemetry Collector's own receiver understands them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness.processes import Server, ToolMissing, free_port, wait_until
from tests.harness.stub import reason_of

SOURCE = Path(__file__).with_name("receiver")
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


class Receiver(Server):
    def __init__(self, program, directory):
        self.addresses = {protocol: f"127.0.0.1:{free_port()}" for protocol in ("grpc", "http/protobuf")}
        super().__init__([program, *self.addresses.values()], directory / "receiver.log")

    def is_ready(self):
        return "ready" in self.log()

    def received(self, kind):
        """The `Spans` or `Metrics` so far, each with its resource, in OTLP's JSON."""
        exports = [json.loads(line) for line in self.log().split("\n")[1:-1]]  # The last line may be half written.
        groups = [group for export in exports for group in export.get(f"resource{kind}", [])]
        return [
            item | {"resource": group["resource"], "schemaUrl": scope["schemaUrl"]}
            for group in groups
            for scope in group[f"scope{kind}"]
            for item in scope[kind.lower()]
        ]


def attributes(item):
    return {attribute["key"]: attribute["value"] for attribute in item["attributes"]}


@pytest.fixture
def receiver(tmp_path):
    if not shutil.which("go"):
        raise ToolMissing("go")
    assert subprocess.check_output(["gofmt", "-l", SOURCE]) == b""
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", tmp_path / "receiver"], cwd=SOURCE, check=True)
    with Receiver(tmp_path / "receiver", tmp_path) as receiver:
        yield receiver


@pytest.mark.timeout(900)  # A cold build.
def test_the_collectors_receiver_reads_spans_and_metrics_over_both_protocols(receiver, start_sidecar, execution):
    variable = {"name": "größe", "local": True}
    mutations = [{"operation": "OPERATION_INCREMENT", "variable": variable}] * 200
    metadata = [("traceparent", f"00-{TRACE}-{PARENT}-01"), ("tracestate", "shop=7")]
    for done, (protocol, address) in enumerate(receiver.addresses.items()):
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}", "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
        sidecar = start_sidecar(env=env | {"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"})
        context = {"execution": execution, "scope": ["rows", "😀"]}
        sidecar.stub.Apply(context=context, mutations=mutations, metadata=metadata)
        assert reason_of(sidecar.stub.Merge, context=context, variable=variable, value={"json": "{}"})
        # A stopping sidecar has only three seconds to export, so the spans go first.
        wait_until(lambda due=201 * (done + 1): len(receiver.received("Spans")) >= due, "the spans")
        assert sidecar.stop() == 0

        *applied, refused = receiver.received("Spans")[201 * done :]
        assert len({span["spanId"] for span in applied}) == 200
        for span in applied:
            assert (span["traceId"], span["parentSpanId"], span["traceState"]) == (TRACE, PARENT, "shop=7")
            assert (span["name"], span["kind"]) == ("increment größe", 2)
            assert 1.7e18 < int(span["startTimeUnixNano"]) < int(span["endTimeUnixNano"])
        found = attributes(applied[0])
        assert found["runvars.variable.name"] == {"stringValue": "größe"}
        assert found["runvars.revision"] == {"intValue": str(done + 1)}
        assert found["runvars.scope"] == {"arrayValue": {"values": [{"stringValue": "rows"}, {"stringValue": "😀"}]}}
        assert (refused["status"], attributes(refused)["runvars.outcome"]) == ({}, {"stringValue": "TYPE_MISMATCH"})
        assert attributes(refused["resource"])["service.name"] == {"stringValue": "runvars"}
        assert refused["schemaUrl"].endswith("/1.45.0")
        exported = [m["sum"] for m in receiver.received("Metrics") if m["name"] == "runvars.spans.exported"]
        assert exported[-1]["dataPoints"][0]["asInt"] == "201"
