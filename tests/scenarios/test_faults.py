import json

import pytest

from tests.harness.processes import wait_until
from tests.harness.stub import reason_of
from tests.scenarios.runner import StepFailed, failure, raw


def outcome(driver):
    """The total of the increment that is under way, or the reason why it failed."""
    try:
        return driver.receive().value_json
    except StepFailed as failed:
        return failed.reason


def test_concurrent_calls_beyond_the_window_all_apply_once(driver, execution, stored):
    step = {"op": "increment", "execution": execution, "name": "n"}
    assert driver.load(step=step, callers=1100, count=2200)["count"] == 2200
    assert stored("n") == "2200"


def test_concurrent_large_calls_and_replies_all_get_through(driver, execution):
    step = {"op": "set", "execution": execution, "name": "v{i}", "value": raw("x" * 1_000_000)}
    driver.load(step=step, callers=12, count=12)
    assert driver.load(step={"op": "get", "execution": execution, "name": "v0"}, callers=24, count=24)["count"] == 24
    assert driver.get_execution().revision == 12
    assert driver.delete_execution().existed


def test_load_runs_through_the_stock_stub_too(driver, execution):
    step = {"op": "increment", "execution": execution, "name": "n"}
    measured = driver.load(step=step, callers=4, count=20, executions=2, stub=True)
    assert measured["count"] == 20
    assert 0 < measured.p50_ms <= measured.p99_ms
    assert driver.get(execution=f"{execution}-1", name="n").native == "10"


def test_a_lost_reply_counts_once(driver, proxy, stored):
    proxy.lose_replies()
    driver.send("increment", name="n")
    wait_until(lambda: stored("n") == "1")
    proxy.cut()
    assert driver.receive().value_json == "1"
    assert stored("n") == "1"


def test_a_lost_request_is_sent_again(driver, proxy):
    proxy.lose_requests()
    driver.send("append", name="list", value=raw("x" * 1000))
    wait_until(lambda: proxy.lost_bytes > 1000)
    proxy.cut()
    assert driver.receive().length == 1


def test_totals_stay_exact_while_replies_keep_being_lost(driver, proxy, execution, stored):
    driver.send("load", step={"op": "increment", "execution": execution, "name": "n"}, callers=32, count=3000)
    for threshold in range(1, 2000, 400):
        wait_until(lambda at_least=threshold: int(stored("n") or 0) >= at_least)
        proxy.cut_at_next_reply()
    assert driver.receive()["count"] == 3000
    assert stored("n") == "3000"


def test_delete_execution_is_never_sent_again(driver, proxy, stub, execution, stored):
    driver.increment(name="n")
    proxy.lose_replies()
    driver.send("delete_execution")
    wait_until(lambda: reason_of(stub.GetExecution, execution=execution) == "EXECUTION_NOT_FOUND")
    stub.Set(context={"execution": execution}, variable={"name": "next_run"}, value=raw(1))
    proxy.cut()
    assert failure(driver.receive).reason == "OUTCOME_UNKNOWN"
    assert stored("next_run") == "1"


@pytest.mark.parametrize("options", [{}, {"must_exist": True, "idempotency_key": "charge"}], ids=["plain", "guarded"])
def test_a_first_write_is_not_resent_into_a_run_that_reuses_the_id(driver, proxy, stub, execution, stored, options):
    start = {"context": {"execution": execution}, "lifecycle": "LIFECYCLE_STARTED"}
    stub.RecordLifecycle(**start)
    proxy.lose_replies()
    driver.send("increment", name="charged", value=raw(100), state_token="", **options)
    wait_until(lambda: stored("charged"))
    stub.DeleteExecution(execution=execution)
    stub.RecordLifecycle(**start)
    proxy.cut()
    assert outcome(driver) in ("100", "OUTCOME_UNKNOWN")
    assert stored("charged") is None


def test_an_applied_write_is_not_called_refused_because_its_run_then_completed(driver, proxy, stub, execution, stored):
    proxy.lose_replies()
    driver.send("increment", name="charged", value=raw(100))
    wait_until(lambda: stored("charged"))
    stub.RecordLifecycle(context={"execution": execution}, lifecycle="LIFECYCLE_COMPLETED")
    proxy.cut()
    assert outcome(driver) in ("100", "OUTCOME_UNKNOWN")


def test_at_the_deadline_only_a_sent_write_is_in_doubt(driver, proxy):
    with proxy.stalled():
        assert failure(driver.increment, name="n", timeout_ms=400).reason == "OUTCOME_UNKNOWN"
        assert failure(driver.read, timeout_ms=100).reason == "DEADLINE_EXCEEDED"
    assert driver.increment(name="later").value_json == "1"


def test_an_unreachable_sidecar_is_named_and_then_found(driver, proxy, stored):
    proxy.refusing = True
    driver.connect(address=proxy.address)
    refused = failure(driver.increment, name="n", timeout_ms=150)
    assert refused.reason == "STORE_UNAVAILABLE"
    assert proxy.address in refused.message
    assert failure(driver.watch, timeout_ms=100).reason == "STORE_UNAVAILABLE"
    driver.send("increment", name="n")
    proxy.refusing = False
    assert driver.receive().value_json == "1"


def test_a_watch_resumes_with_no_gap_or_repeat(driver, proxy, stub, execution):
    driver.watch()
    for revision in range(1, 4):
        proxy.lose_replies()
        stub.Increment(context={"execution": execution}, variable={"name": "n"})
        proxy.cut()
        assert driver.next_event().event.revision == revision


def test_calls_and_a_watch_outlive_overload_and_a_killed_sidecar(driver, mortal_sidecar, execution, stored):
    driver.connect(address=mortal_sidecar.address, timeout_ms=100_000)
    driver.watch()
    driver.send(
        "load", step={"op": "append", "execution": execution, "name": "l", "value": raw(0)}, callers=40, count=400
    )
    wait_until(lambda: stored("l"))
    mortal_sidecar.kill()
    mortal_sidecar.start()
    driver.receive()
    driver.increment(name="afterwards")
    assert len(json.loads(stored("l"))) == 400
    assert [driver.next_event().event.revision for _ in range(401)] == list(range(1, 402))
