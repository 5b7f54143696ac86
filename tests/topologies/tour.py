"""A little of everything that the sidecar asks of Redis."""

import json

from runvars.v1.diagnosis_pb2 import VERDICT_PROBLEM
from tests.catalog.test_feed import Feed
from tests.core.run import Run
from tests.harness.stub import reason_of


def tour(stub):
    runs = [Run(stub, f"}}{{tour-{i}") for i in range(12)]
    for run in runs:
        run.record("started", workflow="tour")
    assert {each.id for each in stub.listed(workflow="tour")} == {run.id for run in runs}
    feed = Feed(stub)
    assert runs[-1].fork("tour-fork").describe().origin.execution == runs[-1].id
    assert feed.take(1)[0].execution == "tour-fork"

    for run in runs[:4]:
        events = run.watch()
        first = run.set("l", json.dumps(list(range(300))))
        run.apply(("increment", "n", "0.1"), ("merge", "o", '{"a":1}'), ("append", "l", "300"), scope=["row"])
        run.set("x", "1", scope=["row"], local=True)
        assert (
            run.call("Set", variable={"name": "m"}, value={"template": "{{ vars.l.300 }}"}).result.value_json == "300"
        )
        run.call("CloseScope", scope=["row"])
        run.delete("l", state_token=first.state_token)
        assert [name for _, name, _, _ in run.read(include_descendants=True)] == ["m", "n", "o"]
        assert run.get("l.299", at_revision=2) == "299"
        run.record("completed")
        assert [event.revision for event in events] == list(range(2, 9))
        assert reason_of(run.get, "n") == "EXECUTION_COMPLETED"
        assert stub.DeleteExecution(execution=run.id).existed
    assert len(stub.listed(workflow="tour")) == 9
    assert VERDICT_PROBLEM not in {finding.verdict for finding in stub.Diagnose().findings}
