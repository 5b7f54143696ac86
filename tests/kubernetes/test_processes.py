"""The rendered containers, run as local processes, so that a wrong flag, path or port in the chart fails here."""

import shutil
import subprocess

import pytest
import redis
import yaml

from runvars import Client
from runvars.errors import RunvarsError
from tests.harness.collector import Collector
from tests.harness.processes import ROOT, wait_until
from tests.kubernetes.chart import CHART, only, pod_of
from tests.kubernetes.node import POD_IP, on_free_ports, secret

TOTAL = "processed 3 orders for 4749 cents"


def documented(text):
    """The one YAML block of the docs that has this text."""
    blocks = (ROOT / "docs/kubernetes.md").read_text().split("```")
    (block,) = (it.removeprefix("yaml") for it in blocks if it.startswith("yaml") and text in it)
    return block


def client_of(container):
    return Client(container.env["RUNVARS_ADDRESS"])


@pytest.mark.parametrize("transport", ["loopback", "socket"])
def test_the_example_worker_and_helm_test_work(deploy, transport):
    start = deploy(sidecar={"transport": transport})
    sidecar, worker = start("Deployment").values()
    wait_until(lambda: TOTAL in worker.log() or worker.process.poll() is not None)
    assert TOTAL in worker.log()
    assert sidecar.passes("livenessProbe")
    assert start.redis.passes("livenessProbe")
    doctor = subprocess.run(["runvars", "doctor"], env=sidecar.env, capture_output=True, text=True)
    assert doctor.returncode == 0, doctor.stdout + doctor.stderr
    assert [worker.stop(), sidecar.stop()] == [0, 0]

    assert "work" in start("Pod")["test"].finish()


def test_a_job_finishes_and_its_spans_name_its_pod(deploy):
    with Collector() as collector:
        team = "a,b=c $(POD_IP) +é"
        telemetry = {"endpoint": f"http://$(NODE_IP):{collector.ports['grpc']}", "resourceAttributes": {"team": team}}
        sidecar, worker = deploy(worker={"kind": "Job"}, telemetry=telemetry)("Job").values()
        assert TOTAL in worker.finish()
        assert sidecar.stop() == 0
        expected = {
            "k8s.pod.name": sidecar.env["POD_NAME"],
            "k8s.pod.uid": sidecar.env["POD_UID"],
            "k8s.namespace.name": "orders",
            "k8s.node.name": "node-1",
            "runvars.namespace": "orders",
            "team": team,
        }
        assert expected.items() <= collector.wait_for_spans(1)[0].resource.items()


def test_the_bundled_redis_keeps_acknowledged_writes_and_the_pod_waits_for_it(deploy):
    start = deploy(worker={"kind": "Job", "image": "worker:1", "command": ["runvars", "increment", "run-1", "count"]})
    sidecar, worker = start("Job").values()
    assert worker.finish().splitlines()[-1] == "1"

    start.redis.kill()
    wait_until(lambda: not sidecar.passes("readinessProbe"), "the pod to be unready")
    assert sidecar.passes("livenessProbe")
    assert not start.redis.passes("livenessProbe")

    sidecar.kill()
    sidecar.start(wait=False)
    wait_until(lambda: sidecar.passes("livenessProbe"), "a sidecar that has no Redis yet")
    assert not sidecar.passes("startupProbe")
    start.redis.start()
    sidecar.wait_until_ready()
    with client_of(worker) as client:
        assert client.execution("run-1").increment("count") == 2


def test_the_bundled_redis_needs_its_password_and_never_evicts(deploy, node):
    password = "--a 'b' \"c\" $(d) \\ é"
    node.objects.append(secret("own", password=password + "\n"))
    start = deploy(redis={"passwordSecret": "own", "resources": {"limits": {"memory": "2560Mi"}}})
    port = start.redis.port("redis")
    with redis.Redis(POD_IP, port) as stranger, pytest.raises(redis.AuthenticationError):
        stranger.ping()
    with redis.Redis(POD_IP, port, password=password, decode_responses=True) as owner:
        expected = {"maxmemory": str(1 << 30), "maxmemory-policy": "noeviction", "appendfsync": "always"}
        assert owner.config_get(*expected) == expected
        assert "work" in start("Pod")["test"].finish()

        owner.config_set("requirepass", "not the Secret's")
    assert not start.redis.passes("livenessProbe"), "a changed Secret would never restart Redis"


@pytest.mark.parametrize("password_in", ["url", "file"])
def test_an_external_redis_comes_from_a_secret(deploy, node, start_redis, password_in):
    server = start_redis(password="s3cret")
    url = server.url.replace("//", "//:s3cret@") if password_in == "url" else server.url
    node.objects.append(secret("own", address=url, word="s3cret"))
    keys = {"url": "address", "password": "word" if password_in == "file" else ""}
    settings = {"namespace": "billing", "ttl": "90m", "maxValueBytes": 1048576}
    start = deploy(externalRedis={"secret": "own", "keys": keys}, sidecar={"settings": settings})
    assert {it["kind"] for it in node.objects} == {"Secret", "Deployment", "Pod"}

    with client_of(start("Deployment")["worker"]) as client:
        run = client.execution("run-1")
        assert 3600 < run.start().expires_in.total_seconds() <= 5400
        with pytest.raises(RunvarsError) as refused:
            run.set("large", "x" * 1048576)
        assert refused.value.metadata["limit"] == "1048576"
    assert server.client.keys("*billing*")


def test_another_chart_gets_the_sidecar_as_the_docs_show(helm, node, tmp_path):
    own = tmp_path / "orders"
    shutil.copytree(CHART, own / "charts/runvars")
    (own / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "orders", "version": "1.0.0"}))
    (own / "templates").mkdir()
    (own / "templates/job.yaml").write_text(documented(".Subcharts.runvars"))

    values = on_free_ports(worker={"enabled": False}, sidecar={"transport": "socket"})
    node.objects += helm.render({"runvars": values}, release="orders", chart=own)
    node.run(pod_of(only(node.objects, kind="StatefulSet")))
    assert node.run(pod_of(only(node.objects, kind="Job")))["main"].finish().splitlines()[-1] == "1"
