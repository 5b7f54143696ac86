"""The admission policy, evaluated by a real API server."""

import copy

import pytest

from tests.harness.processes import wait_until
from tests.kubernetes.api_server import Rejected
from tests.kubernetes.chart import only, pod_of, sidecar_of
from tests.kubernetes.node import on_free_ports

pytestmark = pytest.mark.xdist_group("kubernetes")

LABEL = {"runvars/sidecar": "runvars"}
POLICIES = [f"{it}AdmissionPolicy{suffix}" for it in ("Mutating", "Validating") for suffix in ("", "Binding")]


def container(name, **fields):
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {"name": name, "image": "worker:1", "securityContext": security, **fields}


def pod(labels=LABEL, **spec):
    defaults = {"containers": [container("main")], "automountServiceAccountToken": False}
    return {"kind": "Pod", "metadata": {"name": "step", "labels": labels}, "spec": defaults | spec}


def is_injected(admitted):
    return "initContainers" in admitted["spec"]


def inject(release, namespaces=(), **values):
    """Install with injection, and wait until the API server has loaded the policy."""
    release.apply({"injection": {"enabled": True, "namespaces": namespaces}, **values})
    wait_until(lambda: is_injected(release.admit(pod())), "the policy")


def test_only_labelled_pods_of_the_listed_namespaces_are_injected(release, api):
    listed, unlisted = api.restricted_namespace(), api.restricted_namespace()
    untouched = release.admit(pod(labels={}))["spec"]
    inject(release, [listed])

    injected = release.admit(pod())
    assert [it["name"] for it in injected["spec"]["initContainers"]] == ["runvars"]
    assert injected["spec"]["containers"][0]["env"] == [{"name": "RUNVARS_ADDRESS", "value": "127.0.0.1:7411"}]
    assert release.admit(pod(**injected["spec"]))["spec"] == injected["spec"], "injected twice"
    assert api.create(pod(), listed)["spec"] == injected["spec"]
    assert only(api.list("Secret", listed))["data"] == release.one("Secret")["data"]

    assert release.admit(pod(labels={}))["spec"] == untouched
    assert release.admit(pod(labels={"runvars/sidecar": "another-release"}))["spec"] == untouched
    assert api.create(pod(), unlisted)["spec"] == untouched

    release.uninstall()
    wait_until(lambda: not is_injected(release.admit(pod())), "the policy to go")
    names = [it["metadata"]["name"] for kind in POLICIES for it in api.list(kind)]
    assert f"runvars.{release.namespace}" not in names
    assert api.list("Secret", listed) == []


def test_injection_adds_the_charts_own_sidecar_and_keeps_what_the_pod_had(release):
    awkward = {"name": "NOTE", "value": 'it\'s "quoted" \\ <b> {{ x }}\né 🙂'}
    own = pod(
        initContainers=[container("prepare", env=[{"name": "STEP", "value": "$(RUNVARS_ADDRESS)"}])],
        containers=[
            container("main", volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}]),
            container("other", env=[{"name": "RUNVARS_ADDRESS", "value": "unix:/its/own"}]),
        ],
        volumes=[{"name": "scratch", "emptyDir": {}}],
        imagePullSecrets=[{"name": "own"}, {"name": "shared"}],
        securityContext={"supplementalGroups": [7]},
    )
    expected = copy.deepcopy(release.admit(own)["spec"])
    pull_secrets = [{"name": "platform"}, {"name": "shared"}]
    inject(release, sidecar={"transport": "socket", "env": [awkward]}, imagePullSecrets=pull_secrets)

    worker = release.admit(pod_of(release.one("Deployment")))
    assert awkward in sidecar_of(worker)["env"]
    example = only(worker["spec"]["containers"])
    for each in expected["initContainers"] + expected["containers"]:
        each["volumeMounts"] = example["volumeMounts"] + each.get("volumeMounts", [])
        if each["name"] != "other":
            each["env"] = example["env"] + each.get("env", [])
    expected["initContainers"].insert(0, sidecar_of(worker))
    expected["volumes"][:0] = worker["spec"]["volumes"]
    expected["imagePullSecrets"].insert(0, {"name": "platform"})
    expected["securityContext"]["supplementalGroups"].insert(0, sidecar_of(worker)["securityContext"]["runAsGroup"])
    assert release.admit(own)["spec"] == expected


def test_an_injected_pod_reaches_its_variables(release, node):
    inject(release, **on_free_ports(worker={"enabled": False}))
    assert release.all("Deployment") == []
    node.objects += release.all("Secret") + release.all("Service")
    node.run(pod_of(release.one("StatefulSet")), release.namespace)
    step = pod(containers=[container("main", command=["runvars", "increment", "run-1", "count"])])
    assert node.run(release.admit(step), release.namespace)["main"].finish().splitlines()[-1] == "1"


def test_a_pod_on_the_hosts_network_is_not_given_a_sidecar_on_loopback(release, api):
    privileged = api.namespace()
    inject(release, [privileged])

    def refusal():
        try:
            api.create(pod(hostNetwork=True), privileged, dry_run=True)
        except Rejected as rejected:
            return str(rejected)
        return None

    assert "sidecar.transport=socket" in wait_until(refusal)
    inject(release, [privileged], sidecar={"transport": "socket"})
    wait_until(lambda: not refusal())
