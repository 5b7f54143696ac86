"""Helm, an API server, a release on it, and a node that runs pods as local processes."""

import tempfile
from pathlib import Path

import pytest

from tests.kubernetes.api_server import ApiServer, Etcd, Rejected
from tests.kubernetes.chart import CHART, Helm, only, pod_of
from tests.kubernetes.node import Node, on_free_ports


@pytest.fixture
def helm(tmp_path):
    """Helm with no cluster."""
    return Helm(tmp_path)


@pytest.fixture(scope="package")
def api(tmp_path_factory):
    """Mark tests that use it with xdist_group("kubernetes"), so that only one is started."""
    directory = tmp_path_factory.mktemp("cluster")
    with Etcd(directory) as etcd, ApiServer(directory, etcd.url) as server:
        yield server


class Release:
    """The release `runvars` in a restricted namespace of its own."""

    def __init__(self, api, directory):
        self.api, self.namespace = api, api.restricted_namespace()
        self.helm = Helm(directory, api.kubeconfig)

    def apply(self, values=None, *flags, chart=CHART):
        """Install or upgrade it, and return the notes. The API server must have no warning."""
        command = ["upgrade", "--install", "runvars", chart, "--namespace", self.namespace, *flags]
        output = self.helm.run(*command, values=values)
        assert "warn" not in output.lower()
        return output

    def uninstall(self):
        self.helm.run("uninstall", "runvars", "--namespace", self.namespace)

    def all(self, kind):
        """Objects of this kind in the namespace, less Helm's own records."""
        return [it for it in self.api.list(kind, self.namespace) if it.get("type") != "helm.sh/release.v1"]

    def one(self, kind):
        return only(self.all(kind))

    def admit(self, pod, namespace=None):
        """The pod as the API server would store it, in the release's namespace unless given another."""
        return self.api.create(pod, namespace or self.namespace, dry_run=True)

    def refusal(self, pod, namespace=None):
        """Why the API server would refuse the pod, or None."""
        try:
            self.admit(pod, namespace)
        except Rejected as rejected:
            return str(rejected)
        return None


@pytest.fixture
def release(api, tmp_path):
    return Release(api, tmp_path)


@pytest.fixture
def node():
    with tempfile.TemporaryDirectory() as directory:
        node = Node(Path(directory))
        yield node
        node.close()


@pytest.fixture
def deploy(helm, node):
    """Renders the chart, starts its Redis if it has one, and gives a function that starts the pod of a kind."""

    def deploy(*flags, **values):
        node.objects += helm.render(on_free_ports(**values), *flags)

        def start(kind):
            return node.run(pod_of(only(node.objects, kind=kind)))

        if "externalRedis" not in values:
            start.redis = start("StatefulSet")["redis"]
        return start

    return deploy
