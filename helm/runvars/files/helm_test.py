"""What `helm test` runs: writes, a read and an evaluation, through the pod's sidecar to Redis."""

import uuid

from runvars import Client, Jq

with Client() as client:
    run = client.execution(f"helm-test-{uuid.uuid4()}")
    run.start(workflow="helm-test", ttl="10m")
    run.set("user", {"id": 9007199254740993})
    for _ in range(2):
        run.increment("count", idempotency_key="once")
    found = [run.get("user.id"), run.get("count"), run.evaluate(Jq("${ $data.count + 1 }")).value]
    assert found == [9007199254740993, 1, 2], found
    run.delete_execution()
    print("The sidecar and its Redis work.")
