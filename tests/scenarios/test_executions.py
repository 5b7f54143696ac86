from tests.scenarios.runner import failure, raw

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def revisions(answer):
    return [event.revision for event in answer.events or ()]


def test_an_execution_goes_through_its_lifecycle(driver, execution):
    started = driver.lifecycle(lifecycle="STARTED", workflow="orders", ttl_ms=3_600_000)
    assert started.pick("id", "state", "workflow", "revision") == (execution, "RUNNING", "orders", 1)
    assert 3_000_000 < started.expires_in_ms <= 3_600_000
    assert failure(driver.lifecycle, lifecycle="STARTED", must_be_new=True).reason == "EXECUTION_EXISTS"
    for state in ("PAUSED", "FAILED", "CANCELLED"):
        driver.lifecycle(lifecycle=state, reason="why")
        assert driver.get_execution().pick("state", "reason") == (state, "why")
        assert driver.lifecycle(lifecycle="RESUMED").state == "RUNNING"
    assert driver.lifecycle(lifecycle="COMPLETED").state == "COMPLETED"
    assert failure(driver.increment, name="n").reason == "EXECUTION_COMPLETED"
    assert driver.read(peek=True).state == "COMPLETED"


def test_a_repeated_lifecycle_call_says_that_it_was_replayed(driver):
    for lifecycle, revision in (("STARTED", 1), ("PAUSED", 2)):
        answers = [driver.lifecycle(lifecycle=lifecycle, idempotency_key=lifecycle) for _ in range(2)]
        assert [answer.pick("revision", "replayed") for answer in answers] == [(revision, None), (revision, True)]


def test_deleting_an_execution_frees_its_id_for_the_same_handle(driver):
    driver.increment(name="n")
    assert [driver.delete_execution().existed for _ in range(2)] == [True, None]
    assert driver.state_token().state_token is None
    assert failure(driver.get_execution).reason == "EXECUTION_NOT_FOUND"
    assert driver.increment(name="n").value_json == "1"


def test_the_run_helper_fails_then_resumes_then_completes(driver):
    assert driver.run(workflow="orders", fail=True).rethrown
    failed = driver.get_execution()
    assert failed.pick("state", "workflow") == ("FAILED", "orders")
    assert failed.reason
    assert "s3cret" not in failed.reason
    assert not driver.run(keep_history_ms=60_000).rethrown
    events = driver.history().events
    assert [event.lifecycle for event in events[-3:]] == ["RESUMED", None, "COMPLETED"]
    assert events[-2].changes[0].previous_json == "1"


def test_the_run_helper_records_a_cancellation_as_one(driver):
    assert driver.run(cancel=True).rethrown
    cancelled = driver.get_execution()
    assert cancelled.state == "CANCELLED"
    assert "s3cret" not in cancelled.reason


def test_handles_share_a_state_token_that_makes_a_loss_loud(driver, stub, execution):
    driver.increment(scope=["row"], node="step", name="n")
    token = driver.state_token().state_token
    stub.DeleteExecution(execution=execution)
    stub.Increment(context={"execution": execution}, variable={"name": "n"})
    assert failure(driver.get, name="n").reason == "STATE_LOST"
    assert driver.get(name="n", state_token="").native == "1"
    assert failure(driver.increment, name="n", state_token=token).reason == "STATE_LOST"


def test_executions_are_listed_once_each(driver, execution):
    start = {"op": "lifecycle", "execution": execution, "lifecycle": "STARTED", "workflow": execution}
    driver.load(step=start, callers=16, count=300, executions=300)
    driver.lifecycle(execution=f"{execution}-7", lifecycle="PAUSED")
    listed = [found.id for found in driver.list_executions(workflow=execution).executions]
    assert sorted(listed) == sorted(f"{execution}-{n}" for n in range(300))
    paused = driver.list_executions(workflow=execution, state="PAUSED").executions
    assert [found.id for found in paused] == [f"{execution}-7"]


def test_history_says_who_changed_what_in_which_trace(driver, sidecar):
    driver.connect(address=sidecar.address, caller="worker-7")
    driver.set(name="a", value=raw(1))
    driver.set(name="a", value={"json": "1.10"}, node="fix", traceparent=f"00-{TRACE}-00f067aa0ba902b7-01")
    driver.set(name="b", value=raw(1), scope=["row"], local=True)
    first, second, third = driver.history().events
    assert second.pick("node", "caller", "trace_id") == ("fix", "worker-7", TRACE)
    assert second.changes[0].pick("operation", "name", "previous_json", "value_json") == ("SET", "a", "1", "1.10")
    assert TRACE not in (first.trace_id, third.trace_id)
    assert revisions(driver.history(filter={"names": ["a"]}, newest_first=True)) == [2, 1]
    assert revisions(driver.history(filter={"scope": ["row"]})) == [3]
    assert revisions(driver.history(filter={"node": "fix"})) == [2]
    assert revisions(driver.history(after_revision=2)) == [3]

    driver.increment(name="a", scope=["row", "17"])
    (shared,) = driver.history(filter={"names": ["a"], "scope": ["row"]}).events
    assert (shared.revision, shared.scope, shared.changes[0].scope, first.scope) == (4, ["row", "17"], None, None)
    assert revisions(driver.history(filter={"operations": ["INCREMENT", "DELETE"]})) == [4]
    assert revisions(driver.history(filter={"names": ["a"], "operations": ["SET"]})) == [1, 2]
    driver.watch(after_revision=0, filter={"operations": ["INCREMENT"]})
    assert driver.next_event().event.pick("revision", "scope") == (4, ["row", "17"])


def test_long_history_is_paged(driver, execution):
    driver.load(step={"op": "increment", "execution": execution, "name": "n"}, callers=32, count=2500)
    assert revisions(driver.history()) == list(range(1, 2501))


def test_a_watch_sees_later_writes_and_ends_with_the_execution(driver):
    driver.increment(name="n")
    driver.watch(filter={"names": ["n"]})
    driver.increment(name="other")
    driver.increment(name="n")
    assert driver.next_event().event.revision == 3
    driver.watch(after_revision=0)
    assert [driver.next_event().event.revision for _ in range(3)] == [1, 2, 3]
    driver.lifecycle(lifecycle="COMPLETED")
    assert driver.next_event().event.lifecycle == "COMPLETED"
    assert driver.next_event().ended


def test_diagnose_returns_findings(driver):
    findings = driver.diagnose().findings
    assert findings
    assert all(finding.subject and finding.verdict in ("OK", "WARNING", "PROBLEM") for finding in findings)
