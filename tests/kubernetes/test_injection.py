"""The admission policy, evaluated by a real API server."""

import copy

import pytest
import yaml

from tests.harness.processes import wait_until
from tests.kubernetes.chart import mounted_files, only, pod_of, sidecar_of, variables
from tests.kubernetes.node import on_free_ports, secret
from tests.kubernetes.webhook import pods_seen_by_a_webhook

pytestmark = pytest.mark.xdist_group("kubernetes")

LABEL = {"runvars/sidecar": "runvars"}
AFTER = "runvars/after"
NATIVE_PROXY = {
    "sidecar.istio.io/nativeSidecar": "true",
    "config.linkerd.io/proxy-enable-native-sidecar": "true",
    "config.alpha.linkerd.io/proxy-enable-native-sidecar": "true",
}
# A pod's init containers once it is injected, and its annotation runvars/after. A star marks a native sidecar.
ORDERS = [
    ("runvars* migrate", None),
    ("tunnel* runvars*", None),
    ("tunnel* logs* runvars* migrate cache*", None),
    ("istio-init istio-proxy* runvars* migrate", None),
    ("linkerd-network-validator linkerd-proxy* tunnel* runvars* migrate", None),
    ("runvars* migrate istio-init", None),  # The proxy is an ordinary container, so nothing may wait for it.
    ("certificates tunnel* runvars* migrate", "tunnel"),
    ("tunnel* runvars* caller*", "tunnel"),
    ("runvars* caller*", ""),
]
POLICIES = [f"{it}AdmissionPolicy{suffix}" for it in ("Mutating", "Validating") for suffix in ("", "Binding")]


def container(name, **fields):
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {"name": name, "image": "worker:1", "securityContext": security, **fields}


def pod(labels=LABEL, annotations=None, **spec):
    defaults = {"containers": [container("main")], "automountServiceAccountToken": False}
    metadata = {"name": "step", "labels": labels, "annotations": annotations}
    return {"kind": "Pod", "metadata": metadata, "spec": defaults | spec}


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
    extra = {
        "volumes": [{"name": "extra", "secret": {"secretName": "extra", "defaultMode": 0o440}}],
        "volumeMounts": [{"name": "extra", "mountPath": "/extra"}],
    }
    inject(release, sidecar={"transport": "socket", "env": [awkward], **extra}, imagePullSecrets=pull_secrets)

    worker = release.admit(pod_of(release.one("Deployment")))
    assert awkward in sidecar_of(worker)["env"]
    assert extra["volumes"][0] in worker["spec"]["volumes"]
    assert extra["volumeMounts"][0] in sidecar_of(worker)["volumeMounts"]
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


def test_the_sidecar_starts_after_the_proxies_that_may_lead_to_redis(release, api, tmp_path):
    with pods_seen_by_a_webhook(api, release.namespace, tmp_path) as seen:
        inject(release)
        for order, after in ORDERS:
            own = [
                container(name.rstrip("*"), restartPolicy="Always" if "*" in name else None)
                for name in order.split()
                if name != "runvars*"
            ]
            admitted = release.admit(pod(initContainers=own, annotations=None if after is None else {AFTER: after}))
            assert [it["name"] for it in admitted["spec"]["initContainers"]] == order.replace("*", "").split()
        assert AFTER in wait_until(lambda: release.refusal(pod(annotations={AFTER: "misspelt"})))

        seen.clear()
        wait_until(lambda: release.admit(pod()) and seen, "the webhook")
        assert seen[-1]["metadata"]["annotations"] == NATIVE_PROXY
        own = {"sidecar.istio.io/nativeSidecar": "false", "team": "orders"}
        assert release.admit(pod(annotations=own))["metadata"]["annotations"] == NATIVE_PROXY | own

    test = yaml.safe_load(release.helm.run("get", "hooks", "runvars", "--namespace", release.namespace))
    for own_pod in (pod_of(release.one("Deployment")), test):
        assert NATIVE_PROXY.items() <= own_pod["metadata"]["annotations"].items()


def test_an_injected_pod_reaches_its_variables_with_the_workers_token(release, node):
    inject(release, **on_free_ports(worker={"enabled": False}, tokens={"secret": "own"}))
    assert release.all("Deployment") == []
    node.objects += release.all("Secret") + release.all("Service")
    node.objects.append(secret("own", **{"tokens": "other\nworker\n", "worker-token": "worker\n"}))
    node.run(pod_of(release.one("StatefulSet")), release.namespace)
    step = release.admit(pod(containers=[container("main", command=["runvars", "increment", "run-1", "count"])]))
    assert node.run(step, release.namespace)["main"].finish().splitlines()[-1] == "1"
    assert [*mounted_files(step, only(step["spec"]["containers"])).values()] == [("own", "worker-token")]

    viewer = release.admit(pod(containers=[container("main", env=[{"name": "RUNVARS_TOKEN_FILE", "value": "/own"}])]))
    assert variables(only(viewer["spec"]["containers"]))["RUNVARS_TOKEN_FILE"] == "/own"
    assert mounted_files(viewer, only(viewer["spec"]["containers"])) == {}


def test_a_pod_on_the_hosts_network_is_not_given_a_sidecar_on_loopback(release, api):
    privileged = api.namespace()
    inject(release, [privileged])

    def refusal():
        return release.refusal(pod(hostNetwork=True), privileged)

    assert "sidecar.transport=socket" in wait_until(refusal)
    inject(release, [privileged], sidecar={"transport": "socket"})
    wait_until(lambda: not refusal())
