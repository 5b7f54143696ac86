"""Running Helm on the chart, and finding things in what it renders."""

import shutil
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
        return [manifest for manifest in yaml.load_all(text, yaml.CSafeLoader) if manifest]


def documented(text):
    """The one YAML block of the docs that has this text."""
    blocks = (ROOT / "docs/kubernetes.md").read_text().split("```")
    (block,) = (it.removeprefix("yaml") for it in blocks if it.startswith("yaml") and text in it)
    return block


def parent_chart(directory, values):
    """A user's chart with the docs' Job, which depends on ours and has these values for it in its values.yaml."""
    own = directory / "orders"
    shutil.copytree(CHART, own / "charts/runvars")
    dependencies = [{"name": "runvars", "version": "*"}]
    description = {"apiVersion": "v2", "name": "orders", "version": "1.0.0", "dependencies": dependencies}
    (own / "Chart.yaml").write_text(yaml.safe_dump(description))
    (own / "values.yaml").write_text(yaml.safe_dump({"runvars": values}))
    (own / "templates").mkdir()
    (own / "templates/job.yaml").write_text(documented(".Subcharts.runvars"))
    return own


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


def variables(container):
    return {it["name"]: it.get("value") for it in container.get("env", [])}


def mounted_files(pod, container):
    """Each file that the container gets from a Secret or a ConfigMap, as its path: (the object's name, the key)."""
    files = {}
    for mount in container.get("volumeMounts") or []:
        assert "subPath" not in mount, "the file would never be updated"
        match only(pod["spec"]["volumes"], name=mount["name"]):
            case {"secret": {"secretName": name, **source}} | {"configMap": {"name": name, **source}}:
                files |= {f"{mount['mountPath']}/{it['path']}": (name, it["key"]) for it in source["items"]}
    return files
