"""Plays Argo's part for examples/argo: fills in the tags, and runs each script as a process of its own."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from runvars import Client
from tests.harness.processes import ROOT, clean_environment

SPEC = yaml.safe_load((ROOT / "examples/argo/workflow.yaml").read_text())["spec"]
TEMPLATES = {template["name"]: template for template in SPEC["templates"]}


class StepFailed(Exception):
    pass


def filled(text, tags):
    return re.sub(r"{{(.*?)}}", lambda tag: tags[tag[1]], text)


class Workflow:
    """`before(name)` is called ahead of each pod. `pods` has the template's name and the outcome of each."""

    def __init__(self, address, uid, before=lambda name: None):
        self.address, self.before, self.pods = address, before, []
        self.tags = {"workflow.uid": uid}

    def run(self):
        try:
            for [step] in TEMPLATES[SPEC["entrypoint"]]["steps"]:
                self.step(step)
            status = "Succeeded"
        except StepFailed:
            status = "Failed"
        self.tags["workflow.status"] = status
        self.attempts(TEMPLATES[SPEC["onExit"]], {})
        return status

    def step(self, step):
        template, outputs = TEMPLATES[step["template"]], []
        for item in step.get("withItems", [None]):
            given = step.get("arguments", {}).get("parameters", [])
            arguments = {it["name"]: filled(it["value"], self.tags | {"item": item}) for it in given}
            assert set(arguments) == {it["name"] for it in template.get("inputs", {}).get("parameters", [])}
            outputs.append(self.attempts(template, arguments))
        for name in outputs[0]:
            value = json.dumps([it[name] for it in outputs]) if "withItems" in step else outputs[0][name]
            self.tags[f"steps.{step['name']}.outputs.parameters.{name}"] = value

    def attempts(self, template, arguments):
        strategy = template["retryStrategy"]
        final_code = int(re.fullmatch(r"asInt\(lastRetry\.exitCode\) != (\d+)", strategy["expression"])[1])
        for _ in range(1 + int(strategy["limit"])):
            done, outputs = self.pod(template, arguments)
            if done.returncode == 0:
                return outputs
            if done.returncode == final_code:
                break
        raise StepFailed

    def pod(self, template, arguments):
        self.before(template["name"])
        script = template["script"]
        tags = self.tags | {f"inputs.parameters.{name}": value for name, value in arguments.items()}
        env = {it["name"]: filled(it["value"], tags) for it in script.get("env", [])}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with tempfile.TemporaryDirectory() as own:
            source = Path(own, "script")
            source.write_text(filled(script["source"], tags).replace("/tmp/", f"{own}/"))
            env = clean_environment(PATH=path, RUNVARS_ADDRESS=self.address, **env)
            done = subprocess.run([*script["command"], source], env=env, capture_output=True, text=True)
            self.pods.append((template["name"], done))
            declared = template.get("outputs", {}).get("parameters", []) if done.returncode == 0 else []
            files = {it["name"]: Path(it["valueFrom"]["path"].replace("/tmp/", f"{own}/")) for it in declared}
            return done, {name: file.read_text().removesuffix("\n") for name, file in files.items()}

    def failures(self):
        return [(name, "STATE_LOST" in done.stderr) for name, done in self.pods if done.returncode]


def state(address, execution):
    with Client(address) as client:
        return client.execution(execution).describe().state


def test_a_retried_workflow_counts_each_order_once_and_completes(sidecar, execution):
    def break_down(name):
        if name == "report":
            raise StepFailed

    assert Workflow(sidecar.address, execution, break_down).run() == "Failed"
    assert state(sidecar.address, execution) == "FAILED"
    workflow = Workflow(sidecar.address, execution)
    assert workflow.run() == "Succeeded"
    assert dict(workflow.pods)["report"].stdout == "3\n"
    assert state(sidecar.address, execution) == "COMPLETED"


def test_a_paused_run_is_not_completed(sidecar, execution):
    with Client(sidecar.address) as client:
        run = client.execution(execution)
        Workflow(sidecar.address, execution, lambda name: name == "finish" and run.pause()).run()
        assert (run.describe().state, run.get("processed")) == ("PAUSED", 3)


@pytest.mark.parametrize(("lost_at", "fails", "saved_at"), [(2, "count", None), (4, "report", None), (3, "report", 2)])
def test_a_loss_fails_the_workflow_with_no_retry(start_redis, start_sidecar, execution, lost_at, fails, saved_at):
    """Times count pods. With `saved_at` Redis comes back with an older copy, which passes the first step's token."""
    redis = start_redis()

    def disturb(name):
        if len(workflow.pods) == saved_at:
            redis.client.save()
        if len(workflow.pods) == lost_at:
            redis.kill()
            redis.start()

    workflow = Workflow(start_sidecar(redis_url=redis.url).address, execution, disturb)
    assert workflow.run() == "Failed"
    assert workflow.failures() == [(fails, True)]
