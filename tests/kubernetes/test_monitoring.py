"""The alerts and the dashboard, evaluated by a real Prometheus that scrapes the chart's sidecar."""

import contextlib
import http.client
import json
import re
from urllib.parse import urlencode

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from runvars import Client
from runvars.errors import RunvarsError
from tests.harness.collector import Collector
from tests.harness.processes import Server, free_port, tool, wait_until
from tests.kubernetes.chart import OPERATOR_API, only
from tests.kubernetes.node import POD_IP, secret


def get(address, path):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


class Prometheus(Server):
    """Loads `rules`, and scrapes one target as the Prometheus Operator would have it do for a PodMonitor's endpoint."""

    def __init__(self, directory, target, endpoint, rules):
        self.address = f"127.0.0.1:{free_port()}"
        labels = {"namespace": "orders"} | {it["targetLabel"]: it["replacement"] for it in endpoint["relabelings"]}
        scrape = {"job_name": "pods", "metrics_path": endpoint["path"]}
        scrape["static_configs"] = [{"targets": [target], "labels": labels}]
        config = {"global": {"scrape_interval": "1s"}, "rule_files": ["rules.yaml"], "scrape_configs": [scrape]}
        (directory / "rules.yaml").write_text(yaml.safe_dump(rules))
        (directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
        command = [tool("prometheus"), f"--config.file={directory}/prometheus.yaml"]
        command += [f"--storage.tsdb.path={directory}/tsdb", f"--web.listen-address={self.address}"]
        super().__init__(command, directory / "prometheus.log", env={})

    def is_ready(self):
        return "Server is ready" in self.log() and self.query("runvars_store_ready")

    def query(self, expression):
        reply = json.loads(get(self.address, "/api/v1/query?" + urlencode({"query": expression})))
        assert reply["status"] == "success", reply
        return reply["data"]["result"]

    def wait_for(self, expression):
        """Its series, once it has any. A scrape that timed out hides them all until the next."""
        return wait_until(lambda: self.query(expression), expression)


def test_alerts_fire_on_real_faults_and_every_panel_has_data(deploy, node, start_redis, tmp_path):
    server = start_redis()
    node.objects.append(secret("own", url=server.url))
    with Collector() as collector:
        start = deploy(
            f"--api-versions={OPERATOR_API}",
            externalRedis={"secret": "own"},
            telemetry={"endpoint": f"http://127.0.0.1:{collector.ports['grpc']}"},
            monitoring={part: {"enabled": True} for part in ("podMonitor", "alerts", "dashboard")},
        )
        sidecar = start("Deployment")["runvars"]
        endpoint = only(only(node.objects, kind="PodMonitor")["spec"]["podMetricsEndpoints"])
        target = f"{POD_IP}:{sidecar.port(endpoint['port'])}"
        rules = only(node.objects, kind="PrometheusRule")["spec"]
        alerts = {rule["alert"]: rule["expr"] for rule in only(rules["groups"])["rules"]}
        dashboard = only(node.objects, kind="ConfigMap")["data"]["runvars.json"]

        with (
            Prometheus(tmp_path, target, endpoint, rules) as prometheus,
            Client(sidecar.env["RUNVARS_ADDRESS"]) as client,
        ):

            def refused_write():
                with pytest.raises(RunvarsError):
                    run.increment("n")

            run = client.execution("run-1")
            run.increment("n")
            families = text_string_to_metric_families(get(target, endpoint["path"]))
            served = {sample.name for family in families for sample in family.samples}
            assert set(re.findall(r"runvars_\w+", dashboard + json.dumps(rules))) <= served
            for reason in re.findall(r'reason="\w+"', " ".join(alerts.values())):
                prometheus.wait_for(f"runvars_refusals_total{{{reason}}}")
            # On a busy machine Redis may really be slow.
            prometheus.query(alerts.pop("RunvarsRedisSlow"))
            wait_until(lambda: not any(map(prometheus.query, alerts.values())), "no alert")

            collector.refusing = True
            run.increment("n")
            prometheus.wait_for(alerts["RunvarsSpansDropped"])

            server.client.config_set("maxmemory", 1)
            refused_write()
            prometheus.wait_for(alerts["RunvarsRedisFull"])

            server.client.config_set("maxmemory", 0)
            server.client.flushall()
            refused_write()
            prometheus.wait_for(alerts["RunvarsStateLost"])

            for panel in json.loads(dashboard)["panels"]:
                for query in panel["targets"]:
                    expression = re.sub(r"\$(job|namespace)", ".+", query["expr"]).replace("$__rate_interval", "5m")
                    series = prometheus.wait_for(expression)
                    assert set(re.findall(r"{{(\w+)}}", query["legendFormat"])) <= series[0]["metric"].keys()

            server.kill()
            prometheus.wait_for(alerts["RunvarsRedisUnusable"])
            sidecar.kill()
            prometheus.wait_for(alerts["RunvarsSidecarDown"])
