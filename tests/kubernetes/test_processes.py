"""The rendered containers, run as local processes, so that a wrong flag, path or port in the chart fails here."""

import subprocess

import pytest
import redis
import yaml

from runvars import Client
from runvars.errors import RunvarsError
from tests.harness.certificates import self_signed
from tests.harness.collector import Collector
from tests.harness.processes import ROOT, free_port, wait_until
from tests.kubernetes.chart import documented, only, parent_chart, pod_of, sidecar_of
from tests.kubernetes.node import POD_IP, on_free_ports, secret

TOTAL = "processed 3 orders for 4749 cents"


def client_of(container):
    return Client(container.env["RUNVARS_ADDRESS"])


def test_the_example_worker_and_helm_test_work_and_a_caller_without_a_token_does_not(deploy, node, tmp_path):
    node.objects.append(secret("own", **{"tokens": "other\nworker\n", "worker-token": "worker\n"}))
    start = deploy(sidecar={"transport": "socket"}, tokens={"secret": "own"})
    sidecar, worker = start("Deployment").values()
    wait_until(lambda: TOTAL in worker.log() or worker.process.poll() is not None)
    assert TOTAL in worker.log()
    assert sidecar.passes("livenessProbe")
    assert start.redis.passes("livenessProbe")
    doctor = subprocess.run(["runvars", "doctor"], env=sidecar.env, capture_output=True, text=True)
    assert doctor.returncode == 0, doctor.stdout + doctor.stderr
    with client_of(worker) as client, pytest.raises(RunvarsError) as refused:
        client.execution("run-1").get("count")
    assert refused.value.reason == "BAD_TOKEN"
    (tmp_path / "other").write_text("other")
    with Client(worker.env["RUNVARS_ADDRESS"], token_file=tmp_path / "other") as client:
        assert client.execution("run-1").increment("count") == 1
    assert [worker.stop(), sidecar.stop()] == [0, 0]

    assert "work" in start("Pod")["test"].finish()


def test_a_job_finishes_and_its_spans_reach_a_collector_over_mutual_tls_and_name_its_pod(deploy, node, tmp_path):
    certificate, key = self_signed(tmp_path)
    node.objects.append(secret("collector-ca", **{"ca.crt": certificate.read_text()}))
    node.objects.append(secret("collector-client", **{"tls.crt": certificate.read_text(), "tls.key": key.read_text()}))
    with Collector(tls=(certificate, key)) as collector:
        team = "a,b=c $(POD_IP) +é"
        values = yaml.safe_load(documented("collector-ca"))
        values["telemetry"]["endpoint"] = f"https://$(NODE_IP):{collector.ports['grpc']}"
        values["telemetry"]["resourceAttributes"] = {"team": team}
        sidecar, worker = deploy(worker={"kind": "Job"}, **values)("Job").values()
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
    with redis.Redis(POD_IP, port, retry=None) as stranger, pytest.raises(redis.AuthenticationError):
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
    values = on_free_ports(worker={"enabled": False}, sidecar={"transport": "socket"})
    node.objects += helm.render(release="orders", chart=parent_chart(tmp_path, values))
    node.run(pod_of(only(node.objects, kind="StatefulSet")))
    job = pod_of(only(node.objects, kind="Job"))
    assert job["metadata"]["annotations"]["sidecar.istio.io/nativeSidecar"] == "true"
    assert node.run(job)["main"].finish().splitlines()[-1] == "1"


@pytest.mark.xdist_group("kubernetes")
def test_the_example_pod_works_without_helm_and_matches_the_charts(release, helm, node, redis_server):
    text = (ROOT / "examples/kubernetes/pod.yaml").read_text()
    pod = yaml.safe_load(text)
    values = {"image": {"repository": "registry.example.com/runvars"}, "externalRedis": {"secret": "orders-redis"}}
    charts = pod_of(only(helm.render(values), kind="Deployment"))
    assert pod["metadata"]["annotations"] == charts["metadata"]["annotations"]
    written, rendered = (sidecar_of(release.admit(it)) for it in (pod, charts))
    assert [it for it in written.pop("env") if it not in rendered["env"]] == []
    assert written == {field: value for field, value in rendered.items() if field != "env"}

    node.objects.append(secret("orders-redis", url=redis_server.url))
    pod = yaml.safe_load(text.replace("7411", str(free_port())).replace("7412", str(free_port())))
    assert node.run(pod, release.namespace)["main"].finish().splitlines()[-1] == "1"
