"""Running Helm on the chart, and finding things in what it renders."""

import subprocess

import yaml

from tests.harness.processes import ROOT, tool

CHART = ROOT / "helm/runvars"
OPERATOR_API = "monitoring.coreos.com/v1/PodMonitor"


class HelmFailed(Exception):
    """Carries what Helm told the user."""


class Helm:
    """Helm with a home of its own, so that it knows no cluster but the one in `kubeconfig`."""

    def __init__(self, directory, kubeconfig=None):
        self.env = {"HOME": str(directory), "KUBECONFIG": str(kubeconfig or directory / "no-cluster")}

    def run(self, *arguments, values=None):
        """Helm's output, warnings last. Raises HelmFailed."""
        command = [tool("helm"), *map(str, arguments), *(["--values", "-"] if values else [])]
        done = subprocess.run(command, input=yaml.safe_dump(values), env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise HelmFailed(done.stderr)
        return done.stdout + done.stderr

    def render(self, values=None, *flags, release="runvars", chart=CHART):
        """The release's manifests, in the namespace `orders`."""
        text = self.run("template", release, chart, "--namespace", "orders", *flags, values=values)
        return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def only(items, **fields):
    """The one item that has these fields."""
    (found,) = (item for item in items if fields.items() <= item.items())
    return found


def pod_of(workload):
    """A pod such as the workload's controller would create."""
    if workload["kind"] == "Pod":
        return workload
    template = workload["spec"].get("jobTemplate", workload)["spec"]["template"]
    metadata = template["metadata"] | {"name": workload["metadata"]["name"] + "-0"}
    claims = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])]
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{metadata['name']}"}} for name in claims]
    spec = template["spec"] | {"volumes": (template["spec"].get("volumes") or []) + volumes}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def sidecar_of(pod):
    return only(pod["spec"]["initContainers"], name="runvars")
